"""Builds Hexagon programs from C, as an SDK would."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
CLANG = ["clang-22", "--target=hexagon-unknown-elf", "-mv68", "-G0", "-ffreestanding", "-O1"]


def compile_c(source, folder):
    output = Path(folder, Path(source).stem + ".o")
    subprocess.run([*CLANG, f"-I{ROOT}", "-c", source, "-o", output], check=True)
    return output


def compile_runtime(folder, *names):
    return [compile_c(ROOT / f"runtime/hexagon/{name}.c", folder) for name in names]
