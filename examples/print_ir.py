"""Prints ResNet-18 in every output type, from both importers.

python examples/print_ir.py              # the first lines of work in each
python examples/print_ir.py --save DIR   # also writes each whole, with its weights
"""

import argparse
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import torch
import torchvision

import linstock


def modules() -> Iterator[tuple[str, linstock.Module]]:
    model, image = torchvision.models.resnet18().eval(), torch.randn(1, 3, 224, 224)
    program, script = torch.export.export(model, (image,)), torch.jit.script(model)
    for kind in linstock.OutputType:
        yield f"fx.{kind.value}", linstock.fx.export_and_import(program, output_type=kind)
        yield f"torchscript.{kind.value}", linstock.torchscript.compile(script, image, kind)


def excerpt(module: linstock.Module, count: int) -> list[str]:
    """The function's first ops, other than constants."""
    lines = (line[:400] for line in str(module).partition("func.func @")[2].splitlines())
    ops = [line for line in lines if " = " in line and not re.search("const|literal", line)]
    return [textwrap.shorten(op, 160, placeholder=" ...") for op in ops[:count]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--lines", type=int, default=8, help="how many lines of each to print")
    parser.add_argument("--save", type=Path, metavar="DIR")
    options = parser.parse_args()
    for name, module in modules():
        print(f"// {name}", *excerpt(module, options.lines), "", sep="\n")
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            module.save(options.save / f"{name}.mlir")
