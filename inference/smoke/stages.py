"""Runs the smoke inference: prefill, hand-over, decode and a long prompt, each judged alone."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.families.gemma3n import reference, tiny_model
from gemma3n_setup.inference.families.gemma3n.architecture import KeysAndValues
from gemma3n_setup.inference.families.gemma3n.weights import Weights
from gemma3n_setup.inference.llama_cpp import llama_server
from gemma3n_setup.inference.llama_cpp.llama_server import Launch, Server, TooSlow
from gemma3n_setup.inference.models.local import open_runnable
from gemma3n_setup.inference.npu.faults import NpuSilent, WrongProduct
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.inference.smoke import agreement, cpu_reference, handoff, prompt_check, questions
from gemma3n_setup.inference.smoke.prompts import Prompt, prompt_for
from gemma3n_setup.inference.smoke.ran_there import NotOnDevice, llama_cpp_under, witnessed
from gemma3n_setup.inference.smoke.report import LONGEST_TEXT, Device, SmokeReport, Stage

PROMPT_TOKENS, DECODE_STEPS = 65, 8
# A real model's replies on a slow processor outlast llama-server's usual limit.
REAL_MODEL_SECONDS = 1800
SLOW_START = "runtime-slow-start"


class WrongEverywhere(Failure):
    """Says that the CPU answers wrongly too, so that the fault is the model's."""


class NotNumbers(Failure):
    """Says that the reference model gives NaN or infinity, so that the fault is the file's."""


@dataclass(frozen=True)
class Accelerators:
    # A device whose address is "" is left out. The CPU then makes the cache, or nothing decodes.
    npu_address: str
    igpu_address: str
    kernel: Kernel | None


def run_smoke(
    server: Path | None,
    accelerators: Accelerators | None,
    announce: Callable[[Stage], None] | None = None,
    model: Path | None = None,
    progress: reference.Progress | None = None,
) -> SmokeReport:
    """Run every stage, and return the report. Without accelerators, all run on the CPU.

    Without a server, only the prefill runs.
    """
    with tempfile.TemporaryDirectory(prefix="gemma3n-smoke-") as work:
        run = _Run(Path(work), model, accelerators, announce, progress)
        cache = run.prefill()
        if server:
            run.serve(cache, server)
        name = model.name if model else tiny_model.NAME
        return SmokeReport(model=name, stages=run.stages, tokens=run.tokens)


class _Run:
    def __init__(
        self,
        work: Path,
        model: Path | None,
        accelerators: Accelerators | None,
        announce: Callable[[Stage], None] | None,
        progress: reference.Progress | None,
    ) -> None:
        self.work, self.accelerators = work, accelerators
        self.announce, self.progress = announce, progress
        self.is_tiny, self.model = model is None, model or work / "tiny.gguf"
        if self.is_tiny:
            tiny_model.write(self.model)
        opened = open_runnable(self.model)
        # Without them there is no numpy model, and the CPU's answers are the reference.
        self.weights = opened if isinstance(opened, Weights) else None
        self.prompt, self.knows_english = (
            Prompt(tiny_model.prompt(PROMPT_TOKENS), False)
            if self.is_tiny
            else prompt_for(opened, PROMPT_TOKENS)
        )
        self.tokens: list[int] = []
        npu: Device = "npu" if accelerators and accelerators.npu_address else "cpu"
        igpu: Device = "igpu" if accelerators else "cpu"
        asked = ["answers"] if self.knows_english else []
        served = ("load", "handoff", "decode", *asked, "prompt")
        self.stages = [Stage("prefill", npu)]
        if accelerators is None or accelerators.igpu_address:
            self.stages += [Stage(name, igpu) for name in served]

    @contextmanager
    def stage(self, name: str) -> Iterator[Stage]:
        """Time a stage, and record a failure in it as its result."""
        stage = next(stage for stage in self.stages if stage.name == name)
        if self.announce:
            self.announce(stage)
        started = time.monotonic()
        try:
            yield stage
            stage.status = "pass"
        except (Failure, OSError) as failure:
            stage.status, stage.cause = "fail", _cause(stage, failure)
            stage.detail = str(failure)[:LONGEST_TEXT]
        stage.seconds = round(time.monotonic() - started, 3)

    def watching(self, stage: Stage, server: Server) -> AbstractContextManager[None]:
        address = self.accelerators.igpu_address if self.accelerators else ""
        return witnessed(stage, lambda: llama_cpp_under(server.pid), address)

    def prefill(self) -> list[KeysAndValues]:
        """Return the prompt's KV cache. If the NPU fails, the CPU makes it for the iGPU."""
        tokens, accelerators = self.prompt[:-1], self.accelerators
        if self.weights is None:
            self.stages[0].detail = cpu_reference.WHY_NO_NPU
            return []
        if accelerators is None or not accelerators.npu_address:
            with self.stage("prefill") as stage:
                stage.detail = f"{len(tokens)} tokens in numpy"
                return reference.prefill(self.weights, tokens, progress=self.progress)
        elif accelerators.kernel is None:
            self.stages[0].detail = "no NPU kernel is installed, so the CPU made the cache"
        else:
            # ml_dtypes takes a second to import.
            from gemma3n_setup.inference.npu.prefill import prefill_on_npu

            address, kernel = accelerators.npu_address, accelerators.kernel
            with self.stage("prefill") as stage:
                return prefill_on_npu(address, kernel, self.weights, tokens, stage, self.progress)
        return reference.prefill(self.weights, tokens, progress=self.progress)

    def serve(self, cache: list[KeysAndValues], program: Path) -> None:
        """Run llama.cpp's stages. `prompt` has a server of its own, so it needs only `load`."""
        address = self.accelerators.igpu_address if self.accelerators else None
        launch = Launch(program, self.model, flags=llama_server.with_slots(self.work))
        if self.is_tiny:
            launch = replace(launch, patient_until=time.monotonic() + llama_server.WORKING_SECONDS)
        else:
            deadline = time.monotonic() + REAL_MODEL_SECONDS
            launch = replace(launch, context=questions.CONTEXT, deadline=deadline)
        if self.weights:
            self.decode_from(self.weights, cache, launch, address)
        else:
            self.decode_as_the_cpu(launch, address)
        _, load, *later = self.stages
        if load.status == "pass" and all(stage.cause != SLOW_START for stage in later):
            self.check_prompt(launch, address)
        for stage in later:
            stage.detail = stage.detail or "an earlier stage failed"

    def decode_from(
        self, weights: Weights, cache: list[KeysAndValues], launch: Launch, address: str | None
    ) -> None:
        load, handed, decoded = self.stages[1:4]
        with ExitStack() as running:
            with self.stage("load"):
                server = running.enter_context(llama_server.running(launch, address))
                load.detail = f"llama.cpp, {server.placement}"
            if load.status == "pass":
                with self.stage("handoff"), self.watching(handed, server):
                    handoff.hand_over(server, self.work, self.prompt, cache)
                    handed.detail = f"llama.cpp reused all {len(self.prompt) - 1} cached tokens"
            if handed.status == "pass":
                with self.stage("decode"):
                    with self.watching(decoded, server):
                        reply = handoff.decode(server, self.prompt, DECODE_STEPS)
                    self.judge(weights, reply, decoded)
            if decoded.status == "pass":
                self.check_answers(server, launch, running.close)

    def decode_as_the_cpu(self, launch: Launch, address: str | None) -> None:
        """Compare the iGPU with the CPU, which goes first so that one copy is loaded at a time."""
        load, handed, decoded = self.stages[1:4]
        handed.detail = "no cache was made to hand over"
        with ExitStack() as running:
            with self.stage("load"):
                on_cpu = address and cpu_reference.ask_the_cpu(launch, self.prompt, DECODE_STEPS)
                server = running.enter_context(llama_server.running(launch, address))
                load.detail = f"llama.cpp, {server.placement}"
            if load.status != "pass":
                return
            if on_cpu:
                with self.stage("decode"), self.watching(decoded, server):
                    decoded.error = on_cpu.difference(server)
                    if decoded.error > agreement.WEIGHTED_LIMIT:
                        raise agreement.WrongAnswer(decoded.error, agreement.WEIGHTED_LIMIT)
                    decoded.detail = f"{DECODE_STEPS} tokens, log-probabilities match the CPU's"
            else:
                decoded.detail = "the CPU is this model's reference, so there is nothing to compare"
            if decoded.status != "fail":
                self.check_answers(server, launch, running.close)

    def check_answers(self, server: Server, launch: Launch, stop: Callable[[], None]) -> None:
        if self.knows_english:
            with self.stage("answers") as stage, self.watching(stage, server):
                self.ask(server, launch, stop)
                stage.detail = f"right answers to {len(questions.QUESTIONS)} questions"

    def check_prompt(self, launch: Launch, address: str | None) -> None:
        with self.stage("prompt") as stage:
            stage.error = prompt_check.measure(
                launch.program,
                address,
                patient_until=launch.patient_until,
                watching=lambda server: self.watching(stage, server),
            )
            prompt_check.require_agreement(stage.error)
            stage.detail = (
                f"up to {max(prompt_check.LENGTHS)} tokens on a quantised model,"
                " log-probabilities match the reference"
            )

    def judge(self, weights: Weights, decoded: handoff.Decoded, stage: Stage) -> None:
        """Compare along llama.cpp's own tokens, since rounding may fairly flip a close choice."""
        self.tokens, first = decoded.tokens, len(self.prompt) - 1
        seen = self.prompt + decoded.tokens[:-1]
        logits = reference.logits(weights, seen, first, progress=self.progress)
        if not np.isfinite(logits).all():
            raise NotNumbers("the CPU's own result is not a number, so the weights are damaged")
        measure, limit = (
            (agreement.largest_difference, agreement.LARGEST_LIMIT)
            if self.is_tiny
            else (agreement.weighted_difference, agreement.WEIGHTED_LIMIT)
        )
        stage.error = measure(logits, decoded.candidates)
        if stage.error > limit:
            raise agreement.WrongAnswer(stage.error, limit)
        stage.detail = f"{len(decoded.tokens)} tokens, log-probabilities match the reference"
        if not (self.is_tiny or self.knows_english):
            stage.detail += "; its vocabulary has no English, so it was asked no questions"

    def ask(self, server: Server, launch: Launch, stop_server: Callable[[], None]) -> None:
        """Ask the questions, and after a wrong answer ask again on the CPU.

        A base model or a harsh slice may not know. The CPU tells that from an iGPU's fault.
        """
        try:
            questions.ask_all(server)
        except questions.WrongReply as wrong:
            if self.accelerators is None:
                raise WrongEverywhere(str(wrong)) from wrong
            stop_server()
            with llama_server.running(launch, None) as on_cpu:
                try:
                    questions.ask_all(on_cpu)
                except questions.WrongReply:
                    raise WrongEverywhere(f"{wrong}. The CPU answers wrongly too") from wrong
            raise Failure(f"{wrong}. On the CPU it answers rightly") from wrong


def _cause(stage: Stage, failure: Exception) -> str:
    if isinstance(failure, WrongEverywhere):
        return "model-answers-wrongly"
    if isinstance(failure, NotNumbers | cpu_reference.SaysNothing):
        return "model-file-damaged"
    if isinstance(failure, NotOnDevice):
        return "smoke-not-on-device"
    if isinstance(failure, TooSlow):
        return SLOW_START
    if isinstance(failure, NpuSilent):
        return "npu-not-responding"
    if isinstance(failure, WrongProduct):
        return "npu-wrong-result"
    return {
        "prefill": "npu-launch-failed",
        "load": "runtime-not-on-igpu" if stage.device == "igpu" else "runtime-regression",
        "handoff": "runtime-cache-ignored",
        "decode": "decode-wrong-result",
        "answers": "decode-wrong-result",
        "prompt": "decode-wrong-result",
    }[stage.name]
