"""The smoke inference: prefill, hand-over and decode, each stage judged on its own."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference import handoff, llama_server, reference, tiny_model
from gemma3n_setup.inference.architecture import KeysAndValues
from gemma3n_setup.inference.npu.device import open_npu
from gemma3n_setup.inference.npu.faults import NpuSilent, WrongProduct
from gemma3n_setup.inference.npu.kernel import Kernel
from gemma3n_setup.inference.smoke_report import LONGEST_TEXT, Device, SmokeReport, Stage
from gemma3n_setup.inference.weights import Weights

DECODE_STEPS = 8
# bf16 prefill moves log-probabilities by under 0.1, and a broken product by over 3.
LOG_PROBABILITY_TOLERANCE = 0.3


@dataclass(frozen=True)
class Accelerators:
    npu_address: str
    igpu_address: str
    kernel: Kernel | None


def run_smoke(
    server: Path, accelerators: Accelerators | None, announce: Callable[[Stage], None] | None = None
) -> SmokeReport:
    """With no accelerators, every stage runs on the CPU and is labelled so."""
    with tempfile.TemporaryDirectory(prefix="gemma3n-smoke-") as work:
        run = _Run(Path(work), accelerators, announce)
        run.decode_from(run.prefill(), server)
        return SmokeReport(model=tiny_model.NAME, stages=run.stages, tokens=run.tokens)


class _Run:
    def __init__(
        self,
        work: Path,
        accelerators: Accelerators | None,
        announce: Callable[[Stage], None] | None,
    ) -> None:
        self.work, self.accelerators, self.announce = work, accelerators, announce
        self.model = work / "tiny.gguf"
        tiny_model.write(self.model)
        self.weights, self.prompt = Weights(self.model), tiny_model.prompt()
        self.tokens: list[int] = []
        npu: Device = "npu" if accelerators else "cpu"
        igpu: Device = "igpu" if accelerators else "cpu"
        self.stages = [
            Stage("prefill", npu),
            *(Stage(n, igpu) for n in ("load", "handoff", "decode")),
        ]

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

    def prefill(self) -> list[KeysAndValues]:
        """Falls back on the CPU's cache, so that the iGPU is judged whatever the NPU does."""
        tokens, accelerators = self.prompt[:-1], self.accelerators
        if accelerators is None:
            with self.stage("prefill") as stage:
                stage.detail = f"{len(tokens)} tokens in numpy"
                return reference.prefill(self.weights, tokens)
        elif accelerators.kernel is None:
            self.stages[0].detail = "no NPU kernel is installed, so the CPU made the cache"
        else:
            # ml_dtypes takes a second to import.
            from gemma3n_setup.inference.npu.product import TiledProduct

            kernel = accelerators.kernel
            with (
                self.stage("prefill") as stage,
                open_npu(accelerators.npu_address, kernel) as launch,
            ):
                product = TiledProduct(kernel.manifest, launch)
                try:
                    cache = reference.prefill(self.weights, tokens, product)
                finally:
                    stage.error = product.worst_error or None
                stage.detail = (
                    f"{len(tokens)} tokens, {product.products} products in {product.launches}"
                    " launches, each product checked against the CPU"
                )
                return cache
        return reference.prefill(self.weights, tokens)

    def decode_from(self, cache: list[KeysAndValues], program: Path) -> None:
        _, load, handed, decoded = self.stages
        address = self.accelerators.igpu_address if self.accelerators else None
        with ExitStack() as running:
            with self.stage("load"):
                serving = llama_server.serve(program, self.model, self.work, address)
                server = running.enter_context(serving)
                load.detail = f"llama.cpp, {server.placement}"
            if load.status == "pass":
                with self.stage("handoff"):
                    handoff.hand_over(server, self.work, self.prompt, cache)
                    handed.detail = f"llama.cpp reused all {len(self.prompt) - 1} cached tokens"
            if handed.status == "pass":
                with self.stage("decode"):
                    self.judge(handoff.decode(server, self.prompt, DECODE_STEPS), decoded)
        for stage in (handed, decoded):
            stage.detail = stage.detail or "an earlier stage failed"

    def judge(self, decoded: handoff.Decoded, stage: Stage) -> None:
        """Compare along llama.cpp's own tokens, since rounding may fairly flip a close choice."""
        self.tokens = decoded.tokens
        scores = reference.logits(self.weights, self.prompt + decoded.tokens[:-1])
        expected = reference.log_softmax(scores[len(self.prompt) - 1 :])
        stage.error = max(
            float(np.abs(step[list(seen)] - list(seen.values())).max())
            for step, seen in zip(expected, decoded.candidates, strict=True)
        )
        if stage.error > LOG_PROBABILITY_TOLERANCE:
            raise Failure(
                f"log-probabilities differ from the reference by {stage.error:.2f};"
                f" the limit is {LOG_PROBABILITY_TOLERANCE}"
            )
        stage.detail = f"{len(decoded.tokens)} tokens, log-probabilities match the reference"


def _cause(stage: Stage, failure: Exception) -> str:
    if isinstance(failure, NpuSilent):
        return "npu-not-responding"
    if isinstance(failure, WrongProduct):
        return "npu-wrong-result"
    return {
        "prefill": "npu-launch-failed",
        "load": "runtime-not-on-igpu" if stage.device == "igpu" else "runtime-regression",
        "handoff": "runtime-cache-ignored",
        "decode": "decode-wrong-result",
    }[stage.name]
