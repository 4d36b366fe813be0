"""Adds to an application's check what only an add-on has: being asked for, and a proof."""

from collections.abc import Callable

from msgspec.structs import replace

from gemma3n_setup.checks.facts import add_ons as facts
from gemma3n_setup.checks.facts import npu
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.rules import logs
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, passed, warned
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.profiles.add_ons import add_ons

Rule = Callable[[Subject], Outcome]


def as_add_on(name: str, check_application: Rule) -> Rule:
    """Return the rule for an add-on, given the one for the application wherever it came from."""

    def check(subject: Subject) -> Outcome:
        is_wanted = name in subject.profile.wanted_add_ons
        if is_wanted and (reason := why_not_on_this_chip(name, subject)):
            return warned("xdna1-unsupported-by-runtime", reason)
        if is_wanted and (lack := _what_is_lacking(name, subject)):
            return warned(f"{name}-missing", lack)
        proof = subject.snapshot.proofs.get(name)
        if proof is None:
            return check_application(subject)
        if proof.status == "fail":
            return replace(_fault_in(proof), status="fail" if is_wanted else "warn")
        return _beside_proof(name, proof, check_application, subject)

    return check


def why_not_on_this_chip(name: str, subject: Subject) -> str:
    chip, add_on = npu.required(subject.evidence).chip, add_ons()[name]
    if chip.architecture in add_on.architectures:
        return ""
    return f"{add_on.title} needs an XDNA 2 NPU, and a {chip.family} has XDNA 1"


def can_prove(name: str, subject: Subject) -> bool:
    """Tell whether all that an add-on's proof runs is here."""
    evidence = subject.evidence
    if npu.find(evidence) is None or why_not_on_this_chip(name, subject):
        return False
    if name == "iron":  # our example may not suit the compiler in another environment
        return facts.has_our_iron(evidence)
    has_model = facts.npu_model(evidence, subject.profile) in facts.npu_models(evidence)
    if name == "lemonade":  # a user's own may be for the iGPU alone
        is_for_npu = facts.has_our_lemonade_settings(evidence) or name in subject.profile.add_ons
        return has_model and is_for_npu and facts.has_lemonade(evidence)
    return has_model


def _what_is_lacking(name: str, subject: Subject) -> str:
    evidence, profile = subject.evidence, subject.profile
    if name == "lemonade":
        return "" if facts.has_lemonade(evidence) else "Lemonade is not installed"
    if name == "iron":
        is_here = facts.has_our_iron(evidence) or facts.has_users_own_iron(evidence)
        return "" if is_here else f"{evidence.user.name} has no environment with AMD's compiler"
    tag = facts.npu_model(evidence, profile)
    no_model = "" if tag in facts.npu_models(evidence) else f"FastFlowLM does not have {tag}"
    return facts.why_install_flm(evidence, profile) or no_model


def _fault_in(proof: Proof) -> Outcome:
    seen = proof.describe("the NPU")
    if proof.ran_there == "not-used":
        return warned("npu-not-used", "it answers without the NPU", seen)
    return logs.sharpened(warned("add-on-failed", "its proof failed", seen), proof.detail)


def _beside_proof(name: str, proof: Proof, check_application: Rule, subject: Subject) -> Outcome:
    """Return the application's own fault if it has one, and otherwise what the proof showed."""
    try:
        outcome = check_application(subject)
    except Unknown as unknown:
        outcome = Outcome("unknown", str(unknown))
    if outcome.cause:
        return outcome
    if proof.status == "not-run":
        return Outcome("unknown", f"not proven: {proof.detail}")
    return passed(f"{proof.describe('the NPU')}. {add_ons()[name].tested}")
