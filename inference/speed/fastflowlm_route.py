"""Measures FastFlowLM on the NPU, for `bench`."""

import itertools
import time
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gemma3n_setup.common.activity.processes import family_of
from gemma3n_setup.common.activity.witness import Witness
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm.installation import Installation
from gemma3n_setup.inference.fastflowlm.server import Server
from gemma3n_setup.inference.fastflowlm.serving import serve_privately
from gemma3n_setup.inference.smoke.prompts import PASSAGE
from gemma3n_setup.inference.speed.measuring import Timing, Workload
from gemma3n_setup.inference.speed.routes import Measured, one_run, witnessed
from gemma3n_setup.inference.speed.token_energy import TokenMeter, Work

# FastFlowLM takes only text, and cannot be made to write past the end of its answer.
INSTRUCTION = "Go on with this story for many pages:"
# About what the instruction and the chat template take.
FRAME_TOKENS = 18
SPARE_CONTEXT = 512


class Phases(NamedTuple):
    prefill: Work
    decode: Work


def measure(installation: Installation, workload: Workload, meter: TokenMeter | None) -> Measured:
    """Start FastFlowLM, check its answer, and measure one run. Fail unless the NPU did the work."""
    texts = _fresh_texts(workload.prompt_tokens - FRAME_TOKENS)
    with serve_privately(installation, workload.context + SPARE_CONTEXT) as served:
        server = served.server
        _ask(server, next(texts), 1)  # a warm-up
        witness = Witness("npu", lambda: family_of(server.pid))
        prefill, decode = _ask(server, next(texts), workload.decode_tokens)
        decode_speed = decode.tokens / decode.seconds
        timing = Timing(prefill.seconds, prefill.tokens / prefill.seconds, decode_speed)
        detail = f"{installation.model} in FastFlowLM {installation.version}"
        run = witnessed(one_run("npu", detail, prefill.tokens, timing), witness.testimony(), "NPU")
        if meter:
            steps, short = meter.reply_tokens(workload, decode_speed), _fresh_texts(1)
            run.prefill_energy = meter.sustain(lambda: _ask(server, next(texts), 1).prefill)
            run.decode_energy = meter.sustain(lambda: _ask(server, next(short), steps).decode)
    return replace(run, other_model=installation.model)


def _fresh_texts(words: int) -> Iterator[str]:
    """Yield prompts that each begin at another word, so that no cache can answer one."""
    passage = PASSAGE.split()
    for first in itertools.cycle(range(len(passage))):
        story = itertools.islice(itertools.cycle(passage), first, first + max(1, words))
        yield " ".join([INSTRUCTION, *story])


def _ask(server: Server, text: str, steps: int) -> Phases:
    started = time.monotonic()
    reply = server.ask(text, steps)
    # Its own decode clock stops while it samples each token, and llama-server's does not.
    decode_seconds = max(reply.decode_seconds, time.monotonic() - started - reply.prefill_seconds)
    phases = Phases(
        Work(reply.prompt_tokens, reply.prefill_seconds),
        Work(reply.completion_tokens, decode_seconds),
    )
    if min(*phases.prefill, *phases.decode) <= 0:
        raise Failure("FastFlowLM's reply holds no usable timings")
    return phases
