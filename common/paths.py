"""Names the files and folders in which the tool keeps things."""

import os
from pathlib import Path

# pyxrt and python3-apt are built for this interpreter alone.
SYSTEM_PYTHON = "/usr/bin/python3"
# A pattern for the libraries' folder, inside any virtual environment.
SITE_PACKAGES = "lib/python3*/site-packages"

INSTALLED = Path("/opt/gemma3n-setup")
# A script that starts the Python of root's current copy of the tool.
INSTALLED_PYTHON = INSTALLED / "env/bin/python"
COPIES, PACKAGED = INSTALLED / "copies", Path("/usr/lib/gemma3n-setup")
# It exists from the switch to a new copy until the earlier one is removed.
UPDATE_UNFINISHED = INSTALLED / "update-unfinished"
TOOL_DIGEST = INSTALLED / "tool/digest"
RUNTIMES = INSTALLED / "runtime"
NPU_KERNEL = INSTALLED / "npu-kernel"
FASTFLOWLM = INSTALLED / "fastflowlm"
# The SHA-256 of the archive that it came from.
FASTFLOWLM_SOURCE = FASTFLOWLM / "gemma3n-setup-source"
FLM_ON_PATH = Path("/usr/local/bin/flm")
# Names an flm that is not on the PATH, as a user's own may not be for the service.
FLM_VARIABLE = "GEMMA3N_FLM"
LEMONADE_SETTINGS = Path("/etc/systemd/system/lemond.service.d/gemma3n-setup.conf")
# The user's own folder for IRON, and the file that says which compiler setup put there.
IRON_IN_HOME = "npu-iron"
IRON_MARK_IN_HOME = f"{IRON_IN_HOME}/env/gemma3n-setup-pins"

STATE = Path("/var/lib/gemma3n-setup")
APPLIED_PROFILE = STATE / "profile.json"
NPU_KERNEL_RECORD = STATE / "npu-kernel.json"
# In STATE for root, and in `user_state` for anyone else.
LAST_GOOD = "last-good.json"
HISTORY = STATE / "history.json"
UNFINISHED = STATE / "unfinished.json"
# For root alone: the mirrors' addresses with their passwords, which the other records mask.
PASSWORDS = STATE / "passwords.json"
BOOT_TRIAL = STATE / "boot-trial.json"
BOOT_TRIAL_CHECKSUM = STATE / "boot-trial.sha256"
ENROLMENT_PASSWORD = STATE / "enrolment-password"
# Links to the files that the profile names, so that the service's unit need not know a cache.
MODEL_LINK, MMPROJ_LINK = STATE / "models/model.gguf", STATE / "models/mmproj.gguf"
MODEL_RECORD = STATE / "models/record"
SERVICE_UNIT = Path("/etc/systemd/system/gemma3n-serve.service")
LOGS = Path("/var/log/gemma3n-setup")
# Roles leave their name here. /run is emptied at boot, so no clock has to be trusted.
REBOOT_MARKERS = Path("/run/gemma3n-setup/reboot-required")
# A controller's proxy and certificate settings, for the length of its run.
NETWORK = Path("/run/gemma3n-setup/network.json")
LOCK = Path("/run/gemma3n-setup/lock")
# systemd makes it for the service, which leaves its notice there.
SERVICE_RUNTIME = Path("/run/gemma3n-serve")


def cache() -> Path:
    """Return the caller's cache. Root's is readable by all, and never inside a user's home."""
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    is_root = os.geteuid() == 0
    if chosen.is_absolute():
        owner = next(folder for folder in (chosen, *chosen.parents) if folder.exists()).stat()
        if not is_root or owner.st_uid == 0:
            return chosen / "gemma3n-setup"
    return (Path("/var/cache") if is_root else Path.home() / ".cache") / "gemma3n-setup"


def fastflowlm_base() -> Path:
    """Return the folder in whose `models` FastFlowLM keeps the caller's models."""
    return Path(os.environ.get("FLM_MODEL_PATH") or Path.home() / ".config/flm")


def user_state() -> Path:
    """Return the folder for the caller's tuning results and API key. The service reads it too."""
    return Path.home() / ".local/state/gemma3n-setup"
