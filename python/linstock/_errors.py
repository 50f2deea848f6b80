"""The exceptions that Linstock defines."""


class CompileError(Exception):
    """The program can't be compiled. The message gives its line, the op, why, and what to do."""

    __module__ = "linstock"
