"""Starts FastFlowLM's server on a private port of loopback, with no way to download."""

import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.fastflowlm import asking
from gemma3n_setup.inference.fastflowlm.installation import Installation, offline_environment
from gemma3n_setup.inference.llama_cpp.llama_server import claim_port

START_SECONDS = 420
POLL_SECONDS = 0.1
# Its log also holds every request and answer, so only such lines are ever shown.
COMPLAINT = re.compile(r"\[(ERROR|Error|WARNING)\]|Error: |terminate |  what\(\)|/\S+: ")
COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Server:
    """Holds a running flm, which has one model loaded."""

    def __init__(self, child: "subprocess.Popen[bytes]", model: str, port: int) -> None:
        self._child, self.model, self.port = child, model, port
        self.pid, self.address = child.pid, f"http://127.0.0.1:{port}"
        self._complaints: deque[str] = deque(maxlen=3)
        self.listen: Callable[[str], None] = lambda _: None
        self._reader = threading.Thread(target=self._read, args=[child.stdout], daemon=True)
        self._reader.start()

    def ask(self, text: str, max_tokens: int) -> asking.Reply:
        try:
            return asking.ask(self.address, self.model, text, max_tokens)
        except Failure as failure:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(1)
                raise self._stopped() from failure
            said = " ".join([f"{failure}.", *self._complaints.copy()])
            raise Failure(f"FastFlowLM: {said}") from failure

    def wait_until_ready(self) -> None:
        """Wait until it listens, which it does only once it has tried to load its model."""
        deadline = time.monotonic() + START_SECONDS
        while self._child.poll() is None:
            with suppress(Failure):
                asking.exchange(f"{self.address}/api/version", seconds=5)
                return
            if time.monotonic() > deadline:
                raise Failure(f"FastFlowLM was not ready within {START_SECONDS} s")
            time.sleep(POLL_SECONDS)
        raise self._stopped()

    def wait_until_it_stops(self) -> Failure:
        self._child.wait()
        return self._stopped()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for raw in output:
                line = COLOUR.sub("", raw[:300].decode(errors="replace"))
                if COMPLAINT.match(line):
                    self._complaints.append(line.strip())
                    self.listen(line)

    def _stopped(self) -> Failure:
        self._reader.join(1)
        # With a model that is newer than itself, it warns and exits 0.
        ending = process.Finished(self._child.returncode, "", " ".join(self._complaints.copy()))
        return Failure(f"FastFlowLM stopped: {ending.complaint()}")


@contextmanager
def running(installation: Installation, context: int) -> Iterator[Server]:
    """Yield a server that listens. Only a question tells whether it has loaded its model."""
    port = claim_port("127.0.0.1", 0)
    command = [
        *(installation.program, "serve", installation.model, "--ctx-len", context),
        *("--host", "127.0.0.1", "--port", port, "--cors", 0),
    ]
    # It starts in /, since its wrapper has the loader look in the working folder too.
    child = process.start(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=offline_environment(),
    )
    try:
        with process.tethered(child):
            server = Server(child, installation.model, port)
            server.wait_until_ready()
            yield server
    finally:
        process.stop(child)
