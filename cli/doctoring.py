"""Carries out the `doctor` command, once its flags have been checked."""

from pathlib import Path

from gemma3n_setup.checks.diagnosis import Diagnosis, diagnose, profile_for
from gemma3n_setup.checks.facts.stack import record_of
from gemma3n_setup.checks.goals import goal_named, goal_saved_in
from gemma3n_setup.checks.report import Report
from gemma3n_setup.checks.snapshot import Snapshot, load_snapshot, snapshot_of
from gemma3n_setup.checks.status import last_good, last_verdict
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.doctor_flags import Flags, Format
from gemma3n_setup.cli.examining import run_tests, shareable, snapshot_for
from gemma3n_setup.cli.head_start import HeadStart
from gemma3n_setup.cli.render.report import draw_report
from gemma3n_setup.common import users
from gemma3n_setup.common.files import write_for_caller
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.planner.report import report_on


def carry_out(flags: Flags, error_seen: str | None, examination: HeadStart | None) -> int:
    """Judge this machine, or a snapshot if there is no `examination`. Return the exit status."""
    named_goal = None if flags.goal is None else goal_named(flags.goal)
    since = None if flags.since is None else record_of(load_snapshot(flags.since))
    if examination:
        with terminal.working("Examining this machine"):
            snapshot = snapshot_of(examination.evidence())
    else:
        snapshot = snapshot_for(flags.replay, flags.user)
    snapshot.since = since or snapshot.since
    goal = named_goal or goal_saved_in(snapshot)
    profile = options.with_server(profile_for(snapshot, flags.profile), flags.llama_server)

    if examination:
        if flags.llama_server or flags.npu_kernel:
            _require_given_parts(flags, profile, snapshot)
        if flags.fix and (status := _fix(diagnose(snapshot, profile, goal), flags)) is not None:
            return status
        model = _model_for(flags.model, examination.user)
        run_tests(snapshot, profile, examination.user, flags.npu_kernel, flags.quick, model, goal)

    diagnosis = diagnose(snapshot, profile, goal)
    report = report_on(diagnosis, error_seen)
    # A trial of other parts says nothing about the machine as it is set up.
    if examination and not (flags.profile or flags.llama_server or flags.npu_kernel or flags.model):
        last_verdict.remember(report)
        last_good.remember(diagnosis)
    _show(report, diagnosis, flags, error_seen)
    return report.exit_status(flags.must_be_ready)


def _require_given_parts(flags: Flags, profile: Profile, snapshot: Snapshot) -> None:
    """Refuse a --llama-server that cannot be run, or an --npu-kernel for another chip."""
    from gemma3n_setup.checks import smoke_run
    from gemma3n_setup.inference.npu.kernel import load_kernel

    if flags.llama_server:
        smoke_run.find_server(profile)
    if flags.npu_kernel:
        smoke_run.require_fitting(load_kernel(flags.npu_kernel), snapshot.evidence)


def _fix(diagnosis: Diagnosis, flags: Flags) -> int | None:
    from gemma3n_setup.cli.commands.fix import fix_causes

    as_json = flags.form is Format.JSON
    return fix_causes(diagnosis, flags.quick, flags.must_be_ready, flags.yes, flags.reboot, as_json)


def _model_for(name: str | None, user: users.User) -> Path | str:
    """Return the model for the smoke inference. The doctor never downloads one."""
    if not name:
        return ""
    from gemma3n_setup.cli.obtaining import model_here
    from gemma3n_setup.profiles.models import anchored_name

    anchored = anchored_name(name)
    is_theirs = users.is_someone_else(user) and not anchored.startswith("/")
    return anchored if is_theirs else model_here(anchored).file.path


def _show(report: Report, diagnosis: Diagnosis, flags: Flags, error_seen: str | None) -> None:
    snapshot = diagnosis.subject.snapshot
    is_shared = flags.save or flags.form is Format.MARKDOWN
    shared = shareable(diagnosis, is_local=not flags.replay) if is_shared else snapshot
    if flags.save:
        from gemma3n_setup.checks.bug_report.saving import as_file

        write_for_caller(flags.save, as_file(shared))
        terminal.tell(f"Saved a redacted snapshot as {flags.save}.")
    if flags.form is Format.TEXT:
        terminal.out.print(draw_report(report), crop=False)
        return
    if flags.form is Format.MARKDOWN:
        text = _markdown(shared, error_seen)
    elif flags.form is Format.PROMETHEUS:
        from gemma3n_setup.checks.metrics import as_metrics

        text = as_metrics(report, snapshot)
    else:
        text = terminal.as_json_line(report)
    if flags.output:
        write_for_caller(flags.output, text.encode())
    else:
        print(text, end="", flush=True)


def _markdown(redacted: Snapshot, error_seen: str | None) -> str:
    """Judge a redacted snapshot afresh. The error orders its causes, and is not itself shown."""
    from gemma3n_setup.checks.bug_report.markdown import as_markdown

    diagnosis = diagnose(redacted, profile_for(redacted, None), goal_saved_in(redacted))
    return as_markdown(report_on(diagnosis, error_seen), redacted)
