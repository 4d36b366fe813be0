"""Checks that llama.cpp prefills prompts rightly on a device, with a small quantised model."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from gemma3n_setup.inference.families.gemma3n import reference
from gemma3n_setup.inference.llama_cpp import llama_server
from gemma3n_setup.inference.llama_cpp.llama_server import Launch, Server
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.smoke import agreement, handoff, prompt_model
from gemma3n_setup.inference.smoke.prompts import prompt_for

# llama.cpp has kernels for a few tokens, for up to 32, for up to 64 and for more. The last length
# also overflows a micro-batch and the sliding window, where some GPU faults begin, and passes the
# 768 tokens after which attention has a kernel that skips masked blocks.
LENGTHS = (2, 4, 24, 48, 100, 780)
DECODE_STEPS = 4


def measure(
    program: Path,
    address: str | None,
    settings: Settings | None = None,
    patient_until: float = llama_server.NEVER,
    watching: Callable[[Server], AbstractContextManager[object]] = nullcontext,
) -> float:
    """Return the largest difference from the reference's log-probabilities.

    It runs on the GPU at this PCI address, or else on the CPU. `watching` encloses the requests.
    """
    with tempfile.TemporaryDirectory(prefix="gemma3n-prompt-") as work:
        model = Path(work, "prompt.gguf")
        weights = prompt_model.write(model)
        prompt = prompt_for(weights, LENGTHS[-1]).tokens
        launch = launch_for(program, model, settings or Settings())
        with (
            llama_server.running(replace(launch, patient_until=patient_until), address) as server,
            watching(server),
        ):
            answers = ask(server, prompt)
        # The short prompts begin the long one, so one pass gives every answer. It follows
        # llama.cpp's own tokens, since rounding may fairly flip a close choice.
        seen = prompt + answers[-1].tokens[:-1]
        positions = [
            length - 1 + step
            for length, answer in zip(LENGTHS, answers, strict=True)
            for step in range(len(answer.tokens))
        ]
        logits = reference.logits_at(weights, seen, positions)
    candidates = [choices for answer in answers for choices in answer.candidates]
    return agreement.largest_difference(logits, candidates)


def launch_for(program: Path, model: Path, settings: Settings) -> Launch:
    """Describe a server that keeps no checkpoints.

    To make one, it would evaluate a prompt's last four tokens apart, with other kernels, and a
    fault in those for long prompts would show only faintly.
    """
    return Launch(program, model, settings, prompt_model.SIZE.context, checkpoints=0)


def ask(server: Server, prompt: list[int]) -> list[handoff.Decoded]:
    """Prefill each length of the prompt afresh, and decode a few tokens after the longest."""
    return [
        handoff.decode_afresh(server, prompt[:length], DECODE_STEPS if length == LENGTHS[-1] else 1)
        for length in LENGTHS
    ]


def require_agreement(difference: float) -> None:
    """Raise WrongAnswer unless rounding explains what `measure` found."""
    if difference > agreement.QUANTISED_LIMIT:
        raise agreement.WrongAnswer(difference, agreement.QUANTISED_LIMIT)
