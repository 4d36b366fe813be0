"""A compiled NPU kernel: a folder whose manifest says how to launch it. See docs/inference.md."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from gemma3n_setup.common.errors import UNPARSABLE, BadInput
from gemma3n_setup.common.files import read_input

MANIFEST, XCLBIN, INSTRUCTIONS = FILES = ("manifest.json", "kernel.xclbin", "instructions.bin")
FILE_LIMIT_MIB = 16
BUFFER_LIMIT_MIB = 256

Operand = Literal["a", "b", "c"]
Count = Annotated[int, msgspec.Meta(ge=1, le=65536)]


class Manifest(msgspec.Struct, frozen=True):
    """One launch computes `calls` separate products, C[m, n] = A[m, k] B[k, n]."""

    version: Literal[1]
    architecture: Literal["npu1", "npu2"]
    name: str
    m: Count
    k: Count
    n: Count
    calls: Count
    # The operands in each input buffer. Two in one buffer alternate, call by call.
    inputs: list[list[Literal["a", "b"]]]
    # For each stored element, its row-major index. An operand without an entry is row-major.
    layouts: dict[Operand, list[int]] = {}

    def __post_init__(self) -> None:
        if self.inputs not in ([["a", "b"]], [["b", "a"]], [["a"], ["b"]], [["b"], ["a"]]):
            raise ValueError('"inputs" must name "a" and "b" once each')
        if sum(self.buffer_bytes()) > BUFFER_LIMIT_MIB << 20:
            raise ValueError(f"its buffers are larger than the limit of {BUFFER_LIMIT_MIB} MiB")
        for operand, order in self.layouts.items():
            if len(order) != self.elements(operand) or sorted(order) != list(range(len(order))):
                raise ValueError(f'the layout of "{operand}" does not list each element once')

    def elements(self, operand: Operand) -> int:
        return {"a": self.m * self.k, "b": self.k * self.n, "c": self.m * self.n}[operand]

    def buffer_bytes(self) -> list[int]:
        """The bf16 input buffers, then the f32 output."""
        inputs = [2 * sum(map(self.elements, operands)) for operands in self.inputs]
        return [self.calls * size for size in (*inputs, 4 * self.elements("c"))]


@dataclass(frozen=True)
class Kernel:
    folder: Path
    manifest: Manifest
    files: dict[str, bytes]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(b"".join(self.files.values())).hexdigest()

    def require_architecture(self, architecture: str) -> None:
        """Another chip's kernel would load, complete and compute nothing."""
        if (built_for := self.manifest.architecture) != architecture:
            raise BadInput(
                f"{self.folder} is built for {built_for}, and this NPU is {architecture}."
            )


def load_kernel(folder: Path) -> Kernel:
    files = {name: read_input(folder / name, FILE_LIMIT_MIB) for name in FILES}
    try:
        text = files[MANIFEST].decode("utf-8-sig")
        manifest = msgspec.json.decode(text, type=Manifest)
    except UNPARSABLE as error:
        raise BadInput(f"{folder / MANIFEST} is not a kernel manifest: {error}.") from error
    if not files[INSTRUCTIONS] or len(files[INSTRUCTIONS]) % 4:
        raise BadInput(f"{folder / INSTRUCTIONS} is not a stream of 32-bit instruction words.")
    return Kernel(folder.absolute(), manifest, files)
