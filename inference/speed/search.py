"""Changes one setting at a time, keeps what is right and clearly better, and proves it again."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from gemma3n_setup.inference.speed.goals import LEAST_GAIN
from gemma3n_setup.inference.speed.trials import Candidate, Trial

# Fresh starts of the default and of the winner, in turns. Of many, one is fastest by luck.
REMATCHES = 2
# A candidate is taken to hang after this many of the default's trials, or this long.
PATIENCE, PATIENCE_SECONDS = 4, 60
# The choices for each setting, in the order that they are tried.
Axes = dict[str, Sequence[Any]]


def gain_and_noise(baseline: Sequence[Trial], other: Sequence[Trial]) -> tuple[float, float]:
    """Return the time or energy that `other` saves, and the noise, as shares of the baseline's."""
    sides = [[cost for trial in side for cost in trial.costs] for side in (baseline, other)]
    usual = statistics.median(sides[0])
    error = math.sqrt(sum(statistics.variance(side) / len(side) for side in sides))
    starts = [[statistics.median(trial.costs) for trial in side] for side in (baseline, other)]
    drift = max(max(medians) - min(medians) for medians in starts)
    noise = max(LEAST_GAIN, 2 * error / usual, drift / usual)
    return 1 - statistics.median(sides[1]) / usual, noise


@dataclass
class Search:
    examine: Callable[[Candidate, float], Trial]
    deadline: float
    clock: Callable[[], float] = time.monotonic
    trials: list[Trial] = field(default_factory=list)
    untried: int = 0
    gain: float = 0
    noise: float = 0
    reason: str = ""
    # What the default's trial took, if it was right, and the most that a doubtful one may take.
    usual_seconds: float = 0
    allowance: float = 0
    # The micro-batch with which each launcher is first tried, so that it engages the NPU.
    micro_batches: Mapping[str, int] = field(default_factory=dict)

    def run(self, default: Candidate, runtimes: Sequence[str], axes: Axes) -> Trial | None:
        """Search, and return the winner's trial, if any candidate was right."""
        self.allowance = self.left / 4
        baseline = self.attempt(default, self.clock() + self.left / 2)
        self.usual_seconds = baseline.seconds if baseline.outcome == "right" else 0
        best = baseline if baseline.outcome == "right" else None
        for runtime in runtimes:
            size = self.micro_batches.get(runtime, default.settings.micro_batch)
            best = self.challenge(
                best, Candidate(runtime, replace(default.settings, micro_batch=size))
            )
        for name, choices in axes.items():
            for candidate in _neighbours(best.candidate if best else default, name, choices):
                best = self.challenge(best, candidate)
        if best is None:
            self.reason = "no candidate gave right answers in time"
        elif default.settings.gpu_layers and not self.has_reached_the_gpu():
            # That is a fault to mend. Stored, it would keep serve off the iGPU for good.
            self.reason = f"nothing ran on the iGPU, so run the doctor: {baseline.detail}"
            return None
        elif baseline.outcome != "right":
            self.reason = f"the default is unusable: {baseline.detail}"
        elif best is baseline:
            self.reason = "no candidate beat the default by more than the noise"
        elif not self.wins_again(default, best.candidate):
            return baseline
        return best

    @property
    def left(self) -> float:
        return self.deadline - self.clock()

    def has_reached_the_gpu(self) -> bool:
        answered = (trial for trial in self.trials if trial.outcome in ("right", "wrong"))
        return any(trial.candidate.settings.gpu_layers for trial in answered)

    def attempt(self, candidate: Candidate, deadline: float) -> Trial:
        self.trials.append(trial := self.examine(candidate, min(deadline, self.deadline)))
        return trial

    def challenge(self, best: Trial | None, candidate: Candidate) -> Trial | None:
        if any(trial.candidate == candidate for trial in self.trials):
            return best
        spare = self.left - 1.25 * 2 * REMATCHES * self.usual_seconds
        if spare <= self.usual_seconds:
            self.untried += 1
            return best
        patience = max(PATIENCE * self.usual_seconds, min(PATIENCE_SECONDS, self.allowance))
        limit = min(spare, patience if self.usual_seconds else self.allowance)
        trial = self.attempt(candidate, self.clock() + limit)
        if trial.outcome != "right" or best is None:
            return trial if trial.outcome == "right" else best
        gain, noise = gain_and_noise([best], [trial])
        return trial if gain > noise else best

    def wins_again(self, default: Candidate, winner: Candidate) -> bool:
        rematch = []
        for candidate in (default, winner) * REMATCHES:
            rematch.append(trial := self.attempt(candidate, self.deadline))
            if trial.outcome != "right":
                self.reason = f"the best candidate could not be proven again: {trial.detail}"
                return False
        gain, self.noise = gain_and_noise(rematch[0::2], rematch[1::2])
        self.gain = gain if gain > self.noise else 0
        how = "more than" if self.gain else "within"
        self.reason = f"the best candidate saves {gain:.0%}, {how} the noise of {self.noise:.0%}"
        return self.gain > 0


def _neighbours(start: Candidate, name: str, choices: Sequence[Any]) -> Iterator[Candidate]:
    for choice in choices:
        settings = replace(start.settings, **{name: choice})
        # llama.cpp refuses a quantised V cache without flash attention.
        is_refused = settings.kv_type != "f16" and settings.flash_attention == "off"
        if not is_refused and settings.micro_batch <= settings.batch:
            yield replace(start, settings=settings)
