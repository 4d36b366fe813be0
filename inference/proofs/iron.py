"""Proves the IRON environment by compiling our example there, and checking its product."""

import select
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

from gemma3n_setup.common import paths, process
from gemma3n_setup.common.activity.witness import Witness
from gemma3n_setup.inference.proofs.grading import graded
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.profile import Profile

SECONDS = 900
# The example's globals keep its NPU context, and so its counters, until we have read them.
RUN_AND_STAY = """\
import os, runpy, sys
answer = open(os.dup(1), "w")
os.dup2(2, 1)
kept = runpy.run_path("example.py", run_name="__main__")
print("right", file=answer, flush=True)
sys.stdin.read()
"""


def example_text() -> str:
    return files("gemma3n_setup.inference.npu").joinpath("iron_example.py").read_text()


def prove(_: Profile) -> Proof:
    """Run a fresh copy of the example, since the user's own is theirs to change."""
    python = Path.home() / paths.IRON_IN_HOME / "env/bin/python"
    with (
        tempfile.TemporaryDirectory(prefix="gemma3n-iron-") as work,
        tempfile.TemporaryFile() as log,
    ):
        Path(work, "example.py").write_text(example_text())
        pipe = subprocess.PIPE
        try:
            command = [str(python), "-I", "-B", "-c", RUN_AND_STAY]
            child = process.start(command, stdin=pipe, stdout=pipe, stderr=log, cwd=work)
        except OSError as error:
            return Proof("fail", f"{python} does not start: {error.strerror}")
        with child, process.tethered(child):
            assert child.stdout
            witness = Witness("npu", lambda: [child.pid])
            has_ended = bool(select.select([child.stdout], [], [], SECONDS)[0])
            if has_ended and child.stdout.readline():
                return graded(True, "the example's product equals numpy's", witness.testimony())
            ending = process.Finished(1 if has_ended else None, "", process.written_to(log))
    return Proof("fail", f"the example failed: {ending.complaint()[:300]}")
