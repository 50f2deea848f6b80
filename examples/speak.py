"""Turns a sentence's phonemes into a WAV file, with a piper voice. It needs no PyTorch.

Usage: python examples/speak.py [PHONEMES] [-o speech.wav]

`espeak-ng -q --ipa "Some text"` gives the phonemes of a sentence. The voice is Rhasspy's, trained
on the LJ Speech recordings, which are in the public domain.
"""

import argparse
import json
import time
import unicodedata
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import linstock

VOICES = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# "This voice was compiled to native code."
PHONEMES = "ðɪs vˈɔɪs wʌz kəmpˈaɪld tə nˈeɪɾɪv kˈoʊd."  # noqa: RUF001
START, PAUSE, END = "^", "_", "$"


def main() -> None:
    parser = argparse.ArgumentParser(description="Speaks phonemes with a piper voice.")
    parser.add_argument("phonemes", nargs="?", default=PHONEMES, help="in the IPA")
    parser.add_argument("-o", dest="output", default="speech.wav", help="default: %(default)s")
    options = parser.parse_args()

    settings = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_text("utf-8"))
    numbers = settings["phoneme_id_map"]
    phonemes = unicodedata.normalize("NFD", options.phonemes)
    if unknown := sorted(set(phonemes) - set(numbers)):
        parser.error(f"the voice has no phoneme {unknown[0]!r}")
    # The voice was trained with a pause after each phoneme.
    symbols = PAUSE.join(START + phonemes + END)
    tokens = np.array([[number for symbol in symbols for number in numbers[symbol]]])
    scales = [settings["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]

    speak = linstock.compile(hf_hub_download(VOICES, VOICE))
    start = time.perf_counter()
    samples = speak(tokens, np.array([tokens.size]), np.array(scales, np.float32)).ravel()
    elapsed = time.perf_counter() - start

    rate = settings["audio"]["sample_rate"]
    with wave.open(options.output, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(rate)
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    print(f"Wrote {samples.size / rate:.1f} s of speech to {options.output} in {elapsed:.2f} s")


if __name__ == "__main__":
    main()
