"""Drives apt and dpkg, for Debian, Ubuntu and their derivatives."""

import fcntl
import hashlib
import os
import re
import shlex
import struct
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import unquote

from . import apt_files, apt_kit
from .apt_files import apt_name
from .apt_pause import pausing_for
from .host import LONG_SECONDS, HostError, attempt, run
from .journal import Record
from .package_manager import Arrival, PackageManager, Request

KEEP_EDITED_SETTINGS = ("--force-confdef", "--force-confold")
INSTALL = (
    *("apt-get", "install", "--yes", "--no-remove", "--no-install-recommends"),
    # The owner's own apt.conf must not turn an installation into an autoremove.
    *("-oAPT::Get::AutomaticRemove=false", "-oDPkg::Lock::Timeout=600"),
    *(f"-oDPkg::Options::={option}" for option in KEEP_EDITED_SETTINGS),
)
LOCKS = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/apt/lists/lock",
    "/var/cache/apt/archives/lock",
)
FLOCK = struct.Struct("hhqqi4x")
# The kernel keeps 15 characters of a name.
FULL_NAMES = {"unattended-upgr": "unattended-upgrades"}
GONE = ("not-installed", "config-files")


def _package_in(name_or_file: str) -> str:
    is_file = name_or_file.startswith("/")
    return run("dpkg-deb", "--field", name_or_file, "Package").strip() if is_file else name_or_file


class Apt(PackageManager):
    cache = Path("/var/cache/apt/archives")
    # On a fresh installation, unattended-upgrades has months of updates to apply.
    lock_minutes = 60

    def _table(self) -> list[list[str]]:
        fields = "${binary:Package} ${db:Status-Status} ${Version} ${db:Status-Eflag}\\n"
        return [row.split(" ") for row in run("dpkg-query", "-W", "-f", fields).splitlines()]

    def _dpkg_names(self, names: Collection[str]) -> list[str]:
        """Return dpkg's own names, since it refuses a bare one that two architectures share."""
        return [row[0] for row in self._table() if apt_name(row[0]) in names]

    def installed(self) -> dict[str, str]:
        return {apt_name(row[0]): row[2] for row in self._table() if row[1] not in GONE}

    def held(self) -> set[str]:
        # dpkg --get-selections is quicker, but leaves out a held package that is not installed.
        return set(run("apt-mark", "showhold").split())

    def with_leftover_settings(self) -> set[str]:
        return {apt_name(row[0]) for row in self._table() if row[1] == "config-files"}

    def unfinished(self) -> list[str]:
        names = [apt_name(row[0]) for row in self._table() if row[1] not in ("installed", *GONE)]
        was_cut_short = any(Path("/var/lib/dpkg/updates").glob("[0-9]*"))
        return names or (["dpkg's own records"] if was_cut_short else [])

    def busy_with(self) -> str:
        for lock in filter(Path.exists, map(Path, LOCKS)):
            with lock.open("rb") as file:
                answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
            kind, *_, holder = FLOCK.unpack(answer)
            if kind != fcntl.F_UNLCK:
                name = attempt("cat", f"/proc/{holder}/comm").stdout.strip()
                return f"{FULL_NAMES.get(name, name) or 'a program'} (process {holder})"
        return ""

    def automatic(self) -> set[str]:
        # apt-mark showauto reads the same file, but first spends half a second on dependencies.
        where = run("apt-config", "shell", "FILE", "Dir::State::extended_states/f")
        marks = Path(shlex.split(where)[0].removeprefix("FILE="))
        marked = {
            apt_name(f"{one.get('package')}:{one.get('architecture', 'amd64')}")
            for one in (apt_files.stanzas_in(marks) if marks.exists() else ())
            if one.get("auto-installed") == "1"
        }
        return marked & self.installed().keys()

    def mark(self, names: Collection[str], automatic: bool) -> None:
        if names:
            run("apt-mark", "auto" if automatic else "manual", "--", *names)

    def _command(self, request: Request, *options: str) -> list[str]:
        release = [f"--target-release={request.release}"] if request.release else []
        upgrade = [] if request.upgrade else ["--no-upgrade"]
        files = [request.file] if request.file else []
        return [
            *INSTALL,
            *apt_kit.options(),
            *release,
            *upgrade,
            *options,
            "--",
            *files,
            *request.names,
        ]

    def simulate(self, request: Request) -> dict[str, Arrival]:
        # --simulate takes twice as long, and more for each package. With an empty cache, this
        # lists every package's file as NAME_VERSION_ARCHITECTURE.deb.
        listing = ("--print-uris", "-oDir::Cache::Archives=/nonexistent")
        said = run(*self._command(request, *listing, "--allow-change-held-packages"))
        files = re.findall(r"(?m)^'.*' (\S+)_(\S+)_([\w-]+)\.\w+ \d+", said)
        versions = {apt_name(f"{name}:{kind}"): unquote(version) for name, version, kind in files}
        if not versions:
            return {}
        from_file = request.names if request.file else ()  # apt-cache does not know that one
        known = [f"{name}={at}" for name, at in versions.items() if name not in from_file]
        records = run("apt-cache", *apt_kit.options(), "show", *known) if known else ""
        stanzas = (dict(re.findall(r"(?m)^(\S+): (.*)", one)) for one in records.split("\n\n"))
        sizes = {
            one["Package"]: Arrival(
                int(one.get("Size", 0)), int(one.get("Installed-Size", 0)) << 10
            )
            for one in stanzas
            if "Package" in one
        }
        return {name: sizes.get(name.partition(":")[0], Arrival()) for name in versions}

    def simulate_each(self, requests: Sequence[Request]) -> list[dict[str, Arrival]]:
        apt_kit.options()  # the first call reads a kit's lists, which only one thread may do
        with ThreadPoolExecutor() as helpers:  # a simulation takes no lock
            return list(helpers.map(self.simulate, requests))

    def install_approved(self, request: Request, approve: Callable[[list[str]], None]) -> None:
        automatic, present = self.automatic(), self.installed()
        with pausing_for(approve) as options:
            run(*self._command(request, *options), seconds=LONG_SECONDS)
        if self.installed() == present:  # naming them has unmarked them all the same
            self.mark(automatic - self.automatic(), automatic=True)

    def install(self, request: Request, download_only: bool = False) -> None:
        options = ["--download-only"] if download_only else []
        run(*self._command(request, *options), seconds=LONG_SECONDS)

    def finish(self, record: Record) -> None:
        if not self.unfinished():
            return
        # It fails where a dependency was never unpacked, and apt then does the rest.
        attempt("dpkg", *KEEP_EDITED_SETTINGS, "--configure", "--pending", seconds=LONG_SECONDS)
        automatic = self.automatic()
        self._unpack_again(record)
        self.install(Request(record.installing, True, record.installing_from))
        self.mark(automatic - self.automatic(), automatic=True)  # naming them had unmarked them

    def _unpack_again(self, record: Record) -> None:
        """Reinstall, if dpkg died while unpacking. apt alone takes that package to be in place."""
        if cut_short := {apt_name(row[0]) for row in self._table() if row[3] == "reinstreq"}:
            # apt fails with "No file name" if it is to reinstall one that only needs configuring.
            unpacked = {*self.unfinished()} - cut_short
            names = [one for one in record.installing if _package_in(one) not in unpacked]
            request = Request(names, True, record.installing_from)
            run(*self._command(request, "--reinstall"), seconds=LONG_SECONDS)

    def with_missing_files(self, names: Collection[str]) -> list[str]:
        return [apt_name(name) for name in self._dpkg_names(names) if self._lacks_files(name)]

    def restore_missing_files(self, names: Collection[str]) -> bool:
        if damaged := self.with_missing_files(names):
            run(*INSTALL, *apt_kit.options(), "--reinstall", "--", *damaged, seconds=LONG_SECONDS)
        return bool(damaged)

    def _lacks_files(self, name: str) -> bool:
        # Manuals and translations are often left out on purpose.
        wanted = re.findall(r"(?m)^/(?:usr/)?(?:lib|bin|share/vulkan)/.*", run("dpkg", "-L", name))
        return not all(map(os.path.lexists, wanted))

    def with_edited_settings(self, names: Collection[str]) -> set[str]:
        exact = self._dpkg_names(names)
        listing = run("dpkg-query", "-W", "-f", "${Package}\\n${Conffiles}\\n", *exact)
        edited, owner = set(), ""
        for line in listing.splitlines() if exact else ():
            if not (found := re.match(r" (/.*) ([0-9a-f]{32})", line)):
                owner = line or owner
            elif os.access(found[1], os.R_OK):
                digest = hashlib.md5(Path(found[1]).read_bytes(), usedforsecurity=False)
                edited |= {owner} if digest.hexdigest() != found[2] else set()
        return edited

    def needed_by_others(self, names: Collection[str]) -> set[str]:
        trial = ("dpkg", "--no-act", "--log=/dev/null", "--force-remove-reinstreq", "--remove")
        done = attempt(*trial, "--", *self._dpkg_names(names))
        refused = re.findall(r"(?m)^dpkg: error processing package (\S+)", done.stderr)
        if done.returncode and not refused:
            raise HostError(f"Cannot simulate the removal of packages:\n{done.stderr}")
        return set(map(apt_name, refused))

    def remove(self, names: Collection[str], keep_settings: Collection[str]) -> None:
        for action, chosen in (("--remove", names), ("--purge", {*names} - {*keep_settings})):
            if exact := self._dpkg_names(chosen):
                run("dpkg", "--force-remove-reinstreq", action, "--", *exact, seconds=LONG_SECONDS)
