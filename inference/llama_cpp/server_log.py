"""Parses what llama-server says of itself at verbosity 4."""

import re
from collections import Counter

BACKTRACE = re.compile(r"\[0x[0-9a-f]+\]$|^#\d+ ")
USING_DEVICE = re.compile(
    r"using device (?P<device>\S+) \((?P<name>.*)\) \((?P<address>[^()]*)\) - \d+ MiB"
)
BUFFER = re.compile(r"(\S+) +(model|KV|compute|output) buffer size = +([\d.]+) MiB")
ERROR = re.compile(r"^[\d.]+ E |^(?![\d.]+ [DIW] ).*(?i:\berror\b|assert|exception)")
# Older builds log every request, and newer ones only the totals of one that generated tokens.
REQUEST_DONE = r"I \w+ +\w+: (?:done request|id +\d+ \| task \d+ \| +total time =)"
# Requests, and whatever went wrong. Debug lines hold prompts.
WORTH_SHOWING = re.compile(rf"[\d.]+ ([WE] |{REQUEST_DONE})")
GPU_NAME = r"(?:Vulkan|ROCm)\d+"


def last_words(log: str) -> str:
    # A crash ends in a backtrace, which says less than the line before it.
    lines = [line for line in log.splitlines() if line.strip() and not BACKTRACE.search(line)]
    errors = [line for line in lines if ERROR.search(line)]
    # The first error is the cause, and the later ones are its consequences.
    telling = dict.fromkeys([errors[0], errors[-1]] if errors else lines[-2:])
    ending = " | ".join(line.strip()[-300:] for line in telling)
    return ending or "it printed nothing"


def since_last_request(log: str) -> str:
    """Return the end of the log, since an earlier request's error is not why a server stopped."""
    return re.split(REQUEST_DONE, log)[-1]


def gpu_in_use(log: str) -> re.Match[str] | None:
    """Return the line that names the GPU. A launcher's NPU has such a line too, and comes first."""
    lines = USING_DEVICE.finditer(log)
    return next((line for line in lines if re.fullmatch(GPU_NAME, line["device"])), None)


def offloaded_layers(log: str) -> tuple[int, int]:
    counts = re.search(r"offloaded (\d+)/(\d+) layers", log)
    return (int(counts[1]), int(counts[2])) if counts else (0, 0)


def buffer_bytes(log: str) -> Counter[tuple[str, str]]:
    """Return the logged buffers' sizes, by place ("cpu" or "igpu") and purpose."""
    sizes: Counter[tuple[str, str]] = Counter()
    for device, purpose, mebibytes in BUFFER.findall(log):
        place = "igpu" if re.fullmatch(GPU_NAME, device) else "cpu"
        sizes[place, purpose.lower()] += round(float(mebibytes) * 2**20)
    return sizes


def cpu_features(log: str) -> list[str]:
    found = re.search(r"system_info: .*CPU : (.*)", log)
    return re.findall(r"(\w+) = 1\b", found[1]) if found else []
