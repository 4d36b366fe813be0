"""What llama.cpp fixes for Gemma 3n, whatever a file's metadata says (src/models/gemma3n.cpp)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# product(x, weight) is x @ weight.T, wherever it is computed.
Product = Callable[[Floats, Floats], Floats]

ALTUP_STREAMS = 4
LAUREL_RANK = 64
PER_LAYER_WIDTH = 256
KV_LAYERS = 20
SPARSE_LAYERS = 10
SPARSITY_DEVIATIONS = 1.6448536  # the normal distribution's 95th percentile
LOGIT_CAP = 30.0
SLIDING_ROPE_BASE = 10_000.0


class KeysAndValues(NamedTuple):
    """One layer's cache, each [token, head, channel]. Keys are past their norm and RoPE."""

    keys: Floats
    values: Floats


def is_global(layer: int) -> bool:
    return layer % 5 == 4


def cache_owner(layer: int) -> int:
    """Later layers borrow the cache of the last layer of their kind that has one."""
    if layer < KV_LAYERS:
        return layer
    return KV_LAYERS - 1 if is_global(layer) else KV_LAYERS - 2
