"""Linstock as a back end of `transformers.exporters`."""

import dataclasses
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Self

import torch
from torch.utils import _pytree as pytree
from transformers.exporters.auto import register_backend
from transformers.exporters.configs import DynamoConfig
from transformers.exporters.exporter_dynamo import DynamoExporter
from transformers.exporters.metadata import ExportMetadata, load_treespec
from transformers.exporters.runners.base import ModelRunner

import linstock

_FORMAT: Any = "linstock"


@dataclasses.dataclass
class LinstockConfig(DynamoConfig):
    """Adds the options of `linstock.compile`."""

    export_format: Any = _FORMAT
    quantize: str | None = None
    target: str = "cpu"
    threads: int | None = None


class LinstockExporter(DynamoExporter):
    """A program is an executable, and is saved as its bundle in one zip file."""

    export_format = _FORMAT
    config_class = LinstockConfig
    program_suffix = ".zip"
    requires_trust_remote_code = True

    def export_program(self, model: Any, sample_inputs: Any, config: Any) -> Any:
        exported, metadata = super().export_program(model, sample_inputs, config)
        options = {name: getattr(config, name) for name in ("quantize", "target", "threads")}
        return linstock.compile(exported, **options), metadata

    @classmethod
    def save_program(cls, program: Any, path: Any) -> None:
        if not isinstance(program, linstock.Executable):
            raise ValueError("a loaded export can't be saved again: copy the folder that it is in")
        with tempfile.TemporaryDirectory(prefix="linstock-") as folder:
            program.save(folder)
            with zipfile.ZipFile(path, "w") as archive:
                for file in sorted(Path(folder).rglob("*")):
                    archive.write(file, file.relative_to(folder))

    @classmethod
    def load_program(cls, path: Any) -> Any:
        with tempfile.TemporaryDirectory(prefix="linstock-") as folder:
            shutil.unpack_archive(path, folder, "zip")
            return linstock.load(folder)


class LinstockRunner(ModelRunner):
    def __init__(self, program: Any, metadata: ExportMetadata) -> None:
        super().__init__(metadata)
        self._program = program
        self._keywords = load_treespec(str(metadata.in_spec)).child(1).context

    @property
    def device(self) -> torch.device:
        return torch.device("cpu")

    @classmethod
    def from_program(cls, program: Any, metadata: ExportMetadata, device: Any = None) -> Self:
        if device is not None and torch.device(device).type != "cpu":
            raise ValueError(f"Linstock's exports run on the CPU, not on {device}")
        return cls(program, metadata)

    def __call__(
        self, share_inputs: bool = True, share_outputs: bool = False, **kwargs: Any
    ) -> Any:
        kwargs = {**self.metadata.in_constants, **kwargs}
        if isinstance(self._program, linstock.Executable):
            return self._program(**kwargs)
        # A bundle does not know the classes of caches and results, so it is given their tensors.
        if missing := [name for name in self._keywords if name not in kwargs]:
            raise TypeError(f"the argument {missing[0]!r} is missing")
        for name, value in self.metadata.in_constants.items():
            if kwargs[name] != value:
                raise ValueError(f"{name!r} was compiled as {value!r}, not {kwargs[name]!r}")
        leaves = pytree.tree_leaves([kwargs[name] for name in self._keywords])
        outputs = self._program._only_entry()._run_flat(list(filter(torch.is_tensor, leaves)))
        return self.unflatten(outputs)


def register() -> None:
    register_backend(LinstockExporter, LinstockRunner)
