"""Runs `serve` in the foreground: starts its server, says where it is, and stays with it."""

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NoReturn

import msgspec
from rich.console import Group

from gemma3n_setup.checks.facts.serving import ON_NPU
from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.running import warn_of_fallback
from gemma3n_setup.common.text import printable
from gemma3n_setup.inference.deployment import Deployment
from gemma3n_setup.inference.fastflowlm import server as flm_server
from gemma3n_setup.inference.fastflowlm import serving as npu_serving
from gemma3n_setup.inference.fastflowlm.installation import Installation
from gemma3n_setup.inference.llama_cpp import llama_server, notices, serving
from gemma3n_setup.inference.llama_cpp.addresses import local_address
from gemma3n_setup.inference.llama_cpp.server_log import WORTH_SHOWING
from gemma3n_setup.inference.llama_cpp.settings import Settings
from gemma3n_setup.profiles.profile import ServiceChoice


class Serving(msgspec.Struct, kw_only=True):
    """Describes a server that is ready. `serve --json` prints it."""

    schema: int = 1
    endpoint: str
    model: str
    device: Literal["cpu", "igpu", "npu"]
    # Why it is not on the iGPU, unless that was asked for.
    fell_back: str | None = None
    api_key_file: str | None = None
    # llama.cpp's, so None on the NPU.
    settings: Settings | None = None
    # llama.cpp's own page for a browser, if this build has one.
    chat_page: str | None = None


def serve_with_llama_cpp(
    here: Deployment, service: ServiceChoice, mmproj: Path | None, cpu: bool, as_json: bool
) -> NoReturn:
    with serving.serve(here, service, mmproj, cpu, partial(terminal.tell, style="dim")) as served:
        status = f"serving at {service.endpoint}, {served.server.placement}, {served.origin}"
        if served.why_cpu:
            status += f". {warn_of_fallback(served.why_cpu)}"
        if served.key_file:
            status += f". The API key is in {served.key_file}"
        page = f"{local_address(service.host, service.port)}/"
        document = Serving(
            endpoint=service.endpoint,
            model=served.alias,
            device=served.device,
            fell_back=served.why_cpu or None,
            api_key_file=str(served.key_file) if served.key_file else None,
            settings=served.settings,
            chat_page=page if served.server.has_page() else None,
        )
        served.server.listen = _print_if_worth_showing
        notice = _notice_of(document, service, here.weights.file.path, mmproj)
        _stay_with(served.server, document, notice, status, as_json)


def serve_on_npu(found: Installation, service: ServiceChoice, as_json: bool) -> NoReturn:
    with npu_serving.serve(found, service) as served:
        outcome = served.proof.describe("the NPU")
        status = f"serving at {service.endpoint}, {ON_NPU} {found.version}. {outcome}"
        document = Serving(endpoint=service.endpoint, model=found.model, device="npu")
        served.server.listen = _print_log_line
        _stay_with(served.server, document, _notice_of(document, service), status, as_json)


def _notice_of(
    document: Serving, service: ServiceChoice, model: Path | None = None, mmproj: Path | None = None
) -> notices.Notice:
    return notices.Notice(
        address=local_address(service.host, service.port),
        port=service.port,
        model=document.model,
        model_file=str(model.resolve()) if model else "",
        encoder_file=str(mmproj.resolve()) if mmproj else None,
        device=document.device,
        api_key_file=document.api_key_file,
        can_chat=not service.embeddings,
        is_service=notices.is_service(),
        pid=os.getpid(),
    )


def _stay_with(
    server: llama_server.Server | flm_server.Server,
    document: Serving,
    notice: notices.Notice,
    status: str,
    as_json: bool,
) -> NoReturn:
    """Tell the user, systemd and other commands of the server, and fail when it stops."""
    with notices.posted(notice, terminal.tell):
        terminal.show(document, as_json, lambda: _draw(status, document.chat_page))
        serving.tell_systemd(status)
        raise server.wait_until_it_stops()


def _draw(status: str, chat_page: str | None) -> Group:
    ways = f"Chat in a terminal with: {terminal.as_called('gemma3n-setup chat')}"
    if chat_page:
        ways += f"\nChat in a browser at: {chat_page}"
    return Group(terminal.unwrapped(f"Now {status}", "bold"), terminal.unwrapped(ways, ""))


def _print_if_worth_showing(line: str) -> None:
    if WORTH_SHOWING.match(line):
        _print_log_line(line)


def _print_log_line(line: str) -> None:
    # An error here would end the thread that reads the log, and the server would then block.
    with suppress(OSError):
        print(printable(line.rstrip()), file=sys.stderr, flush=True)
