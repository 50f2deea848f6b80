"""The Python variables that a model can change, and that a trace does not record.

They are the attributes of its modules and of the objects that those hold, and the closures and
globals of their functions.
"""

import collections
import functools
import sys
import types
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

import torch

_ABSENT = object()
_NUMBERS_AND_TEXT = (bool, int, float, complex, str, bytes, type(None))
_COLLECTIONS = (dict, list, set, collections.deque)
_NOT_THE_USERS = {*sys.stdlib_module_names, "linstock", "numpy", "sympy", "torch"} - {"__main__"}
# A recurrent layer lists its parameters again whenever they are replaced, as tracing does.
_BOOKKEEPING = ("_flat_weights", "_flat_weight_refs")


class Variable(NamedTuple):
    """An attribute, a global or a closure's cell."""

    path: str
    owner: Any
    key: str

    def get(self) -> Any:
        if isinstance(self.owner, types.CellType):
            return _contents(self.owner)
        return (vars(self.owner) if isinstance(self.owner, type) else self.owner).get(
            self.key, _ABSENT
        )

    def set(self, value: Any) -> None:
        if isinstance(self.owner, MutableMapping):
            self.owner.pop(self.key) if value is _ABSENT else self.owner.update({self.key: value})
        else:
            key = "cell_contents" if isinstance(self.owner, types.CellType) else self.key
            delattr(self.owner, key) if value is _ABSENT else setattr(self.owner, key, value)


class Snapshot:
    """Every variable that can be reached from a model, and what each collection holds."""

    def __init__(self, model: Any) -> None:
        self._values: list[tuple[Variable, Any]] = []
        self._namespaces: list[tuple[str, Any, set[str]]] = []
        self._collections: list[tuple[Variable, Any, list[Any]]] = []
        seen, unvisited = {}, [(Variable("self", {}, ""), model)]
        while unvisited:
            variable, value = unvisited.pop()
            if not isinstance(value, _NUMBERS_AND_TEXT) and id(value) not in seen:
                seen[id(value)] = value
                unvisited += self._visit(variable, value)

    def changed(self) -> list[Variable]:
        """Those that have another value, or that hold a collection that has changed."""
        found = [variable for variable, old in self._values if not _same(variable.get(), old)]
        found += self._added()
        found += [holder for holder, value, old in self._collections if _differs(value, old)]
        return [v for v in {v.path: v for v in found}.values() if v.key not in _BOOKKEEPING]

    def restore(self) -> None:
        for variable in self._added():
            variable.set(_ABSENT)
        for variable, old in self._values:
            if variable.get() is not old:
                variable.set(old)
        for _, value, old in self._collections:
            if _differs(value, old):
                value.clear()
                if isinstance(value, dict):
                    for key, item in zip(old[::2], old[1::2], strict=True):
                        value[key] = item
                else:
                    value.update(old) if isinstance(value, set) else value.extend(old)

    def _added(self) -> list[Variable]:
        return [
            Variable(f"{path}.{key}", owner, key)
            for path, owner, keys in self._namespaces
            for key in _keys(owner) - keys
        ]

    def _watch(self, variable: Variable) -> tuple[Variable, Any]:
        self._values.append((variable, variable.get()))
        return self._values[-1]

    def _watch_all(self, path: str, owner: Any) -> Iterator[tuple[Variable, Any]]:
        self._namespaces.append((path, owner, keys := _keys(owner)))
        return (self._watch(Variable(f"{path}.{key}", owner, key)) for key in keys)

    def _visit(self, holder: Variable, value: Any) -> Iterator[tuple[Variable, Any]]:
        """Records `value`, and gives what it leads to, each with the variable that holds it."""
        if isinstance(value, torch.nn.Module):
            yield from self._visit_module(holder, value)
        elif isinstance(value, tuple):
            yield from ((holder, item) for item in value)
        elif isinstance(value, _COLLECTIONS):
            self._collections.append((holder, value, items := _items(value)))
            yield from ((holder, item) for item in items)
        elif isinstance(value, types.MethodType):
            yield from ((holder, value.__func__), (holder, value.__self__))
        elif isinstance(value, functools.partial):
            yield holder, (value.func, value.args, *value.keywords.values())
        elif isinstance(value, types.FunctionType):
            yield from self._visit_function(holder, value)
        elif isinstance(value, type):
            if _is_the_users(value):
                yield from self._watch_all(value.__name__, value)
                yield holder, value.__bases__
        elif isinstance(value, types.SimpleNamespace) or (
            _is_the_users(type(value))
            and not isinstance(value, torch.Tensor | types.ModuleType)
            and isinstance(getattr(value, "__dict__", None), dict)
        ):
            yield from self._watch_all(holder.path, vars(value))
            yield holder, type(value)

    def _visit_module(self, holder: Variable, module: Any) -> Iterator[tuple[Variable, Any]]:
        members = ("_modules", "_parameters", "_buffers")
        for variable, value in self._watch_all(holder.path, vars(module)):
            if variable.key in members and isinstance(value, dict):
                yield from self._watch_all(holder.path, value)
            else:
                yield variable, value
        yield holder, type(module)

    def _visit_function(self, holder: Variable, function: Any) -> Iterator[tuple[Variable, Any]]:
        code, scope = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            yield self._watch(Variable(name, cell, name))
        if scope.get("__name__", "__main__").partition(".")[0] in _NOT_THE_USERS:
            return
        yield holder, function.__defaults__
        yield from self._watch_all(function.__name__, vars(function))
        for name in _names(code):
            variable, value = self._watch(Variable(name, scope, name))
            # Following imports would lead through whole libraries.
            is_code = isinstance(value, type | types.FunctionType)
            if not is_code or value.__module__ == function.__module__:
                yield variable, value


def outline(value: Any) -> Any:
    """All of a value but its tensors' elements, in a form that can be compared."""
    if isinstance(value, (tuple, *_COLLECTIONS)):
        return type(value), [outline(item) for item in _items(value)]
    if isinstance(value, (*_NUMBERS_AND_TEXT, torch.SymInt, torch.SymFloat, torch.dtype)):
        return repr(value)
    return str(value.shape) if isinstance(value, torch.Tensor) else type(value)


def _is_the_users(class_: type) -> bool:
    return str(class_.__module__).partition(".")[0] not in _NOT_THE_USERS


def _keys(owner: Any) -> set[str]:
    """Python itself adds some attributes to a class, when they are first read."""
    keys = vars(owner) if isinstance(owner, type) else owner
    return {key for key in keys if not str(key).startswith("__")}


def _names(code: types.CodeType) -> set[str]:
    nested = [_names(part) for part in code.co_consts if isinstance(part, types.CodeType)]
    return set(code.co_names).union(*nested)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _items(collection: Any) -> list[Any]:
    is_mapping = isinstance(collection, dict)
    return [x for item in dict.items(collection) for x in item] if is_mapping else list(collection)


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, _NUMBERS_AND_TEXT) and a == b)


def _differs(collection: Any, old: list[Any]) -> bool:
    new = _items(collection)
    return len(new) != len(old) or not all(map(_same, new, old))
