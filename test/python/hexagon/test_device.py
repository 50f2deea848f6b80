"""The way to a device, against stand-ins. The "device" is a folder, and its DSP is QEMU."""

import gc
import json
import os
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import linstock
from hexagon.standalone import CLANG, compile_runtime
from linstock.fx import export_and_import

SHIP = "libs/run_main_on_hexagon/ship"
SERIAL = "phone 1; echo 'x'"
X, WEIGHT = torch.arange(200, dtype=torch.int32), torch.arange(200, dtype=torch.int32) % 7

# Each stand-in logs its arguments, and fails if FAIL names it or its command.
PREAMBLE = f"""#!{sys.executable} -S
import json, os, shutil, subprocess, sys
name, *words = os.path.basename(sys.argv[0]), *sys.argv[1:]
with open(os.environ["LOG"], "a") as log:
    print(json.dumps([name, *words]), file=log)
if os.environ.get("FAIL") in (name, *words):
    sys.exit(name + " says no")
"""
ADB = """
here = lambda text: text.replace("/data/local/tmp", os.environ["PHONE"])
command, *rest = map(here, words[words.index("-s") + 2 :])
if command == "shell":
    sys.exit(subprocess.run(["sh", "-c", " ".join(rest)]).returncode)
for source in rest[:-1]:
    if not os.path.exists(source):
        sys.exit("adb: error: remote object does not exist")
    shutil.copy(source, rest[-1])
"""
# It compiles device.c against stand-in headers, but links the emulator's platform in its place.
COMPILER = f"""
(source,), objects = ([w for w in words if w.endswith(end)] for end in (".c", ".o"))
flags = [w for w in words if w.startswith(("-I", "-m"))]
subprocess.run([*{CLANG}, *flags, "-Wall", "-Werror", "-c", source, "-o", os.devnull], check=True)
platform = json.loads(os.environ["PLATFORM"])
subprocess.run(["ld.lld-22", *objects, *platform, "-o", words[-1]], check=True)
"""
LAUNCHER = """
domain, library, answer, *parts = words
assert domain == "3" and os.getcwd() == os.environ["ADSP_LIBRARY_PATH"].split(";")[0]
assert os.path.exists("librun_main_on_hexagon_skel.so")
job = b"".join(open(part, "rb").read() for part in parts)
with open(answer, "wb") as file:
    if os.environ.get("FAIL") == "vtcm":
        sys.exit(file.write(b"\\nlinstock abort: cannot get the VTCM"))
    subprocess.run(["qemu-hexagon", "-cpu", "v67", library], input=job, stdout=file, check=True)
"""


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    objects = compile_runtime(tmp_path_factory.mktemp("platform"), "emulator", "builtins")
    module = export_and_import(lambda x: x * WEIGHT, X, output_type="linalg-on-tensors")
    return json.dumps(list(map(str, objects))), module


@pytest.fixture
def setup(prepared, tmp_path, monkeypatch):
    sdk, tools, phone = tmp_path / "the sdk", tmp_path / "it's $tools", tmp_path / "phone"
    programs = {
        tmp_path / "bin/adb": ADB,
        tools / "bin/hexagon-clang": COMPILER,
        sdk / SHIP / "android_aarch64/run_main_on_hexagon": LAUNCHER,
        sdk / SHIP / "hexagon_toolv87_v75/librun_main_on_hexagon_skel.so": "",
    }
    for path, text in programs.items():
        path.parent.mkdir(parents=True)
        path.write_text(PREAMBLE + text)
        path.chmod(0o755)
    for folder in (phone, sdk / "incs/stddef", sdk / "rtos/qurt/computev75/include/qurt"):
        folder.mkdir(parents=True)
    for name in ("HAP_compute_res", "HAP_perf", "HAP_power", "qurt", "stdio", "stdlib"):
        (sdk / f"incs/{name}.h").write_text(f'#include "{Path(__file__).with_name("sdk.h")}"\n')
    # PATH has only what is linked here, so that a real adb can't be found.
    for name in ("sh", "rm", "mkdir", "chmod", "clang-22", "ld.lld-22", "qemu-hexagon"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    variables = {"PATH": tmp_path / "bin", "LOG": tmp_path / "log", "PHONE": phone}
    variables |= {"HEXAGON_SDK_ROOT": sdk, "HEXAGON_TOOLS": tools, "PLATFORM": prepared[0]}
    for name, value in {**variables, "ANDROID_SERIAL": SERIAL}.items():
        monkeypatch.setenv(name, str(value))
    yield SimpleNamespace(
        root=tmp_path,
        phone=phone,
        compile=lambda: linstock.compile(prepared[1], target="hexagon-v75"),
        log=lambda: list(map(json.loads, (tmp_path / "log").read_text().splitlines())),
    )
    # An executable cleans up when it is collected, which has to be while the stand-ins are here.
    gc.collect()


def test_a_call_goes_to_the_device_and_back(setup, monkeypatch):
    monkeypatch.setenv("ANDROID_HOST", "stand-in.invalid")
    executable = setup.compile()
    assert executable(X).equal(X * WEIGHT)
    assert executable(-X).equal(-X * WEIGHT)

    log = setup.log()
    (build,) = (words for words in log if words[0] == "hexagon-clang")
    assert {"-mv75", "-shared", "-G0", f"-I{os.environ['HEXAGON_SDK_ROOT']}/incs"} <= set(build)
    adb = [words[1:] for words in log if words[0] == "adb"]
    assert all(words[:4] == ["-H", "stand-in.invalid", "-s", SERIAL] for words in adb)
    # The code and the weights are sent once.
    assert [words[4] for words in adb] == ["shell", "push", *["push", "shell", "pull"] * 2]
    (path,) = (word for word in shlex.split(adb[3][5]) if word.startswith("ADSP_LIBRARY_PATH="))
    assert path.count(";") == 2

    monkeypatch.setattr("linstock._hexagon.PROFILED_CALLS", 1)
    (kernel,) = executable.profile(X).kernels
    assert kernel.seconds > 1e-6
    assert list(setup.phone.iterdir())
    del executable
    gc.collect()
    assert not list(setup.phone.iterdir())


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("hexagon-clang", "cannot build for the device: .*hexagon-clang says no"),
        ("adb", "cannot reach the device: .*adb says no"),
        ("push", "cannot send the program: .*adb says no"),
        ("run_main_on_hexagon", "cannot fetch the answer: .*run_main_on_hexagon says no"),
        ("vtcm", "the Hexagon code stopped: cannot get the VTCM"),
    ],
)
def test_a_failure_is_named_and_the_next_call_works(setup, monkeypatch, failure, message):
    executable = setup.compile()
    monkeypatch.setenv("FAIL", failure)
    with pytest.raises(RuntimeError, match=f"(?s){message}"):
        executable(X)
    monkeypatch.delenv("FAIL")
    assert executable(X).equal(X * WEIGHT)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        ("bin/adb", "adb is not on PATH"),
        ("it's $tools/bin", "HEXAGON_TOOLS is .* no bin/hexagon-clang"),
        ("the sdk", "HEXAGON_SDK_ROOT is .* not a folder"),
        ("the sdk/rtos", "no rtos/qurt/computev75"),
        (f"the sdk/{SHIP}/hexagon_toolv87_v75", r"no .*_v75/librun_main_on_hexagon_skel\.so"),
        ("HEXAGON_TOOLS", "ANDROID_SERIAL is set, so HEXAGON_TOOLS must be too"),
    ],
)
def test_a_missing_piece_is_named(setup, monkeypatch, missing, message):
    if missing.isupper():
        monkeypatch.delenv(missing)
    else:
        (setup.root / missing).rename(setup.root / "gone")
    with pytest.raises(RuntimeError, match=message):
        setup.compile()
