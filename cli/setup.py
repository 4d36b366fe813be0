"""gemma3n-setup setup: the part that runs before sudo."""

import sys

import typer

from gemma3n_setup.checks import live
from gemma3n_setup.checks.diagnosis import diagnose, profile_for
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.doctor import snapshot_for
from gemma3n_setup.cli.ending import Ending, end_setup
from gemma3n_setup.cli.render.plan import draw_plan
from gemma3n_setup.common import users
from gemma3n_setup.inference.npu.kernel import load_kernel
from gemma3n_setup.profiles.network import with_callers_network
from gemma3n_setup.provision.elevate import continue_as_root
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.request import kernel_request, request_for


def setup(
    profile: options.ProfileName = None,
    user: options.UserName = None,
    yes: options.Yes = False,
    npu_kernel: options.NpuKernel = None,
    retry: options.Retry = False,
    llama_server: options.LlamaServer = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the plan, install the stack as root, and end with the doctor. Safe to run again."""
    subject, snapshot = users.subject(user), snapshot_for(None, user)
    chosen = options.with_server(profile_for(snapshot, profile), llama_server)
    if chosen.llama_server:
        live.find_server(chosen)
    kernel = load_kernel(npu_kernel) if npu_kernel else None
    wanted = kernel_request(kernel, retry, snapshot.evidence)
    plan = make_plan([diagnose(snapshot, chosen)], wanted)

    # Only root can see another user's session, and so what that user lacks.
    if plan.refusal or not (plan.having("needed") or snapshot.evidence.session_error):
        raise typer.Exit(end_setup(Ending(plan=plan), chosen, subject, as_json))
    (terminal.err if as_json else terminal.out).print(draw_plan(plan))
    terminal.require_consent("Apply this plan as root?", yes)
    request = request_for(subject, with_callers_network(chosen), wanted, as_json, sys.argv[0])
    raise typer.Exit(continue_as_root(request, kernel))
