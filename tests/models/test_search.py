"""The search's decisions, on a clock of its own."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.speed.search import Search
from gemma3n_setup.inference.speed.trials import Candidate, Trial
from gemma3n_setup.inference.speed.tuning import axes_for

DEFAULT = Candidate("ours", Settings())


def searched(behaviour, budget=1000, runtimes=("ours", "other"), joules=None, **more):
    """`behaviour` gives a candidate's seconds for a request, or its outcome."""
    now = [0.0]

    def examine(candidate, deadline):
        result = behaviour(candidate)
        takes = 1e9 if result == "timed-out" else 10
        started, now[0] = now[0], max(now[0], min(now[0] + takes, deadline))
        trial = Trial(candidate, seconds=now[0] - started)
        if trial.seconds < takes or isinstance(result, str):
            trial.outcome = result if isinstance(result, str) else "timed-out"
        else:
            trial.request_seconds = [result * 0.999, result, result * 1.001]
            trial.request_joules = [joules(candidate)] * 3 if joules else []
        return trial

    search = Search(examine, budget, lambda: now[0], **more)
    best = search.run(DEFAULT, runtimes, axes_for(DEFAULT.settings, 30, 1100))
    return best and best.candidate, search, now[0]


def test_gains_from_several_settings_add_up():
    def seconds(one):
        return 10 - (one.runtime == "other") - 2 * (one.settings.micro_batch == 256)

    winner, search, _ = searched(seconds)
    assert winner == Candidate("other", Settings(micro_batch=256))
    assert round(search.gain, 2) == 0.3


def test_energy_may_choose_what_is_slower():
    def seconds(one):
        return 12 if one.runtime == "other" else 10

    winner, search, _ = searched(seconds, joules=lambda one: 150 if one.runtime == "other" else 200)
    assert (winner.runtime, search.gain) == ("other", 0.25)


@pytest.mark.parametrize(("behaviour", "is_kept"), [(7, True), (9.9, False), ("wrong", False)])
def test_a_launcher_is_tried_with_its_micro_batch_and_kept_if_right_and_faster(behaviour, is_kept):
    engaged = Candidate("other", Settings(micro_batch=2048))
    winner, *_ = searched(
        lambda one: behaviour if one == engaged else 10, micro_batches={"other": 2048}
    )
    assert winner == (engaged if is_kept else DEFAULT)


def test_a_gain_within_the_noise_keeps_the_default():
    winner, search, _ = searched(lambda one: 10 if one == DEFAULT else 9.8)
    assert (winner, search.gain) == (DEFAULT, 0)


def test_one_lucky_run_does_not_win():
    lucky = iter([5])
    winner, search, _ = searched(lambda one: next(lucky, 10) if one.runtime == "other" else 10)
    assert (winner, "within the noise" in search.reason) == (DEFAULT, True)


def test_a_default_that_answers_wrongly_gives_way_to_a_slower_right_one():
    winner, search, _ = searched(lambda one: 50 if one.settings.gpu_layers == 30 else "wrong")
    assert (winner.settings.gpu_layers, "default is unusable" in search.reason) == (30, True)
    assert searched(lambda _: "wrong")[0] is None


def test_the_cpu_wins_over_an_igpu_that_is_wrong_but_not_over_one_that_is_missing():
    for on_igpu, expected in (
        ("wrong", Candidate("ours", Settings(gpu_layers=0))),
        ("failed", None),
    ):
        assert (
            searched(lambda one, gpu=on_igpu: gpu if one.settings.gpu_layers else 50)[0] == expected
        )


def test_no_candidate_has_a_quantised_cache_without_flash_attention():
    _, search, _ = searched(lambda one: 5 if one.settings.flash_attention == "off" else 10)
    assert "q8_0" not in {trial.candidate.settings.kv_type for trial in search.trials}


@given(st.integers(1, 600), st.integers())
def test_whatever_candidates_do_the_budget_holds_and_the_winner_was_right(budget, seed):
    def behaviour(one):
        return random.Random(f"{seed}{one}").choice([4, 7, 10, 10, "wrong", "failed", "timed-out"])

    winner, _, spent = searched(behaviour, budget)
    assert spent <= budget
    assert winner is None or not isinstance(behaviour(winner), str)
