"""Runs the proofs of the add-ons and of the service, where nothing is known to stop them."""

import os
from collections.abc import Callable, Collection

import msgspec

from gemma3n_setup.checks.diagnosis import Diagnosis, diagnose
from gemma3n_setup.checks.goals import GEMMA3N, Goal
from gemma3n_setup.checks.rules.add_ons import can_prove
from gemma3n_setup.checks.snapshot import Snapshot
from gemma3n_setup.common import process, users
from gemma3n_setup.common.errors import UNPARSABLE, Failure
from gemma3n_setup.common.itself import own_command
from gemma3n_setup.common.text import last_line
from gemma3n_setup.inference.proofs.record import SERVICE, Proof
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.profile import Profile

SECONDS = 1800
# A proof on a broken device would only repeat the fault, or hang on it.
MUST_NOT_FAIL = ("driver", "firmware", "npu-access", "memlock", "smoke")


def add_proofs(
    snapshot: Snapshot,
    profile: Profile,
    goal: Goal,
    run: Callable[[str], Proof],
    also: Collection[str] = (),
) -> None:
    """Run each proof that is due, and record it. `also` names add-ons beyond the profile's."""
    for name in due(diagnose(snapshot, profile, goal), also):
        try:
            snapshot.proofs[name] = run(name)
        except (Failure, OSError) as error:
            snapshot.proofs[name] = Proof("not-run", str(error))


def due(diagnosis: Diagnosis, also: Collection[str] = ()) -> list[str]:
    """Return the proofs to run: the goal's, or else those of the profile's add-ons and service."""
    findings, subject = diagnosis.findings, diagnosis.subject
    if any(findings[check].outcome.status == "fail" for check in MUST_NOT_FAIL):
        return []
    is_general = diagnosis.goal is GEMMA3N
    asked = {*subject.profile.wanted_add_ons, *also} if is_general else {diagnosis.goal.id}
    names = [name for name in add_ons() if name in asked and can_prove(name, subject)]
    if is_general and findings[SERVICE].status == "pass":
        names.append(SERVICE)
    return [one for one in names if not (findings[one].blocked_by or findings[one].outcome.cause)]


def prove(name: str, profile: Profile, user: users.User) -> Proof:
    """Run one proof as the user, since root's access proves nothing."""
    if not users.is_someone_else(user):
        from gemma3n_setup.inference.proofs import fastflowlm, iron, lemonade, service

        modules = {"fastflowlm": fastflowlm, "lemonade": lemonade, "iron": iron, SERVICE: service}
        proof: Proof = modules[name].prove(profile)
        return proof
    if os.geteuid() != 0:
        raise Failure(f"Only root can run it as {user.pw_name}")
    command = [*own_command(), *arguments_for(name, profile)]
    done = process.run(users.in_fresh_login(user, command), SECONDS)
    try:
        return msgspec.json.decode(last_line(done.stdout), type=Proof)
    except UNPARSABLE:
        raise Failure(f"It gave no result as {user.pw_name}: {done.complaint()}") from None


def arguments_for(name: str, profile: Profile) -> list[str]:
    """Return the arguments with which the tool runs one proof, and prints it as JSON."""
    return ["internal", "prove", name, f"--npu-model-tag={profile.fastflowlm.model}"]
