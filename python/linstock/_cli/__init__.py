"""The `linstock` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from linstock._cli import commands, doctor
from linstock._errors import CompileError
from linstock._options import FORMATS, CodeOptions

_MODEL = "a .pt2 file from torch.export.save, or a .mlir or .mlirbc file"
_EMITTED = (
    "bundle",
    "raw",
    "torch",
    "core",
    "linalg-on-tensors",
    "tosa",
    "stablehlo",
    "llvm",
    "asm",
)
# What a bad file, argument or program raises. Anything else is a fault of Linstock's.
_MISTAKES = (CompileError, OSError, ValueError, TypeError, IndexError, RuntimeError, MemoryError)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="linstock",
        description="Compiles and runs PyTorch models. Models and bundles hold code, so use only "
        "those that you trust.",
    )
    actions = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        command.set_defaults(action=action)
        return command

    compiling = add("compile", commands.compile_model, "write a bundle, IR or assembly")
    compiling.add_argument("model", type=Path, metavar="MODEL", help=_MODEL)
    compiling.add_argument("--emit", choices=_EMITTED, default="bundle", help="default: bundle")
    compiling.add_argument(
        "--target", default="cpu", help="default: cpu. `linstock doctor` lists the others"
    )
    compiling.add_argument(
        "-o", dest="output", type=Path, required=True, metavar="OUT", help="a folder or a file"
    )

    running = add("run", commands.run_model, "run a model on arrays")
    timing = add("bench", commands.time_model, "time a model")
    for command, inputs in ((running, ""), (timing, "; random if there are none")):
        command.add_argument(
            "model", type=Path, metavar="MODEL_OR_BUNDLE", help=f"a bundle's folder, or {_MODEL}"
        )
        command.add_argument(
            "inputs", type=Path, nargs="*", metavar="INPUT.npy", help=f"in order{inputs}"
        )
        command.add_argument("--threads", type=int, help="default: every CPU")
    for command in (compiling, running, timing):
        command.add_argument(
            "--quantize", choices=FORMATS, help="store large weights in this format"
        )
        command.add_argument(
            "--winograd",
            action=argparse.BooleanOptionalAction,
            default=True,
            help="use Winograd's algorithm for the 3x3 convolutions where it is faster",
        )
    running.add_argument(
        "-o", dest="output", type=Path, metavar="OUT.npz", help="default: print the results"
    )
    timing.add_argument("--profile", action="store_true", help="print the time of each kernel")
    timing.add_argument("--trace", type=Path, metavar="OUT.json", help="write a Chrome trace")

    add("doctor", doctor.report, "show what is installed, and which targets can be built and run")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _make_parser()
    parsed, rest = parser.parse_known_args(argv)
    options = vars(parsed)
    # argparse leaves over the inputs that follow an option.
    if rest and ("inputs" not in options or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        options["inputs"] = [*options["inputs"], *map(Path, rest)]
    if "quantize" in options:
        options["code"] = CodeOptions(options.pop("quantize"), options.pop("winograd"))
    try:
        options.pop("action")(**options)
    except _MISTAKES as error:
        print(f"linstock: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
