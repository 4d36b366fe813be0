"""Defines the internal commands with which setup installs and proves the add-ons.

Each installer prints "changed" if it changes anything, or with --check if it would.
"""

import json
import sys

import typer

from gemma3n_setup.checks import proving
from gemma3n_setup.cli import terminal
from gemma3n_setup.common import users
from gemma3n_setup.profiles.profile import FastFlowLmChoice, Profile
from gemma3n_setup.provision.ansible.handed_over import read_replacements, take_network_settings
from gemma3n_setup.provision.ansible.stopping import until_asked_to_stop
from gemma3n_setup.provision.installers import fastflowlm, iron, npu_model
from gemma3n_setup.provision.installers.as_the_user import run_as

app = typer.Typer()


@app.command()
@until_asked_to_stop()
def install_fastflowlm(check: bool = False) -> None:
    """Install FastFlowLM. Standard input may hold a profile's `downloads`, as JSON."""
    take_network_settings()
    replacements = read_replacements()
    if not fastflowlm.is_installed(replacements):
        if not check:
            fastflowlm.install(replacements)
        print("changed")


@app.command()
@until_asked_to_stop()
def as_user(user: str, doing: str, arguments: list[str]) -> None:
    """Run one of the next two commands as a user, with the same standard input."""
    take_network_settings()
    print(run_as(users.subject(user), doing, *arguments, given=sys.stdin.buffer.read()))


@app.command()
def obtain_npu_model(tag: str, check: bool = False) -> None:
    """Get one of FastFlowLM's models for the caller."""
    if not npu_model.is_present(tag):
        if not check:
            npu_model.obtain(tag)
        print("changed")


@app.command()
def install_iron(check: bool = False) -> None:
    """Make the caller's IRON folder. Standard input holds the wheels' address, as JSON."""
    wheels = json.load(sys.stdin)
    if not iron.is_installed():
        if not check:
            iron.install(wheels)
        print("changed")


@app.command()
def prove(name: str, npu_model_tag: str = "") -> None:
    """Prove an add-on or the service for the person whom we run for, and print the result."""
    profile = Profile(fastflowlm=FastFlowLmChoice(npu_model_tag))
    print(terminal.as_json_line(proving.prove(name, profile, users.subject())), end="")
