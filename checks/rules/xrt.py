"""XRT, its NPU plugin, and pyxrt opening the device the way an application would."""

import re
from contextlib import suppress

from gemma3n_setup.checks.facts import xrt
from gemma3n_setup.checks.facts.evidence import Unknown
from gemma3n_setup.checks.rules.outcome import Outcome, Subject, failed, passed

OPEN_ERRORS = {
    r"mmap\(.*err=-11": "memlock-too-low",
    r"No such library|cannot open shared object": "xrt-library-path",
    r"undefined symbol": "xrt-mixed-installs",
    r"IOCTL failed \(err=-(22|25|95)\)": "driver-too-old-for-xrt",
}


def check_xrt(subject: Subject) -> Outcome:
    found = xrt.installations(subject.evidence)
    if complete := [one for one in found if one.has_plugin]:
        return passed(f"{complete[-1]}, with its NPU plugin")
    with suppress(Unknown):
        if xrt.pyxrt_attempt(subject.evidence).device:
            return passed("installed in a place of your own")
    if found:
        absent = (f"{one} has no libxrt_driver_xdna.so" for one in found)
        return failed("xrt-plugin-missing", "XRT lacks the plugin that finds the NPU", *absent)
    return failed(
        "xrt-missing", "XRT is not installed", "no libxrt_coreutil.so in the usual folders"
    )


def check_pyxrt(subject: Subject) -> Outcome:
    attempt = xrt.pyxrt_attempt(subject.evidence)
    if attempt.device:
        return passed(f"opens {attempt.device} as {subject.evidence.user.name}", attempt.module)
    if attempt.hung:
        return failed("npu-not-responding", "opening the NPU through XRT hangs")

    found = xrt.installations(subject.evidence)
    cause = next(
        (cause for sign, cause in OPEN_ERRORS.items() if re.search(sign, attempt.error)), None
    )
    if not cause and not attempt.module:
        summary = f"the system's Python {attempt.python} cannot import pyxrt"
        return failed("pyxrt-not-importable", summary, attempt.error)
    if not cause and len({one.version for one in found}) > 1:
        cause = "xrt-mixed-installs"
    summary = "pyxrt cannot open the NPU"
    return failed(cause or "xrt-open-failed", summary, attempt.error, *map(str, found))
