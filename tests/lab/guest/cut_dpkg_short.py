"""Kills dpkg at each change to the disk in turn, and prints what the next run could not finish.

It runs as root in a lab machine, whose sources it replaces with a folder of two small packages.
"""

import itertools
import json
import shutil
import sys
from pathlib import Path

from gemma3n_setup.module_utils.apt import Apt
from gemma3n_setup.module_utils.host import HostError, attempt, run
from gemma3n_setup.module_utils.journal import Journal
from gemma3n_setup.module_utils.package_manager import Request
from gemma3n_setup.module_utils.transactions import install, require_usable

WORK = Path("/srv/cut")
FIELDS = {"libcut": "Multi-Arch: same", "cut": "Depends: libcut (= {version})"}
# The version that is there beforehand.
STARTS = {"new": None, "file": None, "older": "1", "damaged": "2"}
# dpkg puts each file, and each of its own records, in place by renaming it.
DYING_DPKG = """#!/bin/sh
case " $* " in *" --{phase} "*)
    exec strace -o /dev/null -e trace=rename -e inject=rename:signal=KILL:when={count} dpkg "$@"
esac
exec dpkg "$@"
"""


def build(name, version):
    root = WORK / f"{name}-{version}"
    files = {
        "DEBIAN/control": f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n"
        f"Maintainer: lab\nDescription: small\n{FIELDS[name].format(version=version)}\n",
        "DEBIAN/triggers": "activate-noawait ldconfig\n",
        "DEBIAN/conffiles": f"/etc/{name}.conf\n",
        f"etc/{name}.conf": version,
        f"usr/lib/{name}": version,
    }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    run("dpkg-deb", "--build", str(root), f"{root}.deb")


def offer_packages():
    for name, version in itertools.product(FIELDS, "12"):
        build(name, version)
    run("sh", "-c", f"cd {WORK}; apt-ftparchive packages . >Packages")
    shutil.rmtree("/etc/apt/sources.list.d", ignore_errors=True)
    Path("/etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{WORK} ./\n")
    # apt's cache would miss a change of version within one second.
    settings = f'Dir::Bin::dpkg "{WORK}/dpkg";\nDir::Cache::pkgcache "";\n'
    Path("/etc/apt/apt.conf.d/cut").write_text(settings)
    set_kill("never", 1)
    run("apt-get", "update")


def set_kill(phase, count):
    (WORK / "dpkg").write_text(DYING_DPKG.format(phase=phase, count=count))
    (WORK / "dpkg").chmod(0o755)


def is_cut_short(start, phase, count):
    """Install version 2 with a dpkg that dies."""
    run("dpkg", "--force-all", "--purge", *FIELDS)
    run("dpkg", "--configure", "--pending")
    shutil.rmtree(WORK / "state", ignore_errors=True)
    if version := STARTS[start]:
        run("dpkg", "--install", *(f"{WORK}/{name}-{version}.deb" for name in FIELDS))
    if start == "damaged":
        Path("/usr/lib/cut").unlink()
    file = f"{WORK}/cut-2.deb" if start == "file" else ""
    set_kill(phase, count)
    try:
        install(Apt(), Journal(WORK / "state"), Request(["cut"], upgrade=True, file=file))
    except HostError:
        return True
    finally:
        set_kill("never", 1)
    return False


def fault_of_the_next_run():
    state = attempt("dpkg-query", "-W", "-f", "${Package} ${Version} ${Status}; ", *FIELDS).stdout
    journal = Journal(WORK / "state")
    try:
        require_usable(Apt(), journal)
        install(Apt(), journal, Request(["cut"], upgrade=True))
    except HostError as error:
        return f"{state}{error}"
    paths = [Path(at.format(name)) for name in FIELDS for at in ("/usr/lib/{}", "/etc/{}.conf")]
    wrong = [str(path) for path in paths if not path.exists() or path.read_text() != "2"]
    left = [*wrong, *Apt().unfinished(), *run("dpkg", "--audit").splitlines()]
    return f"{state}{left}" if left else ""


def main():
    offer_packages()
    faults = {}
    for start, phase in itertools.product(STARTS, ("unpack", "configure")):
        for count in itertools.count(1):
            if not is_cut_short(start, phase, count):
                break
            faults[f"{start} {phase} {count}"] = fault_of_the_next_run()
    json.dump(faults, sys.stdout)


if __name__ == "__main__":
    main()
