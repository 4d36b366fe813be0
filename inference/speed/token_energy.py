"""Measures the joules that a token takes, in prefill and in decode.

The socket's sensors lag by longer than a prefill lasts, so one request cannot be split at its
first token. Instead each phase is kept up by itself, until the sensor has settled.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from gemma3n_setup.inference.llama_cpp.llama_server import Server
from gemma3n_setup.inference.speed.energy import EnergyMeter, Recording
from gemma3n_setup.inference.speed.measuring import Spread, Workload, spread_of, time_request

# So short that a request is nearly all decode.
SHORT_PROMPT_TOKENS = 8
IDLE_SECONDS = 5


class Work(NamedTuple):
    """Holds the tokens of one phase of a request, and the seconds that this phase took."""

    tokens: int
    seconds: float


class PhaseEnergy(msgspec.Struct, frozen=True):
    """Holds what the whole socket used in one phase, idle power included."""

    joules_per_token: Spread
    watts: Spread
    # The shortest run, and whether that was long enough for the sensor.
    seconds: float
    is_settled: bool


def combined_energy(runs: Sequence[PhaseEnergy | None]) -> PhaseEnergy | None:
    """Return the median and range of single runs, or None if the sensor missed any of them."""
    measured = [run for run in runs if run]
    if len(measured) < len(runs):
        return None
    return PhaseEnergy(
        spread_of([run.joules_per_token.median for run in measured]),
        spread_of([run.watts.median for run in measured]),
        min(run.seconds for run in measured),
        all(run.is_settled for run in measured),
    )


@dataclass(frozen=True)
class TokenMeter:
    """Keeps a phase up for `seconds`, and divides the socket's power by its speed."""

    socket: EnergyMeter
    seconds: float

    @property
    def name(self) -> str:
        return self.socket.source.name

    def idle_watts(self) -> float | None:
        """Wait, and return the power meanwhile."""
        with self.socket.recording() as recording:
            time.sleep(min(IDLE_SECONDS, self.seconds))
        return self.socket.steady_watts(recording)

    def sustain(self, request: Callable[[], Work]) -> PhaseEnergy | None:
        """Repeat a request, at least once, and return the energy of its phase."""
        with self.socket.recording() as recording:
            done = [request()]
            while self.socket.clock() - recording.started < self.seconds:
                done.append(request())
        whole = Work(sum(one.tokens for one in done), sum(one.seconds for one in done))
        return self.energy_of(whole, recording)

    def energy_of(self, work: Work, recording: Recording) -> PhaseEnergy | None:
        """Return the energy of work that filled a recording, or None if the sensor missed it."""
        if (watts := self.socket.steady_watts(recording)) is None:
            return None
        joules, is_settled = watts * work.seconds, recording.seconds >= self.socket.least_seconds
        per_token = spread_of([joules / work.tokens])
        return PhaseEnergy(per_token, spread_of([watts]), recording.seconds, is_settled)

    def reply_tokens(self, workload: Workload, decode_speed: float) -> int:
        """Return the length of a reply that lasts long enough, or else fills the context."""
        room = workload.prompt_tokens + workload.decode_tokens - SHORT_PROMPT_TOKENS
        # A little over, or a reply that ends just too soon would be followed by a whole second one.
        return min(room, int(1.1 * decode_speed * self.seconds) + 1)

    def of_prefill(self, server: Server, prompt: Sequence[int]) -> PhaseEnergy | None:
        """Measure llama-server as it reads the same prompt afresh, again and again."""
        return self.sustain(
            lambda: Work(len(prompt), time_request(server, prompt, 1).first_token_seconds)
        )

    def of_decode(self, server: Server, prompt: Sequence[int], steps: int) -> PhaseEnergy | None:
        """Measure llama-server as it writes replies of so many tokens."""
        short = prompt[:SHORT_PROMPT_TOKENS]
        return self.sustain(
            lambda: Work(steps, steps / time_request(server, short, steps).decode_speed)
        )
