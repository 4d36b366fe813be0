#!/usr/bin/python3
"""Stands in for flm-real, with the commands, replies and habits of ROCm/FastFlowLM 8b8399c.

It knows no language. It multiplies the first two numbers of a question, on the NPU and through the
real XRT if its archive has an xclbin, and otherwise on the CPU. A file named `fault`, beside the
folder of models, may hold: cpu, wrong, or no-load.
"""

import argparse
import json
import os
import re
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

VERSION = "1.0.9"
HOME = Path(__file__).resolve().parent
BASE = Path(os.environ.get("FLM_MODEL_PATH") or f"{os.environ['HOME']}/.config/flm")
MODELS = {
    f"{family}:{size}": entry
    for family, sizes in json.loads((HOME / "model_list.json").read_text())["models"].items()
    for size, entry in sizes.items()
}
# The shapes of the lab's bf16 design, in guest/make_kernel.py.
M, K, N, CALLS = 64, 32, 64, 16


def fault():
    return (BASE / "fault").read_text().strip() if (BASE / "fault").exists() else ""


def is_installed(tag):
    return all((BASE / "models" / MODELS[tag]["name"] / n).is_file() for n in MODELS[tag]["files"])


def try_to_download(tag):
    """Note a download that libcurl would have begun, where a test can see it."""
    if not os.environ.get("all_proxy", "http").startswith(("http", "socks")):  # noqa: SIM112
        print("[ERROR]  Exception during download: Unsupported proxy scheme", flush=True)
        return
    (BASE / "downloaded").write_text(tag)


class Npu:
    def __init__(self):
        if os.environ.get("XILINX_XRT") != str(HOME) or not any(HOME.glob("lib/x86_64-*/*")):
            sys.exit("Error: No NPU device")
        import pyxrt

        self.xrt, self.device = pyxrt, pyxrt.device(0)
        xclbin = pyxrt.xclbin(str(HOME / "xclbins/kernel.xclbin"))
        self.device.register_xclbin(xclbin)
        self.context = pyxrt.hw_context(self.device, xclbin.get_uuid())
        self.kernel = pyxrt.kernel(self.context, "MLIR_AIE")

    def _buffer(self, content, argument, kind):
        buffer = self.xrt.bo(self.device, len(content), kind, self.kernel.group_id(argument))
        buffer.write(content, 0)
        buffer.sync(self.xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
        return buffer

    def multiply(self, left, right):
        """Fill A with one number and B with the other, so that no layout matters."""
        words = (HOME / "xclbins/instructions.bin").read_bytes()
        a, b = (struct.pack("<f", number)[2:] for number in (left, right))
        program = self._buffer(words, 1, self.xrt.bo.cacheable)
        tiles = self._buffer((a * (M * K) + b * (K * N)) * CALLS, 3, self.xrt.bo.host_only)
        result = self._buffer(bytes(4 * M * N * CALLS), 4, self.xrt.bo.host_only)
        state = self.kernel(3, program, len(words), tiles, result).wait(5000)
        if state != self.xrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
            raise RuntimeError(f"runlist failed execution ({state.name})")
        result.sync(self.xrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
        return round(struct.unpack_from("<f", result.map())[0] / K)


class Engine:
    def __init__(self, tag, context):
        self.context, self.tag = context, None
        self.npu = Npu() if (HOME / "xclbins/kernel.xclbin").exists() else None
        if not self.load(tag):
            print(f"[Error]  Failed to load default model: {tag}", flush=True)

    def load(self, tag):
        """Switch to the model that a request names, as the real one does, and download it."""
        if tag != self.tag:
            known = tag if tag in MODELS else "llama3.2:1b"
            if not is_installed(known):
                try_to_download(known)
            self.tag = tag if is_installed(known) and fault() != "no-load" else None
        return self.tag is not None

    def answer(self, question, most):
        """Return the pieces of the answer, and why it ends."""
        numbers = [int(word) for word in re.findall(r"\b\d{1,2}\b", question)]
        left, right = (*numbers, 1, 1)[:2]
        is_on_npu = self.npu and fault() != "cpu"
        product = self.npu.multiply(left, right) if is_on_npu else left * right
        if "times" in question:
            return [str(product + (fault() == "wrong"))], "stop"
        time.sleep(0.002 * min(most, 256))
        return ["word "] * min(most, 256), "length"


class Api(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, content, kind="application/json", status=200):
        body = content.encode() if isinstance(content, str) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Access-Control-Allow-Origin", "*")  # whatever --cors says
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        pages = {
            "/api/version": {"version": VERSION},
            "/api/tags": {"models": [{"name": tag, "model": tag} for tag in MODELS]},
            "/v1/models": {"object": "list", "data": [{"id": tag} for tag in MODELS]},
        }
        self._send(
            pages.get(self.path, {"error": "Not Found"}), status=200 if self.path in pages else 404
        )

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"[LOG]  Body: {request}", flush=True)
        engine = self.server.engine
        if not engine.load(model := request.get("model", engine.tag or "model-faker")):
            return self._send({"error": f"Failed to load {model} model!"})
        said = [json.dumps(message["content"]) for message in request["messages"]]
        length, started = len(" ".join(said).split()), time.monotonic()
        if length > engine.context:
            return self._send(
                {"error": {"message": "Max length reached!", "type": "model_error"}}, status=400
            )
        try:
            pieces, why = engine.answer(said[-1], request.get("max_tokens", 4096))
        except RuntimeError as error:
            return self._send({"error": str(error)})
        usage = {
            "prompt_tokens": length,
            "completion_tokens": len(pieces),
            "prefill_duration_ttft": 0.001 * length,
            "decoding_duration": time.monotonic() - started,
        }
        if not request.get("stream"):
            message = {"role": "assistant", "content": "".join(pieces)}
            choice = {"index": 0, "message": message, "finish_reason": why}
            return self._send({"model": model, "choices": [choice], "usage": usage})
        chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in pieces]
        chunks.append(
            {"choices": [{"delta": {"content": None}, "finish_reason": why}], "usage": usage}
        )
        events = [*map(json.dumps, chunks), "[DONE]"]
        return self._send("".join(f"data: {event}\n\n" for event in events), "text/event-stream")


def serve(given):
    config = BASE / "models" / MODELS[given.tag]["name"] / "config.json"
    if config.exists() and json.loads(config.read_text())["flm_version"] > VERSION:
        print("[WARNING]  Please update FLM to the latest version.")
        return
    engine = Engine(given.tag, max(512, given.ctx_len))
    with HTTPServer((given.host, given.port), Api) as server:
        server.engine = engine
        server.serve_forever()


def main():
    parser = argparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("command")
    parser.add_argument("tag", nargs="?")
    for flag, default in {"host": "127.0.0.1", "port": 52625, "ctx-len": 32768, "cors": 1}.items():
        parser.add_argument(f"--{flag}", type=type(default), default=default)
    parser.add_argument("--filter", default="all")
    for flag in ("json", "quiet", "force"):
        parser.add_argument(f"--{flag}", action="store_true")
    given = parser.parse_args()
    if given.tag and given.tag not in MODELS:
        sys.exit(f"[ERROR]  Model not found: {given.tag}")
    if given.command == "version":
        print(f'{{ "version": "{VERSION}" }}')
    elif given.command == "validate":  # it runs no model, so it is content whatever the fault
        print(json.dumps({"object": "npu_stack_validation", "platform": "linux", "ready": True}))
    elif given.command == "list":
        BASE.mkdir(parents=True, exist_ok=True)
        rows = [
            {**e, "name": t, "model": t, "installed": is_installed(t)} for t, e in MODELS.items()
        ]
        shown = [row for row in rows if row["installed"] or given.filter == "all"]
        print(json.dumps({"models": shown}, indent=4, sort_keys=True))
    elif given.command == "pull" and not is_installed(given.tag):
        try_to_download(given.tag)
        sys.exit(f"[ERROR]  Failed to pull model: {given.tag}")
    elif given.command == "serve":
        serve(given)


main()
