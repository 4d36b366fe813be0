"""Does the work of the collection's action plugins, on the controller."""

import json
import shlex
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from gemma3n_setup.checks import live, proving, smoke_run
from gemma3n_setup.checks.collect import machine, second_opinions
from gemma3n_setup.checks.collect.bundle import collector_bundle
from gemma3n_setup.checks.diagnosis import Diagnosis, diagnose, profile_for
from gemma3n_setup.checks.facts import installed, system
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.goals import GEMMA3N, Goal, goal_named
from gemma3n_setup.checks.secrets import without_secrets_in
from gemma3n_setup.checks.snapshot import QUICK, Output, Snapshot, snapshot_of
from gemma3n_setup.checks.status import last_good
from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.inference.smoke.report import SmokeReport
from gemma3n_setup.profiles import knowledge
from gemma3n_setup.profiles.add_ons import tidied_names
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.ansible.pushing import profile_given, push_tool
from gemma3n_setup.provision.ansible.remote import Host
from gemma3n_setup.provision.bootstrap import tool_archive
from gemma3n_setup.provision.planner import passwords, reboots
from gemma3n_setup.provision.planner.plan import Plan
from gemma3n_setup.provision.planner.rounds import Round, next_round
from gemma3n_setup.provision.planner.second_kernel import failure_to_compile_for
from gemma3n_setup.provision.steps.catalogue import STEP_KINDS
from gemma3n_setup.provision.steps.kernel_request import KernelRequest
from gemma3n_setup.provision.steps.npu_kernel import smoke_failure

__all__ = ["Failure", "Host", "plan", "push_tool"]

# Ansible forks a worker for each host and task, and each would work these out again.
for prepare in (
    collector_bundle,
    tool_archive.own_digest,
    knowledge.chips,
    knowledge.distributions,
):
    prepare()


def plan(host: Host, given: dict[str, Any]) -> dict[str, Any]:
    """Examine a host and plan its next round. `given` holds the `plan` action's arguments."""
    goal = goal_named(given.get("goal", GEMMA3N.id))
    snapshots = _collect(host, given["users"])
    profile = (
        profile_given(given["profile"]) if given["profile"] else profile_for(snapshots[0], None)
    )
    profile = _with_add_ons(profile, given.get("add_ons", []))
    addresses = _stored_addresses(host, profile) if given["report"] == "none" else {}
    profile = passwords.unmasked(profile, addresses)
    try:
        request = msgspec.convert(given["npu_kernel"], KernelRequest)
    except msgspec.ValidationError as error:
        raise Failure(f"npu_kernel: {error}") from error
    if given.get("retry"):
        request = msgspec.structs.replace(request, retry=True)
    if failure := given["ready_made_failure"]:
        request = msgspec.structs.replace(request, ready_made_failure=failure, retry=False)
    for snapshot in snapshots if given["report"] == "full" else ():
        _add_smoke(host, snapshot, profile, goal)
        proving.add_proofs(snapshot, profile, goal, partial(_prove, host, snapshot, profile))
    diagnoses = [diagnose(snapshot, profile) for snapshot in snapshots]
    only = _steps(given["only"], given["skip"])
    this_round = next_round(
        diagnoses,
        request,
        given["applied"],
        only,
        given["skip"],
        given["given_up"],
        host.check_mode,
        addresses,
    )

    result: dict[str, Any] = msgspec.to_builtins(this_round)
    if given.get("will_reboot") and this_round.plan.can_reboot:
        result |= _decide_on_reboot(host, this_round)
    problem = result.pop("problem")
    if given["report"] != "none":
        if goal is not GEMMA3N:  # the plan above is the profile's, whatever the goal
            diagnoses = [diagnose(snapshot, profile, goal) for snapshot in snapshots]
        report = _report(diagnoses, this_round.plan, given["report"] == "quick", only is not None)
        return result | report | {"changed": False}
    return result | ({"failed": True, "msg": problem} if problem else {"changed": False})


def _decide_on_reboot(host: Host, this_round: Round) -> dict[str, Any]:
    """Apply the reboot policy to a host whose reboot is due, and say why if it stays up."""
    listing = f"{shlex.join(reboots.LIST_INHIBITORS)} || echo '{reboots.NO_INHIBITORS}'"
    blockers = reboots.blockers_in(host.run(["sh", "-c", listing]))
    if reason := reboots.why_not_now(this_round.plan, blockers):
        return {"may_reboot": False, "msg": f"note: Not rebooting, since {reason}."}
    return {}


def _stored_addresses(host: Host, profile: Profile) -> dict[str, str]:
    """Read the host's passwords.json, if the profile has an address that it could complete."""
    if not passwords.has_secret_address(profile):
        return {}
    stored = host.run(["sh", "-c", f"grep '' {shlex.quote(str(paths.PASSWORDS))} || echo {{}}"])
    try:
        return msgspec.json.decode(stored, type=passwords.Passwords).addresses
    except UNPARSABLE as error:
        raise Failure(f"{paths.PASSWORDS} is damaged. Delete it, and name the profile.") from error


def _with_add_ons(profile: Profile, names: list[str]) -> Profile:
    try:
        return msgspec.structs.replace(profile, add_ons=tidied_names([*profile.add_ons, *names]))
    except ValueError as error:
        raise Failure(f"gemma3n_add_ons: {error}.") from error


def _steps(only: list[str], skip: list[str]) -> list[str] | None:
    """Return the steps that a run is limited to, or None for all. Other tags are passed over."""
    if "gemma3n" in skip:
        return []
    if not only and not STEP_KINDS.keys() & skip:
        return None
    return [step for step in only or STEP_KINDS if step in STEP_KINDS and step not in skip]


def _collect(host: Host, users: list[str]) -> list[Snapshot]:
    try:
        answer = host.call(collector_bundle(), machine.__name__, "main", *users)
        return [snapshot_of(evidence) for evidence in json.loads(answer)]
    except (Failure, TypeError, *UNPARSABLE) as error:
        raise Failure(f"Cannot examine the host: {error}") from error


def _tool_for_user_of(snapshot: Snapshot, *arguments: str) -> list[str]:
    """Return a command for the host's copy of the tool. Root runs it as the snapshot's user."""
    tool = [str(paths.INSTALLED_PYTHON), "-I", "-B", "-m", "gemma3n_setup"]
    return ["env", f"SUDO_USER={snapshot.evidence.user.name}", *tool, *arguments]


def _prove(host: Host, snapshot: Snapshot, profile: Profile, name: str) -> Proof:
    answer = host.run(_tool_for_user_of(snapshot, *proving.arguments_for(name, profile)))
    try:
        return msgspec.json.decode(answer, type=Proof)
    except UNPARSABLE as error:
        raise Failure(f"the host's answer cannot be read: {error}") from error


def _add_smoke(host: Host, snapshot: Snapshot, profile: Profile, goal: Goal) -> None:
    snapshot.why_no_smoke = live.what_stops_smoke(snapshot, profile, goal)
    if snapshot.why_no_smoke:
        return
    flags = [*smoke_run.runtime_flags(profile, None), *smoke_run.only_flag(goal.only)]
    command = _tool_for_user_of(snapshot, "smoke", "--json", *flags)
    try:
        snapshot.smoke = msgspec.json.decode(host.run(command, good=(0, 1)), type=SmokeReport)
    except (Failure, *UNPARSABLE) as error:
        snapshot.why_no_smoke = f"not run: {error}"
    if smoke_failure(diagnose(snapshot, profile)):
        _add_npu_witness(host, snapshot, profile)


def _add_npu_witness(host: Host, snapshot: Snapshot, profile: Profile) -> None:
    """Ask xrt-smi validate whether the NPU kernel's failure is the machine's."""
    if wanted := live.wanted_opinions(snapshot, profile).get("npu"):
        asking = (second_opinions.__name__, "print_npu_opinion", snapshot.evidence.user.name)
        with suppress(Failure, *UNPARSABLE):
            answer = host.call(collector_bundle(), *asking, *wanted)
            snapshot.evidence.commands |= msgspec.json.decode(answer, type=dict[str, Output])


def _report(
    diagnoses: list[Diagnosis], planned: Plan, is_quick: bool, is_limited: bool
) -> dict[str, Any]:
    """Return one host's evidence and verdict, and where it stands in a rollout."""
    worst = max(diagnoses, key=lambda one: (len(one.by_cause("fail")), len(one.by_cause("warn"))))
    snapshot, evidence = worst.subject.snapshot, worst.subject.evidence
    snapshot.profile = worst.subject.profile.without_network()
    snapshot.goal = worst.goal.id
    if is_quick:
        snapshot.why_no_smoke = QUICK
    is_rebooting = bool(planned.having("pending-reboot"))
    is_stale = installed.tool_digest(evidence) != tool_archive.own_digest()
    has_work = bool(planned.having("needed")) or is_rebooting or (is_stale and not is_limited)
    needs_person = bool(planned.having("manual")) or bool(
        any(step.reboot for step in planned.steps) and reboots.why_not_now(planned)
    )
    state = "passed"
    if worst.verdict == "not-ready":
        state = "waiting" if is_limited or _only_waits_for_steps(planned, worst) else "failed"
    return {
        # One string, since Ansible would walk and tag every value of a dictionary.
        "snapshot": json.dumps(without_secrets_in(msgspec.to_builtins(snapshot))),
        "verdict": worst.verdict,
        "root_causes": list(worst.by_cause("fail")),
        "state": state,
        "last_good_record": last_good.text_for(worst),
        "ready_made_failure": failure_to_compile_for(diagnoses[0], planned),
        "has_work": has_work and not planned.refusal,
        # A canary that still waits for its reboot stays the canary.
        "rollout_rank": 2 if needs_person else int(not is_rebooting),
        "tool_packages": _tool_packages(worst) if is_stale else [],
    }


def _only_waits_for_steps(planned: Plan, diagnosis: Diagnosis) -> bool:
    """Tell whether a host only waits for a step. A failed inference is never just a wait."""
    inferences = ("smoke", *diagnosis.subject.snapshot.proofs)
    has_failed = any(diagnosis.findings[name].status == "fail" for name in inferences)
    return bool(planned.steps) and not has_failed


def _tool_packages(diagnosis: Diagnosis) -> list[str]:
    try:
        base = system.release(diagnosis.subject.evidence).supported
    except Unknown:
        return []
    return base.venv if base else []
