"""Starts one llama-server with its layers on a known device, and talks to it."""

import math
import os
import re
import secrets
import signal
import socket
import ssl
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import httpx2
from msgspec.structs import replace

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.inference.gguf.gguf_file import read_header
from gemma3n_setup.inference.llama_cpp import launcher, server_log
from gemma3n_setup.inference.llama_cpp.addresses import cannot_listen, family_of, local_address
from gemma3n_setup.inference.llama_cpp.patience import Patience
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.inference.smoke.prompts import partial_characters

# A first start compiles shaders, and so do the first replies.
START_SECONDS = REPLY_SECONDS = 240
# The most for either, while the server is visibly working.
WORKING_SECONDS = 1200
NEVER = math.inf
LIST_SECONDS = 60
POLL_SECONDS = 0.25
# The start says where the model went, and the end says why it stopped.
FIRST_LINES, LAST_LINES = 5000, 500
FLAGS: tuple[str, ...] = (
    *("--offline", "--fit", "off", "--parallel", "1", "--log-colors", "off"),
    # Left alone, this cache grows by gigabytes.
    *("--cache-ram", "0"),
    # The level that names the device. Before May 2026 it was "debug", and lines had no prefix.
    *("--log-verbosity", "4", "--log-prefix", "--log-timestamps"),
    # Some builds gave garbage on Ryzen APUs with this table on the GPU (llama.cpp issue 14525).
    *("--override-tensor", "per_layer_token_embd.weight=CPU"),
)
# Otherwise newer builds copy the embedding tables into an iGPU's memory. It is --load-mode as a
# variable, which a build without that flag ignores.
MAPPED = {"LLAMA_ARG_LOAD_MODE": "mmap"}
PRIVATE = ("--no-webui", "--no-warmup")


class TooSlow(Failure):
    """Says that the server missed a deadline."""


@dataclass(frozen=True)
class Launch:
    """Says how to start a server.

    By default it listens on loopback with a random key, since other users can reach that too.
    """

    program: Path
    model: Path
    settings: Settings = field(default_factory=Settings)
    context: int = 256
    flags: Sequence[str] = PRIVATE
    host: str = "127.0.0.1"
    port: int = 0  # any free one
    key: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    # By time.monotonic. Without one, the start and each reply have their own limit.
    deadline: float = NEVER
    # By the same clock. After it, visible work no longer lengthens those limits.
    patient_until: float = NEVER
    # Saved states of the sliding window. llama.cpp's own number of them takes gigabytes.
    checkpoints: int = 4

    def seconds(self, usual: float) -> float:
        return usual if self.deadline == NEVER else max(0.01, self.deadline - time.monotonic())


class Server:
    def __init__(self, child: "subprocess.Popen[bytes]", launch: Launch, port: int) -> None:
        self._child, self._launch = child, launch
        self.port, self.key = port, launch.key
        self.address = local_address(launch.host, port)
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {launch.key or 'none'}"},
            trust_env=False,  # never through a proxy
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # plain HTTP, so load no certificates
            # The server closes an idle connection, perhaps just as it is used again.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )
        self._first: list[str] = []
        self._last: deque[str] = deque(maxlen=LAST_LINES)
        self.listen: Callable[[str], None] = lambda _: None
        self._reader = threading.Thread(target=self._read, args=[child.stdout], daemon=True)
        self._reader.start()
        self.placement = "on the CPU"
        # Why a launcher that was to share prompts with the NPU runs without it.
        self.why_no_npu = ""

    @property
    def pid(self) -> int:
        """Return the id of the process that was started."""
        return self._child.pid

    def _read(self, output: IO[bytes]) -> None:
        with output:
            while raw := output.readline(4096):
                kept = self._first if len(self._first) < FIRST_LINES else self._last
                kept.append(line := raw.decode(errors="replace"))
                self.listen(line)

    def log(self) -> str:
        return "".join([*self._first, *self._last.copy()])

    def peak_memory(self) -> int:
        """Return the process's peak resident bytes, plus its buffers on the iGPU."""
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        buffers = server_log.buffer_bytes(self.log())
        on_igpu = sum(size for (place, _), size in buffers.items() if place == "igpu")
        return (int(peak[1]) * 1024 if peak else 0) + on_igpu

    def generate(self, path: str, body: dict[str, Any]) -> Any:
        """Post a request for tokens, of which none may be part of a character.

        llama-server gives no probabilities for such a token, or answers HTTP 500. The ban leaves
        the probabilities that it reports as they are.
        """
        banned = [[token, False] for token in self._partial_characters]
        return self.post(path, body | {"logit_bias": banned})

    @cached_property
    def _partial_characters(self) -> list[int]:
        return partial_characters(read_header(self._launch.model))

    def post(self, path: str, body: dict[str, Any]) -> Any:
        patience = self._patience(REPLY_SECONDS)
        pending = self._send(path, body, patience.most + POLL_SECONDS)
        while not futures.wait([pending], POLL_SECONDS).done:
            if patience.has_run_out():
                raise TooSlow(f"llama-server gave no answer {patience.describe()}")
        try:
            reply = pending.result()
            if not reply.is_success:
                raise Failure(f"llama-server refused {path}: {reply.text[:300]}")
            return reply.json()
        except httpx2.TimeoutException as error:
            raise TooSlow(f"llama-server gave no answer {patience.describe()}") from error
        except (httpx2.HTTPError, ValueError) as error:
            raise self._stopped() from error

    def _send(
        self, path: str, body: dict[str, Any], seconds: float
    ) -> "futures.Future[httpx2.Response]":
        """Post from another thread, so that this one can watch the server meanwhile."""
        pending: futures.Future[httpx2.Response] = futures.Future()

        def send() -> None:
            try:
                pending.set_result(self._http.post(self.address + path, json=body, timeout=seconds))
            except Exception as error:  # the waiting thread raises it
                pending.set_exception(error)

        # An executor's thread would be waited for at exit.
        threading.Thread(target=send, daemon=True).start()
        return pending

    def _patience(self, usual: float) -> Patience:
        launch = self._launch
        most = min(WORKING_SECONDS, launch.patient_until - time.monotonic())
        return Patience(self.pid, launch.seconds(usual), launch.seconds(most))

    def wait_until_ready(self) -> None:
        patience = self._patience(START_SECONDS)
        while not self._answers("/health", min(5, max(0.01, patience.most - patience.waited))):
            if self._child.poll() is not None:
                raise self._stopped()
            if patience.has_run_out():
                raise TooSlow(f"llama-server was not ready {patience.describe()}")
            # Ever more rarely, or answering would pass for work.
            time.sleep(min(POLL_SECONDS, 0.02 + patience.waited / 50))

    def wait_until_it_stops(self) -> Failure:
        self._child.wait()
        return self._stopped()

    def has_page(self) -> bool:
        """Tell whether it serves llama.cpp's chat page, which some builds leave out."""
        return self._answers("/", LIST_SECONDS)

    def _answers(self, path: str, seconds: float) -> bool:
        try:
            return self._http.get(self.address + path, timeout=seconds).is_success
        except httpx2.HTTPError:
            return False

    def _stopped(self) -> Failure:
        self._reader.join(1)
        if self._child.poll() == -signal.SIGKILL:
            return Failure(f"llama-server stopped: {process.KILLED}")
        latest = server_log.since_last_request(self.log())
        return Failure(f"llama-server stopped: {server_log.last_words(latest)}")


@contextmanager
def serve(program: Path, model: Path, slots: Path, address: str | None) -> Iterator[Server]:
    """Yield a private server that saves and restores its cache in `slots`."""
    with running(Launch(program, model, flags=with_slots(slots)), address) as server:
        yield server


def with_slots(slots: Path) -> tuple[str, ...]:
    """Return the flags with which a private server saves and restores its cache.

    Newer builds redo a restored prompt that is shorter than the window, unless it is full.
    """
    return (*PRIVATE, "--slot-save-path", str(slots), "--swa-full")


@contextmanager
def running(launch: Launch, address: str | None) -> Iterator[Server]:
    """Yield a server with its layers on the GPU at this PCI address, or with None on the CPU."""
    if address is None or launch.settings.gpu_layers == 0:
        with _started(launch, "none", replace(launch.settings, gpu_layers=0)) as server:
            yield server
        return
    # Only a server that has loaded a model says which PCI device a name stands for.
    others, failures, listing, settings = [], [], _list_devices(launch), launch.settings
    wants_npu = launcher.asks_for_npu(launch.program, settings)
    for device in _gpus(listing.stdout):
        why_no_npu = launcher.why_no_npu(listing.stdout + listing.stderr, device)
        with ExitStack() as started:
            try:
                with_npu = wants_npu and not why_no_npu
                server = started.enter_context(_started(launch, device, settings, with_npu))
            except TooSlow:
                raise
            except Failure as failure:  # perhaps another GPU's
                failures.append(failure)
                continue
            used = server_log.gpu_in_use(server.log())
            if used and used["address"] == address:
                layers = _offloaded(server.log(), settings.gpu_layers)
                server.placement = f"{layers} on {used['name']}"
                if wants_npu:
                    server.why_no_npu = why_no_npu
                    server.placement += launcher.describe_sharing(why_no_npu)
                yield server
                return
            others.append(used["name"] if used else device)
    if failures:
        raise failures[0]
    found = ", ".join(others) or "none, or a software renderer such as llvmpipe"
    raise Failure(f"llama.cpp finds no Vulkan GPU at {address}. It found: {found}")


def _offloaded(log: str, asked: int) -> str:
    count, total = server_log.offloaded_layers(log)
    if not total or count < min(asked, total):
        said = f"offloaded {count}/{total} layers" if total else "reported no offloaded layers"
        raise Failure(f"not every layer is on the iGPU: llama.cpp {said}")
    return f"{count}/{total} layers"


def environment() -> dict[str, str]:
    """Return our environment without LLAMA_* variables, which would act as flags."""
    return {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}


def _list_devices(launch: Launch) -> process.Finished:
    seconds = min(LIST_SECONDS, launch.seconds(LIST_SECONDS))
    command = [*launcher.command_for(launch.program), "--list-devices"]
    listing = process.run(command, seconds, env=environment())
    if listing.status != 0:
        kind = TooSlow if listing.status is None else Failure
        raise kind(f"llama-server cannot list its devices: {listing.complaint()}")
    return listing


def _gpus(listing: str) -> list[str]:
    names = re.findall(rf"(?m)^\s*({server_log.GPU_NAME}): (?!llvmpipe)", listing)
    # Where a build has both: HIP is the one with known Gemma 3n faults.
    return sorted(names, key=lambda name: not name.startswith("Vulkan"))


def claim_port(host: str, port: int) -> int:
    """Check that a port is free, or another program's answers could pass for our server's."""
    try:
        with socket.create_server((host, port), family=family_of(host)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise cannot_listen(host, port, error) from error


@contextmanager
def _started(
    launch: Launch, device: str, settings: Settings, with_npu: bool = False
) -> Iterator[Server]:
    port = claim_port(launch.host, launch.port)
    command = [
        *launcher.command_for(launch.program),
        *("--model", launch.model.absolute(), "--ctx-size", launch.context),
        *("--host", launch.host, "--port", port),
        *(launcher.device_flags(device) if with_npu else ("--device", device)),
        *("--ctx-checkpoints", launch.checkpoints),
        *(*settings.flags(), *FLAGS, *launch.flags),
    ]
    variables = MAPPED | ({"LLAMA_API_KEY": launch.key} if launch.key else {})
    if "--mmproj" in launch.flags:  # the image encoder does not go by --device
        command += ["--no-mmproj-offload"] if device == "none" else []
        variables["MTMD_BACKEND_DEVICE"] = device
    child = process.start(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment() | variables,
    )
    try:
        with process.tethered(child):
            server = Server(child, launch, port)
            server.wait_until_ready()
            yield server
    finally:
        process.stop(child)
