"""Knows the launchers, such as Zest, with which llama.cpp shares a prefill with the NPU.

One is run as `zest llama-server FLAG...`. It loads its plug-in into the llama-server beside it,
which then lists the NPU as a device. The facts are from Cyronius/zest 46443cf, tools/zest.cpp
and src/ggml-zest.cpp.
"""

import re
from functools import cache
from pathlib import Path

from gemma3n_setup.common import process
from gemma3n_setup.inference.llama_cpp.settings import Settings

SERVER = "llama-server"
PROBE_SECONDS = 30
NPU_DEVICE = "XDNA0"
# The plug-in shares the memory of this GPU, and of no other.
PARTNER_DEVICE = "Vulkan0"
# Smaller pieces of a prompt stay on the iGPU. The launcher itself would ask for the larger size.
LEAST_MICRO_BATCH, BEST_MICRO_BATCH = 1024, 2048
# llama-server and the check of its answers each take a prompt's last four tokens apart.
SPARE_TOKENS = 8
LEAST_PROMPT_TOKENS = LEAST_MICRO_BATCH + SPARE_TOKENS
BEST_PROMPT_TOKENS = BEST_MICRO_BATCH + SPARE_TOKENS


@cache
def is_launcher(program: Path) -> bool:
    """Tell whether a program takes the name of the llama-server beside it as its first argument.

    llama-server itself refuses such an argument.
    """
    real = program.resolve()
    if real.name == SERVER or not real.with_name(SERVER).is_file():
        return False
    try:
        return process.run([program, SERVER, "--version"], PROBE_SECONDS).status == 0
    except OSError:
        return False


def command_for(program: Path) -> list[str | Path]:
    """Return the words that come before llama-server's flags."""
    return [program, SERVER] if is_launcher(program) else [program]


def asks_for_npu(program: Path, settings: Settings) -> bool:
    """Tell whether these settings have this program share prompts with the NPU."""
    is_engaging = settings.gpu_layers > 0 and settings.micro_batch >= LEAST_MICRO_BATCH
    return is_engaging and is_launcher(program)


def micro_batch_for(prompt_tokens: int) -> int | None:
    """Return the largest micro-batch that engages the NPU and that such a prompt fills."""
    sizes = (BEST_MICRO_BATCH, LEAST_MICRO_BATCH)
    return next((size for size in sizes if size + SPARE_TOKENS <= prompt_tokens), None)


def why_no_npu(listing: str, device: str) -> str:
    """Say why the NPU cannot work beside this GPU, from what --list-devices printed, if so."""
    if not re.search(rf"(?m)^\s*{NPU_DEVICE}: ", listing):
        said = re.search(rf"not offering {NPU_DEVICE}: (.{{1,300}})", listing)
        return said[1].strip() if said else "its plug-in lists no NPU"
    return "" if device == PARTNER_DEVICE else f"its plug-in works only beside {PARTNER_DEVICE}"


def describe_sharing(why_no_npu: str) -> str:
    """Return the words that follow those on where a launcher's layers are."""
    if why_no_npu:
        return f", without the NPU: {why_no_npu}"
    return f", sharing prompts of {LEAST_PROMPT_TOKENS:,} tokens or more with the NPU"


def device_flags(device: str) -> list[str]:
    """Return the flags that the launcher would add itself, were it not given a device."""
    return ["--device", f"{NPU_DEVICE},{device}", "--tensor-split", "0,1"]
