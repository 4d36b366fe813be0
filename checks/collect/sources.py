"""Names everything that is read from a machine, by name. This is the allow-list."""

import re
from collections.abc import Collection

from gemma3n_setup.checks.collect.apt import apt_sources
from gemma3n_setup.checks.collect.boot_and_power import boot_sources, power_sources
from gemma3n_setup.checks.collect.copies import copy_sources
from gemma3n_setup.checks.collect.logs import log_sources
from gemma3n_setup.checks.collect.readers import Command, Files, Listing, Runtimes, Source
from gemma3n_setup.checks.collect.stack import stack_sources
from gemma3n_setup.common import guard_paths, paths

LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib")
XRT_FOLDERS = (*LIBRARY_FOLDERS, "/opt/xilinx/xrt/lib*", "/usr/xrt/lib*")
ROCM_PREFIXES = ("/opt/rocm/core-*", "/opt/rocm-*", "/opt/rocm")
ROCBLAS_FOLDERS = (
    *(f"{prefix}/lib/rocblas/library" for prefix in ROCM_PREFIXES),
    "/usr/lib/x86_64-linux-gnu/rocblas/*/library",
    "/usr/lib64/rocblas/library",
)
HSA_LIBRARIES = Listing(
    [
        f"{folder}/{name}.so.1"
        for folder in (*(f"{prefix}/lib" for prefix in ROCM_PREFIXES), *LIBRARY_FOLDERS)
        for name in ("libhsa-runtime64", "libhsakmt")
    ]
)
PACKAGES = (
    r"linux-(image|headers|firmware-amd|modules-nvidia)-\S*|linux-firmware|firmware-amd-graphics"
    r"|\S*xrt\S*|(amdxdna|librocblas|amdrocm-blas)\S*|amdgpu-dkms|mesa-vulkan-drivers"
)
# Ours in any state, and any other package whose installation was not finished.
PACKAGE_LINES = rf"^(({PACKAGES}) (?!not-installed|config-files)|\S+ (half-|unpacked)).*"
PYTHON_FOLDERS = (
    "/usr/lib/python3/dist-packages",
    "/usr/lib*/python3*/site-packages",
    "/opt/xilinx/xrt/python",
)
BOOT_OPTIONS = (
    r"(?<![\w.-])(nomodeset|(amd_)?iommu[.=][\w.,=]*|(amdgpu|amdxdna|(amd)?ttm|vfio.pci)\.[\w.,=:-]+"
    r"|[\w.]*blacklist=[\w,-]*amd(gpu|xdna)\b[\w,-]*)"
)
BOOT_SETTINGS = (
    *(
        "/etc/default/grub",
        "/etc/default/grub.d/*.cfg",
        "/etc/kernel/cmdline",
        "/etc/cmdline.d/*.conf",
    ),
    *("/etc/kernelstub/configuration", "/etc/default/limine", "/etc/nixos/*.nix"),
    *("/boot/refind_linux.conf", "/boot/loader/entries/*.conf", "/*efi/loader/entries/*.conf"),
)
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
SERVICE = "gemma3n-serve.service"
MODULE_KEYS = Listing(["/var/lib/shim-signed/mok/MOK.der", "/var/lib/dkms/mok.pub"])


def rocblas_kernels(*folders: str) -> Listing:
    """List one index and one code object for each GPU target, of the thousands in a folder."""
    return Listing(
        [f"{folder}/{below}*gfx1*" for folder in folders for below in ("", "gfx1*/")],
        r"(.*)/[^/]*(gfx[0-9a-f]+)[^/]*?\.(dat|hsaco|co)(?:\.\w+)?",
    )


def machine_sources(uid: int, limits_for: Collection[str] = ()) -> dict[str, Source]:
    """Return the sources that are the same whoever reads them, by name.

    `limits_for` holds the user's name and @groups, whose lines of limits.conf are kept.
    """
    domains = "|".join(map(re.escape, ("*", *limits_for)))
    hsa_libraries = [entry["path"] for entry in HSA_LIBRARIES.read()]
    module_key = next((entry["path"] for entry in MODULE_KEYS.read()), "/dev/null")
    return {
        "os-release": Files(
            ["/etc/os-release"], r"^(ID|ID_LIKE|VERSION_ID|PRETTY_NAME|(UBUNTU|DEBIAN)_CODENAME)=.*"
        ),
        "cmdline": Files(["/proc/cmdline"], BOOT_OPTIONS),
        "boot-settings": Files(BOOT_SETTINGS, BOOT_OPTIONS, skip_comments=True),
        "module-settings": Files(
            ["/etc/modprobe.d/*.conf", "/usr/lib/modprobe.d/*.conf"],
            r"^\s*((blacklist|install)\s+(amdxdna|amdgpu)\b|options\s+(amdgpu|(amd)?ttm)\s[^#]*)",
        ),
        "npu-driver-options": Files(
            ["/etc/modprobe.d/*.conf", "/usr/lib/modprobe.d/*.conf"],
            r"^\s*options\s+amdxdna\s[^#]*",
        ),
        # Only root can read it.
        "npu-command-lists": Files(["/sys/module/amdxdna/parameters/force_cmdlist"]),
        "model": Files(
            [f"/sys/class/dmi/id/{n}" for n in ("sys_vendor", "product_name", "bios_version")]
        ),
        "secure-boot": Command(["od", "-An", "-tu1", "-j4", SECURE_BOOT]),
        "module-key": Command(["mokutil", "--test-key", module_key], r"^\S+ is \w+ enrolled"),
        "pyxrt-modules": Listing([f"{folder}/pyxrt*.so" for folder in PYTHON_FOLDERS]),
        "setup-history": Files([str(paths.HISTORY)]),
        "cpuinfo": Command(["head", "-n", "40", "/proc/cpuinfo"], r"^model name.*|\bhypervisor\b"),
        "meminfo": Files(["/proc/meminfo"], r"^MemTotal:.*"),
        "container": Listing(["/.dockerenv", "/run/.containerenv", "/run/systemd/container"]),
        "packages": Command(
            ["dpkg-query", "-W", "-f", "${Package} ${db:Status-Status} ${Version}\\n"],
            PACKAGE_LINES,
        ),
        "rpm-packages": Command(
            ["rpm", "-q", "--qf", "%{NAME} installed %{VERSION}\\n", "rocblas"],
            r"^\S+ installed .*",
        ),
        "modules": Files(["/lib/modules/*/modules.dep"], r"^\S*/(amdxdna|amdgpu)\.ko[^:]*"),
        "loaded-modules": Listing([f"/sys/module/{n}" for n in ("amdxdna", "amdgpu", "amdttm")]),
        "dkms-sources": Listing(["/var/lib/dkms/*amdxdna*"]),
        "npu-firmware": Listing(
            [f"/lib/firmware/{below}amdnpu/*/npu*" for below in ("updates/", "")]
        ),
        "xrt-libraries": Listing(
            [
                f"{folder}/libxrt_{name}.so.*"
                for folder in XRT_FOLDERS
                for name in ("coreutil", "driver_xdna")
            ]
        ),
        "limits": Files(
            ["/etc/security/limits.conf", "/etc/security/limits.d/*.conf"],
            rf"^\s*({domains})\s+\S+\s+memlock\s+[^#\s]+",
        ),
        "service-memlock": Command(["systemctl", "show", "--property=DefaultLimitMEMLOCKSoft"]),
        "user-manager-memlock": Command(
            ["systemctl", "show", "--property=LimitMEMLOCKSoft", f"user@{uid}.service"]
        ),
        "kfd-nodes": Files(
            ["/sys/class/kfd/kfd/topology/nodes/*/properties"],
            r"^(simd_count|simd_per_cu|gfx_target_version|domain|location_id|cwsr_size) .*",
        ),
        "vulkan-drivers": Listing(
            [f"{top}/vulkan/icd.d/*.json" for top in ("/usr/share", "/usr/local/share", "/etc")]
        ),
        "rocm-versions": Files([f"{prefix}/.info/version" for prefix in ROCM_PREFIXES]),
        "rocblas-kernels": rocblas_kernels(*ROCBLAS_FOLDERS),
        # The format string is in the library exactly when it reads a variable for each GPU.
        "per-gpu-override": Command(
            ["grep", "-lF", "HSA_OVERRIDE_GFX_VERSION_%", "/dev/null", *hsa_libraries]
        ),
        "etc-environment": Files(
            ["/etc/environment"], r"^# \w+ gemma3n-setup.*|^[^#]*HSA_OVERRIDE_GFX_VERSION\w*=\S*"
        ),
        **copy_sources(),
        "system-runtime": Runtimes(paths.RUNTIMES),
        "npu-kernel": Listing([f"{paths.NPU_KERNEL}/*"]),
        "npu-kernel-record": Files([str(paths.NPU_KERNEL_RECORD)]),
        "applied-profile": Files([str(paths.APPLIED_PROFILE)]),
        "reboot-markers": Listing([f"{paths.REBOOT_MARKERS}/*"]),
        "unfinished-steps": Files([str(paths.UNFINISHED)]),
        "model-record": Files([str(paths.MODEL_RECORD)]),
        "model-links": Listing(
            [str(paths.MODEL_LINK), str(paths.MMPROJ_LINK)], may_be_private=True
        ),
        "service-unit": Files(
            [f"/etc/systemd/system/{SERVICE}"], r"^(ExecStart|LimitMEMLOCK|ProtectSystem)=.*"
        ),
        "service-state": Command(
            ["systemctl", "show", "--property=ActiveState,StatusText", SERVICE]
        ),
        "fastflowlm-source": Files([str(paths.FASTFLOWLM_SOURCE)]),
        "fastflowlm-starter": Files([str(paths.FLM_ON_PATH)], r"^# Managed by gemma3n-setup"),
        "lemonade-settings": Files([str(paths.LEMONADE_SETTINGS)], r"^# Managed by gemma3n-setup"),
        "guard-files": Listing([*guard_paths.FILES, *guard_paths.PACKAGE_HOOKS.values()]),
        **stack_sources(),
        **apt_sources(),
        **boot_sources(),
        **power_sources(),
        **log_sources(),
    }
