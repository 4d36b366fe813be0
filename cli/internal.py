"""Commands that setup runs as root, from its own copy. They are no public interface."""

import json
import os
import sys
from pathlib import Path

import typer

from gemma3n_setup.cli import as_root, obtaining
from gemma3n_setup.common import paths, users
from gemma3n_setup.inference import runtime
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision import model_links, npu_kernel
from gemma3n_setup.provision.lock import HELD
from gemma3n_setup.provision.stopping import until_asked_to_stop

app = typer.Typer()
app.command("converge")(as_root.first_run)
app.command("resume")(as_root.after_reboot)


@app.command()
@until_asked_to_stop()
def install_runtime() -> None:
    """Standard input may name a mirror of the channel."""
    _take_network_settings()
    if not (runtime.system_prefix() / runtime.SERVER).exists():
        runtime.install(runtime.system_prefix(), sys.stdin.readline().strip())
        print("changed")


@app.command()
@until_asked_to_stop()
def install_npu_kernel(
    architecture: str, folder: str = "", wheels: str = "", retry: bool = False
) -> None:
    _take_network_settings()
    if folder:
        changed = npu_kernel.install_given(Path(folder), architecture)
    else:
        changed = npu_kernel.build_and_install(architecture, wheels, retry)
    print("changed" if changed else "")


@app.command()
@until_asked_to_stop()
def install_model(user: str, model: str, mmproj: str) -> None:
    _take_network_settings()
    print("changed" if model_links.fetch_and_link(users.subject(user), model, mmproj) else "")


@app.command()
def obtain_model(model: str, mmproj: str) -> None:
    """The user's half of that."""
    files = [obtaining.model(model, Profile(), yes=True).file.path]
    files += [obtaining.model_file(mmproj, Profile(), yes=True)] if mmproj else []
    print(json.dumps([str(file.absolute()) for file in files]))


def _take_network_settings() -> None:
    """Those that a controller has handed over. A local run has its own, and holds the lock."""
    if paths.NETWORK.exists() and HELD not in os.environ:
        os.environ.update(json.loads(paths.NETWORK.read_bytes()))
