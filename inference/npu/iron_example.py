"""Compiles a matrix product for one core of the NPU, runs it there, and checks it with numpy.

    . env/bin/activate
    python example.py

Start from here: change the tile or the types, or write a design of your own.
AMD's guide is at https://github.com/Xilinx/mlir-aie/tree/main/programming_guide
"""

import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pyxrt
from ml_dtypes import bfloat16

BUILD = Path(__file__).absolute().with_name("build")
BUILD.mkdir(exist_ok=True)
os.environ.setdefault("PEANO_INSTALL_DIR", f"{sysconfig.get_path('purelib')}/llvm-aie")
os.environ.setdefault("NPU_CACHE_HOME", str(BUILD / "cache"))
os.environ["PATH"] += f":{sys.prefix}/bin:/opt/xilinx/xrt/bin"

from aie import iron  # noqa: E402 (it reads those variables)
from aie.iron import device, kernels  # noqa: E402
from aie.iron.algorithms import kernel_design  # noqa: E402

# Each launch multiplies CALLS pairs of tiles: an M x K by a K x N.
M, K, N, CALLS = 64, 32, 64, 16

# 1. Compile. The xclbin holds the core's program, and the instructions move the data.
npu = pyxrt.device(0)
name = npu.get_info(pyxrt.xrt_info_device.name)
is_first_generation = "npu1" in name or "Phoenix" in name
iron.set_current_device(device.NPU1Col1() if is_first_generation else device.NPU2Col1())
tile = {"dim_m": M, "dim_k": K, "dim_n": N, "input_dtype": bfloat16, "output_dtype": np.float32}
design = kernel_design.design(kernels.mm, calls=CALLS, **tile)
design.compile(xclbin_path=BUILD / "mm.xclbin", inst_path=BUILD / "mm.bin")

# 2. Lay the operands out in the small blocks that the core's vector unit reads.
layout_a, layout_b, layout_c, *_ = kernels.mm(**tile).contract.layouts
random = np.random.default_rng(0)
a = random.integers(-8, 8, (CALLS, M, K)).astype(bfloat16)
b = random.integers(-8, 8, (CALLS, K, N)).astype(bfloat16)
pairs = zip(map(layout_a.encode, a), map(layout_b.encode, b), strict=True)
operands = b"".join(left.tobytes() + right.tobytes() for left, right in pairs)

# 3. Run it through XRT.
xclbin = pyxrt.xclbin(str(BUILD / "mm.xclbin"))
npu.register_xclbin(xclbin)
context = pyxrt.hw_context(npu, xclbin.get_uuid())
kernel = pyxrt.kernel(context, "MLIR_AIE")


def on_npu(content: bytes, argument: int, kind: int) -> pyxrt.bo:
    """Return a buffer with this content, for one of the kernel's arguments."""
    buffer = pyxrt.bo(npu, len(content), kind, kernel.group_id(argument))
    buffer.write(content, 0)
    buffer.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
    return buffer


words = (BUILD / "mm.bin").read_bytes()
instructions = on_npu(words, 1, pyxrt.bo.cacheable)
inputs = on_npu(operands, 3, pyxrt.bo.host_only)
output = on_npu(bytes(CALLS * M * N * 4), 4, pyxrt.bo.host_only)
state = kernel(3, instructions, len(words), inputs, output).wait(10_000)  # 3: run instructions
if state != pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
    sys.exit(f"The NPU's command ended in {state.name}.")
for _ in range(2):  # XRT 2.21 can leave a stale cache line after one
    output.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)

# 4. Check it. Small whole numbers are exact in bfloat16, so the two must be equal.
product = np.frombuffer(bytes(output.map()), np.float32)
expected = [layout_c.encode(one) for one in a.astype(np.float32) @ b.astype(np.float32)]
if not np.array_equal(product, np.ravel(expected)):
    sys.exit("The NPU's product differs from numpy's.")
print(f"{name} multiplied {CALLS} pairs of tiles, and numpy agrees.")
