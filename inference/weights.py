"""A Gemma 3n GGUF file, read one tensor at a time."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from gemma3n_setup.inference.architecture import Floats


class Weights:
    def __init__(self, path: Path) -> None:
        reader = gguf.GGUFReader(path)

        def setting(name: str) -> Any:
            return reader.fields[f"gemma3n.{name}"].contents()

        self.layers: int = setting("block_count")
        self.hidden: int = setting("embedding_length")
        self.head_size: int = setting("attention.key_length")
        self.window: int = setting("attention.sliding_window")
        self.epsilon: float = setting("attention.layer_norm_rms_epsilon")
        self.rope_base: float = setting("rope.freq_base")
        self._tensors = {tensor.name.removesuffix(".weight"): tensor for tensor in reader.tensors}

    def __getitem__(self, name: str) -> Floats:
        return self.rows(name, slice(None))

    def rows(self, name: str, which: Sequence[int] | slice) -> Floats:
        """Only these rows are unpacked, which matters for the embedding tables."""
        tensor = self._tensors[name]
        return np.asarray(gguf.dequantize(tensor.data[which], tensor.tensor_type), np.float32)
