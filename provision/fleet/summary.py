"""Groups hosts by cause, and finds those that differ from their peers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

import msgspec

from gemma3n_setup.checks.diagnosis import parsing_evidence
from gemma3n_setup.checks.facts import rocm, serving, stack, xrt
from gemma3n_setup.checks.facts.evidence import Unknown, version
from gemma3n_setup.checks.goals import GEMMA3N
from gemma3n_setup.checks.remedies import Fix, general_fix
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.profiles.causes import causes
from gemma3n_setup.provision.fleet.order import by_name
from gemma3n_setup.provision.fleet.results import HostResult
from gemma3n_setup.provision.steps.update import version_present

Hosts = Mapping[str, HostResult]
ABSENT, UNKNOWN = "none", "unknown"


class Group(msgspec.Struct):
    cause: str
    title: str
    kind: Literal["root", "warning"]
    hosts: list[str]
    remedy: Fix


class Outliers(msgspec.Struct):
    hardware: str
    what: str
    usual: str
    hosts: dict[str, str]
    # Set for the Linux kernel, which is compared only within one release of a distribution.
    distribution: str | None = None


class Drift(msgspec.Struct):
    # The steps that each host's own profile still calls for.
    profile: dict[str, list[str]]
    peers: list[Outliers]


def groups_of(hosts: Hosts) -> list[Group]:
    """Return a group of hosts for each cause: root causes first, and then by size."""
    members: dict[tuple[Literal["root", "warning"], str], dict[str, Fix]] = defaultdict(dict)
    for name, host in by_name(hosts).items():
        for check in host.report.checks:
            if check.cause and check.remedy:
                kind: Literal["root", "warning"] = "root" if check.status == "fail" else "warning"
                members[kind, check.cause].setdefault(name, check.remedy)
    groups = [
        Group(
            cause, causes()[cause].title, kind, list(fixes), _common_fix(cause, [*fixes.values()])
        )
        for (kind, cause), fixes in members.items()
    ]
    return sorted(groups, key=lambda group: (group.kind, -len(group.hosts), group.cause))


def _common_fix(cause: str, fixes: list[Fix]) -> Fix:
    """Return one remedy for a group, with only the commands that suit every host in it."""
    first = fixes[0]
    if any(fix.summary != first.summary for fix in fixes):
        first = general_fix(cause)
    commands = [line for line in first.commands if all(line in fix.commands for fix in fixes)]
    return msgspec.structs.replace(
        first,
        commands=commands if commands == first.commands else [],
        by_setup=all(fix.by_setup for fix in fixes),
    )


def hardware_name(host: HostResult) -> str:
    npu, igpu = host.report.hardware.npu, host.report.hardware.igpu
    return f"{npu.family if npu else 'no NPU'}, {igpu.gfx if igpu else 'no iGPU'}"


def versions_of(host: HostResult) -> dict[str, str]:
    evidence, npu = host.snapshot.evidence, host.report.hardware.npu

    def newest(versions: Callable[[Evidence], list[str]]) -> str:
        with suppress(Unknown), parsing_evidence():
            return max(versions(evidence), key=version, default=ABSENT) or UNKNOWN
        return UNKNOWN

    return {
        "kernel": evidence.kernel_release,
        "firmware": (npu and npu.firmware) or UNKNOWN,
        "xrt": newest(lambda found: [one.version for one in xrt.installations(found)]),
        "rocm": newest(lambda found: [one.version for one in rocm.installations(found)]),
    }


def worst_first(hosts: Hosts) -> dict[str, HostResult]:
    """Return the broken hosts, then those with a warning, then the unproven, then the rest."""

    def rank(item: tuple[str, HostResult]) -> int:
        report = item[1].report
        if report.root_causes or report.warnings:
            return 0 if report.root_causes else 1
        return 3 if report.verdict == "ready" else 2

    return dict(sorted(by_name(hosts).items(), key=rank))


def service_of(host: HostResult) -> str:
    """Return the state of the host's service as systemd words it, and a fall back to the CPU."""
    with suppress(Unknown), parsing_evidence():
        unit = serving.unit(host.snapshot.evidence)
        if unit is None:
            return ABSENT
        return f"{unit.state}, on the CPU" if serving.FALLEN_BACK in unit.status else unit.state
    return UNKNOWN


def tool_of(host: HostResult) -> str:
    """Return the version of the host's own copy of the tool."""
    evidence = host.snapshot.evidence
    if "tool-digest" in evidence.files and not evidence.files["tool-digest"]:
        return ABSENT
    return version_present(evidence)[:40] or UNKNOWN


def drift_of(hosts: Hosts) -> Drift:
    lacking = {
        name: [step.id for step in host.plan.steps if step.role and not step.decided_afterwards]
        for name, host in by_name(hosts).items()
        if host.report.goal == GEMMA3N.id  # a profile is for Gemma 3n
    }
    values: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for name, host in by_name(hosts).items():
        release = stack.part_of(host.snapshot.evidence, stack.DISTRIBUTION) or UNKNOWN
        for what, value in versions_of(host).items():
            if value != UNKNOWN:
                values[hardware_name(host), what, release if what == "kernel" else ""][name] = value
    peers = []
    for (hardware, what, release), by_host in sorted(values.items()):
        counts = Counter(by_host.values())
        # In a tie, the newer is taken for the usual one.
        usual = max((count, version(value), value) for value, count in counts.items())[2]
        if odd := {name: value for name, value in by_host.items() if value != usual}:
            peers.append(Outliers(hardware, what, usual, odd, release or None))
    return Drift({name: steps for name, steps in lacking.items() if steps}, peers)
