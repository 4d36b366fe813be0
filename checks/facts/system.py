"""Identifies the distribution, the processor, the Linux kernel and its modules."""

import re
from string import Template

import msgspec

from gemma3n_setup.checks.facts.evidence import (
    Line,
    Unknown,
    kernel_order,
    lines,
    lines_if_any,
    listed,
    listed_if_any,
    output,
    said_if_any,
    text,
    text_if_any,
)
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.profiles import knowledge

USUAL_LAYOUTS = {"debian", "ubuntu", "fedora", "rpm-ostree", "rhel", "arch", "suse", "gentoo"}
PACKAGE_MANAGERS = {"debian": "apt", "ubuntu": "apt", "arch": "pacman", "fedora": "dnf"}


class Release(msgspec.Struct, frozen=True):
    name: str
    # "id-version" and id, its own and those of the distributions that it is built on.
    lineage: list[str]
    supported: knowledge.Distribution | None

    @property
    def takes_kernel(self) -> bool:
        """Tell whether setup installs a Linux kernel on this distribution."""
        base = self.supported
        return bool(base and base.kernel and not set(base.with_own_kernel) & set(self.lineage))

    @property
    def package_manager(self) -> str:
        """Return "apt", "pacman" or "dnf", or "" for any other."""
        return next((PACKAGE_MANAGERS[n] for n in self.lineage if n in PACKAGE_MANAGERS), "")


class Package(msgspec.Struct, frozen=True):
    state: str
    version: str


def release(evidence: Evidence) -> Release:
    pairs = (line.text.partition("=") for line in lines(evidence, "os-release"))
    fields = {key: value.strip().strip("\"'") for key, _, value in pairs}
    own_id, number = fields.get("ID", "linux"), fields.get("VERSION_ID")
    name, family = fields.get("PRETTY_NAME", own_id), _family(own_id, fields.get("ID_LIKE", ""))
    if "/run/ostree-booted" in listed_if_any(evidence, "boot-loader"):
        # An image takes none of its base's package or boot loader commands.
        return Release(name, ["rpm-ostree"] if "fedora" in family else [], None)
    codename = fields.get("UBUNTU_CODENAME") or fields.get("DEBIAN_CODENAME")

    def describes_it(one: knowledge.Distribution) -> bool:
        if own_id in one.also_for:
            return True
        if one.id not in family or set(one.not_for) & set(family):
            return False
        return one.version in ("", number) if one.id == own_id else one.codename in ("", codename)

    base = next(filter(describes_it, knowledge.distributions()), None)
    # The base's remedies come before those of what the base itself is built on.
    bases = [f"{base.id}-{base.version}", base.id] if base else []
    lineage = list(dict.fromkeys([f"{own_id}-{number}", *bases, *family]))
    return Release(name, lineage, base)


def _family(own_id: str, claimed_bases: str) -> list[str]:
    """Return a system's id and those of its bases, without a base that it only resembles."""
    claimed = [own_id, *claimed_bases.split()]
    resembled = {one.id for one in knowledge.distributions() if set(one.unlike) & set(claimed)}
    return [name for name in claimed if name not in resembled]


def processor(evidence: Evidence) -> str:
    found = re.search(r"(?m)^model name\s*: (.*)", output(evidence, "cpuinfo").stdout)
    return found[1].strip() if found else "an unnamed processor"


def is_virtual_machine(evidence: Evidence) -> bool:
    return "hypervisor" in output(evidence, "cpuinfo").stdout.splitlines()


def is_wsl(evidence: Evidence) -> bool:
    return "-microsoft" in evidence.kernel_release.lower()


def require_usual_layout(evidence: Evidence, what: str) -> None:
    """Raise Unknown on a system, such as NixOS, where absence from /usr and /opt proves nothing."""
    own = release(evidence)
    if not USUAL_LAYOUTS & {*own.lineage}:
        raise Unknown(f"{own.name} may keep {what} anywhere")


def selinux_type(evidence: Evidence) -> str:
    """Return the SELinux type that the user's programs run as, or "" without SELinux."""
    return text_if_any(evidence, "selinux-type")


def has_tool(evidence: Evidence, name: str) -> bool | None:
    """Tell whether a program is on the user's PATH, or return None if that was not recorded."""
    if "tools" not in evidence.listings:
        return None
    return any(path.endswith(f"/{name}") for path in listed(evidence, "tools"))


def is_container(evidence: Evidence) -> bool:
    return bool(listed(evidence, "container"))


def is_application_container(evidence: Evidence) -> bool:
    """Tell whether this is Docker or Podman, and not a container that boots a whole system."""
    return any(path.endswith("env") for path in listed(evidence, "container"))


def memory_bytes(evidence: Evidence) -> int:
    return int(text(evidence, "meminfo").split()[1]) * 1024


def boot_options(evidence: Evidence, pattern: str) -> list[str]:
    return [word for word in text(evidence, "cmdline").split() if re.fullmatch(pattern, word)]


def boot_settings(evidence: Evidence, pattern: str) -> list[Line]:
    """Return the lines of the boot loader's settings that add a matching option."""
    settings = lines_if_any(evidence, "boot-settings")
    return [line for line in settings if any(re.fullmatch(pattern, w) for w in line.text.split())]


def blacklisting(evidence: Evidence, module: str) -> list[Line]:
    settings = lines_if_any(evidence, "module-settings")
    return [line for line in settings if line.text.split()[1:] == [module]]


def kernel_log(evidence: Evidence, pattern: str) -> list[str]:
    """Return the last few matching lines.

    Often only root may read the log, so none proves nothing.
    """
    return said_if_any(evidence, "kernel-log", pattern)[-3:]


def has_secure_boot(evidence: Evidence) -> bool:
    return bool(said_if_any(evidence, "secure-boot", r"^\s*1\s*$"))


def packages(evidence: Evidence) -> dict[str, Package]:
    from_dpkg = output(evidence, "packages").stdout.splitlines()
    rows = (row.split() for row in (*from_dpkg, *said_if_any(evidence, "rpm-packages", "")))
    return {row[0]: Package(row[1], row[2].rpartition(":")[2]) for row in rows if len(row) == 3}


def nvidia_packages_for_new_kernel(evidence: Evidence) -> list[str]:
    """Return what gives setup's kernel the ready-built NVIDIA modules that the running one has."""
    base = release(evidence).supported
    if base is None or not base.nvidia_modules:
        return []
    in_use = re.compile(rf"linux-modules-nvidia-(.+)-{re.escape(evidence.kernel_release)}")
    drivers = (found[1] for name in packages(evidence) if (found := in_use.fullmatch(name)))
    return [Template(base.nvidia_modules).substitute(driver=driver) for driver in drivers]


def module_files(evidence: Evidence, module: str) -> dict[str, str]:
    """Return the file that modprobe would load, for each installed kernel that has the module."""
    return {
        line.path.split("/")[-2]: line.text
        for line in lines(evidence, "modules")
        if f"/{module}.ko" in line.text
    }


def is_out_of_tree(evidence: Evidence, module: str) -> bool:
    file = module_files(evidence, module).get(evidence.kernel_release)
    return file is not None and not file.startswith("kernel/drivers/")


def is_loaded(evidence: Evidence, module: str) -> bool:
    return f"/sys/module/{module}" in listed(evidence, "loaded-modules")


def newer_kernel_with_npu_driver(evidence: Evidence) -> str | None:
    """Return a newer installed Linux kernel that has the NPU's driver.

    A half-installed one does not count, since booting it must never be advised.
    """
    unfinished = {name for name, entry in packages(evidence).items() if entry.state != "installed"}
    ready = [
        kernel
        for kernel in module_files(evidence, "amdxdna")
        if kernel_order(kernel) > kernel_order(evidence.kernel_release)
        and f"linux-image-{kernel}" not in unfinished
    ]
    return max(ready, key=kernel_order, default=None)
