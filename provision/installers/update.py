"""Tries a new copy of the tool before it is used, and clears the earlier one away afterwards."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from gemma3n_setup.checks import live, smoke_run
from gemma3n_setup.checks.goals import GEMMA3N, GOALS, Goal
from gemma3n_setup.common import paths, process, users
from gemma3n_setup.common.activity import processes
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.profiles.runtime_builds import allowed_builds
from gemma3n_setup.provision.bootstrap import copies, root_copy, updating
from gemma3n_setup.provision.installers.system_runtime import install_or_mend


def try_out(profile: Profile, user: users.User, tell: Callable[[str], None]) -> None:
    """Install this copy's llama.cpp beside the old, and fail if the new pair does worse."""
    before = _runtimes()
    try:
        if before and not profile.llama_server:
            install_or_mend(profile, tell, check_only=False)
        _require_no_worse(profile, user)
    except Failure:
        for added in _runtimes() - before:
            shutil.rmtree(added)
        raise


def _require_no_worse(profile: Profile, user: users.User) -> None:
    """Run the smoke inference as far as the machine allows. A broken machine can still update."""
    snapshot = live.take_snapshot(user)
    goals = (GEMMA3N, GOALS["igpu"])
    goal = next((one for one in goals if not live.what_stops_smoke(snapshot, profile, one)), None)
    if goal is None:
        return
    # The user's login would go by the stored profile, which is still the old one.
    with suppress(Failure):  # it is only in the user's cache, where that login finds it
        profile = replace(profile, llama_server=str(smoke_run.find_server(profile)))
    try:
        report = smoke_run.smoke_as(user, profile, None, *smoke_run.only_flag(goal.only))
        stage = report.first_failure
        complaint = f"its smoke inference failed at {stage.name}: {stage.detail}" if stage else ""
    except Failure as failure:
        complaint = f"its smoke inference did not run. {failure}"
    if complaint and not _fails_with_current_copy(user, goal):
        raise Failure(" ".join(complaint.split())[:500])


def _fails_with_current_copy(user: users.User, goal: Goal) -> bool:
    smoke = [str(paths.INSTALLED_PYTHON), "-I", "-B", "-m", "gemma3n_setup", "smoke"]
    command = users.in_fresh_login(user, [*smoke, *smoke_run.only_flag(goal.only)])
    return process.run(command, smoke_run.SMOKE_SECONDS).status == 1


def finish(profile: Profile) -> None:
    """Remove the earlier copies and runtimes, and leave the service running on none of them."""
    pinned = {build.folder_name for build in allowed_builds(replace(profile, runtime="auto"))}
    chosen = Path(profile.llama_server or "/")
    earlier = [one for one in _runtimes() if one.name not in pinned and one not in chosen.parents]
    needs_restart = _service_uses_any([*earlier, *_earlier_copies()])
    for runtime in earlier:
        shutil.rmtree(runtime)
    if needs_restart and (complaint := updating.restart_service()):
        raise Failure(f"The service did not start again: {complaint}")
    copies.remove_others(keep=[root_copy.TOOL / root_copy.GIVEN_KERNEL, *_running_copies()])
    paths.UPDATE_UNFINISHED.unlink()


def _runtimes() -> set[Path]:
    return set(paths.RUNTIMES.glob("llama.cpp-*"))


def _earlier_copies() -> set[Path]:
    return {paths.INSTALLED_PYTHON.parents[1], *paths.COPIES.glob("*")} - {copies.current()}


def _running_copies() -> list[Path]:
    """Return the copies that a chat or a playbook is running from, and may yet import from."""
    programs = {processes.read(pid, "cmdline").partition("\0")[0] for pid in processes.all_pids()}
    return [copy for copy in paths.COPIES.glob("*") if str(copies.python_of(copy)) in programs]


def _service_uses_any(folders: list[Path]) -> bool:
    commands = (processes.read(pid, "cmdline") for pid in processes.in_unit(updating.SERVICE))
    return any(f"{folder}/" in command for command in commands for folder in folders)
