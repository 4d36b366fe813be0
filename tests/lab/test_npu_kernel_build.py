"""The build step, with a stand-in for AMD's compiler that writes the lab's test kernel.

This shows who runs the build and where its output goes. It cannot show that AMD's compiler
accepts our calls.
"""

import json
import zipfile

import pytest

from gemma3n_setup.profiles.knowledge import pins
from tests.lab.disk import HERE

pytestmark = [pytest.mark.lab, pytest.mark.slow]

IRON = """
import os
from types import SimpleNamespace
import numpy as np
from aie import make_kernel

assert os.getuid() == 65534, "the compiler must run as nobody"
assert "hunter2" not in str(os.environ), "the compiler must see no secret"
device = SimpleNamespace(NPU1Col1=lambda: "npu1", NPU2Col1=lambda: "npu2")
current = []
set_current_device = current.append

def _mm(dim_m, dim_k, dim_n, **_):
    shapes = ((dim_m, dim_k), (dim_k, dim_n), (dim_m, dim_n))
    layouts = [
        SimpleNamespace(shape=shape, encode=lambda tile, order=order: tile.ravel()[order])
        for shape, order in zip(shapes, make_kernel.layouts(current[0]).values())
    ]
    return SimpleNamespace(contract=SimpleNamespace(layouts=layouts))

kernels = SimpleNamespace(mm=_mm)
"""
DESIGN = """
from types import SimpleNamespace
from aie import iron, make_kernel

def design(factory, calls, **_):
    def compile(xclbin_path, inst_path):
        make_kernel.write_xclbin(xclbin_path)
        make_kernel.write_instructions(inst_path, iron.current[0], calls)
    return SimpleNamespace(compile=compile)
"""


def write_wheel(folder, requirement, files):
    name, version = requirement.replace("-", "_").split("==")
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
        for path, text in files.items():
            wheel.writestr(path, text)


def test_retry_builds_a_kernel_without_root_and_the_smoke_passes_with_it(machine):
    mlir_aie, llvm_aie = pins().npu_compiler.requirements
    package = {
        "aie/make_kernel.py": (HERE / "guest/make_kernel.py").read_text(),
        "aie/iron/__init__.py": IRON,
        "aie/iron/algorithms/kernel_design.py": DESIGN,
    }
    write_wheel(machine.disk.root / "srv", mlir_aie, package)
    write_wheel(machine.disk.root / "srv", llvm_aie, {})
    machine.ssh("sudo rm -r /opt/gemma3n-setup/npu-kernel")
    machine.ssh(
        "sudo mkdir -p /opt/xilinx/xrt/bin; sudo mv /usr/bin/xclbinutil /opt/xilinx/xrt/bin"
    )

    machine.tool("hardware-report --yes -o ~/report.json", prefix="HF_TOKEN=hunter2 sudo -E")
    report = json.loads(machine.ssh("cat ~/report.json").stdout)
    assert report["findings"]["verdict"] == "ready"
    assert "== compiling" in report["hardware_report"]["compiler_log"]
    assert machine.ssh("ls /opt/gemma3n-setup/npu-kernel", check=False).returncode

    assert machine.tool("setup --yes --retry")["doctor"]["verdict"] == "ready"
    assert machine.ssh("find /opt/gemma3n-setup ! -user root").stdout == ""
    assert machine.tool("setup")["changed"] == []
