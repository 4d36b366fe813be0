"""One private llama-server, with its layers on a known device."""

import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import requests

from gemma3n_setup.common import process
from gemma3n_setup.common.errors import Failure

# A first start compiles shaders.
START_SECONDS = REPLY_SECONDS = 240
LIST_SECONDS = 60
FLAGS = (
    *("--offline", "--no-webui", "--no-warmup", "--fit", "off", "--parallel", "1"),
    *("--ctx-size", "256", "--cache-ram", "0", "--log-colors", "off"),
    *("--log-verbosity", "4"),  # the level that names the device and counts its layers
    # Some builds gave garbage on Ryzen APUs with this table on the GPU (llama.cpp issue 14525).
    *("--override-tensor", "per_layer_token_embd.weight=CPU"),
)
BACKTRACE = re.compile(r"\[0x[0-9a-f]+\]$|^#\d+ ")
USING_DEVICE = re.compile(r"using device \S+ \((?P<name>.*)\) \((?P<address>[^()]*)\) - \d+ MiB")


class Server:
    def __init__(self, child: "subprocess.Popen[bytes]", log: IO[bytes], port: int, key: str):
        self._child, self._log, self._address = child, log, f"http://127.0.0.1:{port}"
        self._http = requests.Session()
        self._http.trust_env = False  # never through a proxy
        self._http.headers["Authorization"] = f"Bearer {key}"
        self.placement = "on the CPU"

    def log(self) -> str:
        return process.written_to(self._log)

    def post(self, path: str, body: dict[str, Any]) -> Any:
        try:
            reply = self._http.post(self._address + path, json=body, timeout=REPLY_SECONDS)
            if not reply.ok:
                raise Failure(f"llama-server refused {path}: {reply.text[:300]}")
            return reply.json()
        except requests.Timeout as error:
            raise Failure(f"llama-server gave no answer within {REPLY_SECONDS} s") from error
        except requests.RequestException as error:
            raise self._stopped() from error

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self._is_healthy():
            if self._child.poll() is not None:
                raise self._stopped()
            if time.monotonic() > deadline:
                raise Failure(f"llama-server was not ready within {START_SECONDS} s")
            time.sleep(0.02)

    def _is_healthy(self) -> bool:
        try:
            return self._http.get(self._address + "/health", timeout=5).ok
        except requests.RequestException:
            return False

    def _stopped(self) -> Failure:
        # A crash ends in a backtrace, which says less than the line before it.
        lines = [line for line in self.log().splitlines() if not BACKTRACE.search(line)]
        errors = [line for line in lines if re.search(r"(?i)\berror\b|assert|exception| E ", line)]
        ending = " | ".join(line.strip()[-300:] for line in (errors or lines)[-2:])
        return Failure(f"llama-server stopped: {ending or 'it printed nothing'}")


@contextmanager
def serve(program: Path, model: Path, slots: Path, address: str | None) -> Iterator[Server]:
    """Serve with every layer on the GPU at this PCI address, or on the CPU if there is none."""
    if address is None:
        with _started(program, model, slots, ["--device", "none", "--gpu-layers", "0"]) as server:
            yield server
        return
    # Only a server that has loaded a model says which PCI device a name stands for.
    others = []
    for device in _vulkan_devices(program):
        with _started(program, model, slots, ["--device", device, "--gpu-layers", "999"]) as server:
            used = USING_DEVICE.search(server.log())
            if used and used["address"] == address:
                server.placement = f"{_offloaded_layers(server.log())} on {used['name']}"
                yield server
                return
            others.append(used["name"] if used else device)
    found = ", ".join(others) or "none, or a software renderer such as llvmpipe"
    raise Failure(f"llama.cpp finds no Vulkan GPU at {address}. It found: {found}")


def _offloaded_layers(log: str) -> str:
    counts = re.search(r"offloaded (\d+)/(\d+) layers", log)
    if not counts or counts[1] != counts[2]:
        said = counts[0] if counts else "reported no offloaded layers"
        raise Failure(f"not every layer is on the iGPU: llama.cpp {said}")
    return f"{counts[1]}/{counts[2]} layers"


def _environment() -> dict[str, str]:
    """LLAMA_* variables would act as flags of the user's own."""
    return {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}


def _vulkan_devices(program: Path) -> list[str]:
    listing = process.run([program, "--list-devices"], LIST_SECONDS, env=_environment())
    if listing.status != 0:
        raise Failure(f"llama-server cannot list its devices: {listing.complaint()}")
    return re.findall(r"(?m)^\s*(Vulkan\d+): (?!llvmpipe)", listing.stdout)


@contextmanager
def _started(program: Path, model: Path, slots: Path, device: Sequence[str]) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    key = secrets.token_hex(16)  # other users of this machine can reach the port
    where = ["--host", "127.0.0.1", "--port", str(port), "--slot-save-path", str(slots)]
    with (slots / "server.log").open("w+b") as log:
        child = process.start(
            [program, "--model", model, *where, *FLAGS, *device],
            stdout=log,
            stderr=log,
            env=_environment() | {"LLAMA_API_KEY": key},
        )
        try:
            server = Server(child, log, port, key)
            server.wait_until_ready()
            yield server
        finally:
            process.stop(child)
