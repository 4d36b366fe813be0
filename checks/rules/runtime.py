"""Judges whether llama.cpp is installed, and whole."""

from gemma3n_setup.checks.facts.evidence import listed
from gemma3n_setup.checks.facts.runtime import damaged_files, sound_build
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, failed, passed, warned
from gemma3n_setup.profiles.runtime_builds import RUNTIME_VARIABLE, allowed_builds

FILES_SHOWN = 3


def check_runtime(subject: Subject) -> Outcome:
    evidence, profile = subject.evidence, subject.profile
    if profile.llama_server:
        return passed(f"your own, {profile.llama_server}")
    in_system = sound_build(evidence, "system-runtime", profile)
    for build in allowed_builds(profile):
        if build == in_system:
            return passed(str(build))
        if damage := damaged_files(evidence, "system-runtime", build):
            return failed("runtime-damaged", f"{build} is damaged", *_describe_damage(damage))
    if cached := sound_build(evidence, "user-runtime", profile):
        shortfall = f"{cached} is only in a user's cache"
        return passed(f"{cached}, in the user's cache").lacking(shortfall)
    for build in allowed_builds(profile):
        if damage := damaged_files(evidence, "user-runtime", build):
            summary = f"{build} is only in the user's cache, and is damaged"
            return warned("runtime-missing", summary, *_describe_damage(damage))
    if profile.runtime == "auto" and (earlier := listed(evidence, "system-runtime")):
        return warned("runtime-outdated", "setup's llama.cpp is not the pinned one", *earlier[:1])
    if profile.runtime == "auto":
        return warned("runtime-missing", "llama.cpp is not installed")
    summary = f"{allowed_builds(profile)[0]} is not installed"
    way_out = f"it was chosen; {RUNTIME_VARIABLE}=auto gemma3n-setup setup allows either build"
    return warned("runtime-missing", summary, way_out)


def _describe_damage(damage: list[str]) -> list[str]:
    return [f"{file} is missing or altered" for file in damage[:FILES_SHOWN]]
