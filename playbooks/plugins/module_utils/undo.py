"""Compares the journal with the machine, and takes back what is still as setup left it."""

import fcntl
import grp
import os
import re
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import apt_files
from .host import STATE, THIS_BOOT, HostError, attempt, partial_of, run
from .journal import ABSENT, Journal, Record, content_of, state_of
from .kernel_packages import updaters_of
from .package_manager import PackageManager
from .refresh import REFRESHES
from .transactions import finish_interrupted, package_manager, wait_for_lock

INSTALLED, LOGS = Path("/opt/gemma3n-setup"), Path("/var/log/gemma3n-setup")
CACHE = Path("/var/cache/gemma3n-setup")
MODEL_LINKS = STATE / "models"
FOR_THE_KERNEL = "the kernel that setup installed stays, and needs it"
# While a kernel that failed its trial stays, these explain why the old one is the default.
TRIAL_RECORDS = "boot-trial.*"


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    detail: str


@dataclass
class UndoPlan:
    steps: list[Item] = field(default_factory=list)
    stays: list[Item] = field(default_factory=list)

    def names(self, kind: str, staying: bool = False) -> list[str]:
        return [item.name for item in (self.stays if staying else self.steps) if item.kind == kind]

    def add_purgeable(self, folder: Path, what: str, purge: bool) -> None:
        """List a folder that only --purge removes."""
        if purge:
            self.steps.append(Item("folder", str(folder), f"remove {what}"))
        else:
            self.stays.append(Item("folder", str(folder), f"{what}, which --purge removes"))

    def document(self, is_done: bool) -> dict[str, object]:
        outcome = "done" if is_done else "planned" if self.steps else "nothing"
        return {"schema": 1, "outcome": outcome} | asdict(self)

    @property
    def keeps_kernel(self) -> bool:
        return any(name.startswith("linux-image-") for name in self.names("package", staying=True))


def plan_undo(journal: Journal, installed: Path = INSTALLED, purge: bool = False) -> UndoPlan:
    """Work out what undo would take back, and what would stay. This needs no root."""
    plan, record = UndoPlan(), journal.record
    if record.packages or record.made_manual:
        _plan_packages(plan, record, package_manager())
    _plan_files(plan, record)
    _spare_keyrings(plan)
    for user, groups in record.groups.items():
        joined = (group for group in grp.getgrall() if group.gr_name in groups)
        plan.steps += [
            Item("group", f"{user}:{group.gr_name}", f"take {user} out of {group.gr_name}")
            for group in joined
            if user in group.gr_mem
        ]
    for title, setting in record.settings.items():
        if setting.serves_kernel and plan.keeps_kernel:
            plan.stays.append(Item("setting", title, FOR_THE_KERNEL))
        else:
            plan.steps.append(_restoring(title))
    if installed.exists():
        plan.steps.append(Item("folder", str(installed), "remove, with its runtimes"))
    if _model_links_of(journal).exists():
        plan.steps.append(Item("folder", str(_model_links_of(journal)), "remove; the models stay"))
    if plan.names("group"):
        backups = ("/etc/group-", "/etc/gshadow-")
        plan.stays += [Item("file", name, "gpasswd's own backup") for name in backups]
    if "lemonade-server" in plan.names("package"):
        plan.stays.append(Item("account", "lemonade", "its package leaves it, with its data"))
    if record.began_late:
        earlier = "it kept no journal; docs/root.md lists its files"
        plan.stays.append(Item("unrecorded", "what an earlier release changed", earlier))
    for folder, what in ((CACHE, "root's cache"), (LOGS, "the logs")):
        if folder.exists():
            plan.add_purgeable(folder, what, purge)
    return plan


def _restoring(title: str) -> Item:
    """Describe what a setting's command does, by the words with which the modules title it."""
    actions = {"the service ": "stop", "the folder ": "remove"}
    action = next((verb for start, verb in actions.items() if title.startswith(start)), "put back")
    return Item("setting", title, action)


def _model_links_of(journal: Journal) -> Path:
    """Return the folder of links to models, which an earlier release made without recording it."""
    return journal.path.with_name(MODEL_LINKS.name)


def _plan_packages(plan: UndoPlan, record: Record, manager: PackageManager) -> None:
    present, release = manager.installed(), os.uname().release
    added = set()
    for name in sorted(record.packages.keys() & present.keys()):
        former = record.packages[name].former_version
        if former is None and name.endswith(release):
            plan.stays.append(Item("package", name, "part of the running kernel"))
        elif former is None:
            added.add(name)
        elif former != present[name]:
            plan.stays.append(Item("package", name, f"upgraded from {former}; never downgraded"))
    ever_added = (name for name, one in record.packages.items() if one.former_version is None)
    needed = updaters_of(release, ever_added, present)
    plan.stays += [Item("package", n, "it updates the running kernel") for n in sorted(needed)]
    added -= needed
    needed = added & manager.held()
    plan.stays += [Item("package", name, "you have put it on hold") for name in sorted(needed)]
    added -= needed
    while added and (needed := manager.needed_by_others(added) & added):
        plan.stays += [Item("package", n, "a package that stays needs it") for n in sorted(needed)]
        added -= needed
    plan.steps += [Item("package", name, "remove") for name in sorted(added)]
    for name in sorted(manager.with_edited_settings(added)):
        plan.stays.append(Item("settings of", name, "you have edited them"))
    remarked = ({*record.made_manual} & present.keys()) - manager.automatic() - added
    plan.steps += [Item("mark", name, "mark as automatic again") for name in sorted(remarked)]


def _plan_files(plan: UndoPlan, record: Record) -> None:
    for name, change in record.files.items():
        try:
            state = state_of(content_of(Path(name)))
        except OSError as error:
            if os.geteuid() == 0 or not isinstance(error, PermissionError):
                plan.stays.append(Item("file", name, f"it cannot be read: {error.strerror}"))
                continue
            state = None  # such as a mirror's password; root compares it before it acts
        if state == change.former:
            continue
        if state and state not in change.written:
            plan.stays.append(Item("file", name, "it was changed after setup wrote it"))
        elif change.serves_kernel and plan.keeps_kernel:
            plan.stays.append(Item("file", name, FOR_THE_KERNEL))
        else:
            action = "remove" if change.former == ABSENT else "restore its former content"
            plan.steps.append(Item("file", name, action))


def _spare_keyrings(plan: UndoPlan) -> None:
    """Keep a key that one of the owner's apt sources names, or apt could not update."""
    going = plan.names("file")
    for step in [step for step in plan.steps if step.kind == "file"]:
        if Path(step.name).parent != apt_files.APT / "keyrings":
            continue
        if users := [
            one for one in apt_files.files_naming(Path(step.name)) if str(one) not in going
        ]:
            plan.steps.remove(step)
            plan.stays.append(Item("file", step.name, f"{users[0]} stays, and needs it"))


def undo(journal: Journal, installed: Path = INSTALLED, purge: bool = False) -> UndoPlan:
    """Take back what the journal records, and return what was done and what stays.

    Each part looks at the machine first, so an undo that was cut short can be run again.
    """
    record = journal.record
    if record.packages:
        wait_for_lock(package_manager())
        # A half-upgraded package has to be finished. One that cannot be may yet be removed.
        with suppress(HostError):
            finish_interrupted(package_manager(), journal)
    plan = plan_undo(journal, installed, purge)
    for title in plan.names("setting"):
        done = attempt(*record.settings[title].restore)
        if done.returncode:
            plan.steps.remove(_restoring(title))
            plan.stays.append(Item("setting", title, done.stderr.strip()[-200:] or "it failed"))
    # Before the files, so that no kernel is left without the setting that guards it.
    if record.packages or record.made_manual:
        _undo_packages(plan, record, package_manager())
    for name in plan.names("file"):
        journal.restore(Path(name))
    for membership in plan.names("group"):
        run("gpasswd", "--delete", *membership.split(":"))
    if record.groups:
        clear_gpasswd_scratch()
    _remove_leftovers_and_reload(plan, record)
    for folder in (installed, _model_links_of(journal), *((CACHE, LOGS) if purge else ())):
        shutil.rmtree(folder, ignore_errors=True)
    _prune_records(plan, journal)
    return plan


def _undo_packages(plan: UndoPlan, record: Record, manager: PackageManager) -> None:
    had_settings = [name for name, change in record.packages.items() if change.had_settings]
    if names := plan.names("package"):
        manager.remove(names, {*had_settings, *plan.names("settings of", staying=True)})
    manager.mark(plan.names("mark"), automatic=True)


def _remove_leftovers_and_reload(plan: UndoPlan, record: Record) -> None:
    for name in record.files:
        partial_of(Path(name)).unlink(missing_ok=True)
    for folder in sorted(record.folders, reverse=True):
        with suppress(OSError):  # something else lives there now
            Path(folder).rmdir()
    staying = plan.names("file", staying=True)
    wanted = {n for name, one in record.files.items() if name not in staying for n in one.refresh}
    for name, refresh in REFRESHES.items():
        if name in wanted:
            refresh()


def clear_gpasswd_scratch(etc: Path = Path("/etc")) -> None:
    """Remove the half-written copies and the lock files that a killed gpasswd leaves."""
    with suppress(BlockingIOError), (etc / ".pwd.lock").open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # so no account tool is at work
        for path in etc.iterdir():
            is_lock = re.fullmatch(r"(group|gshadow)\.(\d+|lock)", path.name) and path.is_file()
            if path.name in ("group+", "gshadow+") or (
                is_lock and re.fullmatch(rb"\d*\0?", path.read_bytes())
            ):
                path.unlink()


def _prune_records(plan: UndoPlan, journal: Journal) -> None:
    """Delete setup's records, but keep in the journal whatever stays, for a later undo."""
    record, folder = journal.record, journal.path.parent
    files, packages, settings = (
        plan.names(kind, staying=True) for kind in ("file", "package", "setting")
    )
    journal.record = Record(
        files={name: one for name, one in record.files.items() if name in files},
        folders=[name for name in record.folders if Path(name).exists()],
        packages={name: one for name, one in record.packages.items() if name in packages},
        settings={name: one for name, one in record.settings.items() if name in settings},
        installing=record.installing,
        installing_from=record.installing_from,
        began_late=record.began_late,
    )
    was_cancelled = (THIS_BOOT / "reboot-required/boot_trial").exists()
    kept = {*folder.glob(TRIAL_RECORDS)} if plan.keeps_kernel and not was_cancelled else set()
    if journal.record.files or journal.record.packages or journal.record.settings:
        journal.save()
        kept |= {journal.path, journal.former_contents}
    for path in {*folder.glob("*")} - kept:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if not kept:
        shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(THIS_BOOT / "reboot-required", ignore_errors=True)
