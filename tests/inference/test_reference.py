from pathlib import Path

import numpy as np
import pytest

from gemma3n_setup.inference import reference, tiny_model
from gemma3n_setup.inference.weights import Weights

GOLDEN = np.load(Path(__file__).with_name("golden.npz"))  # from scripts/make_golden.py


@pytest.mark.parametrize("index", [0, 1])
def test_logits_match_transformers(weights, index):
    logits = reference.logits(weights, GOLDEN["prompts"][index].tolist())
    assert np.abs(logits[GOLDEN["positions"]] - GOLDEN["logits"][index]).max() < 1e-3


@pytest.mark.parametrize(
    "part", ["per_layer_token_embd", "laurel_r", "altup_predict_coef", "altup_correct_coef"]
)
def test_the_tiny_model_exercises_each_part(model, part):
    class Without(Weights):
        def rows(self, name, which):
            return super().rows(name, which) * (not name.endswith(part))

    logits = reference.logits(Without(model), GOLDEN["prompts"][0].tolist())
    assert np.abs(logits[GOLDEN["positions"]] - GOLDEN["logits"][0]).max() > 0.3


def test_prefill_stops_at_the_last_cached_layers_keys_and_values(model):
    class Recording(Weights):
        names = []

        def rows(self, name, which):
            self.names.append(name)
            return super().rows(name, which)

    cache = reference.prefill(Recording(model), tiny_model.prompt(5))
    assert [layer.keys.shape for layer in cache] == [(5, 1, 64)] * 20
    assert "blk.19.attn_v" in Recording.names
    assert not [name for name in Recording.names if name.startswith(("blk.19.ffn", "blk.20."))]
