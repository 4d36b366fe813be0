"""Tests one candidate for tuning: whether it answers rightly, and its time or energy."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from gemma3n_setup.common.activity.processes import family_of
from gemma3n_setup.common.activity.witness import Grade, Testimony, Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.families.gemma3n import reference
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.gguf.model_file import ModelFile
from gemma3n_setup.inference.llama_cpp import launcher, llama_server
from gemma3n_setup.inference.llama_cpp.llama_server import Launch, Server, TooSlow
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.smoke import agreement, cpu_reference, handoff
from gemma3n_setup.inference.smoke.prompts import prompt_for
from gemma3n_setup.inference.speed.goals import TYPICAL_PROMPT, request_cost
from gemma3n_setup.inference.speed.measuring import Workload, time_request
from gemma3n_setup.inference.speed.token_energy import TokenMeter

CHECKED_STEPS = 4


class Candidate(msgspec.Struct, frozen=True):
    runtime: str
    settings: Settings


class Trial(msgspec.Struct):
    candidate: Candidate
    outcome: Literal["right", "wrong", "failed", "timed-out"] = "right"
    detail: str = ""
    request_seconds: list[float] = []
    prefill_tokens_per_second: float | None = None
    decode_tokens_per_second: float | None = None
    # What the trial itself took.
    seconds: float = 0
    # Only where the goal is energy.
    request_joules: list[float] = []
    # Only for a launcher that was to share the prompt with the NPU.
    ran_on_npu: Grade | None = None

    @property
    def costs(self) -> list[float]:
        """Return what each run would spend on a typical request, in the goal's unit."""
        return self.request_joules or self.request_seconds


class Examiner:
    """Holds the right answers, which no GPU had a part in.

    For Gemma 3n they are the numpy model's. For another model they are those of `program` on the
    CPU, which must give them by `deadline`. With a `meter`, it measures joules too. A candidate is
    scored on a request with a prompt of `scored_prompt` tokens.
    """

    def __init__(
        self,
        weights: ModelFile,
        workload: Workload,
        address: str | None,
        progress: Callable[[float], None],
        program: Path | None = None,
        deadline: float = llama_server.NEVER,
        meter: TokenMeter | None = None,
        scored_prompt: int = TYPICAL_PROMPT,
    ) -> None:
        self.meter, self.scored_prompt = meter, scored_prompt
        self.model, self.workload, self.address = weights.file.path, workload, address
        self.prompt = prompt_for(weights, workload.prompt_tokens).tokens
        self._difference: Callable[[Server], float]
        if isinstance(weights, Weights):
            first = len(self.prompt) - CHECKED_STEPS
            self.expected = reference.logits(weights, self.prompt, first, progress=progress)
            if self.expected.max() - self.expected.min() <= agreement.WEIGHTED_LIMIT:
                raise cpu_reference.SaysNothing(self.model.name)
            self._difference = self._difference_from_numpy
        elif program:
            launch = Launch(program, self.model, context=workload.context, deadline=deadline)
            on_cpu = cpu_reference.ask_the_cpu(launch, self.prompt, CHECKED_STEPS)
            self._difference = on_cpu.difference
        else:
            raise TypeError("a model without a numpy reference needs a program")

    def __call__(self, candidate: Candidate, deadline: float) -> Trial:
        trial, started = Trial(candidate), time.monotonic()
        program, context = Path(candidate.runtime), self.workload.context
        launch = Launch(program, self.model, candidate.settings, context, deadline=deadline)
        try:
            with llama_server.running(launch, self.address) as server:
                trial.detail = server.placement
                if self.address and launcher.asks_for_npu(program, candidate.settings):
                    seen = self._check_with_npu(server)
                    trial.ran_on_npu = seen.grade
                    trial.detail += f". The NPU's part is {seen.grade}: {seen.detail}"
                else:
                    self._check(server)
                self._time(server, trial)
        except agreement.WrongAnswer as wrong:
            trial.outcome, trial.detail = "wrong", str(wrong)
        except (Failure, OSError) as failure:
            trial.outcome = "timed-out" if isinstance(failure, TooSlow) else "failed"
            trial.detail = str(failure)
        trial.seconds = round(time.monotonic() - started, 3)
        return trial

    def _difference_from_numpy(self, server: Server) -> float:
        seen = handoff.likeliest_along(server, self.prompt, CHECKED_STEPS)
        return agreement.weighted_difference(self.expected, seen)

    def _check(self, server: Server) -> None:
        difference = self._difference(server)
        if difference > agreement.WEIGHTED_LIMIT:
            raise agreement.WrongAnswer(difference, agreement.WEIGHTED_LIMIT)

    def _check_with_npu(self, server: Server) -> Testimony:
        """Check a launcher's answers, and return what the NPU's counters say of them.

        Answers that the NPU had no part in cannot vouch for settings that will use it.
        """
        if server.why_no_npu:
            raise Failure(f"the launcher cannot use the NPU: {server.why_no_npu}")
        witness = Witness("npu", lambda: family_of(server.pid))
        self._check(server)
        testimony = witness.testimony()
        if testimony.grade == "not-used":
            raise Failure(f"the launcher did not use the NPU: {testimony.detail}")
        return testimony

    def _joules(self, server: Server, meter: TokenMeter, decode_speed: float) -> float:
        steps = meter.reply_tokens(self.workload, decode_speed)
        prefill = meter.of_prefill(server, self.prompt)
        decode = meter.of_decode(server, self.prompt, steps)
        if not (prefill and decode):
            raise Failure(f"{meter.name} gave too few readings")
        per_token = (prefill.joules_per_token.median, decode.joules_per_token.median)
        return request_cost(*per_token, self.scored_prompt)

    def _time(self, server: Server, trial: Trial) -> None:
        steps, repeats = self.workload.decode_tokens, self.workload.repeats
        timings = [time_request(server, self.prompt, steps) for _ in range(repeats)]
        if meter := self.meter:
            trial.request_joules = [
                self._joules(server, meter, one.decode_speed) for one in timings
            ]
        trial.request_seconds = [
            request_cost(1 / one.prefill_speed, 1 / one.decode_speed, self.scored_prompt)
            for one in timings
        ]
        trial.prefill_tokens_per_second = statistics.median(one.prefill_speed for one in timings)
        trial.decode_tokens_per_second = statistics.median(one.decode_speed for one in timings)
