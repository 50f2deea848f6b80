"""Builds a program of examples/deploy, from a bundle alone."""

import subprocess
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[3] / "examples/deploy"


def build(bundle, folder, program, *options):
    compilers = ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]
    configure = ["cmake", "-GNinja", "-S", EXAMPLE, "-B", folder, f"-DBUNDLE={bundle}"]
    subprocess.run([*configure, *compilers, *options], check=True)
    subprocess.run(["cmake", "--build", folder, "--target", program], check=True)
    return folder / program
