"""x @ weight.T of any shape on a fixed-shape tile kernel, each one checked against the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ml_dtypes import bfloat16

from gemma3n_setup.inference.architecture import Floats
from gemma3n_setup.inference.npu.device import Launch, open_npu
from gemma3n_setup.inference.npu.faults import WrongProduct
from gemma3n_setup.inference.npu.kernel import Kernel, Manifest, Operand

# Exact bf16 products summed in f32 stay under 1e-6. One element off by 1 shows as about 1e-2.
TOLERANCE = 1e-4


class TiledProduct:
    def __init__(self, manifest: Manifest, launch: Launch) -> None:
        self.manifest, self.launch = manifest, launch
        self.products = self.launches = 0
        self.worst_error = 0.0
        self._random = np.random.default_rng(0)

    def __call__(self, x: Floats, weight: Floats) -> Floats:
        x, weight = (matrix.astype(bfloat16).astype(np.float32) for matrix in (x, weight))
        result = self._multiply(x, weight.T)
        self.products += 1
        self._check(x, weight, result)
        return result

    def _multiply(self, left: Floats, right: Floats) -> Floats:
        m, k, n, calls = self.manifest.m, self.manifest.k, self.manifest.n, self.manifest.calls
        a, b = self._tiles("a", left, m, k), self._tiles("b", right, k, n)
        rows, depth, columns = a.shape[0], a.shape[1], b.shape[1]
        sums = np.zeros((rows, columns, m * n), np.float32)
        pairs = rows * columns * depth
        for first in range(0, pairs, calls):
            batch = np.arange(first, min(first + calls, pairs))
            row, column, step = np.unravel_index(batch, (rows, columns, depth))
            # Each call starts from zero, so the sum over k is the host's.
            results = self._launch({"a": a[row, step], "b": b[step, column]})
            for *tile, result in zip(row, column, results, strict=True):
                sums[*tile] += result
        row_major = sums[..., np.argsort(self._order("c"))].reshape(rows, columns, m, n)
        return row_major.swapaxes(1, 2).reshape(rows * m, -1)[: len(left), : right.shape[1]]

    def _order(self, operand: Operand) -> np.ndarray:
        return np.asarray(
            self.manifest.layouts.get(operand, range(self.manifest.elements(operand)))
        )

    def _tiles(self, operand: Operand, matrix: Floats, height: int, width: int) -> Floats:
        """[tile row, tile column, element in the kernel's order], padded with zeros."""
        padded = np.pad(matrix, [(0, -matrix.shape[0] % height), (0, -matrix.shape[1] % width)])
        grid = padded.reshape(-1, height, padded.shape[1] // width, width).swapaxes(1, 2)
        return grid.reshape(*grid.shape[:2], -1)[..., self._order(operand)]

    def _launch(self, tiles: dict[str, Floats]) -> Floats:
        used, calls = len(tiles["a"]), self.manifest.calls
        buffers = (np.hstack([tiles[name] for name in names]) for names in self.manifest.inputs)
        filled = (np.pad(buffer, [(0, calls - used), (0, 0)]) for buffer in buffers)
        output = self.launch(b"".join(buffer.astype(bfloat16).tobytes() for buffer in filled))
        self.launches += 1
        return np.frombuffer(output, np.float32).reshape(calls, -1)[:used]

    def _check(self, x: Floats, weight: Floats, result: Floats) -> None:
        """A random projection sees every element, for the price of a matrix-vector product."""
        signs = self._random.choice([-1.0, 1.0], len(weight))
        probe = signs * self._random.uniform(1, 2, len(weight))  # no weight is near zero
        expected = x @ (probe @ weight)
        # Measured against the size of the terms, since one sum can cancel to nearly nothing.
        size = np.linalg.norm(result * probe) + np.linalg.norm(expected) + np.finfo(np.float32).tiny
        which = f"product {self.products} ({len(x)}x{x.shape[1]} by {x.shape[1]}x{len(weight)})"
        if not np.isfinite(result).all():
            raise WrongProduct(f"{which} came back unwritten or not finite")
        error = float(np.linalg.norm(result @ probe - expected) / size)
        self.worst_error = max(self.worst_error, error)
        if error > TOLERANCE:
            raise WrongProduct(f"{which} is wrong: it differs from the CPU's by {error:.1e}")


@contextmanager
def open_product(address: str, kernel: Kernel) -> Iterator[TiledProduct]:
    with open_npu(address, kernel) as launch:
        yield TiledProduct(kernel.manifest, launch)
