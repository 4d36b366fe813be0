"""Measures speed, energy and memory on each route that is installed, in turns."""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from gemma3n_setup.common.activity.processes import family_of
from gemma3n_setup.common.activity.witness import Testimony, Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.families.gemma3n import reference
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.fastflowlm.installation import HOW_TO_INSTALL, Installation
from gemma3n_setup.inference.gguf.model_file import ModelFile
from gemma3n_setup.inference.llama_cpp import llama_server, server_log
from gemma3n_setup.inference.llama_cpp.llama_server import Launch, Server
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.models.memory import bytes_read_per_token, model_in
from gemma3n_setup.inference.smoke import agreement, handoff, prompt_check
from gemma3n_setup.inference.smoke.cpu_reference import WHY_NO_NPU
from gemma3n_setup.inference.smoke.prompts import prompt_for
from gemma3n_setup.inference.smoke.stages import PROMPT_TOKENS, Accelerators
from gemma3n_setup.inference.speed import bench_notes, fastflowlm_route, npu_speed
from gemma3n_setup.inference.speed.measurements import Conditions
from gemma3n_setup.inference.speed.measuring import (
    Timing,
    Workload,
    build_of,
    spread_of,
    time_request,
)
from gemma3n_setup.inference.speed.routes import (
    ROUTE_NAMES,
    Measured,
    Route,
    combined,
    one_run,
    witnessed,
)
from gemma3n_setup.inference.speed.token_energy import PhaseEnergy, TokenMeter, Work
from gemma3n_setup.profiles.models import Published, catalogue

ROUTE_SECONDS = 3 * 3600
Request = Callable[[Server, list[int]], Timing]


class BenchReport(msgspec.Struct, kw_only=True):
    schema: int = 1
    model: str
    build: str
    cpu_features: list[str] = []
    workload: Workload
    settings: Settings
    results: list[Measured] = []
    bandwidth_bytes_per_second: float
    decode_bound_tokens_per_second: float
    # By others, on Phoenix-class machines, with the real Gemma 3n.
    published: Published
    warnings: list[str] = []
    notes: list[str] = []
    architecture: str = "gemma3n"
    conditions: Conditions = Conditions()

    @property
    def has_succeeded(self) -> bool:
        """Tell whether something was measured, and nothing failed."""
        statuses = {result.status for result in self.results}
        return "measured" in statuses and "failed" not in statuses


@dataclass
class Bench:
    program: Path
    weights: ModelFile
    settings: Settings
    workload: Workload
    igpu_address: str | None
    accelerators: Accelerators | None
    say: Callable[[str], None]
    progress: reference.Progress
    # Only a running server tells them.
    cpu_features: list[str] = field(default_factory=list)
    # On the NPU's own prompt, since a prefill's speed depends on its length.
    igpu_prefill_speeds: list[float] = field(default_factory=list)
    fastflowlm: Installation | None = None
    meter: TokenMeter | None = None
    conditions: Conditions = field(default_factory=Conditions)
    # What the latest prefill through the NPU showed, besides its time.
    _handoff: tuple[Testimony, PhaseEnergy | None] | None = field(default=None, init=False)

    def run(self, routes: Sequence[Route], bandwidth: float) -> BenchReport:
        name, conditions = self.weights.file.path.name, self._with_idle_power()
        results = self._in_turns(routes)
        return BenchReport(
            model=name,
            build=build_of(self.program),
            cpu_features=self.cpu_features,
            workload=self.workload,
            settings=self.settings,
            results=results,
            bandwidth_bytes_per_second=bandwidth,
            decode_bound_tokens_per_second=bandwidth
            / bytes_read_per_token(model_in(self.weights, name)),
            published=catalogue().published,
            notes=self._notes(name, {one.device: one for one in results}),
            architecture=self.weights.architecture,
            conditions=conditions,
        )

    def _with_idle_power(self) -> Conditions:
        if self.meter is None:
            return self.conditions
        self.say("Measuring the idle power")
        return replace(self.conditions, sensor=self.meter.name, idle_watts=self.meter.idle_watts())

    def _in_turns(self, routes: Sequence[Route]) -> list[Measured]:
        """Give each route one run in each round, so that heat and other load fall on all alike.

        Each run starts its own server, since the models may not fit in memory together.
        """
        runs: dict[Route, list[Measured]] = {route: [] for route in routes}
        for count in range(repeats := self.workload.repeats):
            for route, done in runs.items():
                if not done or done[-1].status == "measured":
                    self.say(f"Measuring {ROUTE_NAMES[route]}, run {count + 1} of {repeats}")
                    done.append(self.measure(route, 1))
        return list(map(combined, runs.values()))

    def _notes(self, model: str, results: dict[Route, Measured]) -> list[str]:
        measured = {route: one for route, one in results.items() if one.status == "measured"}
        notes = bench_notes.on_cpu_build(self.cpu_features) if "cpu" in measured else []
        if "npu+igpu" in measured and (speed := measured["npu+igpu"].prefill_tokens_per_second):
            on_igpu = spread_of(self.igpu_prefill_speeds).median
            rival = f"the iGPU, on the same {PROMPT_TOKENS} tokens,"
            notes.append(f"NPU+iGPU: {npu_speed.verdict(speed.median, on_igpu, rival)}")
        notes += bench_notes.on_energy(measured, self.meter) if self.meter else []
        return notes + bench_notes.on_npu_against_igpu(measured, model)

    def measure(self, route: Route, repeats: int | None = None) -> Measured:
        """Measure one route so many times, or as often as the workload says."""
        if why := self._why_not_run(route):
            return Measured(route, detail=why)
        if route in ("igpu", "npu+igpu") and self.igpu_fault:
            return Measured(route, "failed", self.igpu_fault)
        try:
            if route == "npu" and self.fastflowlm:
                run = partial(fastflowlm_route.measure, self.fastflowlm, self.workload, self.meter)
                return combined([run() for _ in range(repeats or self.workload.repeats)])
            if route != "npu+igpu" or self.accelerators is None:
                request = partial(time_request, steps=self.workload.decode_tokens)
                length = self.workload.prompt_tokens
                return self.timed(route, length, llama_server.PRIVATE, request, repeats)
            with tempfile.TemporaryDirectory(prefix="gemma3n-bench-") as work:
                request = partial(self.through_npu, self.accelerators, slots=Path(work))
                flags = llama_server.with_slots(Path(work))
                return self.timed(route, PROMPT_TOKENS, flags, request, repeats)
        except (Failure, OSError) as failure:
            return Measured(route, "failed", str(failure))

    def _why_not_run(self, route: Route) -> str:
        if route == "npu":
            missing = f"FastFlowLM or its model is missing. Install both with: {HOW_TO_INSTALL}"
            return "" if self.fastflowlm else missing
        if route != "cpu" and self.igpu_address is None:
            return "this machine has no Radeon iGPU"
        if route != "cpu" and not self.settings.gpu_layers:
            return "no layer fits the iGPU's memory"
        if route == "npu+igpu" and not isinstance(self.weights, Weights):
            return WHY_NO_NPU
        if route == "npu+igpu" and not (self.accelerators and self.accelerators.kernel):
            return "there is no NPU with a kernel installed"
        return ""

    @cached_property
    def igpu_fault(self) -> str:
        """Say why the iGPU is not worth timing, if so. One that computes nothing is very fast."""
        try:
            difference = prompt_check.measure(self.program, self.igpu_address, self.settings)
            prompt_check.require_agreement(difference)
        except agreement.WrongAnswer as wrong:
            return f"the iGPU computes wrongly, so it was not timed: {wrong}"
        except (Failure, OSError) as failure:
            return str(failure)
        return ""

    def timed(
        self,
        route: Route,
        length: int,
        flags: Sequence[str],
        request: Request,
        repeats: int | None = None,
    ) -> Measured:
        """Start llama-server, warm it up, and measure so many runs of a request."""
        prompt = prompt_for(self.weights, length).tokens
        context = replace(self.workload, prompt_tokens=length).context
        model, deadline = self.weights.file.path, time.monotonic() + ROUTE_SECONDS
        launch = Launch(self.program, model, self.settings, context, flags, deadline=deadline)
        with llama_server.running(launch, None if route == "cpu" else self.igpu_address) as server:
            self.cpu_features = server_log.cpu_features(server.log())
            time_request(server, prompt, 1)  # compiles shaders, and reads the weights in
            count = repeats or self.workload.repeats
            return combined([self._run_once(route, server, prompt, request) for _ in range(count)])

    def _run_once(
        self, route: Route, server: Server, prompt: list[int], request: Request
    ) -> Measured:
        witness = None
        if route != "cpu":
            witness = Witness("igpu", lambda: family_of(server.pid), self.igpu_address or "")
        self._handoff = None
        timing = request(server, prompt)
        run = one_run(route, server.placement, len(prompt), timing)
        if witness:
            run = witnessed(run, witness.testimony(), "iGPU")
        if self._handoff:
            on_npu, run.prefill_energy = self._handoff
            run = witnessed(run, on_npu, "NPU")
        elif self.meter:
            run.prefill_energy = self.meter.of_prefill(server, prompt)
        if self.meter:
            workload = replace(self.workload, prompt_tokens=len(prompt))
            steps = self.meter.reply_tokens(workload, timing.decode_speed)
            run.decode_energy = self.meter.of_decode(server, prompt, steps)
        return replace(run, memory_bytes=server.peak_memory())

    def through_npu(
        self, accelerators: Accelerators, server: Server, prompt: list[int], slots: Path
    ) -> Timing:
        if not isinstance(self.weights, Weights):
            raise Failure(WHY_NO_NPU)
        self.igpu_prefill_speeds.append(time_request(server, prompt, 1).prefill_speed)
        witness = Witness("npu", lambda: family_of(os.getpid()), accelerators.npu_address)
        with npu_speed.npu_product(accelerators) as product:
            # It is too slow to repeat for the sensor's sake.
            with self.meter.socket.recording() if self.meter else nullcontext() as recording:
                started = time.monotonic()
                cache = reference.prefill(self.weights, prompt[:-1], product, self.progress)
                handoff.hand_over(server, slots, prompt, cache)  # it ends with the first token
                work = Work(len(prompt), time.monotonic() - started)
            energy = self.meter.energy_of(work, recording) if self.meter and recording else None
            self._handoff = witness.testimony(), energy
        handoff.restore(server)
        decoded = time_request(server, prompt, self.workload.decode_tokens, reuse=True)
        return Timing(work.seconds, work.tokens / work.seconds, decoded.decode_speed)
