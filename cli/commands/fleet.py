"""Defines the `fleet` command."""

import re
import time
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Option

from gemma3n_setup.checks.goals import GEMMA3N, goal_named
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.commands import fleet_options as reaching
from gemma3n_setup.cli.kit_choice import checked_kit
from gemma3n_setup.cli.paths import file_to_write
from gemma3n_setup.cli.render import fleet as render
from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import BadInput
from gemma3n_setup.common.files import require_distinct, require_writable, write_for_caller
from gemma3n_setup.common.text import counted
from gemma3n_setup.profiles.loader import load_profile
from gemma3n_setup.provision.ansible.running import Event
from gemma3n_setup.provision.fleet import saved
from gemma3n_setup.provision.fleet.access import Access, refuse_marked_ini
from gemma3n_setup.provision.fleet.documents import document_for, status_for
from gemma3n_setup.provision.fleet.results import Results
from gemma3n_setup.provision.fleet.run import run_on_fleet


class Command(StrEnum):
    DOCTOR = "doctor"
    PLAN = "plan"
    SETUP = "setup"
    UNDO = "undo"


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    PROMETHEUS = "prometheus"


class Reboot(StrEnum):
    NOW = "now"
    LATER = "later"


def _option_for(commands: str, *names: str, help: str = "", **settings: Any) -> Any:
    return Option(*names, help=f"For {commands}. {help}".strip(), **settings)


def fleet(
    command: Annotated[Command, typer.Argument(help="As on one machine.")],
    inventory: reaching.Inventory = None,
    limit: reaching.Limit = None,
    forks: reaching.Forks = None,
    become: reaching.Become = False,
    ask_become_pass: reaching.AskBecome = False,
    become_password_file: reaching.BecomeFile = None,
    ask_pass: reaching.AskSsh = False,
    ask_vault_pass: reaching.AskVault = False,
    vault_password_file: reaching.VaultFiles = None,
    vault_id: reaching.VaultIds = None,
    extra_vars: reaching.ExtraVars = None,
    host_timeout: reaching.HostTimeout = None,
    profile: Annotated[
        str | None,
        Option(metavar="P", help="For every host, over the inventory's gemma3n_profile."),
    ] = None,
    add_ons: options.AddOns = None,
    quick: Annotated[
        bool, _option_for("doctor", "--quick", help="Skip the smoke inference.")
    ] = False,
    goal_name: Annotated[
        str | None,
        _option_for("doctor", "--for", metavar="GOAL", help="Over the inventory's gemma3n_goal."),
    ] = None,
    html: Annotated[
        Path | None,
        _option_for("doctor", metavar="FILE", parser=file_to_write, help="Also write a page."),
    ] = None,
    form: Annotated[Format | None, _option_for("doctor", "--format")] = None,
    output: Annotated[
        Path | None,
        _option_for("doctor", metavar="FILE", parser=file_to_write, help="For that format."),
    ] = None,
    save: Annotated[
        Path | None, _option_for("doctor and plan", metavar="DIR", help="Keep the snapshots.")
    ] = None,
    replay: Annotated[
        Path | None,
        _option_for("doctor and plan", "--from", metavar="DIR", help="Use saved snapshots."),
    ] = None,
    reboot: Annotated[Reboot | None, _option_for("setup", help="Default: later.")] = None,
    retry: Annotated[
        bool,
        _option_for("setup", "--retry", help="Try again what failed: the NPU kernel, or a boot."),
    ] = False,
    force_update: options.ForceUpdate = False,
    kit_folder: options.KitFolder = None,
    serial: Annotated[
        str | None,
        _option_for("setup", metavar="N|N%", help="A batch, after the canary. Default: 25%."),
    ] = None,
    max_fail_percentage: Annotated[
        int | None,
        _option_for("setup", min=0, max=100, help="Of a batch, may be not ready. Default: 0."),
    ] = None,
    dry_run: Annotated[bool, _option_for("undo", "--dry-run", help="Only show the plans.")] = False,
    purge: Annotated[
        bool, _option_for("undo", "--purge", help="Also remove root's cache and the logs.")
    ] = False,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Run doctor, plan, setup or undo on the hosts of an Ansible inventory."""
    _refuse_misplaced(
        command,
        {
            "doctor": {
                "quick": quick,
                "for": goal_name,
                "html": html,
                "format": form,
                "output": output,
            },
            "doctor plan": {"save": save, "from": replay},
            "doctor plan setup": {"profile": profile},
            "plan setup": {"with": add_ons},
            "setup": {
                "reboot": reboot,
                "retry": retry,
                "force-update": force_update,
                "kit": kit_folder,
                "serial": serial,
                "max-fail-percentage": max_fail_percentage,
            },
            "undo": {"dry-run": dry_run, "purge": purge},
        },
    )
    form = options.chosen_format(Format, form, as_json, output)
    goal = None if goal_name is None else goal_named(goal_name).id
    if replay and (inventory or limit or profile or add_ons):
        raise BadInput(
            "--from replays each host as it was, without --inventory, --limit, --profile or --with."
        )
    if serial and not re.fullmatch(r"[1-9][0-9]{0,5}%?", serial):
        raise BadInput(f"--serial is a number of hosts or a percentage, and not {serial!r}.")
    for path in filter(None, (html, output)):
        require_writable(path)
    for source in inventory or ():
        refuse_marked_ini(Path(source))
    named = [*(inventory or ()), *(vault_password_file or ()), become_password_file, profile]
    after_at = (text.partition("@")[2] for text in (*(extra_vars or ()), *(vault_id or ())))
    require_distinct((html, output), [*named, *after_at, *saved.files_in(replay)])
    if save:
        saved.prepare(save)

    if replay:
        results = saved.load(replay, goal)
    else:
        kit = checked_kit(kit_folder)
        chosen = load_profile(profile) if profile else kit.own_profile() if kit else None
        variables = {
            "gemma3n_profile": chosen and msgspec.to_builtins(chosen),
            "gemma3n_kit": kit and str(kit.folder),
            "gemma3n_add_ons": list(options.add_ons_named(add_ons)) if add_ons else None,
            "gemma3n_goal": goal if command is Command.DOCTOR else GEMMA3N.id,
            "gemma3n_become": become or ask_become_pass or bool(become_password_file) or None,
            "gemma3n_timeout": host_timeout,
            "gemma3n_reboot": reboot,
            "gemma3n_retry": retry or None,
            "gemma3n_force_update": force_update or None,
            "gemma3n_purge": purge or None,
            "gemma3n_serial": serial,
            "gemma3n_max_fail_percentage": max_fail_percentage,
        }
        values = {
            "inventory": inventory,
            "limit": limit,
            "forks": forks,
            "become-password-file": become_password_file,
            "vault-password-file": vault_password_file,
            "vault-id": vault_id,
            "extra-vars": extra_vars,
        }
        access = reaching.access_from(values, (ask_pass, ask_become_pass, ask_vault_pass))
        given = {name: value for name, value in variables.items() if value is not None}
        results = Fleet(access, given, form is Format.TEXT).carry_out(command, quick, dry_run, yes)

    if save:
        saved.save(results, save)
    _report(command, results, form, output, html, inventory)
    raise typer.Exit(status_for(command, results))


def _refuse_misplaced(command: Command, given: dict[str, dict[str, object]]) -> None:
    for commands, values in given.items():
        for name, value in values.items():
            if value is not None and value is not False and command not in commands.split():
                raise BadInput(f"--{name} does not go with fleet {command}.")


@dataclass
class Fleet:
    access: Access
    variables: dict[str, Any]
    is_text: bool

    def carry_out(self, command: Command, quick: bool, dry_run: bool, yes: bool) -> Results:
        if command in (Command.DOCTOR, Command.PLAN):
            return self._run("doctor", {"gemma3n_quick": quick or command is Command.PLAN})
        if dry_run:
            return self._run("undo", check=True)
        if not yes:
            if not terminal.is_interactive():
                terminal.require_consent("", yes)  # before the slow preview
            self._confirm(command)
        return self._run("site" if command is Command.SETUP else "undo")

    def _confirm(self, command: Command) -> None:
        if command is Command.SETUP:
            preview = self._run("doctor", {"gemma3n_quick": True, "gemma3n_become": True})
        else:
            preview = self._run("undo", check=True)
        if preview.interrupted:
            raise KeyboardInterrupt
        drawn = render.draw(Command.PLAN if command is Command.SETUP else command, preview)
        (terminal.out if self.is_text else terminal.err).print(drawn, crop=False)
        will_reboot = self.variables.get("gemma3n_reboot") == Reboot.NOW
        reboots = ", and reboot them" if will_reboot else ""
        terminal.require_consent(f"Change these hosts as root{reboots}?", yes=False)

    def _run(
        self, playbook: str, more: dict[str, Any] | None = None, check: bool = False
    ) -> Results:
        log = paths.cache() / "fleet" / time.strftime(f"{playbook}-%Y%m%d-%H%M%S.log")
        variables = self.variables | (more or {})
        with terminal.working("Starting Ansible") as say:

            def show(event: Event, results: Results) -> None:
                heard = len({*results.examined, *results.undone, *results.unreachable})
                if event.kind == "changed" and not check:
                    terminal.err.print(terminal.plain(f"{event.host}: done: {event.task}"))
                elif event.kind == "note":
                    terminal.tell(f"{event.host}: note: {event.message}", "yellow")
                hosts = counted(len(results.expected), "host")
                say(f"{heard} of {hosts} heard from. {event.task}")

            results = run_on_fleet(playbook, self.access, variables, log, show, check)
        if results.failures or results.unreachable:
            terminal.tell(f"Ansible's log: {log}")
        return results


def _report(
    command: Command,
    results: Results,
    form: Format,
    output: Path | None,
    html: Path | None,
    inventory: list[str] | None,
) -> None:
    if html:
        from gemma3n_setup.cli.render.fleet_page import as_page

        write_for_caller(html, as_page(results).encode(errors="backslashreplace"))
    if form is Format.TEXT:
        terminal.out.print(render.draw(command, results, inventory), crop=False)
        return
    if form is Format.PROMETHEUS:
        from gemma3n_setup.checks.metrics import as_fleet_metrics

        hosts = {name: (host.report, host.snapshot) for name, host in results.examined.items()}
        text = as_fleet_metrics(hosts, results.unreachable)
    else:
        text = terminal.as_json_line(document_for(command, results))
    if output:
        write_for_caller(output, text.encode())
    else:
        print(text, end="", flush=True)
