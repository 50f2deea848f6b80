"""The `linstock-opt` command. The program itself lies beside the library that it needs."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).with_name("linstock-opt"), ["linstock-opt", *sys.argv[1:]])
