"""Defines the commands that setup runs from its own copy. They are not a public interface."""

import json
import sys
from pathlib import Path

import msgspec
import typer

from gemma3n_setup.cli import obtaining
from gemma3n_setup.cli.commands import internal_add_ons, internal_runtime, internal_update
from gemma3n_setup.cli.setup_terminal import SetupTerminal
from gemma3n_setup.common import users
from gemma3n_setup.profiles.fetching import fetch_pinned
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.ansible.handed_over import read_replacements, take_network_settings
from gemma3n_setup.provision.ansible.stopping import until_asked_to_stop
from gemma3n_setup.provision.host_errors import as_failures
from gemma3n_setup.provision.installers import model_links, npu_kernel
from gemma3n_setup.provision.local import as_root, rebooting, resume
from gemma3n_setup.provision.local.request import Request

app = typer.Typer()
app.command()(internal_runtime.install_runtime)
app.add_typer(internal_add_ons.app)
app.add_typer(internal_update.app)


@app.command()
def converge() -> None:
    """Carry out the request on standard input."""
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=Request)
    sys.argv[0] = request.called
    with as_failures():
        raise typer.Exit(as_root.first_run(request, SetupTerminal()))


@app.command("resume")
def carry_on() -> None:
    """Carry on with the request that was stored before the reboot."""
    with as_failures():
        stored = resume.take()
        sys.argv[0] = stored.request.called
        status, text = as_root.after_reboot(stored, SetupTerminal())
    print(text)
    raise typer.Exit(status)


@app.command()
def reboot() -> None:
    """Reboot, unless a program goes on blocking that."""
    with as_failures():
        rebooting.reboot_unless_blocked()


@app.command()
@until_asked_to_stop()
def fetch(name: str, target: Path, check: bool = False) -> None:
    """Fetch a pinned download. Standard input may hold a profile's `downloads`, as JSON."""
    if not check:
        take_network_settings()
        fetch_pinned(name, read_replacements(), target)


@app.command()
@until_asked_to_stop()
def install_npu_kernel(
    architecture: str,
    folder: str = "",
    wheels: str = "",
    retry: bool = False,
    ready_made: bool = False,
    ready_made_error: str = "",
    check: bool = False,
) -> None:
    """Install an NPU kernel, or with --check only say whether that would change anything.

    With --ready-made, standard input is as for `fetch`. Otherwise --wheels=- reads the wheels'
    address from there, as a JSON string.
    """
    take_network_settings()
    replacements = read_replacements() if ready_made else {}
    if wheels == "-" and not ready_made:
        wheels = json.load(sys.stdin)
    if check:
        is_due = npu_kernel.would_install(architecture, folder, ready_made, replacements, retry)
        print("changed" if is_due else "")
        return
    if folder:
        is_new = npu_kernel.install_given(Path(folder), architecture)
    elif ready_made:
        is_new = npu_kernel.download_and_install(architecture, replacements, retry)
    else:
        is_new = npu_kernel.build_and_install(architecture, wheels, retry, ready_made_error)
    if (record := npu_kernel.last_attempt()) and record.error:
        what = "Getting the ready-made" if ready_made else "Compiling the"
        print(f"note: {what} NPU kernel failed: {record.error}.")
    elif is_new:
        print("changed")


@app.command()
@until_asked_to_stop()
def install_model(user: str, model: str, mmproj: str, check: bool = False) -> None:
    """Get a model as its user and link it, or with --check only say whether that is needed."""
    if check:
        print("" if model_links.is_linked(users.subject(user), model, mmproj) else "changed")
        return
    take_network_settings()
    print("changed" if model_links.fetch_and_link(users.subject(user), model, mmproj) else "")


@app.command()
def obtain_model(model: str, mmproj: str) -> None:
    """Download the profile's model into the calling user's cache, and print its paths."""
    files = [obtaining.model(model, Profile(), yes=True).file.path]
    files += [obtaining.model_file(mmproj, Profile(), yes=True)] if mmproj else []
    print(json.dumps([str(file.absolute()) for file in files]))
