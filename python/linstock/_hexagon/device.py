"""Runs jobs on a phone, through the Hexagon SDK and adb. None of this has run on hardware."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
import uuid
import weakref
from pathlib import Path

from linstock import _native

_ROOT = "/data/local/tmp"
_COMPUTE_DSP = "3"
_LAUNCHER = "libs/run_main_on_hexagon/ship"
_SYSTEM_LIBRARIES = ("/vendor/lib/rfsa/adsp", "/vendor/dsp/cdsp")
_ABORT = b"\nlinstock abort: "


def _folder(variable: str) -> Path:
    value = os.environ.get(variable)
    if not value:
        raise RuntimeError(f"ANDROID_SERIAL is set, so {variable} must be too")
    if not Path(value).is_dir():
        raise RuntimeError(f"{variable} is {value}, which is not a folder")
    return Path(value).absolute()


def _find(variable: str, *patterns: str) -> Path:
    """The last match, which is the newest release, of the first pattern that has any."""
    folder = _folder(variable)
    for pattern in patterns:
        if found := sorted(folder.glob(pattern)):
            return found[-1]
    raise RuntimeError(f"{variable} is {folder}, which has no {patterns[0]}")


def _run(step: str, *command: str | Path) -> str:
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise RuntimeError(f"cannot {step}: {error}") from None
    output = (done.stdout + done.stderr).strip()
    if done.returncode:
        raise RuntimeError(f"cannot {step}: `{shlex.join(words)}` failed:\n{output}")
    return output


def _remove(adb: list[str], folder: str) -> None:
    with contextlib.suppress(RuntimeError):
        _run("clean up", *adb, "shell", shlex.join(["rm", "-rf", folder]))


class Device:
    """The code and the weights go to a folder of their own, which lasts as long as this does."""

    def __init__(self, program: _native.Program, weights: bytes) -> None:
        version = program.cpu.removeprefix("hexagon")
        self._compiler = _find("HEXAGON_TOOLS", "bin/hexagon-clang", "Tools/bin/hexagon-clang")
        headers = ("incs", "incs/stddef", f"rtos/qurt/compute{version}/include/qurt")
        self._flags = [f"-m{version}", *(f"-I{_find('HEXAGON_SDK_ROOT', h)}" for h in headers)]
        self._launchers = [
            _find("HEXAGON_SDK_ROOT", f"{_LAUNCHER}/android_aarch64/run_main_on_hexagon"),
            _find(
                "HEXAGON_SDK_ROOT",
                f"{_LAUNCHER}/hexagon_toolv*_{version}/librun_main_on_hexagon_skel.so",
            ),
        ]
        adb, host = shutil.which("adb"), os.environ.get("ANDROID_HOST")
        if adb is None:
            raise RuntimeError("ANDROID_SERIAL is set, but adb is not on PATH")
        self._adb = [adb, *(["-H", host] if host else []), "-s", os.environ["ANDROID_SERIAL"]]
        self._folder = f"{_ROOT}/linstock-{uuid.uuid4().hex}"
        self._unsent: tuple[bytes, bytes] | None = program.object(), weights
        self._lock = threading.Lock()

    def run(self, job: bytes) -> bytes:
        with self._lock, tempfile.TemporaryDirectory(prefix="linstock-") as name:
            local = Path(name)
            if self._unsent:
                self._install(local, *self._unsent)
                self._unsent = None
            (local / "job").write_bytes(job)
            _run("send the arguments", *self._adb, "push", local / "job", self._folder)
            log = _run("run on the device", *self._adb, "shell", self._script())
            try:
                _run("fetch the answer", *self._adb, "pull", f"{self._folder}/answer", local)
            except RuntimeError as error:
                raise RuntimeError(f"{error}\nThe launcher said:\n{log}") from None
            answer = (local / "answer").read_bytes()
        _, stopped, reason = answer[-200:].rpartition(_ABORT)
        if stopped or not answer:
            raise RuntimeError(f"the Hexagon code stopped: {reason.decode() or log}")
        return answer

    def _install(self, local: Path, code: bytes, weights: bytes) -> None:
        for name, data in {**_native.device_runtime(), "code.o": code, "weights": weights}.items():
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            (local / name).write_bytes(data)
        library = local / "libprogram.so"
        sources = [local / name for name in ("device.c", "runner.o", "code.o")]
        flags = [*self._flags, f"-I{local}", "-O2", "-G0", "-fPIC", "-shared", "-Wl,-Bsymbolic"]
        _run("build for the device", self._compiler, *flags, *sources, "-o", library)
        _run("reach the device", *self._adb, "shell", shlex.join(["mkdir", "-p", self._folder]))
        weakref.finalize(self, _remove, self._adb, self._folder)
        files = [*self._launchers, library, local / "weights"]
        _run("send the program", *self._adb, "push", *files, self._folder)

    def _script(self) -> str:
        """The launcher's status is left out: the answer says more, and its absence is an error."""
        libraries = ";".join([self._folder, *_SYSTEM_LIBRARIES])
        files = [f"{self._folder}/{name}" for name in ("answer", "weights", "job")]
        launch = ["./run_main_on_hexagon", _COMPUTE_DSP, "libprogram.so", *files]
        steps = [
            shlex.join(["cd", self._folder]),
            "rm -f answer",
            "chmod +x run_main_on_hexagon",
            f"{{ ADSP_LIBRARY_PATH={shlex.quote(libraries)} {shlex.join(launch)} || true; }}",
        ]
        return " && ".join(steps)
