"""Adds an apt repository that is keyed, pinned and known to answer, or leaves nothing behind."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

from .host import HEADER, THIS_BOOT, HostError, attempt, make_folder
from .journal import Content, Journal, content_of

REFRESHED, FRESH_SECONDS = THIS_BOOT / "apt-refreshed", 600
LOCK_SECONDS = 600
OPTIONAL: dict[str, Any] = {"uri": "", "origin": "", "key_url": "", "fingerprint": "", "allow": []}
Index = dict[str, str]


def _said_by(*command: str) -> str:
    done = attempt(*command, seconds=1800)
    return done.stdout + done.stderr


def refresh() -> str:
    """Trouble with some other repository is not an error."""
    deadline = time.monotonic() + LOCK_SECONDS
    said = _said_by("apt-get", "update")
    while "Could not get lock" in said and time.monotonic() < deadline:
        time.sleep(5)
        said = _said_by("apt-get", "update")
    if not re.search("(?m)^(E|Err):", said):
        make_folder(THIS_BOOT)
        REFRESHED.touch()
    return said


def refresh_if_stale(journal: Journal) -> None:
    is_fresh = REFRESHED.exists() and time.time() - REFRESHED.stat().st_mtime < FRESH_SECONDS
    if not (is_fresh or journal.check_mode):
        refresh()


def indexes() -> list[Index]:
    """The package lists that apt has fetched."""
    stanzas = attempt("apt-get", "indextargets", "Identifier: Packages").stdout.split("\n\n")
    return [dict(re.findall(r"(?m)^([\w-]+): (.*)$", stanza)) for stanza in stanzas if stanza]


def target_release(repository: dict[str, Any]) -> str:
    return str(repository["suite"]) if repository.get("origin") else ""


def _pinned_key(url: str, fingerprint: str) -> bytes:
    """That one key, whatever else the download holds."""
    try:
        with urlopen(url, timeout=60) as reply:
            offered = reply.read(1 << 20)
    except OSError as error:
        raise HostError(f"Cannot download the repository's key: {error}") from error
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--homedir", home, "--batch", "--no-autostart")
        download, key = Path(home, "download"), Path(home, "key")
        download.write_bytes(offered)
        attempt(*gpg, "--import", str(download))
        attempt(*gpg, "--output", str(key), "--export", fingerprint)
        # --export also matches subkeys, and anyone can attach the real key to their own as one.
        listing = attempt(*gpg, "--with-colons", "--show-keys", str(key)).stdout
        if re.findall(r"(?m)^pub:.*\nfpr:+(\w+):", listing) != [fingerprint]:
            raise HostError(f"The key at {url} does not have the pinned fingerprint {fingerprint}.")
        return key.read_bytes()


def _own_mirror(known: list[Index], origin: str) -> Index:
    for index in known:
        is_main_archive = index.get("Origin") == index.get("Label") == origin
        if is_main_archive and not index["Repo-URI"].startswith("cdrom"):
            return index
    raise HostError(f"Failed to fetch: apt has no working {origin} mirror to take backports from.")


def _signed_by(index: Index) -> str:
    """apt refuses two entries for one suite that name different keys."""
    text = Path(index["Sourcesentry"].rpartition(":")[0]).read_text(errors="replace")
    named = re.search(r"(?im)^[^#\n]*signed-by[=:] *(/[^\s\]]+)", text)
    return named[1] if named else ""


def _matching(known: list[Index], repository: dict[str, Any]) -> list[Index]:
    """Backports count from any mirror."""
    uri = repository["uri"].rstrip("/").partition(":")[2].lstrip("/")
    return [
        index
        for index in known
        if repository["suite"] in (index.get("Release"), index.get("Codename"))
        and index["Repo-URI"].rstrip("/").endswith(uri)
    ]


def _source_files(repository: dict[str, Any], source: Path, check_mode: bool) -> dict[Path, bytes]:
    known = indexes()
    theirs = [
        i for i in _matching(known, repository) if not i["Sourcesentry"].startswith(f"{source}:")
    ]
    have = {index["Component"] for index in theirs}
    components = [name for name in repository["components"] if name not in have]
    if not components:
        return {}
    files, keyring = {}, ""
    if theirs:
        uri, keyring = theirs[0]["Repo-URI"], _signed_by(theirs[0])
    elif repository["key_url"]:
        uri, keyring = repository["uri"], f"/etc/apt/keyrings/{source.stem}.gpg"
        if not check_mode:  # which has not installed gpg
            files[Path(keyring)] = _pinned_key(repository["key_url"], repository["fingerprint"])
    else:
        uri = repository["uri"] or _own_mirror(known, repository["origin"])["Repo-URI"]
    fields = {
        "Types": "deb",
        "URIs": uri,
        "Suites": repository["suite"],
        "Components": " ".join(components),
        "Signed-By": keyring,
    }
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
    return files | {source: (HEADER + lines).encode()}


def _pin(repository: dict[str, Any], index: Index, packages: list[str], pin: Path) -> bytes:
    host = urlsplit(index["Repo-URI"]).hostname or ""
    which = f"release o={index['Origin']}" if index.get("Origin") else f'origin "{host}"'
    if repository["allow"]:
        priorities = {" ".join(repository["allow"]): 500, "*": -1}
    else:  # the rest of backports keeps its own low priority
        earlier = re.findall(r"(?m)^Package: (.*)", pin.read_text()) if pin.exists() else []
        priorities = {" ".join(sorted({*" ".join(earlier).split(), *packages})): 500}
        which = f"release n={repository['suite']}"
    stanzas = (
        f"Package: {names}\nPin: {which}\nPin-Priority: {n}\n" for names, n in priorities.items()
    )
    return (HEADER + "\n".join(stanzas)).encode()


def add_repository(journal: Journal, given: dict[str, Any], packages: list[str]) -> bool:
    """Return True if check mode kept it from being added."""
    repository = OPTIONAL | given
    values = [repository[key] for key in ("name", "uri", "suite")] + repository["components"]
    if "/" in given["name"] or re.search(r"\s", "".join(values + repository["allow"] + packages)):
        raise HostError("A repository's settings and package names may not hold white space.")
    stem = f"gemma3n-setup-{repository['name']}"
    source = Path(f"/etc/apt/sources.list.d/{stem}.sources")
    pin = Path(f"/etc/apt/preferences.d/{stem}.pref")
    # A kernel from backports gets its security updates from there.
    serves_kernel = bool(repository["origin"])

    replaced: dict[Path, Content] = {}
    for path, content in _source_files(repository, source, journal.check_mode).items():
        before = content_of(path)
        if journal.write(path, content, serves_kernel=serves_kernel):
            replaced[path] = before
    if journal.check_mode and replaced:
        return True
    said = refresh() if replaced or not _matching(indexes(), repository) else ""
    fetched = _matching(indexes(), repository)
    if not fetched or "E: Conflicting values" in said:
        for path, before in replaced.items():
            journal.write(path, before, serves_kernel=serves_kernel)
        raise HostError(f"apt cannot use the repository {repository['name']}:\n{said}")
    # A third party that the owner added is theirs to pin.
    if source.exists() or not repository["allow"]:
        journal.write(pin, _pin(repository, fetched[0], packages, pin), serves_kernel=serves_kernel)
    return False
