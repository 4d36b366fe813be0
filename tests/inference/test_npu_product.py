import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.inference.npu.faults import WrongProduct
from gemma3n_setup.inference.npu.kernel import Manifest, load_kernel
from gemma3n_setup.inference.npu.product import TiledProduct

ROW_MAJOR = Manifest(1, "npu2", "MLIR_AIE", m=8, k=4, n=16, calls=3, inputs=[["a"], ["b"]])


def row_major_launch(inputs):
    a, b = np.split(np.frombuffer(inputs, bfloat16).astype(np.float32), [3 * 8 * 4])
    return (a.reshape(3, 8, 4) @ b.reshape(3, 4, 16)).tobytes()


def operands(rows, depth, columns):
    random = np.random.default_rng(0)
    return (random.integers(-8, 8, (n, depth)).astype(np.float32) for n in (rows, columns))


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 40))
def test_any_shape_is_tiled_exactly(rows, depth, columns):
    x, weight = operands(rows, depth, columns)
    assert np.array_equal(TiledProduct(ROW_MAJOR, row_major_launch)(x, weight), x @ weight.T)


@given(st.integers(0, 8 * 16 - 1), st.sampled_from([1.0, np.nan, np.inf]))
def test_one_wrong_element_is_caught_wherever_it_is(index, error):
    def launch(inputs):
        output = np.frombuffer(row_major_launch(inputs), np.float32).copy()
        output[index] += error
        return output.tobytes()

    with pytest.raises(WrongProduct, match="product 1"):
        TiledProduct(ROW_MAJOR, launch)(*operands(8, 4, 16))


def test_an_npu_that_computes_nothing_is_caught():
    with pytest.raises(WrongProduct):
        TiledProduct(ROW_MAJOR, lambda _: bytes(3 * 8 * 16 * 4))(*operands(8, 4, 16))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"version": 2}, "version"),
        ({"inputs": [["a", "a"]]}, "once each"),
        ({"layouts": {"a": [0] * 4}}, "each element once"),
        ({"m": 65536, "n": 65536}, "limit of 256 MiB"),
        ({"calls": 0}, "calls"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(tmp_path, change, complaint):
    manifest = {"version": 1, "architecture": "npu1", "name": "K", "inputs": [["a", "b"]]}
    manifest |= {"m": 2, "k": 2, "n": 2, "calls": 1} | change
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    for name in ("kernel.xclbin", "instructions.bin"):
        (tmp_path / name).write_bytes(bytes(4))
    with pytest.raises(BadInput, match=complaint):
        load_kernel(tmp_path)
