"""Times our prefill and `model slice` on a file of E2B's size.

usage: scripts/run benchmark_model FILE [RUNS]

Our prefill against conda-forge's llama-bench, on one thread, in turns, and slicing's memory.
If there is no FILE, it is made: 3.0 GB of random weights at the dimensions of E2B.
Each figure is of a whole process: its CPU time, and its peak resident size.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from gemma3n_setup.common.itself import own_command
from gemma3n_setup.inference.llama_cpp import runtime
from gemma3n_setup.profiles.profile import Profile
from tests.random_models import E2B, write_model

ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"), "1")
PREFILL = """
import pathlib, sys
from gemma3n_setup.inference.families.gemma3n import reference, weights
from gemma3n_setup.inference.smoke import prompts
model = weights.Weights(pathlib.Path(sys.argv[1]))
reference.prefill(model, prompts.prompt_for(model, int(sys.argv[2])).tokens)
"""


def cost(*command: object) -> tuple[float, float]:
    """Run a command, and return its CPU seconds and its peak memory in MiB."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=os.environ | ONE_THREAD, **quiet) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(model: Path, runs: int) -> None:
    if not model.exists():
        write_model(model, E2B)
    server = runtime.find_server(Profile(runtime="conda-forge")) or runtime.install(
        runtime.user_prefix()
    )
    bench = (server.with_name("llama-bench"), "-m", model, "-n", 0, "-t", 1, "-r", 1, "--no-warmup")
    cost(*bench, "-p", 1, "-dev", "none")  # brings the file into the page cache
    for tokens in (64, 512):
        prefill = (sys.executable, "-c", PREFILL, model, tokens)
        pairs = [(cost(*prefill), cost(*bench, "-p", tokens, "-dev", "none")) for _ in range(runs)]
        ratios = [ours[0] / theirs[0] for ours, theirs in pairs]
        for name, side in zip(("ours", "llama-bench"), zip(*pairs, strict=True), strict=True):
            seconds, memory = zip(*side, strict=True)
            print(f"{name} at {tokens}: {statistics.median(seconds):.1f} s, {max(memory):.0f} MiB")
        print(f"ratio: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")
    sliced = model.with_name(f"{model.stem}-sliced.gguf").absolute()
    smaller = ("--ffn", 4096, "--skip-layers", "20-24")
    seconds, memory = cost(*own_command(), "model", "slice", model, "-o", sliced, *smaller)
    sliced.unlink()
    print(f"slice: {seconds:.1f} s, {memory * 1.048576:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3)
