"""Copies just the needed packages, beside their repositories' own signed indexes."""

import getpass
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.common.kit_layout import REPOSITORIES
from gemma3n_setup.module_utils import apt_keys, apt_sources
from gemma3n_setup.module_utils.apt_files import Entry
from gemma3n_setup.module_utils.apt_kit import KEY
from gemma3n_setup.module_utils.apt_private import Index, PrivateApt, source_text
from gemma3n_setup.module_utils.host import Finished, attempt
from gemma3n_setup.module_utils.logins import without_logins
from gemma3n_setup.profiles.archives import archives, suites_of
from gemma3n_setup.profiles.downloads import ADDRESS, Download
from gemma3n_setup.profiles.knowledge import Distribution
from gemma3n_setup.profiles.profile import Mirror
from gemma3n_setup.provision.kit.shelf import Shelf
from gemma3n_setup.provision.kit.siblings import listed_in, siblings_of
from gemma3n_setup.provision.steps.supplies import Supply

# apt takes the first of these that a Release file lists.
COMPRESSIONS = (".xz", ".bz2", ".lzma", ".gz", ".lz4", ".zst", "")
# A line of --print-uris: the address, the name in apt's cache, the size and the hash.
URI_LINE = re.compile(r"(?m)^'(\S+)' \S+ (\d+) SHA256:([0-9a-f]{64})$")
RESOLVING = (
    *("install", "--yes", "--print-uris", "--no-install-recommends"),
    "-oAcquire::ForceHash=SHA256",
)
# Few, since each holds all of apt's lists in memory.
RESOLVERS = 2
NOTHING_INSTALLED = Path("/dev/null")
# The arguments with which apt is asked what some packages need.
Question = tuple[str, ...]


def own_mirrors() -> dict[str, str]:
    """Return the address of each mirror that this machine's apt uses, by its Label."""
    usable = (one for one in apt_sources.indexes() if ADDRESS.fullmatch(one.get("Repo-URI", "")))
    return {one.get("Label", ""): one["Repo-URI"] for one in reversed(list(usable))}


@dataclass
class AptMirror:
    """Asks this machine's apt, with its own lists in `work`, what another machine would fetch."""

    shelf: Shelf
    work: Path
    # Copies of the targets' /var/lib/dpkg/status.
    statuses: Sequence[Path] = ()
    # Each repository's address, by the name of its folder in the kit.
    addresses: dict[str, str] = field(default_factory=dict)
    # Each package list that apt has read, with its repository's name.
    lists: list[tuple[str, Path]] = field(default_factory=list)
    # They hold until another repository is added.
    answers: dict[Question, Finished] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.apt = PrivateApt(self.work)
        self.apt.configure(
            {
                "Acquire::GzipIndexes": "false",
                "APT::Architecture": "amd64",
                "APT::Sandbox::User": getpass.getuser(),
                "Debug::NoLocking": "true",
                "Dir::Cache::Archives": self.work / "lists",
                "Dir::State::extended_states": self.work / "extended_states",
                "Dir::State::status": NOTHING_INSTALLED,
            }
        )

    def add_distribution(
        self, base: Distribution, mirrors: Mapping[str, str], replaced: Mapping[str, Mirror]
    ) -> list[str]:
        """Add the distribution's suites from these mirrors, and return a note on any left out."""
        archive, text, notes = archives()[base.id], "", []
        if not Path(archive.keyring).exists():
            raise Failure(
                f"A kit for {base.name} needs {archive.keyring}, to check its packages. Install"
                f" {archive.keyring_package} here."
            )
        if archive.main_label not in mirrors:
            raise BadInput(
                f"This machine's apt has no {archive.main_label} mirror. Name one with --mirror."
            )
        for suite in suites_of(base):
            uri = replaced.get(suite.repository, Mirror()).uri or mirrors.get(suite.label)
            if uri:
                self.addresses[suite.repository] = uri.rstrip("/")
                text += source_text(uri, suite.name, suite.components, Path(archive.keyring))
            else:
                notes.append(f"The kit has no {suite.name}, since apt knew no mirror of it.")
        self.apt.add_sources("distribution", text)
        self._keep_indexes("distribution")
        return notes

    def resolve_ahead(self, supplies: Sequence[Supply]) -> None:
        """Ask apt about the sets of packages side by side, up to one that adds a repository."""
        sets = (one for one in supplies if one.kind == "packages")
        known = list(takewhile(lambda one: not one.repository.get("key_url"), sets))
        with ThreadPoolExecutor(RESOLVERS) as pool:
            # One status after another, since apt rebuilds its cache whenever that changes.
            for status in (NOTHING_INSTALLED, *self.statuses):
                questions = [_question(one.names, one.repository, status) for one in known]
                list(pool.map(self._ask, questions))

    def add_packages(self, names: Sequence[str], repository: dict[str, Any]) -> None:
        """Fetch all that these need on a machine that has nothing, and on each of the targets."""
        if repository.get("key_url") and repository["name"] not in self.addresses:
            self._add_third_party(repository)
        for status in (NOTHING_INSTALLED, *self.statuses):
            done = self._ask(_question(names, repository, status))
            if done.returncode:
                said = without_logins(done.stdout[-1500:] + done.stderr[-1500:])
                raise Failure(f"apt cannot find a way to install {', '.join(names)}:\n{said}")
            found = (self._package(*line) for line in URI_LINE.findall(done.stdout))
            self.shelf.fetch(filter(None, found))

    def add_siblings(self) -> None:
        """Fetch what a target may have to upgrade along with the packages that are here."""
        held = {one.sha256 for one in self.shelf.files.values()}
        for repository, index in self.lists:
            root, address = f"{REPOSITORIES}/{repository}/", self.addresses[repository]
            inside = (name.removeprefix(root) for name in self.shelf.files if name.startswith(root))
            folders = {name.rpartition("/")[0].encode() for name in inside}
            siblings = siblings_of(held, listed_in(index, folders))
            uris = ((f"{address}/{quote(one.file)}", str(one.size), one.sha256) for one in siblings)
            self.shelf.fetch(filter(None, (self._package(*one) for one in uris)))

    def series_of(self, package: str) -> str:
        """Return the first two numbers of the version that the release has of a package."""
        said = attempt("apt-cache", *self.apt.options, "policy", package).stdout
        if not (found := re.search(r"Candidate: (?:\d+:)?(\d+\.\d+)", said)):
            raise Failure(f"The mirror has no package {package}.")
        return found[1]

    def _ask(self, question: Question) -> Finished:
        if question not in self.answers:
            self.answers[question] = attempt("apt-get", *self.apt.options, *question)
        return self.answers[question]

    def _add_third_party(self, repository: dict[str, Any]) -> None:
        self.answers.clear()
        name, uri = repository["name"], repository["uri"]
        key = apt_keys.pinned_key(repository["key_url"], repository["fingerprint"])
        self.shelf.write(f"{REPOSITORIES}/{name}/{KEY}", key)
        (keyring := self.work / f"{name}.gpg").write_bytes(key)
        self.addresses[name] = uri.rstrip("/")
        text = source_text(uri, repository["suite"], repository["components"], keyring)
        self.apt.add_sources(name, text)
        self.apt.pin_third_party(repository)
        self._keep_indexes(name)

    def _package(self, uri: str, size: str, sha256: str) -> tuple[str, Download] | None:
        """Describe a package for the shelf, unless it is a file that was named to apt."""
        for repository in self._repositories_at(unquote(uri)):
            path = _below(self.addresses[repository], unquote(uri))
            if ".." in path.split("/"):
                raise Failure(f"{repository} keeps {path} outside its own folder.")
            address = f"{self.addresses[repository]}/{_below(self.addresses[repository], uri)}"
            download = Download(Path(path).name, [address], sha256, int(size), "")
            return f"{REPOSITORIES}/{repository}/{path}", download
        return None

    def _repositories_at(self, uri: str) -> list[str]:
        """Return the repositories that hold an address, the innermost first."""
        holding = (name for name, at in self.addresses.items() if _below(at, uri))
        return sorted(holding, key=lambda name: -len(self.addresses[name]))

    def _keep_indexes(self, sources: str) -> None:
        for index in self.apt.indexes(sources):
            self._keep_index(index)

    def _keep_index(self, index: Index) -> None:
        """Keep the Release file that apt has verified, and the list as that file describes it."""
        repository = self._repositories_at(index["URI"])[0]
        self.lists.append((repository, Path(index["Filename"])))
        dists = f"dists/{index['Release']}"
        stem = index["Filename"].rpartition(index["MetaKey"].replace("/", "_"))[0]
        release = ""
        for name in ("Release.gpg", "Release", "InRelease"):
            if (stored := Path(stem + name)).exists():
                self.shelf.write(f"{REPOSITORIES}/{repository}/{dists}/{name}", stored.read_bytes())
                release = stored.read_text(errors="replace")
        rows = re.findall(r"(?m)^ ([0-9a-f]{64}) +(\d+) (\S+)$", release)
        listed = {path: (sha256, int(size)) for sha256, size, path in rows}
        path = next(filter(listed.get, (index["MetaKey"] + end for end in COMPRESSIONS)), None)
        if path is None:
            raise Failure(f"{repository} gives no SHA-256 for {index['MetaKey']}.")
        home, (sha256, size) = f"{self.addresses[repository]}/{dists}", listed[path]
        by_hash = f"{home}/{path.rpartition('/')[0]}/by-hash/SHA256/{sha256}"
        download = Download(path, [by_hash, f"{home}/{path}"], sha256, size, "")
        self.shelf.fetch([(f"{REPOSITORIES}/{repository}/{dists}/{path}", download)])


def _question(names: Sequence[str], repository: dict[str, Any], status: Path) -> Question:
    release = apt_sources.target_release(repository)
    preferring = [f"--target-release={release}"] if release else []
    return (*RESOLVING, *preferring, f"-oDir::State::status={status}", "--", *names)


def _below(base: str, uri: str) -> str:
    """Return the rest of an address after a repository's own, or "" if it is elsewhere."""
    start, place = f"{Entry.of(base, '').place}/", Entry.of(uri, "").place
    return place.removeprefix(start) if place.startswith(start) else ""
