"""Defines the `bench` command."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from gemma3n_setup.checks import glance
from gemma3n_setup.cli import options, terminal
from gemma3n_setup.cli.running import accelerators_if_present, prepare, warn, warn_of_power_saving
from gemma3n_setup.common.errors import Exit, message_of

if TYPE_CHECKING:
    from gemma3n_setup.inference.deployment import Deployment
    from gemma3n_setup.inference.speed.bench import BenchReport


class Device(StrEnum):
    CPU = "cpu"
    IGPU = "igpu"
    BOTH = "npu+igpu"
    NPU = "npu"


def bench(
    model: options.Model = None,
    devices: Annotated[
        list[Device] | None,
        Option("--device", help="Repeat it for several. Default: all that are installed."),
    ] = None,
    prompt_tokens: options.PromptTokens = 256,
    decode_tokens: options.DecodeTokens = 32,
    repeats: options.Repeats = 3,
    energy_seconds: Annotated[
        int,
        Option(
            min=0, max=600, help="How long each run keeps up each phase, for joules. 0 skips it."
        ),
    ] = 10,
    bandwidth: Annotated[
        float | None,
        Option(min=1, max=10_000, metavar="GB/S", help="The memory's. Default: measure it."),
    ] = None,
    yes: options.Yes = False,
    profile: options.ProfileName = None,
    llama_server: options.LlamaServer = None,
    npu_kernel: options.NpuKernel = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare speed, energy and memory on the CPU, iGPU and NPU, and keep that for serve."""
    from gemma3n_setup.cli.render.speed import draw_bench
    from gemma3n_setup.inference.fastflowlm import installation
    from gemma3n_setup.inference.llama_cpp.notices import running_servers
    from gemma3n_setup.inference.speed.bandwidth import read_bandwidth
    from gemma3n_setup.inference.speed.bench import Bench
    from gemma3n_setup.inference.speed.energy import find_meter
    from gemma3n_setup.inference.speed.measurements import Conditions
    from gemma3n_setup.inference.speed.measuring import workload_within
    from gemma3n_setup.inference.speed.routes import routes_to_run
    from gemma3n_setup.inference.speed.token_energy import TokenMeter

    here, evidence = prepare("bench", model, profile, llama_server, yes)
    workload = workload_within(here.weights.context, prompt_tokens, decode_tokens, repeats)
    program, settings, origin, _ = here.for_bench(workload.context)
    warnings = warn_of_power_saving(evidence)
    for server in running_servers():
        warnings.append(f"{server.model} is being served meanwhile, and its work would count too.")
        warn(warnings[-1])
    flm = installation.find(here.profile) if not devices or Device.NPU in devices else None
    routes = routes_to_run(devices or (), has_fastflowlm=bool(flm))
    sensor = find_meter(here.igpu_address) if energy_seconds else None
    accelerators = accelerators_if_present(evidence, npu_kernel)
    with terminal.metering("Measuring the memory's bandwidth") as meter:
        speed = bandwidth * 1e9 if bandwidth else read_bandwidth()
        run = Bench(
            *(program, here.weights, settings, workload, here.igpu_address, accelerators),
            *meter,
            fastflowlm=flm,
            meter=TokenMeter(sensor, energy_seconds) if sensor else None,
            conditions=Conditions(here.is_on_battery, glance.power_profile(evidence)),
        )
        report = run.run(routes, speed)
    report.warnings = warnings
    if energy_seconds and not sensor:
        report.notes.append("There are no joules: this machine shows no sensor for its socket.")
    if not devices or {Device.IGPU, Device.NPU} <= {*devices}:  # half would replace a whole
        _keep(report, here, program, flm.version if flm else "")
    terminal.show(report, as_json, lambda: draw_bench(report, origin, is_measured=not bandwidth))
    raise typer.Exit(Exit.GOOD if report.has_succeeded else Exit.FAILED)


def _keep(report: "BenchReport", here: "Deployment", program: Path, npu_version: str) -> None:
    """Store the measurements. If that fails they are still worth printing, so only warn."""
    from gemma3n_setup.inference.speed import measurements

    about = (here.platform, report.model, here.weights.fingerprint(), program, npu_version)
    try:
        measurements.store(*about, report.conditions, report.results)
    except OSError as error:
        report.warnings.append(f"The measurements were not kept: {message_of(error)}")
