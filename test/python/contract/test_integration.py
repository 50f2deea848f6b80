"""What an integrator relies on from Python: inferred types, whole operators, reproducers."""

import re
import shlex
import subprocess

import pytest
import torch
import torch.nn.functional as F

import linstock
from benchmarks import zoo
from contract.ir_files import ROOT, linstock_opt
from linstock.fx import export_and_import

X = torch.randn(2, 3, 4)
TENSOR_TYPE = re.compile(r"!torch\.vtensor<\[[^]]*\],\w+>")


def erase_types(text):
    """Keeps the types of the arguments, and of nothing else."""
    start = text.index(") -> ")
    head, body = text[:start], TENSOR_TYPE.sub("!torch.vtensor", text[start:])
    casts = ""
    for name, type_ in re.findall(rf"(%\w+): ({TENSOR_TYPE.pattern})", head):
        body = re.sub(rf"{name}\b", f"{name}_erased", body)
        casts += (
            f"{name}_erased = torch.tensor_static_info_cast {name} : {type_} to !torch.vtensor\n"
        )
    return head + body.replace("{\n", "{\n" + casts, 1)


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_refinement_restores_erased_types(name, tmp_path):
    workload = zoo.build(name)
    text = export_and_import(workload.model, *workload.args)._native.print(weights=False)
    erased = erase_types(text)
    assert len(TENSOR_TYPE.findall(erased)) == 2 * len(workload.args)

    def result_types(source):
        (tmp_path / "raw.mlir").write_text(source)
        flag = "--torch-lower-to-backend-contract=decompose=false"
        lowered = linstock_opt(tmp_path / "raw.mlir", tmp_path / "torch.mlir", flag).read_text()
        return sorted(re.findall(r"(torch\.aten\.\S+) .* -> (!torch\.vtensor.*)", lowered))

    stated = result_types(text)
    assert len(stated) > 50
    assert result_types(erased) == stated


def test_legal_ops_stay_whole_whoever_would_decompose_them():
    def model(x):
        y = F.layer_norm(x, [4]).softmax(1).roll(1, 2)
        return F.hardswish(y).add_(1).logsumexp(0), F.softshrink(y), x.std(1)

    names = ["layer_norm", "amax", "roll", "hardswish", "logsumexp", "softshrink", "std.dim"]
    whole = export_and_import(
        model, X, output_type="torch", backend_legal_ops=[f"torch.aten.{name}" for name in names]
    )
    plain = export_and_import(model, X, output_type="torch")
    for name in names:
        assert f"torch.aten.{name} " in str(whole)
        assert f"torch.aten.{name} " not in str(plain)


def test_numbers_from_sizes_and_data_survive_decomposition():
    def model(x):
        return x * x.sum().item(), x[x > 0], x.shape[0] / 2 * x

    shapes = ({0: torch.export.Dim("n")},)
    module = export_and_import(model, X, output_type="torch", dynamic_shapes=shapes)
    torch.testing.assert_close(linstock.compile(module)(X[:1]), model(X[:1]))


@torch.library.custom_op("integration::twice", mutates_args=())
def twice(x: torch.Tensor, offset: float) -> torch.Tensor:
    return x * 2 + offset


twice.register_fake(lambda x, offset: torch.empty_like(x))


def with_custom_op(x):
    return torch.ops.integration.twice(x.relu(), 0.5).softmax(0)


def test_a_custom_op_is_kept_with_its_types():
    legal = ["integration.twice"]
    tensor = "!torch.vtensor<[2,3,4],f32>"
    for module in (
        export_and_import(with_custom_op, X, output_type="torch", backend_legal_ops=legal),
        linstock.torchscript.compile(with_custom_op, X, use_tracing=True, backend_legal_ops=legal),
    ):
        assert 'torch.operator "torch.integration.twice"' in str(module)
        assert f": ({tensor}, !torch.float) -> {tensor}" in str(module)
    with pytest.raises(linstock.CompileError, match=r"no operator has the name 'integration\.th"):
        export_and_import(with_custom_op, X, backend_legal_ops=["integration.thrice"])


def test_a_custom_op_is_lowered_by_a_table():
    table = {torch.ops.integration.twice.default: lambda x, offset: x + x + offset}
    module = export_and_import(
        with_custom_op, X, output_type="linalg-on-tensors", decomposition_table=table
    )
    torch.testing.assert_close(linstock.compile(module)(X), with_custom_op(X))


def test_the_reproducer_repeats_a_failure():
    with pytest.raises(linstock.CompileError) as raised:
        export_and_import(with_custom_op, X, output_type="linalg-on-tensors")
    tool, *arguments = shlex.split(str(raised.value).rpartition("run: ")[2])
    repeated = subprocess.run(
        [ROOT / "build/bin" / tool, *arguments], capture_output=True, text=True, check=False
    )
    assert repeated.returncode == 1
    for text in (str(raised.value), repeated.stderr):
        assert re.search(r"test_integration\.py:\d+.* cannot compile integration\.twice", text)
