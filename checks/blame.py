"""Says when a fault must be the application's own, and gathers what its makers will ask for."""

from gemma3n_setup.checks.diagnosis import Diagnosis
from gemma3n_setup.checks.facts import package_log, versions
from gemma3n_setup.checks.goals import GOALS, Goal
from gemma3n_setup.checks.report import ApplicationFault, SymptomReport, one_line
from gemma3n_setup.checks.rules.graph import APPLICATIONS

# These have no cure on the machine, other than another version of the application.
BUGS = (
    "runtime-regression",
    "decode-wrong-result",
    "runtime-too-old",
    "app-files-misplaced",
    "add-on-failed",
    "npu-not-used",
)
CHANGES_SHOWN = 8


def application_fault(
    diagnosis: Diagnosis, symptom: SymptomReport | None
) -> ApplicationFault | None:
    """Return the application that fails on a proven platform, if there is one."""
    if diagnosis.findings[diagnosis.goal.proof].status != "pass":
        return None
    goal = _found_failing(diagnosis)
    if goal is None and symptom and _leaves_only_the_application(symptom):
        goal = (
            diagnosis.goal
            if diagnosis.goal.is_application
            else GOALS.get(symptom.application or "")
        )
    if goal is None or not _is_proof_for(goal, diagnosis.goal):
        return None
    evidence = diagnosis.subject.evidence
    copies = (one for one in versions.applications(evidence) if one.application == goal.id)
    return ApplicationFault(
        application=goal.id,
        title=goal.title,
        versions=[one_line(str(copy)) for copy in copies],
        recent_changes=[one_line(one) for one in package_log.changes(evidence)[:CHANGES_SHOWN]],
        tracker=goal.tracker,
    )


def _found_failing(diagnosis: Diagnosis) -> Goal | None:
    findings = (diagnosis.findings[check.id] for check in APPLICATIONS)
    failing = (one for one in findings if one.is_shown and one.outcome.cause in BUGS)
    return next((GOALS[one.check.id] for one in failing if not one.blocked_by), None)


def _leaves_only_the_application(symptom: SymptomReport) -> bool:
    """Tell whether nothing on the machine explains an error, and nothing else is likely to."""
    if symptom.explained_by or symptom.layer is None:
        return False
    still_open = [one for one in symptom.candidates if one.standing == "open"]
    return not still_open or still_open[0].cause in BUGS or still_open[0].strength == "possible"


def _is_proof_for(application: Goal, judged: Goal) -> bool:
    """Tell whether the judged goal's proof covers the platform that an application runs on."""
    return application.proof == judged.proof and {*application.devices} <= {*judged.devices}
