"""Commands that setup runs as root, from its own copy. They are no public interface."""

import sys
from pathlib import Path

import msgspec
import typer

from gemma3n_setup.cli import terminal
from gemma3n_setup.cli.ending import Ending, end_setup
from gemma3n_setup.common import users
from gemma3n_setup.inference import runtime
from gemma3n_setup.provision import npu_kernel
from gemma3n_setup.provision.ansible_run import Event
from gemma3n_setup.provision.converge import converge
from gemma3n_setup.provision.request import Request

app = typer.Typer()


@app.command("converge")
def converge_command() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    sys.argv[0] = request.called
    with terminal.working("Starting Ansible") as say:

        def show(event: Event) -> None:
            if event.kind == "task":
                say(event.task)
            elif event.kind == "changed":
                terminal.err.print(terminal.plain(f"done: {event.task}"))

        run = converge(request, show)
    ending = Ending(changed=run.changed, plan=run.plan, failure=run.failure, log=str(run.log))
    raise typer.Exit(
        end_setup(ending, request.profile, users.subject(request.user), request.as_json)
    )


@app.command()
def install_runtime() -> None:
    """Standard input may name a mirror of the channel."""
    if not (runtime.system_prefix() / runtime.SERVER).exists():
        runtime.install(runtime.system_prefix(), sys.stdin.readline().strip())
        print("changed")


@app.command()
def install_npu_kernel(
    architecture: str, folder: str = "", wheels: str = "", retry: bool = False
) -> None:
    if folder:
        changed = npu_kernel.install_given(Path(folder), architecture)
    else:
        changed = npu_kernel.build_and_install(architecture, wheels, retry)
    print("changed" if changed else "")
