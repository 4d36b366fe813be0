"""Adds an apt repository that is keyed, pinned and known to answer, or leaves nothing behind."""

import re
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.urls import open_url

DOCUMENTATION = """
module: apt_source
short_description: Refresh apt's lists, and add a pinned repository
description:
  - Without O(repository), only refreshes the package lists. Trouble with some other repository is
    not an error.
  - A repository that the machine already has is used as it is.
  - If the new repository does not answer, every file is put back, so that apt keeps working.
author: The gemma3n-setup developers
options:
  repository:
    description: The repository to add.
    type: dict
    suboptions:
      name: {description: Names its files., type: str, required: true}
      uri: {description: Its address. Empty means this machine's mirror of the origin., type: str}
      origin: {description: The Origin field of that mirror., type: str}
      suite: {description: Its suite., type: str, required: true}
      components: {description: Its components., type: list, elements: str, required: true}
      key_url: {description: Where a third party's key is., type: str}
      fingerprint: {description: The one primary key to trust from there., type: str}
      allow: {description: All that may come from a third party., type: list, elements: str}
  packages:
    description: The packages to prefer from it, where it has no allow list.
    type: list
    elements: str
"""

EXAMPLES = """
- name: Enable backports for the kernel
  gemma3n.setup.apt_source:
    repository: {name: backports, origin: Debian, suite: trixie-backports, components: [main]}
    packages: [linux-image-amd64]
"""

RETURN = """
target_release:
  description: What to give apt as its default release, or an empty string.
  returned: success
  type: str
"""

TEXT, WORDS = {"type": "str", "default": ""}, {"type": "list", "elements": "str", "default": []}
REPOSITORY = {
    "name": {"type": "str", "required": True},
    "suite": {"type": "str", "required": True},
    "components": {"type": "list", "elements": "str", "required": True},
    "key_url": TEXT | {"no_log": False},
    **dict.fromkeys(("uri", "origin", "fingerprint"), TEXT),
    "allow": WORDS,
}
HEADER = "# Managed by gemma3n-setup.\n"
REFRESHED, FRESH_SECONDS = Path("/run/gemma3n-setup/apt-refreshed"), 600
LOCK_SECONDS = 600
Index = dict[str, str]


class SourceError(Exception):
    pass


class Apt:
    def __init__(self, module: Any) -> None:
        self.module = module
        self.former: dict[Path, bytes | None] = {}

    def run(self, *command: str) -> tuple[int, str]:
        status, out, err = self.module.run_command(list(command), environ_update={"LC_ALL": "C"})
        return status, out + err

    def refresh(self) -> str:
        deadline = time.monotonic() + LOCK_SECONDS
        said = self.run("apt-get", "update")[1]
        while "Could not get lock" in said and time.monotonic() < deadline:
            time.sleep(5)
            said = self.run("apt-get", "update")[1]
        if not re.search("(?m)^(E|Err):", said):
            REFRESHED.parent.mkdir(exist_ok=True)
            REFRESHED.touch()
        return str(said)

    def indexes(self) -> list[Index]:
        """The package lists that apt has fetched."""
        stanzas = self.run("apt-get", "indextargets", "Identifier: Packages")[1].split("\n\n")
        return [dict(re.findall(r"(?m)^([\w-]+): (.*)$", stanza)) for stanza in stanzas if stanza]

    def write(self, path: Path, content: bytes) -> None:
        before = path.read_bytes() if path.exists() else None
        if before != content:
            self.former.setdefault(path, before)
            if not self.module.check_mode:
                self._replace(path, content)

    def roll_back(self) -> None:
        for path, before in self.former.items() if not self.module.check_mode else ():
            if before is None:
                path.unlink(missing_ok=True)
            else:
                self._replace(path, before)

    def _replace(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(mode=0o755, exist_ok=True)
        partial = Path(self.module.tmpdir, path.name)
        partial.write_bytes(content)
        self.module.atomic_move(str(partial), str(path))
        path.chmod(0o644)


def pinned_key(apt: Apt, url: str, fingerprint: str) -> bytes:
    """That one key, whatever else the download holds."""
    try:
        offered = open_url(url, timeout=60).read(1 << 20)
    except OSError as error:
        raise SourceError(f"Cannot download the repository's key: {error}") from error
    with tempfile.TemporaryDirectory() as home:
        gpg = ("gpg", "--homedir", home, "--batch", "--no-autostart")
        download, key = Path(home, "download"), Path(home, "key")
        download.write_bytes(offered)
        apt.run(*gpg, "--import", str(download))
        apt.run(*gpg, "--output", str(key), "--export", fingerprint)
        # --export also matches subkeys, and anyone can attach the real key to their own as one.
        listing = apt.run(*gpg, "--with-colons", "--show-keys", str(key))[1]
        if re.findall(r"(?m)^pub:.*\nfpr:+(\w+):", listing) != [fingerprint]:
            raise SourceError(
                f"The key at {url} does not have the pinned fingerprint {fingerprint}."
            )
        return key.read_bytes()


def own_mirror(indexes: list[Index], origin: str) -> Index:
    for index in indexes:
        is_main_archive = index.get("Origin") == index.get("Label") == origin
        if is_main_archive and not index["Repo-URI"].startswith("cdrom"):
            return index
    raise SourceError(
        f"Failed to fetch: apt has no working {origin} mirror to take backports from."
    )


def signed_by(index: Index) -> str:
    """apt refuses two entries for one suite that name different keys."""
    text = Path(index["Sourcesentry"].rpartition(":")[0]).read_text(errors="replace")
    named = re.search(r"(?im)^[^#\n]*signed-by[=:] *(/[^\s\]]+)", text)
    return named[1] if named else ""


def matching(indexes: list[Index], repository: dict[str, Any]) -> list[Index]:
    """Backports count from any mirror."""
    uri = repository["uri"].rstrip("/").partition(":")[2].lstrip("/")
    return [
        index
        for index in indexes
        if repository["suite"] in (index.get("Release"), index.get("Codename"))
        and index["Repo-URI"].rstrip("/").endswith(uri)
    ]


def add_source(apt: Apt, repository: dict[str, Any], source: Path) -> None:
    indexes = apt.indexes()
    theirs = [
        i for i in matching(indexes, repository) if not i["Sourcesentry"].startswith(f"{source}:")
    ]
    have = {index["Component"] for index in theirs}
    components = [name for name in repository["components"] if name not in have]
    if not components:
        return
    if theirs:
        uri, keyring = theirs[0]["Repo-URI"], signed_by(theirs[0])
    elif repository["key_url"]:
        uri, keyring = repository["uri"], f"/etc/apt/keyrings/{source.stem}.gpg"
        # Check mode has not installed gpg.
        if not (apt.module.check_mode and apt.module.get_bin_path("gpg") is None):
            apt.write(
                Path(keyring), pinned_key(apt, repository["key_url"], repository["fingerprint"])
            )
    else:
        uri, keyring = (
            repository["uri"] or own_mirror(indexes, repository["origin"])["Repo-URI"],
            "",
        )
    fields = {
        "Types": "deb",
        "URIs": uri,
        "Suites": repository["suite"],
        "Components": " ".join(components),
        "Signed-By": keyring,
    }
    apt.write(source, (HEADER + "".join(f"{k}: {v}\n" for k, v in fields.items() if v)).encode())


def add_pin(
    apt: Apt, repository: dict[str, Any], index: Index, packages: list[str], pin: Path
) -> None:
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
    apt.write(pin, (HEADER + "\n".join(stanzas)).encode())


def add_repository(apt: Apt, repository: dict[str, Any], packages: list[str]) -> None:
    values = [repository[key] for key in ("name", "uri", "suite")] + repository["components"]
    if "/" in repository["name"] or re.search(
        r"\s", "".join(values + repository["allow"] + packages)
    ):
        raise SourceError("A repository's settings and package names may not hold white space.")
    stem = f"gemma3n-setup-{repository['name']}"
    source = Path(f"/etc/apt/sources.list.d/{stem}.sources")
    add_source(apt, repository, source)
    if apt.module.check_mode and apt.former:
        return
    said = apt.refresh() if apt.former or not matching(apt.indexes(), repository) else ""
    fetched = matching(apt.indexes(), repository)
    if not fetched or "E: Conflicting values" in said:
        raise SourceError(f"apt cannot use the repository {repository['name']}:\n{said}")
    # A third party that the owner added is theirs to pin.
    if source.exists() or not repository["allow"]:
        add_pin(apt, repository, fetched[0], packages, Path(f"/etc/apt/preferences.d/{stem}.pref"))


def main() -> None:
    arguments = {"repository": {"type": "dict", "options": REPOSITORY}, "packages": WORDS}
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True)
    apt, repository = Apt(module), module.params["repository"]
    is_fresh = REFRESHED.exists() and time.time() - REFRESHED.stat().st_mtime < FRESH_SECONDS
    if module.check_mode and not apt.indexes():
        module.exit_json(changed=True, target_release="")  # nothing more can be told without lists
    try:
        if repository:
            add_repository(apt, repository, module.params["packages"])
        elif not (is_fresh or module.check_mode):
            apt.refresh()
    except SourceError as error:
        apt.roll_back()
        module.fail_json(msg=str(error))
    target = repository["suite"] if repository and repository["origin"] else ""
    module.exit_json(changed=bool(apt.former), target_release=target)


if __name__ == "__main__":
    main()
