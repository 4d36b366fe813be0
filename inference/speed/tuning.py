"""Chooses what `tune` searches over, runs the search, and reports on it."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.common.process import SYSTEM_PATH
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.gguf.model_file import ModelFile
from gemma3n_setup.inference.llama_cpp import launcher, runtime
from gemma3n_setup.inference.llama_cpp.llama_server import TooSlow
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.smoke.cpu_reference import WHY_NO_NPU
from gemma3n_setup.inference.smoke.stages import PROMPT_TOKENS, Accelerators
from gemma3n_setup.inference.speed import npu_speed, results
from gemma3n_setup.inference.speed.energy import EnergyMeter
from gemma3n_setup.inference.speed.goals import TYPICAL_PROMPT, Goal, usual_goal
from gemma3n_setup.inference.speed.measuring import Workload
from gemma3n_setup.inference.speed.platform import Platform
from gemma3n_setup.inference.speed.search import Axes, Search
from gemma3n_setup.inference.speed.token_energy import TokenMeter
from gemma3n_setup.inference.speed.trials import Candidate, Examiner, Trial
from gemma3n_setup.profiles.profile import Profile

# Shares of the budget.
FOR_THE_REFERENCE, FOR_THE_NPU = 0.5, 0.05
NPU_SECONDS = 5
NO_TIME_FOR_TRIALS = (
    "Half the budget went on the right answers alone, before any trial."
    " Give a longer --budget, or fewer --prompt-tokens."
)


class TuneReport(msgspec.Struct, kw_only=True):
    schema: int = 1
    model: str
    budget_seconds: float
    seconds: float
    default: Candidate
    winner: Candidate | None
    # The share of a typical request's time, or energy, that the winner saves.
    gain: float
    noise: float
    reason: str
    trials: list[Trial]
    untried: int
    npu: str
    stored: str | None = None
    warnings: list[str] = []
    goal: Goal = "speed"
    # The source of the joules, where the goal is energy.
    sensor: str | None = None
    # The prompt of the request by which candidates are scored.
    request_prompt_tokens: int = TYPICAL_PROMPT


def meter_for(
    goal: Goal | None, is_on_battery: bool, meter: EnergyMeter | None
) -> TokenMeter | None:
    """Return the meter if the goal is energy. Without a goal, it is on battery with a sensor."""
    if goal == "energy" and meter is None:
        raise BadInput(
            "--goal energy needs a sensor for the socket's power, and this machine shows none:"
            " neither amdgpu's on the iGPU, nor RAPL. Use --goal speed."
        )
    is_energy = (goal or usual_goal(is_on_battery)) == "energy"
    return TokenMeter(meter, meter.least_seconds) if meter and is_energy else None


def warnings_of_launchers(runtimes: Sequence[str], prompt_tokens: int) -> list[str]:
    """Warn of each launcher that this prompt is too short to engage."""
    if launcher.micro_batch_for(prompt_tokens):
        return []
    return [
        f"{one} gives the NPU only prompts of {launcher.LEAST_PROMPT_TOKENS} tokens or more, so it"
        f" is tried without the NPU. Give --prompt-tokens {launcher.BEST_PROMPT_TOKENS}."
        for one in runtimes
        if launcher.is_launcher(Path(one))
    ]


def runtimes_present(
    named: Sequence[Path], only_those: bool, profile: Profile = runtime.DEFAULTS
) -> list[str]:
    """List those named, our builds that the profile allows, and each llama-server on the PATH."""
    ours = runtime.sound_servers(profile, paths.RUNTIMES, paths.cache())
    one_of_each = {server.parents[1].name: server for server in reversed(list(ours))}.values()
    folders = f"{os.environ.get('PATH', '')}:{SYSTEM_PATH}".split(":")
    on_path = (shutil.which("llama-server", path=one) for one in folders if one.startswith("/"))
    found: dict[Path, str] = {}
    for program in filter(None, named if only_those else (*named, *one_of_each, *on_path)):
        found.setdefault(Path(program).resolve(), str(program))
    return list(found.values())


def axes_for(default: Settings, layers: int, prompt_tokens: int) -> Axes:
    """Return the values to try for each setting.

    Only batches that the prompt overflows are tried, since some faults begin with the second.
    """
    cores, on_gpu = len(os.sched_getaffinity(0)), min(default.gpu_layers, layers + 1)
    return {
        "flash_attention": ["off", "on"],
        "micro_batch": [size for size in (256, 1024, 128) if size < prompt_tokens],
        "kv_type": ["q8_0"],
        "threads": sorted({max(1, cores // 4), max(1, cores // 2), cores}, reverse=True),
        "gpu_layers": [on_gpu - 1, on_gpu // 2, 0] if on_gpu else [],
        "batch": [size for size in (1024, 512) if size < prompt_tokens],
    }


@dataclass
class Tuner:
    weights: ModelFile
    workload: Workload
    igpu_address: str | None
    accelerators: Accelerators | None
    say: Callable[[str], None]
    progress: Callable[[float], None]
    # With one, the goal is energy.
    meter: TokenMeter | None = None

    def run(self, runtimes: Sequence[str], settings: Settings, budget: float) -> TuneReport:
        started, default = time.monotonic(), Candidate(runtimes[0], settings)
        micro_batches = self._engaging_micro_batches(runtimes)
        # A launcher does nothing for a typical prompt, so its gain counts only on one this long.
        scored_prompt = self.workload.prompt_tokens if micro_batches else TYPICAL_PROMPT
        examiner = self._examiner(Path(default.runtime), started, budget, scored_prompt)

        def examine(candidate: Candidate, deadline: float) -> Trial:
            self.say(f"Trying {describe(candidate, default)}")
            self.progress((time.monotonic() - started) / budget)
            return examiner(candidate, deadline)

        for_the_npu = FOR_THE_NPU * budget if self.accelerators else 0
        search = Search(examine, started + budget - for_the_npu, micro_batches=micro_batches)
        axes = axes_for(settings, self.weights.layers, self.workload.prompt_tokens)
        best = search.run(default, runtimes, axes)
        npu = self.judge_npu(examiner.prompt, best, min(NPU_SECONDS, for_the_npu / 2))
        return TuneReport(
            model=self.weights.file.path.name,
            budget_seconds=budget,
            seconds=round(time.monotonic() - started, 1),
            default=default,
            winner=best.candidate if best else None,
            gain=search.gain,
            noise=search.noise,
            reason=search.reason,
            trials=search.trials,
            untried=search.untried,
            npu=npu,
            goal="energy" if self.meter else "speed",
            sensor=self.meter.name if self.meter else None,
            request_prompt_tokens=scored_prompt,
        )

    def _engaging_micro_batches(self, runtimes: Sequence[str]) -> dict[str, int]:
        size = launcher.micro_batch_for(self.workload.prompt_tokens)
        if not (size and self.igpu_address):
            return {}
        return {one: size for one in runtimes if launcher.is_launcher(Path(one))}

    def _examiner(
        self, program: Path, started: float, budget: float, scored_prompt: int
    ) -> Examiner:
        """Work out the right answers, within their share of the budget."""
        deadline = started + FOR_THE_REFERENCE * budget

        def keep_to_budget(_: float) -> None:
            self.progress((time.monotonic() - started) / budget)
            if time.monotonic() > deadline:
                raise Failure(NO_TIME_FOR_TRIALS)

        self.say("Working out the right answers")
        try:
            tested = (self.weights, self.workload, self.igpu_address)
            return Examiner(*tested, keep_to_budget, program, deadline, self.meter, scored_prompt)
        except TooSlow as error:
            raise Failure(NO_TIME_FOR_TRIALS) from error

    def judge_npu(self, prompt: list[int], best: Trial | None, seconds: float) -> str:
        if best and best.ran_on_npu:
            return f"The NPU shares long prompts through {best.candidate.runtime}."
        if not self.accelerators:
            return "The NPU was not tried: this machine has no NPU and iGPU."
        if not isinstance(self.weights, Weights):
            return f"The NPU was not tried: {WHY_NO_NPU}."
        if not (best and best.prefill_tokens_per_second):
            return "The NPU was not tried: there is nothing to compare it with."
        self.say("Timing the NPU")
        tokens = prompt[: PROMPT_TOKENS - 1]
        try:
            speed = npu_speed.prefill_speed(self.weights, tokens, self.accelerators, seconds)
        except Failure as failure:
            return f"The NPU was not tried: {failure}."
        return npu_speed.verdict(speed, best.prefill_tokens_per_second, "llama.cpp")


def store_winner(report: TuneReport, platform: Platform, weights: ModelFile) -> str | None:
    """Keep the winner for `serve` and `bench`, and return its file. Without one, store nothing."""
    if report.winner is None:
        return None
    winner, started_with = report.winner, report.default.runtime
    path = results.store(
        platform,
        report.model,
        weights.fingerprint(),
        Path(winner.runtime),
        winner.settings,
        report.gain,
        rival="" if winner.runtime == started_with else started_with,
        goal=report.goal,
    )
    return str(path)


def describe(candidate: Candidate, default: Candidate) -> str:
    other_runtime = candidate.runtime if candidate.runtime != default.runtime else ""
    changes = (other_runtime, candidate.settings.differences(default.settings))
    return ", ".join(filter(None, changes)) or "the default"
