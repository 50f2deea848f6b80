"""A module's attributes, as global slots."""

from typing import Any

import torch

from linstock._importer import syntax
from linstock._script.writer import ScriptWriter, type_name


class Slots:
    def __init__(self, resources: dict[str, torch.Tensor]) -> None:
        self._initializer = ScriptWriter()
        self._initializer.resources = resources
        self._symbols: dict[object, str] = {}
        self._declarations: list[str] = []
        self._values: list[str] = []

    def symbol(self, path: str, value: Any, declared: Any, is_buffer: bool) -> str:
        """The slot of an attribute. Tied tensors have one slot."""
        key: object = path
        if isinstance(value, torch.Tensor) and value.layout == torch.strided and value.data_ptr():
            key = (value.data_ptr(), value.shape, value.stride(), value.dtype)
        if key not in self._symbols:
            with self._initializer.at(path):
                first = self._initializer.python_value(path, value, declared)
            symbol = self._symbols[key] = f"@{syntax.quote(f'self.{path}')}"
            bound = first.type if isinstance(value, torch.Tensor) else type_name(declared)
            role = '{linstock.role = "buffer"}' if is_buffer else ""
            self._declarations.append(
                f'torch.global_slot "private" {symbol} {role} : {bound} loc(unknown)'
            )
            self._values.append(f"{symbol}({first.name} : {first.type})")
        return self._symbols[key]

    def lines(self) -> list[str]:
        if not self._declarations:
            return []
        return [
            *self._declarations,
            "torch.global_slot.module_initializer {",
            *self._initializer.lines,
            f"torch.initialize.global_slots [{' '.join(self._values)}] loc(unknown)",
            "} loc(unknown)",
        ]
