"""Measures the energy that the socket uses during a piece of work."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gemma3n_setup.common.activity import power
from gemma3n_setup.common.activity.power import EnergyCounter, PowerSensor
from gemma3n_setup.common.repeating import repeating

SAMPLE_SECONDS = 0.1
# A longer silence of a power sensor could hide anything.
LONGEST_GAP_SECONDS = 2
# Far beyond any APU. A counter that implies more was reset, and has not wrapped.
MOST_WATTS = 2000
# For a sensor that does not state its filter's time constant.
ASSUMED_FILTER_SECONDS = 1
# After so many time constants, 5% of the earlier power is left in a reading.
SETTLING_CONSTANTS = 3


class Sample(NamedTuple):
    time: float
    # Watts from a sensor, or joules from a counter.
    value: float


@dataclass
class Recording:
    """Holds the readings of one source, each with the time at which it was taken."""

    source: PowerSensor | EnergyCounter
    clock: Callable[[], float]
    samples: list[Sample] = field(default_factory=list)
    started: float = 0
    ended: float = 0

    def sample(self) -> None:
        """Take a reading. One that is unfilled is left out, and its neighbours bridge the gap."""
        source = self.source
        value = source.read_watts() if isinstance(source, PowerSensor) else source.read_joules()
        if value:  # a running socket never draws nothing
            self.samples.append(Sample(self.clock(), value))

    @property
    def seconds(self) -> float:
        return self.ended - self.started

    def mean_watts(self, after_seconds: float = 0) -> float | None:
        """Return the mean power from that long after the start, or None if readings are missing."""
        since = self.started + after_seconds
        steps = [(one, two) for one, two in pairwise(self.samples) if two.time > since]
        if not steps or not self._is_covered(since, steps):
            return None
        joules, seconds = (
            [self._joules(*step) for step in steps],
            steps[-1][1].time - steps[0][0].time,
        )
        is_plausible = seconds > 0 and 0 < sum(joules) <= MOST_WATTS * seconds
        return sum(joules) / seconds if is_plausible else None

    def _is_covered(self, since: float, steps: list[tuple[Sample, Sample]]) -> bool:
        gaps = [steps[0][0].time - since, self.ended - steps[-1][1].time]
        if isinstance(self.source, PowerSensor):  # a counter counts through a gap
            gaps += [later.time - earlier.time for earlier, later in steps]
        return max(gaps) <= LONGEST_GAP_SECONDS

    def _joules(self, earlier: Sample, later: Sample) -> float:
        if isinstance(self.source, EnergyCounter):
            return self.source.used_between(earlier.value, later.value)
        return (earlier.value + later.value) / 2 * (later.time - earlier.time)


def calling_regularly(function: Callable[[], None]) -> AbstractContextManager[None]:
    """Call a function from another thread, ten times a second, for the length of the block."""
    return repeating(function, SAMPLE_SECONDS, LONGEST_GAP_SECONDS)


@dataclass(frozen=True)
class EnergyMeter:
    """Records one source of the socket's power while work goes on."""

    source: PowerSensor | EnergyCounter
    clock: Callable[[], float] = time.monotonic
    regularly: Callable[[Callable[[], None]], AbstractContextManager[None]] = calling_regularly

    @property
    def settling_seconds(self) -> float:
        """Return how long the readings take to follow a change in the power."""
        if isinstance(self.source, EnergyCounter):
            return 0
        return SETTLING_CONSTANTS * (self.source.filter_seconds or ASSUMED_FILTER_SECONDS)

    @property
    def least_seconds(self) -> float:
        """Return the shortest work that the source can measure well."""
        return max(1, 2 * self.settling_seconds)

    @contextmanager
    def recording(self) -> Iterator[Recording]:
        recording = Recording(self.source, self.clock, started=self.clock())
        recording.sample()
        with self.regularly(recording.sample):
            yield recording
        recording.sample()
        recording.ended = self.clock()

    def steady_watts(self, recording: Recording) -> float | None:
        """Return the power of steady work, less the readings that still show what came before."""
        return recording.mean_watts(min(self.settling_seconds, recording.seconds / 2))


def find_meter(igpu_address: str | None, sys: Path = power.SYS) -> EnergyMeter | None:
    """Return a meter on RAPL's counter, which has no lag, or else on the iGPU's socket sensor."""
    source = power.package_counter(sys) or (igpu_address and power.socket_sensor(igpu_address, sys))
    return EnergyMeter(source) if source else None
