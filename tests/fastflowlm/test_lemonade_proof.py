"""Lemonade's proof, where it must not chat. tests/lab/test_add_ons.py has the real one."""

import pytest

from gemma3n_setup.inference.fastflowlm import asking
from gemma3n_setup.inference.proofs import lemonade
from gemma3n_setup.profiles.profile import Profile

MODEL = {"id": "gemma3-1b-FLM", "checkpoint": "gemma3:1b", "recipe": "flm"}


def pages(state="installed", models=(MODEL,), loaded=()):
    return {
        "health": {"all_models_loaded": [{"model_name": name} for name in loaded]},
        "system-info": {"recipes": {"flm": {"backends": {"npu": {"state": state}}}}},
        "models": {"data": models},
    }


@pytest.mark.parametrize(
    ("served", "status", "said"),
    [
        (pages(loaded=["Qwen3-8B"]), "not-run", "would push out Qwen3-8B"),
        (pages(state="installable"), "fail", "gives FastFlowLM as installable"),
        (pages(models=[]), "fail", "does not list gemma4-it:e2b"),
        (pages() | {"system-info": {"recipes": []}}, "not-run", "another shape"),
        (None, "not-run", "asks for an API key"),
    ],
)
def test_it_is_only_read_where_a_chat_would_disturb_or_mislead(monkeypatch, served, status, said):
    def exchange(address, body=None, seconds=0):
        assert body is None
        if served is None:
            raise asking.NeedsKey("it asks for an API key")
        return served[address.rpartition("/")[2]]

    monkeypatch.setattr(lemonade, "in_unit", lambda _: {1})
    monkeypatch.setattr(asking, "exchange", exchange)
    proof = lemonade.prove(Profile())
    assert (proof.status, said in proof.detail) == (status, True), proof
