"""Times a running llama-server."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.inference.llama_cpp.build_number import version_of
from gemma3n_setup.inference.llama_cpp.llama_server import Server
from gemma3n_setup.profiles.knowledge import runtime_lock


class Workload(msgspec.Struct, frozen=True):
    prompt_tokens: int
    decode_tokens: int
    repeats: int

    @property
    def context(self) -> int:
        return self.prompt_tokens + self.decode_tokens + 16


def workload_within(context: int, prompt_tokens: int, decode_tokens: int, repeats: int) -> Workload:
    """Return the workload, or refuse one that is too long for the model's context."""
    if prompt_tokens + decode_tokens + 1 >= context:
        raise BadInput(
            f"This model's context is {context} tokens. Give fewer --prompt-tokens and"
            " --decode-tokens."
        )
    return Workload(prompt_tokens, decode_tokens, repeats)


class Timing(NamedTuple):
    first_token_seconds: float
    prefill_speed: float
    decode_speed: float


class Spread(msgspec.Struct, frozen=True):
    median: float
    least: float
    most: float


def spread_of(values: Sequence[float]) -> Spread:
    return Spread(statistics.median(values), min(values), max(values))


def figure(value: float | None) -> str:
    """Format a measurement to three digits, or as a whole number if it is larger."""
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def time_request(server: Server, prompt: Sequence[int], steps: int, reuse: bool = False) -> Timing:
    """Time a request by the server's clock. With `reuse`, it skips what its cache has."""
    request = {"prompt": list(prompt), "n_predict": steps + 1, "cache_prompt": reuse}
    reply = server.generate("/completion", request | {"temperature": 0, "ignore_eos": True})
    try:
        timings = reply["timings"]
        first = timings["prompt_ms"] / 1000
        # The first token comes with the prompt, and the decode clock starts after it.
        decode = (timings["predicted_n"] - 1) / timings["predicted_ms"] * 1000
        if timings["predicted_n"] != steps + 1:
            raise Failure(f"llama.cpp gave {timings['predicted_n']} of {steps + 1} tokens")
        return Timing(first, timings["prompt_n"] / first, decode)
    except (LookupError, TypeError, ZeroDivisionError) as error:
        raise Failure("llama.cpp's reply holds no usable timings") from error


def build_of(program: Path) -> str:
    if program.parent.parent.name == runtime_lock().folder_name:
        return f"{runtime_lock().build} from {runtime_lock().channel}"  # it calls itself build 1
    return version_of(program)
