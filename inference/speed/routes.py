"""Defines the routes that `bench` compares, and what it measures of each."""

from collections.abc import Collection, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from gemma3n_setup.common.activity.witness import Grade, Testimony
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.speed.goals import Goal, request_cost
from gemma3n_setup.inference.speed.measuring import Spread, Timing, spread_of
from gemma3n_setup.inference.speed.token_energy import PhaseEnergy, combined_energy

Route = Literal["cpu", "igpu", "npu+igpu", "npu"]
ROUTE_NAMES: dict[Route, str] = {"cpu": "CPU", "igpu": "iGPU", "npu+igpu": "NPU+iGPU", "npu": "NPU"}
WEAKEST_FIRST: tuple[Grade | None, ...] = (None, "not-used", "unknown", "likely", "proven")


class Measured(msgspec.Struct):
    device: Route
    status: Literal["measured", "failed", "not-run"] = "not-run"
    detail: str = ""
    prompt_tokens: int | None = None
    first_token_seconds: Spread | None = None
    prefill_tokens_per_second: Spread | None = None
    decode_tokens_per_second: Spread | None = None
    memory_bytes: int | None = None
    prefill_energy: PhaseEnergy | None = None
    decode_energy: PhaseEnergy | None = None
    # What the device's counters say of where it ran, and why. The CPU has none.
    ran_there: Grade | None = None
    counters: str = ""
    # FastFlowLM's tag, for the route that does not run the report's model.
    other_model: str | None = None

    def request_cost(self, goal: Goal) -> Spread | None:
        """Return the seconds or joules of a typical request, if they were measured well."""
        if goal == "speed":
            both = (self.prefill_tokens_per_second, self.decode_tokens_per_second)
            speeds = [one for one in both if one and min(one.least, one.median, one.most) > 0]
            costs = [Spread(1 / one.median, 1 / one.most, 1 / one.least) for one in speeds]
        else:
            phases = (self.prefill_energy, self.decode_energy)
            costs = [one.joules_per_token for one in phases if one and one.is_settled]
        if len(costs) < 2:
            return None
        return Spread(*map(request_cost, *map(msgspec.structs.astuple, costs)))


def routes_to_run(named: Collection[str], has_fastflowlm: bool) -> list[Route]:
    """Return the routes that were named, or else all, less an add-on's that is not installed."""
    wanted = named or [route for route in ROUTE_NAMES if route != "npu" or has_fastflowlm]
    return [route for route in ROUTE_NAMES if route in wanted]


def one_run(route: Route, detail: str, prompt_tokens: int, timing: Timing) -> Measured:
    first, prefill, decode = (spread_of([figure]) for figure in timing)
    return Measured(route, "measured", detail, prompt_tokens, first, prefill, decode)


def witnessed(run: Measured, testimony: Testimony, device: str) -> Measured:
    """Return the run with its grade, or fail, since another device's figures are not this one's."""
    if testimony.grade == "not-used":
        raise Failure(f"it did not run on the {device}: {testimony.detail}")
    # A route over two devices is as well proven as the less proven of them.
    grade = min(testimony.grade, run.ran_there or "proven", key=WEAKEST_FIRST.index)
    counters = "; ".join(filter(None, (run.counters, testimony.detail)))
    return replace(run, ran_there=grade, counters=counters)


def combined(runs: Sequence[Measured]) -> Measured:
    """Return the median and range of a route's single runs, or the first run without figures."""
    if unmeasured := [run for run in runs if run.status != "measured"]:
        return unmeasured[0]

    def over_runs(name: str) -> Spread:
        return spread_of([getattr(run, name).median for run in runs])

    return replace(
        min(runs, key=lambda run: WEAKEST_FIRST.index(run.ran_there)),
        first_token_seconds=over_runs("first_token_seconds"),
        prefill_tokens_per_second=over_runs("prefill_tokens_per_second"),
        decode_tokens_per_second=over_runs("decode_tokens_per_second"),
        memory_bytes=max(run.memory_bytes or 0 for run in runs) or None,
        prefill_energy=combined_energy([run.prefill_energy for run in runs]),
        decode_energy=combined_energy([run.decode_energy for run in runs]),
    )
