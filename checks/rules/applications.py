"""Judges other runtimes. A fault is a warning, unless that runtime is the person's goal."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from gemma3n_setup.checks.facts import (
    add_ons,
    igpu,
    npu,
    outputs,
    rocm,
    services,
    system,
    versions,
    xrt,
)
from gemma3n_setup.checks.facts.evidence import (
    Unknown,
    lines_if_any,
    listed,
    output,
    said_if_any,
    session,
    version,
)
from gemma3n_setup.checks.rules import logs
from gemma3n_setup.checks.rules.application_services import (
    bundled_rocm,
    describe_targets,
    shut_out,
    with_state,
)
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, passed, skipped, suspected, warned
from gemma3n_setup.checks.rules.rocm import ROCM_CHOICES, hiding_variable
from gemma3n_setup.checks.snapshot import Evidence
from gemma3n_setup.common import paths
from gemma3n_setup.common.text import last_line
from gemma3n_setup.profiles.profile import MEMLOCK_FLOOR
from gemma3n_setup.profiles.sizes import format_size

ABSENT = skipped("not installed")
# People keep these in a build folder or an environment, so not finding one proves nothing.
MAY_BE_ANYWHERE = ("llama-cpp", "pytorch", "vitis-ai", "iron")
VULKAN_CHOICE = ("GGML_VK_VISIBLE_DEVICES",)


def check_fastflowlm(subject: Subject) -> Outcome:
    evidence = subject.evidence
    run = output(evidence, "flm-validate")
    if run.errno:
        return _absent(evidence, "fastflowlm")
    if fault := _needs_xdna2(evidence, "FastFlowLM") or _missing_library(evidence, "flm-libraries"):
        return fault
    said = f"{run.stdout}\n{run.stderr}"
    if lost := re.search("No such library.*", said):
        return warned("xrt-library-path", "its XRT cannot find its own libraries", lost[0])
    answers = outputs.flm_answers(said)
    for key, cause in outputs.FLM_COMPLAINTS.items():
        if answers.get(key) is False:
            return warned(cause, "flm validate is not satisfied", f"{key} is false")
    if fault := _xrt_without_plugin(evidence):
        return fault
    if answers.get("checks_skipped"):
        raise Unknown("this build of flm validate checks nothing")
    if answers.get("ready"):
        return _crash_of(evidence, "flm") or passed("flm validate is satisfied; it runs no model")
    return warned(
        "runtime-regression", "flm validate fails on a working NPU", last_line(said) or "no answer"
    )


def check_lemonade(subject: Subject) -> Outcome:
    evidence = subject.evidence
    service = services.find(evidence, *add_ons.LEMONADE_UNITS)
    is_on_the_path = said_if_any(evidence, "lemonade-version", "version")
    if not (service or is_on_the_path or listed(evidence, "lemonade-kernels")):
        return _absent(evidence, "lemonade")
    uses_npu = (found := npu.find(evidence)) and found.chip.architecture != "npu1"
    if service and uses_npu and service.memlock < MEMLOCK_FLOOR and not service.may_raise_limits:
        summary = f"{service.unit} may lock only {format_size(service.memlock)}"
        return warned("memlock-not-inherited", summary).about(unit=service.unit)
    fault = shut_out(service, evidence.pci) or bundled_rocm(evidence, "lemonade-kernels", service)
    sound = passed(f"no fault in {service.unit if service else 'its libraries'}")
    return fault or with_state(service, sound)


def check_ollama(subject: Subject) -> Outcome:
    evidence = subject.evidence
    service = services.find(evidence, "ollama.service")
    reported = output(evidence, "ollama-version").stdout.split()
    if service is None and not reported:
        return _absent(evidence, "ollama")
    number, gfx = reported[2] if reported else "", igpu.required(evidence).gfx
    environment = service.environment if service else session(evidence).environment
    if fault := shut_out(service, igpu.amd_gpus(evidence)):
        return fault
    is_taken_anyway = gfx == "gfx1151" and listed(evidence, "ollama-kernels")
    asks_first = version(number) >= services.OLLAMA_ASKS_FIRST
    if asks_first and not _is_on(environment, "OLLAMA_IGPU_ENABLE", bool(is_taken_anyway)):
        unset = f"{service.unit if service else 'the environment'} has no OLLAMA_IGPU_ENABLE=1"
        fault = warned("ollama-igpu-opt-in", f"Ollama {number} ignores the iGPU", unset)
        return fault.about(unit=service.unit) if service else fault
    fault = bundled_rocm(evidence, "ollama-kernels", service)
    has_vulkan = _is_on(environment, "OLLAMA_VULKAN", default=asks_first)
    if fault and (fault.cause == "hsa-override-wrong" or not has_vulkan):
        return fault
    hidden = hiding_variable(environment, ROCM_CHOICES)
    if hidden and (not has_vulkan or hiding_variable(environment, VULKAN_CHOICE)):
        fault = warned("gpu-hidden-by-variable", f"{hidden} hides the iGPU from Ollama")
        return fault.about(unit=service.unit) if service else fault
    return with_state(service, passed(f"Ollama {number}".strip()))


def check_vitis_ai(subject: Subject) -> Outcome:
    evidence = subject.evidence
    if not (providers := listed(evidence, "vitis-provider")):
        return _absent(evidence, "vitis-ai")
    name = "AMD's Ryzen AI Software for Linux"
    if fault := _needs_xdna2(evidence, name) or _missing_library(evidence, "vitis-libraries"):
        return fault
    configs = msgspec.json.decode(output(evidence, "vitis-configs").stdout, type=dict[str, str])
    if broken := [f"{path}: {problem}" for path, problem in configs.items() if problem]:
        return warned("vitis-config-invalid", "its vaip_config.json is not valid", *broken)
    return passed("its libraries resolve", providers[0], *configs)


def check_iron(subject: Subject) -> Outcome:
    evidence = subject.evidence
    if not listed(evidence, "iron"):
        ours = passed(f"AMD's compiler is in ~/{paths.IRON_IN_HOME}")
        return ours if add_ons.has_our_iron(evidence) else _absent(evidence, "iron")
    attempt = output(evidence, "environment-pyxrt")
    if attempt.status == 0:
        sound = passed("its Python imports pyxrt")
        cannot_build = warned("build-tool-missing", "xclbinutil is not on the PATH")
        lacks_tool = system.has_tool(evidence, "xclbinutil") is False
        return sound.unless_wanted(cannot_build) if lacks_tool else sound
    summary = "the active Python environment has mlir_aie, but cannot import pyxrt"
    fault = warned("pyxrt-not-importable", summary, last_line(attempt.stderr))
    return replace(fault, self_built=True)


def check_pytorch(subject: Subject) -> Outcome:
    """Judge whether PyTorch is built for ROCm, with rocBLAS kernels for the iGPU.

    No override is advised here: one that rescues Ollama has hung PyTorch.
    """
    evidence = subject.evidence
    build = lines_if_any(evidence, "pytorch-build")
    if cuda_or_cpu := [line for line in build if re.match("hip.*= None", line.text)]:
        summary = "it is built for CUDA or the CPU"
        fault = warned("python-wheel-not-for-rocm", summary, str(cuda_or_cpu[0]))
        return skipped(summary).unless_wanted(fault)
    targets = rocm.kernel_targets(listed(evidence, "pytorch-kernels"))
    if not targets:
        return passed("it uses the system's ROCm") if build else _absent(evidence, "pytorch")
    gfx = igpu.required(evidence).gfx
    if gfx in targets:
        # The HSA override's own check has warned of a wrong one already.
        overridden = bundled_rocm(evidence, "pytorch-kernels", None)
        sound = passed(f"built for {gfx}")
        return sound.unless_wanted(overridden) if overridden else sound
    return warned("gfx-target-not-built", f"it has no kernels for {gfx}", describe_targets(targets))


def check_llama_cpp(subject: Subject) -> Outcome:
    evidence = subject.evidence
    run = output(evidence, "llama-devices")
    if run.errno:
        return _absent(evidence, "llama-cpp")
    if devices := outputs.startup_gpus(run.stdout):
        return _crash_of(evidence, "llama") or passed(f"{devices[0].backend}: {devices[0].name}")
    if suspects := logs.suspects_in(run.stderr, "loader") if run.status else []:
        return logs.blaming(warned, "the llama-server on the PATH does not start", suspects)
    if hidden := hiding_variable(session(evidence).environment, (*VULKAN_CHOICE, *ROCM_CHOICES)):
        return warned("gpu-hidden-by-variable", f"{hidden} hides the iGPU from it")
    if backends := listed(evidence, "llama-backends"):
        summary = "the llama-server on the PATH finds no GPU, though Vulkan does"
        return warned("runtime-regression", summary, f"it has {backends[0]}", last_line(run.stderr))
    summary = "the llama-server on the PATH is built for the CPU alone"
    return skipped(summary).unless_wanted(warned("runtime-cpu-only", summary))


def _is_on(environment: Mapping[str, str], name: str, default: bool) -> bool:
    value = environment.get(name)
    return value.lower() not in ("0", "f", "false") if value else default


def _needs_xdna2(evidence: Evidence, name: str) -> Outcome | None:
    chip = npu.required(evidence).chip
    if chip.architecture != "npu1":
        return None
    return warned("xdna1-unsupported-by-runtime", f"{name} does not run on a {chip.family} NPU")


def _missing_library(evidence: Evidence, source: str) -> Outcome | None:
    if absent := said_if_any(evidence, source, "not found"):
        cause = "runtime-library-missing"
        if any("libxrt" in line for line in absent):
            cause = "xrt-library-path" if xrt.installations(evidence) else "xrt-missing"
        return warned(cause, "it cannot load its libraries", *absent[:5])
    loaded = said_if_any(evidence, source, "libxrt")
    if len({line.rpartition("/")[0].partition("=> ")[2] for line in loaded}) > 1:
        return warned("xrt-mixed-installs", "it loads parts of two XRTs", *loaded)
    return None


def _xrt_without_plugin(evidence: Evidence) -> Outcome | None:
    """Return the fault of an flm that loads an XRT without its plugin. flm validate uses none."""
    for one in xrt.installations(evidence):
        # /lib is a link to /usr/lib, and ldd may name either.
        from_there = f"=> (/usr)?{re.escape(one.folder.removeprefix('/usr'))}/libxrt"
        if not one.has_plugin and said_if_any(evidence, "flm-libraries", from_there):
            return warned("xrt-plugin-missing", f"{one} lacks the plugin that finds the NPU")
    return None


def _crash_of(evidence: Evidence, program: str) -> Outcome | None:
    """Return a warning if the kernel's log shows that this program crashed or was killed."""
    crashes = system.kernel_log(evidence, rf"\b{program}[\w-]*(\[\d+\]|\))")
    if not crashes:
        return None
    summary = "it has crashed since boot"
    if suspects := logs.suspects_in("\n".join(crashes), "linux"):
        return logs.blaming(suspected, summary, suspects)
    return suspected("runtime-regression", summary, *crashes)


def _absent(evidence: Evidence, application: str) -> Outcome:
    """Return the outcome for an application that has no program or service of its own here."""
    copies = [one for one in versions.applications(evidence) if one.application == application]
    if contained := [one for one in copies if one.where.startswith("running")]:
        unseen = Outcome("unknown", f"{contained[0]}: run the doctor in that container too")
        return skipped(str(contained[0])).unless_wanted(unseen)
    missing = suspected if application in MAY_BE_ANYWHERE else warned
    return ABSENT.unless_wanted(missing("application-missing", "it was not found"))
