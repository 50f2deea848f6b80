"""A specialised module as a JAX primitive, which XLA inlines, optimises and shards."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func, stablehlo
from jax.interpreters import ad, mlir


@dataclasses.dataclass(frozen=True)
class Specialization:
    """Takes the arguments and then the weights. Returns the results and then a status."""

    bytecode: bytes
    results: tuple[Any, ...]


_primitive = Primitive("linstock")
_primitive.multiple_results = True


def _bind(*arrays: Any, code: Specialization) -> Any:
    return _primitive.bind(*arrays, code=code)


call = jax.jit(_bind, static_argnames="code")


def _lower(context: Any, *operands: Any, code: Specialization) -> Sequence[Any]:
    module = ir.Module.parse(code.bytecode)
    signature = ir.SymbolTable(module.operation)["main"].type
    host = context.module_context
    name = mlir.merge_mlir_modules(host.module, "linstock", module, dst_symtab=host.symbol_table)
    # Unless JAX has 64-bit types enabled, an argument comes narrower than the program takes it.
    widened = list(map(stablehlo.convert, signature.inputs, operands))
    results: Sequence[Any] = func.CallOp(signature.results, name, widened).results
    return results


def _refuse_gradient(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "JAX can't differentiate a program that Linstock compiled: export its backward pass instead"
    )


_primitive.def_impl(call)
_primitive.def_abstract_eval(lambda *arrays, code: code.results)
mlir.register_lowering(_primitive, _lower)
ad.primitive_jvps[_primitive] = _refuse_gradient
