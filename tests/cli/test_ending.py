"""What setup says while it runs, and at its end."""

import io

import pytest
from rich.console import Console

from gemma3n_setup.checks.history import TaskFailure
from gemma3n_setup.cli.commands.setup import _flags_to_repeat
from gemma3n_setup.cli.render.ending import draw_ending
from gemma3n_setup.cli.render.progress import StepProgress
from gemma3n_setup.provision.ansible.running import Event
from gemma3n_setup.provision.local.outcome import Ending
from gemma3n_setup.provision.planner.plan import Plan
from tests.machines import Synthetic, ready


def shown(ending, flags=""):
    ending.settle()
    page = io.StringIO()
    Console(file=page, width=200).print(draw_ending(ending, flags=flags))
    return page.getvalue()


def failure(optional_step=""):
    return TaskFailure("Check", "a download failed", "404", "Try later.", optional_step)


def test_the_advice_after_a_failure_repeats_the_flags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = _flags_to_repeat("my own.toml", ["iron"], "ada", None, None, None)
    advice = f"gemma3n-setup setup --profile '{tmp_path}/my own.toml' --with iron --user ada"
    assert advice in shown(Ending(failure=failure()), flags)
    assert _flags_to_repeat("minimal", None, None, None, None, None) == "--profile minimal"


@pytest.mark.parametrize("needs_login", [True, False])
def test_a_new_login_is_advised_only_when_one_is_needed(needs_login):
    ending = Ending(changed=["Install llama.cpp"], needs_login=needs_login)
    assert ("Log out" in shown(ending)) == needs_login


def test_an_optional_failure_is_reported_and_does_not_hide_the_reboot():
    awaiting = Synthetic().installed_kernel("7.3.4").plan().having("pending-reboot")
    waiting = Ending(failure=failure("rocm"), plan=Plan(profile="default", steps=awaiting))
    text = shown(waiting)
    assert ("went on without rocm" in text, "Reboot, then" in text) == (True, True)
    finished = Ending(failure=failure("rocm"), plan=Plan(profile="default"))
    finished.settle()
    assert (waiting.outcome, finished.outcome, finished.is_complete) == ("waiting", "failed", True)


def test_only_ready_ends_with_what_to_do_next():
    assert "gemma3n-setup serve" in shown(Ending(doctor=ready().report())).partition("READY")[2]
    assert "What to do next" not in shown(Ending(doctor=ready().quick().report()))


def test_progress_counts_the_steps_across_rounds():
    said, plan = [], Synthetic().plan()
    progress, total = StepProgress(said.append), len(plan.having("needed"))
    progress(Event("plan", plan=plan, steps=["kernel", "xrt"]))
    for step in ("kernel", "tuning", "xrt"):  # Ansible announces skipped steps too
        progress(Event("step", task=step))
    progress(Event("task", task="Install XRT"))
    plan.steps = plan.steps[2:]
    progress(Event("plan", plan=plan, steps=["rocm"]))
    progress(Event("step", task="rocm"))
    progress(Event("task", task="Install ROCm"))
    assert said == [f"[2/{total}] Install XRT", f"[3/{total}] Install ROCm"]


def test_the_plan_shows_each_download_and_the_total(cli):
    text = cli("plan", "--from", "example:phoenix-fresh").stdout
    assert "Download: npu1-xclbin, 66 kB, MIT." in text
    assert "MB in all" in text
    assert "afterwards" not in text
