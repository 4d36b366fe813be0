"""Synthetic snapshots, built the way the collector would record them.

The built-in examples are made from these. A lab test holds these to the real thing.
"""

import errno
import json
import struct

import msgspec

from gemma3n_setup.checks.collect.readers import SECTIONS
from gemma3n_setup.checks.collect.services import service_sources
from gemma3n_setup.checks.collect.sources import machine_sources
from gemma3n_setup.checks.diagnosis import diagnose
from gemma3n_setup.checks.facts.serving import serve_arguments
from gemma3n_setup.checks.goals import GOALS
from gemma3n_setup.checks.snapshot import (
    Account,
    Entry,
    Evidence,
    Node,
    Output,
    PciDevice,
    Reading,
    Session,
    Snapshot,
)
from gemma3n_setup.checks.status import last_good
from gemma3n_setup.common import guard_paths, paths
from gemma3n_setup.inference.proofs.record import Proof
from gemma3n_setup.inference.smoke.report import SmokeReport, Stage
from gemma3n_setup.profiles.add_ons import add_ons
from gemma3n_setup.profiles.downloads import downloads
from gemma3n_setup.profiles.knowledge import pins, runtime_lock
from gemma3n_setup.profiles.loader import load_profile, profile_from
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.planner.planner import make_plan
from gemma3n_setup.provision.planner.report import report_on
from tests import chips
from tests.chips import IGPU_ADDRESS, NPU_ADDRESS, PHOENIX, STRIX_HALO, STRIX_POINT

DEBIAN, NOBLE, RESOLUTE = "debian-13", "ubuntu-24.04", "ubuntu-26.04"
# Name, the stock kernel, and the kernel after setup.
DISTRIBUTIONS = {
    DEBIAN: ("Debian GNU/Linux 13 (trixie)", "6.12.117+deb13-amd64", "7.3.4+deb13-amd64"),
    NOBLE: ("Ubuntu 24.04 LTS", "6.8.0-90-generic", "7.0.0-34-generic"),
    RESOLUTE: ("Ubuntu 26.04 LTS", "7.0.0-29-generic", "7.0.0-29-generic"),
}
ACCEL, RENDER = "/dev/accel/accel0", "/dev/dri/renderD128"
LIBRARIES, ROCM = "/usr/lib/x86_64-linux-gnu", "/opt/rocm/core-10.0"
IN_TREE = "kernel/drivers/accel/amdxdna/amdxdna.ko.xz"
USERS_LISTINGS = (
    "user-runtime",
    "ollama-kernels",
    "lemonade-kernels",
    "pytorch-kernels",
    "llama-backends",
    "vitis-provider",
    "iron",
    "python-packages",
    "rocm-variables",
)
USERS_FILES = (
    "override-settings",
    "own-unit",
    "selinux-type",
    "pytorch-build",
    "lemonade-backends",
    "iron-pins",
    "own-last-good",
)
USERS_COMMANDS = ("vulkaninfo", "rocminfo", "flm-validate", "ollama-version", "llama-devices")
KERNEL_FILES = ("TensileLibrary_lazy_{}.dat", "Kernels.so-000-{}.hsaco")
WORKED_AT = 1_790_000_000.0
NOT_INSTALLED = Output(errno=errno.ENOENT)


def printed(text):
    return Output(0, text if isinstance(text, str) else json.dumps(text))


class Synthetic:
    """A stock desktop installation. Each method changes one thing, and returns the machine."""

    def __init__(self, chip=STRIX_POINT, distribution=DEBIAN):
        self.chip, self.distribution = chip, distribution
        name, kernel, _ = DISTRIBUTIONS[distribution]
        self.npu = self._pci(NPU_ADDRESS, 0x1022, chip.npu_device, chip.npu_revision, 0x118000)
        self.igpu = self._pci(IGPU_ADDRESS, 0x1002, chip.igpu_device, 0xC1, 0x030000)
        self.evidence = Evidence(
            kernel, "x86_64", Account("user", 1000, ["user"], "/home/user"), [self.igpu, self.npu]
        )
        self.snapshot = Snapshot(evidence=self.evidence, synthetic=True, why_no_smoke="not run")
        self.evidence.session = Session(8 << 20, ["user"], {})
        self.files, self.listings = self.evidence.files, self.evidence.listings
        self.commands = self.evidence.commands
        self._record_nothing_found()
        self.os(*distribution.split("-"), name)
        self.file("cmdline", "/proc/cmdline", "")
        self.file("meminfo", "/proc/meminfo", f"MemTotal: {31 << 20} kB")
        self.commands["cpuinfo"] = printed(f"model name\t: {chip.processor}")
        self.commands["packages"] = printed(f"linux-image-{kernel} installed 1")
        self.systemd_memlock(8 << 20)
        self.listing("vulkan-drivers", "/usr/share/vulkan/icd.d/radeon_icd.json")
        self.listing("boot-loader", "/boot/grub/grub.cfg")
        self.file("grub-scripts", "/etc/grub.d/10_linux", "GRUB_TOP_LEVEL")
        self._bind_amdgpu()
        self.firmware("npu.sbin")
        self.pyxrt(error="ModuleNotFoundError: No module named 'pyxrt'", module="")
        if distribution == RESOLUTE:
            self.with_driver()

    def _record_nothing_found(self):
        for name, source in (machine_sources(1000) | service_sources()).items():
            section = SECTIONS[type(source)]
            getattr(self.evidence, section)[name] = Output(1) if section == "commands" else []
        self.files.update({name: [] for name in USERS_FILES})
        for name in USERS_LISTINGS:
            self.listing(name)
        self.commands.update(dict.fromkeys(USERS_COMMANDS, NOT_INSTALLED))

    @staticmethod
    def _pci(address, vendor, device, revision, pci_class):
        numbers = (f"{vendor:#06x}", f"{device:#06x}", f"{revision:#04x}", f"{pci_class:#08x}")
        attributes = dict(zip(("vendor", "device", "revision", "class"), numbers, strict=True))
        return PciDevice(address, None, True, attributes, [])

    def _bind_amdgpu(self):
        self.igpu.driver, self.igpu.nodes = "amdgpu", [Node(RENDER, "render", 0o660)]
        self.igpu.attributes["fw_version/mes_fw_version"] = "0x00000080"
        self.igpu.attributes["mem_info_vram_total"] = str(chips.CARVE_OUT_BYTES)
        self.igpu.attributes["mem_info_gtt_total"] = str(chips.GTT_BYTES)
        self.commands[f"open {RENDER}"] = printed({})  # the seat's ACL grants it
        properties = (f"{key} {value}" for key, value in self.chip.kfd_properties().items())
        self.file("kfd-nodes", "/sys/class/kfd/kfd/topology/nodes/1/properties", *properties)
        self.listing("loaded-modules", "/sys/module/amdgpu")

    def file(self, name, path, *lines):
        others = [reading for reading in self.files[name] if reading.path != path]
        self.files[name] = [*others, Reading(path, dict(enumerate(lines, 1)))]
        return self

    def listing(self, name, *paths):
        self.listings[name] = [Entry(path) for path in paths]
        return self

    def damaged(self, name, path):
        self.listings[name].append(Entry(path, changed=True))
        return self

    def serving(self, state="active", status="serving at http://127.0.0.1:8080/v1", **choices):
        """As setup leaves it for a profile that asks for the service."""
        profile = profile_from(
            choices | {"service": {"enable": True} | choices.get("service", {})}, ""
        )
        self.snapshot.profile = profile
        record = ("user=user", f"model={profile.model_name}", "mmproj=")
        self.file("model-record", str(paths.MODEL_RECORD), *record)
        self.listing("model-links", str(paths.MODEL_LINK))
        command = " ".join(map(json.dumps, serve_arguments(profile)))
        settings = ("LimitMEMLOCK=infinity", "ProtectSystem=strict")
        self.file("service-unit", "/unit", f"ExecStart=python -I serve {command}", *settings)
        return self.command("service-state", printed(f"ActiveState={state}\nStatusText={status}"))

    def command(self, name, output):
        self.commands[name] = output
        return self

    def os(self, identifier, number, name, like="", *more):
        fields = (f"ID={identifier}", f'VERSION_ID="{number}"', f'PRETTY_NAME="{name}"')
        return self.file("os-release", "/etc/os-release", *fields, f'ID_LIKE="{like}"', *more)

    def kernel(self, release, module=None):
        self.evidence.kernel_release = release
        return self.installed_kernel(release, module) if module else self

    def installed_kernel(self, release, module=IN_TREE):
        return self.file("modules", f"/lib/modules/{release}/modules.dep", module)

    def package(self, name, version="1", state="installed"):
        self.commands["packages"].stdout += f"\n{name} {state} {version}"
        return self

    def firmware(self, *names):
        folder = f"/lib/firmware/amdnpu/{self.chip.firmware_folder}"
        return self.listing("npu-firmware", *(f"{folder}/{name}" for name in names))

    def with_driver(self, firmware=None, interface=10):
        self.kernel(DISTRIBUTIONS[self.distribution][2], IN_TREE).firmware("npu.sbin", "npu_7.sbin")
        self.listing("loaded-modules", "/sys/module/amdgpu", "/sys/module/amdxdna")
        self.npu.driver, self.npu.nodes = "amdxdna", [Node(ACCEL, "render", 0o660)]
        self.npu.attributes["fw_version"] = firmware = firmware or self.chip.firmware
        metadata = struct.pack("<I2H2I5H", 504, self.chip.columns, 6, 1, 1, 4, 2, 2, 16, 4)
        answers = {
            "driver": struct.pack("<3i", 0, interface, 0),
            "metadata": metadata.ljust(64, b"\0"),
            "firmware": struct.pack("<4I", *map(int, firmware.split("."))),
        }
        answers["power_mode"] = bytes(8)
        return self.command(f"open {ACCEL}", printed({k: v.hex() for k, v in answers.items()}))

    def legacy_firmware(self):
        """As Linux 7 starts the NPU where the distribution has no npu_7.sbin."""
        return self.with_driver(self.chip.old_firmware).firmware("npu.sbin").quick()

    def driver_options(self, options, path="/etc/modprobe.d/npu.conf"):
        return self.file("npu-driver-options", path, f"options amdxdna {options}")

    def own_apt_source(self, name):
        return self.file(
            "own-apt-sources", f"/etc/apt/sources.list.d/{name}", "# Managed by gemma3n-setup"
        )

    def apt_conflict(self, *keyrings):
        message = (
            "Conflicting values set for option Signed-By regarding source https://host/ stable"
        )
        paths = (f"/etc/apt/keyrings/{name}" for name in keyrings)
        return self.command("apt-conflicts", printed("\n".join([message, *paths])))

    def on_trial(self, release, state="next-boot", problems=()):
        record = {"version": 1, "kernel": release, "state": state, "problems": problems}
        self.installed_kernel(release)
        return self.file("boot-trial", "/var/lib/gemma3n-setup/boot-trial.json", json.dumps(record))

    def awaiting_reboot(self, *roles):
        return self.listing(
            "reboot-markers", *(f"/run/gemma3n-setup/reboot-required/{r}" for r in roles)
        )

    def unbound(self):
        self.npu.driver, self.npu.nodes = None, []
        del self.npu.attributes["fw_version"], self.commands[f"open {ACCEL}"]
        self.command("kernel-log", Output(1)).quick()
        return self.pyxrt(error="RuntimeError: No such device with index '0'")

    def iommu_off(self):
        self.npu.has_iommu_group = self.igpu.has_iommu_group = False
        self.file("boot-settings", "/etc/default/grub", "amd_iommu=off")
        return self.unbound().file("cmdline", "/proc/cmdline", "amd_iommu=off")

    def open_fails(self, number, node=ACCEL):
        self.snapshot.smoke = None
        if node == ACCEL:
            self.pyxrt(error=f"RuntimeError: Open {node} failed (err=-{number})")
        return self.command(f"open {node}", printed({"open_errno": number}))

    def pyxrt(self, module="/usr/lib/python3/dist-packages/pyxrt.so", **result):
        return self.command("pyxrt", printed({"python": "3.13", "module": module, **result}))

    def xrt(self, folder=LIBRARIES, version="2.25.00", plugin=True):
        names = ["coreutil", "driver_xdna"] if plugin else ["coreutil"]
        self.listings["xrt-libraries"] += [
            Entry(f"{folder}/libxrt_{n}.so.{version}") for n in names
        ]
        return self

    def groups(self, *names, in_session=True):
        self.evidence.user.groups = ["user", *names]
        self.evidence.session.groups = ["user", *names] if in_session else ["user"]
        return self

    def memlock(self, limit):
        self.evidence.session.memlock = limit
        return self

    def systemd_memlock(self, limit):
        self.command("service-memlock", printed(f"DefaultLimitMEMLOCKSoft={limit}"))
        return self.command("user-manager-memlock", printed(f"LimitMEMLOCKSoft={limit}"))

    def limits(self, *lines, name="99-gemma3n-setup.conf"):
        return self.file("limits", f"/etc/security/limits.d/{name}", *lines)

    def variable(self, name, value):
        self.evidence.session.environment[name] = value
        return self

    def managed_override(self, line):
        block = ("# BEGIN gemma3n-setup", line, "# END gemma3n-setup")
        return self.file("etc-environment", "/etc/environment", *block)

    def vulkan(self, *devices):
        """Each device is (vendor, device, type, name)."""
        blocks = (
            f"GPU{index}:\n\tvendorID = {vendor:#06x}\n\tdeviceID = {device:#06x}\n"
            f"\tdeviceType = PHYSICAL_DEVICE_TYPE_{kind}\n\tdeviceName = {name}\n"
            "\tdriverInfo = Mesa 25.0.7"
            for index, (vendor, device, kind, name) in enumerate(devices)
        )
        return self.command("vulkaninfo", printed("\n".join(blocks)))

    def rocm(self, *targets, prefix=ROCM, version="10.0.0"):
        library = f"{prefix}/lib/rocblas/library"
        self.listing(
            "rocblas-kernels", *(f"{library}/{n.format(t)}" for t in targets for n in KERNEL_FILES)
        )
        self.commands.pop("rocblas-product", None)
        self.files["rocm-versions"] = [Reading(f"{prefix}/.info/version", {1: version})]
        return self.command("rocminfo", printed(f"  Name: {self.chip.gfx}"))

    def logged(self, *lines):
        earlier = self.commands["kernel-log"].stdout.splitlines()
        return self.command("kernel-log", printed("\n".join([*earlier, *lines])))

    def boot_options(self, options):
        return self.file(
            "cmdline", "/proc/cmdline", f"{self.files['cmdline'][0].lines[1]} {options}"
        )

    def processor(self, name):
        return self.command("cpuinfo", printed(f"model name\t: {name}"))

    def without(self, device):
        self.evidence.pci.remove(device)
        self.snapshot.smoke = None
        return self

    def loaded(self, module, is_loaded=True):
        paths = {entry.path for entry in self.listings["loaded-modules"]} - {
            f"/sys/module/{module}"
        }
        return self.listing(
            "loaded-modules", *sorted(paths), *[f"/sys/module/{module}"] * is_loaded
        )

    def without_module(self, release):
        self.files["modules"] = []
        return self.unbound().kernel(release).loaded("amdxdna", False)

    def service(self, unit, *settings, user="ollama", groups="render"):
        shown = ("LoadState=loaded", f"User={user}", "LimitMEMLOCKSoft=infinity", *settings)
        self.files.update({f"unit-files {unit}": [], f"environment-files {unit}": []})
        self.file(f"unit-files {unit}", f"/etc/systemd/system/{unit}", *settings)
        self.command(f"groups {unit}", printed(groups))
        return self.command(f"service {unit}", printed("\n".join(shown)))

    def ollama(self, version, *settings, **identity):
        self.command("ollama-version", printed(f"version is {version}"))
        return self.service("ollama.service", *settings, **identity)

    def service_log(self, unit, *lines):
        return self.command(f"log {unit}", printed("\n".join(lines)))

    def having(self, goal):
        """Install a goal's application, in working order."""
        gfx = self.chip.gfx
        if goal == "ollama":
            self.ollama("0.30.2", "OLLAMA_IGPU_ENABLE=1", "ActiveState=active")
        elif goal == "lemonade":
            self.service("lemond.service", "ActiveState=active", user="lemonade")
            self.command("lemonade-version", printed("lemonade version 11.2.0"))
        elif goal == "fastflowlm":
            self.flm().command("fastflowlm-version", printed('"version": "1.0.5"'))
            self.listing("fastflowlm-program", "/usr/bin/flm").npu_models("gemma3:1b").proof(goal)
        elif goal == "llama-cpp":
            self.command("llama-devices", printed(f"  Vulkan0: {self.chip.igpu_name}"))
            self.command("llama-cpp-version", printed("version: 9222 (c4363b9f)"))
        elif goal == "pytorch":
            self.bundled_kernels("pytorch-kernels", gfx)
        elif goal == "vitis-ai":
            self.vitis()
        elif goal == "iron":
            self.listing("iron", "/env/mlir_aie").command("environment-pyxrt", printed(""))
        return self

    def guarded(self, manager="apt"):
        return self.listing("guard-files", *guard_paths.FILES, guard_paths.PACKAGE_HOOKS[manager])

    def versions(self, packages, manager="apt"):
        lines = (f"{name} {version}" for name, version in packages.items())
        return self.command(f"{manager}-versions", printed("\n".join(lines)))

    def recorded(self, taken_at=WORKED_AT, source="last-good"):
        """As a ready doctor leaves it. Whatever is done to it afterwards is a change."""
        self.snapshot.taken_at = taken_at
        record = last_good.text_for(self.diagnosis())
        self.snapshot.taken_at += 86400
        self.files[source] = []
        return self.file(source, f"/{source}.json", record)

    def wanting(self, *add_ons):
        self.snapshot.profile = Profile(add_ons=add_ons)
        return self

    def with_add_ons(self):
        """As setup leaves it for a profile that asks for all three."""
        marker, flm = "# Managed by gemma3n-setup", str(paths.FLM_ON_PATH)
        self.wanting(*add_ons()).having("lemonade").having("fastflowlm")
        self.listing("fastflowlm-program", flm).file("fastflowlm-starter", flm, marker)
        self.file("fastflowlm-source", "/source", downloads()["fastflowlm"].sha256)
        self.file("lemonade-settings", str(paths.LEMONADE_SETTINGS), marker)
        return self.file("iron-pins", "/home/user/pins", pins().npu_compiler.identity)

    def npu_models(self, *tags):
        return self.command(
            "fastflowlm-models", printed("\n".join(f'"model": "{t}"' for t in tags))
        )

    def proof(self, name, status="pass", ran_there="proven", detail="it answered"):
        self.snapshot.proofs[name] = Proof(status, detail, ran_there, "by its counters")
        return self

    def bundled_kernels(self, name, *targets):
        files = (file.format(target) for target in targets for file in KERNEL_FILES)
        return self.listing(name, *(f"/bundled/lib/rocblas/library/{file}" for file in files))

    def flm(self, **fields):
        return self.command("flm-validate", printed({"ready": not fields, **fields}))

    def vitis(self, config_problem=""):
        self.listing("vitis-provider", "/home/user/env/libonnxruntime_providers_vitisai.so")
        return self.command(
            "vitis-configs", printed({"/home/user/vaip_config.json": config_problem})
        )

    def product(self, error=0):
        return self.command(
            "rocblas-product",
            printed({"a": [1, 2, 3, 4], "b": [5, 6, 7, 8], "c": [23, 34, 31, 46 + error]}),
        )

    def failed_stage(self, name, cause, detail=""):
        stage = self.smoke(**{name: "fail"}).snapshot.smoke.first_failure
        stage.cause, stage.detail = cause, detail
        if name == "prefill":  # AMD's test needs an archive that few machines have
            self.commands.pop("xrt-validate", None)
        return self

    def quick(self):
        self.snapshot.smoke = None
        return self

    def second_gpu(self):
        self.evidence.pci.insert(0, self._pci("0000:03:00.0", 0x1002, 0x7480, 0xC1, 0x030000))
        return self

    def npu_kernel(self, error=""):
        record = {"version": 1, "architecture": self.chip.architecture, "built_here": True}
        record |= {"source": pins().npu_compiler.identity, "error": error}
        names = () if error else ("manifest.json", "kernel.xclbin", "instructions.bin")
        self.listing("npu-kernel", *(f"/opt/gemma3n-setup/npu-kernel/{name}" for name in names))
        return self.file(
            "npu-kernel-record", "/var/lib/gemma3n-setup/npu-kernel.json", json.dumps(record)
        )

    def smoke(self, **statuses):
        stages = [
            ("prefill", "npu"),
            *((n, "igpu") for n in ("load", "handoff", "decode", "prompt")),
        ]
        self.snapshot.smoke = SmokeReport(
            model="none: this result is made up for the example",
            stages=[Stage(name, device, statuses.get(name, "pass")) for name, device in stages],
        )
        return self

    def report(self, profile=None, goal="gemma3n", symptom=None):
        return report_on(self.diagnosis(profile, goal), symptom)

    def plan(self, profile=None, request=None):
        return make_plan([self.diagnosis(profile)], request)

    def diagnosis(self, profile=None, goal="gemma3n"):
        profile = profile or self.snapshot.profile or "default"
        loaded = load_profile(profile) if isinstance(profile, str) else profile
        return diagnose(self.snapshot, loaded, GOALS[goal])


LLVMPIPE = (0x10005, 0, "CPU", "llvmpipe (LLVM 19.1.7, 256 bits)")


def ready(chip=STRIX_POINT, distribution=DEBIAN):
    """A machine as setup leaves it."""
    machine = Synthetic(chip, distribution).with_driver().xrt().pyxrt(device=chip.vbnv)
    machine.groups("render", "video").memlock(None).systemd_memlock("infinity")
    machine.limits("* - memlock unlimited").rocm(chip.gfx).npu_kernel().smoke()
    machine.product().logged(f"[drm] Initialized amdxdna_accel_driver 0.10.0 for {NPU_ADDRESS}")
    machine.command("xrt-validate", printed("Test Status : [PASSED]"))
    machine.command("open /dev/kfd", printed({}))
    machine.package(f"amdrocm-blas10.0-{chip.gfx}")
    machine.vulkan((0x1002, chip.igpu_device, "INTEGRATED_GPU", chip.igpu_name), LLVMPIPE)
    server = f"/opt/gemma3n-setup/runtime/{runtime_lock().folder_name}/bin/llama-server"
    return machine.listing("system-runtime", server).guarded()


def examples():
    machines = {
        "phoenix-fresh": Synthetic(PHOENIX),
        "phoenix-ready": ready(PHOENIX),
        "strix-point-fresh": Synthetic(STRIX_POINT),
        "strix-point-fresh-ubuntu-24.04": Synthetic(STRIX_POINT, NOBLE),
        "strix-point-fresh-ubuntu-26.04": Synthetic(STRIX_POINT, RESOLUTE),
        "strix-point-ready": ready(STRIX_POINT),
        "strix-halo-fresh": Synthetic(STRIX_HALO),
        "strix-halo-iommu-off": ready(STRIX_HALO).iommu_off(),
    }
    return {
        name: msgspec.json.format(msgspec.json.encode(machine.snapshot), indent=1) + b"\n"
        for name, machine in machines.items()
    }
