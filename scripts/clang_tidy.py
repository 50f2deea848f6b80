"""Runs clang-tidy in parallel on the files that have changed since they last passed.

The build must be up to date: Ninja's log says which headers each file includes.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = BUILD / "clang-tidy-passed"


@dataclass(frozen=True)
class Unit:
    source: Path
    stamp: Path
    """Exists once this exact source, with these headers, flags and checks, has passed."""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def project_inputs() -> dict[str, list[Path]]:
    """Maps each object file to its source and the project's headers that it includes."""
    inputs = {}
    for record in output_of("ninja", "-C", BUILD, "-t", "deps").strip().split("\n\n"):
        heading, *names = map(str.strip, record.splitlines())
        # Ninja's paths are absolute, or relative to the build folder.
        ours = [name for name in names if name.startswith(str(ROOT)) or name[0] != "/"]
        inputs[heading.partition(": ")[0]] = [BUILD / name for name in sorted(ours)]
    return inputs


def find_units() -> list[Unit]:
    inputs = project_inputs()
    checks = output_of(CLANG_TIDY, "--version") + digest(ROOT / ".clang-tidy")
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if source.is_relative_to(ROOT) and not {BUILD, ROOT / ".venv"} & set(source.parents):
            command = shlex.split(entry["command"])
            files = [source, *inputs[command[command.index("-o") + 1]]]
            key = checks + entry["command"] + "".join(map(digest, files))
            units[source] = Unit(source, PASSED / hashlib.sha256(key.encode()).hexdigest())
    return list(units.values())


def check(unit: Unit) -> str | None:
    """Returns clang-tidy's complaints, or None if it has none."""
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", "-p", BUILD, unit.source], capture_output=True, text=True
    )
    if result.returncode != 0:
        return result.stdout + result.stderr
    unit.stamp.touch()
    return None


def main() -> int:
    PASSED.mkdir(exist_ok=True)
    units = find_units()
    changed = [unit for unit in units if not unit.stamp.exists()]
    print(f"{len(changed)} of {len(units)} files to check", flush=True)
    failures = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = {pool.submit(check, unit): unit for unit in changed}
        for count, job in enumerate(as_completed(jobs), 1):
            print(f"[{count}/{len(jobs)}] {jobs[job].source.relative_to(ROOT)}", flush=True)
            if (complaints := job.result()) is not None:
                print(complaints, flush=True)
                failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
