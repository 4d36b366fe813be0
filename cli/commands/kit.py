"""Defines the `kit` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.cli import obtaining, options, terminal
from gemma3n_setup.cli.examining import snapshot_for
from gemma3n_setup.cli.examples import examples_for
from gemma3n_setup.cli.render.kit import draw_kit
from gemma3n_setup.common import users
from gemma3n_setup.common.errors import BadInput, Exit
from gemma3n_setup.common.files import read_input
from gemma3n_setup.profiles.downloads import ADDRESS
from gemma3n_setup.provision.fleet import saved
from gemma3n_setup.provision.kit.checking import problems_in, report_on
from gemma3n_setup.provision.kit.manifest import open_kit

kit = typer.Typer(help="Make or check an offline kit, for setup --kit.", no_args_is_help=True)

OWN_STATUS, STATUS_LIMIT_MIB = Path("/var/lib/dpkg/status"), 64


@kit.command(epilog=examples_for("kit make"))
def make(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    replay: Annotated[
        list[str] | None,
        Option(
            "--from",
            metavar="SNAPSHOT",
            help="For a snapshot or a fleet's saved folder, not this machine. Repeat for several.",
        ),
    ] = None,
    profile: options.ProfileName = None,
    add_ons: options.AddOns = None,
    installed: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A target's /var/lib/dpkg/status, to cover its upgrades too."),
    ] = None,
    mirror: Annotated[
        str | None,
        Option(metavar="URL", help="The distribution's archive. Default: the one apt uses here."),
    ] = None,
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Gather all that setup needs into one folder. Needs no root, and resumes if cut short."""
    from gemma3n_setup.provision.kit.making import Maker, make_kit, order_for

    users.refuse_sudo("kit make")
    if mirror and not ADDRESS.fullmatch(mirror):
        raise BadInput("--mirror takes an http, https or file address.")
    statuses = [_dpkg_status(path) for path in installed or ()] + ([] if replay else [OWN_STATUS])
    machines = {
        name: diagnose(
            one, options.with_add_ons(options.with_server(profile_for(one, profile), None), add_ons)
        )
        for name, one in _snapshots(replay).items()
    }
    order = order_for(machines)
    maker = Maker(
        terminal.tell,
        lambda name: obtaining.model_file(name, order.profile, yes),
        mirror or "",
        statuses,
    )
    report = report_on(make_kit(order, output, maker), [])
    terminal.show(report, as_json, lambda: draw_kit(report))


def _snapshots(sources: list[str] | None) -> dict[str, Snapshot]:
    if not sources:
        return {"this machine": snapshot_for(None, None)}
    found = {}
    for source in sources:
        if not Path(source).is_dir():
            found[source] = snapshot_for(source, None)
            continue
        fleet = saved.load(Path(source))
        for name, reason in fleet.unreachable.items():
            terminal.tell(f"{name} is left out, since it has no snapshot: {reason}", "yellow")
        found |= {f"{name} in {source}": host.snapshot for name, host in fleet.examined.items()}
    if not found:
        raise BadInput("None of those hosts has a snapshot.")
    return found


def _dpkg_status(path: Path) -> Path:
    if not path.is_file() or not read_input(path, STATUS_LIMIT_MIB).startswith(b"Package: "):
        raise BadInput(f"{path} is not a copy of {OWN_STATUS}.")
    return path.absolute()


@kit.command(epilog=examples_for("kit check"))
def check(
    folder: Annotated[Path, Argument(metavar="DIR", help="The kit.")],
    as_json: options.AsJson = False,
) -> None:
    """Hash every file of a kit, and name each that is changed, missing or foreign."""
    opened = open_kit(folder)
    with terminal.working("Checking the kit"):
        report = report_on(opened, problems_in(opened))
    terminal.show(report, as_json, lambda: draw_kit(report))
    raise typer.Exit(Exit.FAILED if report.problems else Exit.GOOD)
