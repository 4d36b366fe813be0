"""Finds processes, and the accelerators' device nodes that they hold open."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")
NPU_NODES, GPU_NODES, ROCM_NODE = "/dev/accel/", "/dev/dri/", "/dev/kfd"
# PROC_PID_INIT_INO, which Linux gives to the first pid namespace and to no other.
HOSTS_PID_NAMESPACE = "pid:[4026531836]"


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir(PROC) if name.isdigit()}  # noqa: PTH208


def read(pid: int, name: str) -> str:
    """Return one of a process's files, or "" if it has ended or is closed to us."""
    try:
        with open(f"{PROC}/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall().decode(errors="replace")
    except OSError:
        return ""


def _state_and_parent(pid: int) -> list[str]:
    # The name before these fields may itself hold spaces and brackets.
    return read(pid, "stat").rpartition(")")[2].split()[:2]


def is_alive(pid: int) -> bool:
    """Tell whether a process exists, and is no zombie, which has closed all that it held."""
    return _state_and_parent(pid)[:1] not in ([], ["Z"], ["X"])


def family_of(pid: int) -> set[int]:
    """Return a process and its descendants, or nothing if it has ended."""
    children, living = defaultdict(list), all_pids()
    for other in living:
        if fields := _state_and_parent(other):
            children[int(fields[1])].append(other)
    family = [pid] if pid in living else []
    for member in family:
        family += children.pop(member, [])
    return set(family)


def in_unit(unit: str) -> set[int]:
    """Return the processes of a systemd unit. A name without a suffix is a service's."""
    name = unit if "." in unit else f"{unit}.service"
    return {pid for pid in all_pids() if name in read(pid, "cgroup").replace("\n", "/").split("/")}


def owner_of(pid: int) -> int | None:
    """Return a process's effective user id, or None if it has ended."""
    _, found, rest = read(pid, "status").partition("\nUid:")
    return int(rest.split()[1]) if found else None


def open_nodes(pid: int, among: Iterable[str] | None = None) -> dict[str, str] | None:
    """Return a process's descriptors of accelerators, with their nodes, if we may look.

    With `among`, only those descriptors are looked at.
    """
    nodes = {}
    try:
        folder = os.open(f"{PROC}/{pid}/fd", os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None
    try:
        for descriptor in os.listdir(folder) if among is None else among:  # noqa: PTH208
            try:
                target = os.readlink(descriptor, dir_fd=folder)
            except FileNotFoundError:
                continue  # closed meanwhile
            if target.startswith((NPU_NODES, GPU_NODES, ROCM_NODE)):
                nodes[descriptor] = target
    except OSError:
        return None
    finally:
        os.close(folder)
    return nodes


def sees_hosts_pids() -> bool:
    """Tell whether our pids are those by which a driver knows processes. A container's are not."""
    with suppress(OSError):
        return str((PROC / "self/ns/pid").readlink()) == HOSTS_PID_NAMESPACE
    return True  # this Linux kernel has no pid namespaces
