"""Makes a kit for some machines: decides what it holds, gathers that, and writes the manifest."""

import io
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from multiprocessing.pool import ThreadPool
from pathlib import Path

import msgspec

from gemma3n_setup import __version__
from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.secrets import without_secrets
from gemma3n_setup.common import kit_layout, paths
from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.common.files import write_atomically
from gemma3n_setup.profiles.archives import archives
from gemma3n_setup.profiles.knowledge import Distribution
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.bootstrap import tool_archive
from gemma3n_setup.provision.host_errors import as_failures
from gemma3n_setup.provision.installers.on_demand import use_network_settings
from gemma3n_setup.provision.kit import needs
from gemma3n_setup.provision.kit.apt_mirror import AptMirror, own_mirrors
from gemma3n_setup.provision.kit.gathering import Gatherer
from gemma3n_setup.provision.kit.manifest import Kit, Manifest, open_kit, without_addresses
from gemma3n_setup.provision.kit.models import Models
from gemma3n_setup.provision.kit.shelf import Shelf
from gemma3n_setup.provision.kit.wheels import Wheels
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.steps.supplies import Supply

# It marks a folder as a kit, until the manifest does.
UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Order:
    """Holds what a kit is to be made of."""

    distribution: Distribution
    chips: list[str]
    profile: Profile
    supplies: list[Supply]


@dataclass(frozen=True)
class Maker:
    """Holds what the machine that makes a kit brings to the work."""

    tell: Callable[[str], None]
    # Puts a named model in the caller's own cache, if it is not there, and asks about its terms.
    obtain_model: Callable[[str], object]
    # The distribution's archive, in place of the mirror that apt uses here.
    mirror: str = ""
    # Copies of the targets' /var/lib/dpkg/status.
    statuses: Sequence[Path] = ()


def order_for(machines: Mapping[str, Diagnosis]) -> Order:
    """Return what one kit must hold to set up all these machines, which are given by name."""
    supplies: list[Supply] = []
    releases: dict[str, Distribution] = {}
    for name, diagnosis in machines.items():
        plan, base = make_plan([diagnosis]), needs.apt_distribution(diagnosis)
        if plan.refusal or base is None:
            raise Failure(
                f"No kit can be made for {name}. {plan.refusal or needs.why_no_kit(diagnosis)}"
            )
        releases[base.name] = base
        for wanted in needs.supplies_by_step(diagnosis, plan).values():
            supplies += [one for one in wanted if one not in supplies]
    if len(releases) > 1:
        raise BadInput(f"A kit is for one release, and these have {' and '.join(releases)}.")
    first, *others = (one.subject.profile for one in machines.values())
    if any(other != first for other in others):
        raise BadInput("These machines have different profiles. Choose one with --profile.")
    chips = sorted({needs.chip_of(one) for one in machines.values()})
    return Order(next(iter(releases.values())), chips, first, supplies)


def make_kit(order: Order, folder: Path, maker: Maker) -> Kit:
    """Fill a folder. What an earlier run has put there is checked, and not fetched again."""
    shelf, base = Shelf(folder.absolute()), order.distribution
    _claim(shelf.folder)
    use_network_settings(order.profile)
    paths.cache().mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which is often in memory, and not in the kit, since sources hold passwords.
    scratch = tempfile.TemporaryDirectory(prefix="kit-", dir=paths.cache())
    with scratch, ThreadPool(1) as for_models, ThreadPool(1) as for_pip, as_failures():
        work, models = Path(scratch.name), Models(shelf, for_models)
        for name in (one.names[0] for one in order.supplies if one.kind == "model"):
            maker.obtain_model(name)
            models.begin(name)
        maker.tell(f"Reading the package lists of {base.name}")
        apt = AptMirror(shelf, work, maker.statuses)
        named = {archives()[base.id].main_label: maker.mirror} if maker.mirror else {}
        with ThreadPoolExecutor(1) as for_tool:
            tool = for_tool.submit(_add_tool, shelf)
            notes = apt.add_distribution(base, named or own_mirrors(), order.profile.repositories)
        wheels = Wheels(shelf, work, apt.series_of("python3"), apt.series_of("libc6"))
        maker.tell(f"Gathering the tool's libraries for Python {wheels.python}")
        libraries = for_pip.apply_async(wheels.add_libraries)
        apt.resolve_ahead(order.supplies)
        gatherer = Gatherer(shelf, work, order.profile, apt, wheels, models)
        holds = _gather(order, gatherer, maker.tell, notes)
        libraries.get()
        apt.add_siblings()
        tool_digest = tool.result()
    shelf.drop_the_rest()
    manifest = Manifest(
        made_on=date.today(),
        tool=__version__,
        tool_digest=tool_digest,
        release=base.name,
        python=wheels.python,
        chips=order.chips,
        profile=without_addresses(order.profile),
        holds=sorted(holds),
        notes=[*notes, *_on_own_files(order.profile)],
        files=dict(sorted(shelf.files.items())),
    )
    content = msgspec.json.format(msgspec.json.encode(manifest), indent=1)
    write_atomically(shelf.folder / kit_layout.MANIFEST, content + b"\n")
    (shelf.folder / UNFINISHED).unlink()
    return open_kit(shelf.folder)


def _claim(folder: Path) -> None:
    """Mark a folder as an unfinished kit. Files get removed, so it must hold nothing else's."""
    if (folder / kit_layout.MANIFEST).exists():
        open_kit(folder)
    elif folder.exists() and not (folder / UNFINISHED).exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} holds other files. Name a new folder, or an earlier kit.")
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / UNFINISHED, b"Run gemma3n-setup kit make again to finish this kit.\n")
    (folder / kit_layout.MANIFEST).unlink(missing_ok=True)


def _add_tool(shelf: Shelf) -> str:
    """Add this copy of the tool, and return its hash."""
    shelf.write(kit_layout.LAUNCHER, Path(__file__).with_name("launcher.sh").read_bytes(), 0o755)
    with zipfile.ZipFile(io.BytesIO(tool_archive.pack({}))) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                shelf.write(f"{kit_layout.TOOL}/{entry.filename}", archive.read(entry))
        return tool_archive.digest_of(archive)


def _gather(
    order: Order, gatherer: Gatherer, tell: Callable[[str], None], notes: list[str]
) -> set[str]:
    """Gather the supplies, and return their labels. One with a way out may fail, with a note."""
    holds: set[str] = set()
    failures = []
    for supply in order.supplies:
        labels = needs.labels_of(supply, order.profile)
        tell(f"Gathering {', '.join(labels)}")
        try:
            gatherer.add(supply)
            holds.update(labels)
        except Failure as failure:
            if not (supply.route_to or supply.is_spare):
                raise
            failures.append(without_secrets(str(failure)))
            notes.append(f"The kit goes without {', '.join(labels)}, which could not be had.")
            tell(failures[-1])
    if lacking := needs.lacking(order.supplies, holds, order.profile):
        raise Failure(
            f"The kit cannot do without all of: {', '.join(lacking)}. {' '.join(failures)}"
        )
    return holds


def _on_own_files(profile: Profile) -> list[str]:
    named = (profile.llama_server, profile.model.name, profile.model.mmproj)
    return [
        f"The profile names {path}, which is not in the kit. Each machine must have that file."
        for path in named
        if path.startswith("/")
    ]
