import os
import subprocess
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent
build = Path(os.environ.get("LINSTOCK_BUILD", tests.parents[1] / "build"))
llvm_tools = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "Linstock"
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test" / "lit")

# LLVM's folder has FileCheck, mlir-opt and not, without version suffixes.
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment |= {name: os.environ[name] for name in os.environ if "SAN_" in name}
