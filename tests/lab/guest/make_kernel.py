"""usage: make_kernel.py npu1|npu2 FOLDER

Writes the test kernel: a well-formed xclbin with no program in it, and its manifest.
Only the simulated NPU can run it. Never load it on hardware.
"""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

M, K, N, CALLS = 64, 32, 64, 16
ARGUMENTS = [
    ("opcode", "uint64_t", None, 0x00),
    ("instr", "char *", "SRAM", 0x08),
    ("ninstr", "uint32_t", None, 0x10),
    ("bo0", "char *", "HOST", 0x14),
    ("bo1", "char *", "HOST", 0x1C),
]


def argument(name, ctype, memory, offset):
    where = {"address-qualifier": "GLOBAL", "memory-connection": memory}
    kind = where if memory else {"address-qualifier": "SCALAR"}
    return {"name": name, "type": ctype, "offset": hex(offset), **kind}


def bank(tag, kilobytes):
    common = {"m_type": "MEM_DRAM", "m_used": "1", "m_base_address": "0x4000000"}
    return {"m_tag": tag, "m_sizeKB": hex(kilobytes), **common}


def write_xclbin(path):
    kernel = {
        "name": "MLIR_AIE",
        "type": "dpu",
        "arguments": [argument(*row) for row in ARGUMENTS],
        "instances": [{"name": "MLIRAIE"}],
        "extended-data": {"subtype": "DPU", "functional": "0", "dpu_kernel_id": "0x1"},
    }
    image = {
        "uuid": "00000000-0000-0000-0000-000000000001",
        "file_name": "empty.pdi",
        "cdo_groups": [
            {"name": "lab", "type": "PRIMARY", "pdi_id": "0x1", "dpu_kernel_ids": ["0x1"]}
        ],
    }
    partition = {
        "name": "lab",
        "operations_per_cycle": "1",
        "partition": {"column_width": 1, "start_columns": [0]},
        "PDIs": [image],
    }
    banks = [bank("HOST", 65536), bank("SRAM", 49152)]
    sections = {
        "memory.json": {"mem_topology": {"m_count": "2", "m_mem_data": banks}},
        "kernel.json": {"ps-kernels": {"kernels": [kernel]}},
        "partition.json": {"aie_partition": partition},
        "empty.pdi": "no program",
    }
    command = (
        "xclbinutil --quiet --force --add-replace-section MEM_TOPOLOGY:JSON:memory.json"
        " --add-kernel kernel.json --add-replace-section AIE_PARTITION:JSON:partition.json --output"
    )
    with tempfile.TemporaryDirectory() as work:
        for name, content in sections.items():
            Path(work, name).write_text(json.dumps(content))
        subprocess.run([*command.split(), Path(path).resolve()], cwd=work, check=True, timeout=60)


def write_instructions(path, architecture, calls):
    Path(path).write_bytes(struct.pack("<4sI", architecture.encode(), calls))


def block_order(rows, columns, block_rows, block_columns):
    return [
        (top + row) * columns + left + column
        for top in range(0, rows, block_rows)
        for left in range(0, columns, block_columns)
        for row in range(block_rows)
        for column in range(block_columns)
    ]


def layouts(architecture):
    width = 4 if architecture == "npu1" else 8
    return {
        "a": block_order(M, K, 4, 8),
        "b": block_order(K, N, 8, width),
        "c": block_order(M, N, 4, width),
    }


def main(architecture, folder):
    folder.mkdir(parents=True)
    write_xclbin(folder / "kernel.xclbin")
    write_instructions(folder / "instructions.bin", architecture, CALLS)
    manifest = {
        "version": 1,
        "architecture": architecture,
        "name": "MLIR_AIE",
        "m": M,
        "k": K,
        "n": N,
        "calls": CALLS,
        "inputs": [["a", "b"]],
        "layouts": layouts(architecture),
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
