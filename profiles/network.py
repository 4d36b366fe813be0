"""Takes network settings from a profile or the caller, and hands them to whatever downloads."""

import os

import msgspec

from gemma3n_setup.common import kit_layout
from gemma3n_setup.profiles.pip_settings import pip_setting
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.profiles.runtime_builds import RUNTIME_VARIABLE

VARIABLES = {
    "proxy": ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"),
    "no_proxy": ("no_proxy", "NO_PROXY"),
    "ca_bundle": ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "PIP_CERT"),
    "pip_index": ("PIP_INDEX_URL",),
    "hub_endpoint": ("HF_ENDPOINT",),
    "download_mirror": ("GEMMA3N_MIRROR",),
}
# Where one person keeps models, and their token. A login may not set what their shell does.
PERSONAL = ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN")
# As a profile's `download_mirror`, this makes root's copy of a kit the one source of everything.
KIT_MIRROR = kit_layout.ROOTS_COPY.as_uri()
FOR_A_KIT = {
    kit_layout.KIT_VARIABLE: str(kit_layout.ROOTS_COPY),
    kit_layout.WHEELS_VARIABLE: str(kit_layout.ROOTS_COPY / kit_layout.WHEELS),
}
NAMES = [
    *(*PERSONAL, RUNTIME_VARIABLE, kit_layout.KIT_VARIABLE),
    *(name for names in VARIABLES.values() for name in names),
]


def with_callers_network(profile: Profile) -> Profile:
    """Fill in what the profile leaves open. sudo would drop the caller's own settings."""
    settings = {
        key: getattr(profile, key) or next(filter(None, map(os.environ.get, names)), "")
        for key, names in VARIABLES.items()
    }
    for key, option in (("pip_index", "index-url"), ("ca_bundle", "cert")):
        settings[key] = settings[key] or pip_setting(option)
    return msgspec.structs.replace(profile, **settings, conda_channel=conda_channel(profile))


def with_only_a_kit(profile: Profile) -> Profile:
    """Return a copy whose only source is root's copy of a kit."""
    return msgspec.structs.replace(profile.without_network(), download_mirror=KIT_MIRROR)


def conda_channel(profile: Profile) -> str:
    """Return the address of a conda-forge mirror, or "" for the channel's usual home."""
    alias = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
    return profile.conda_channel or (alias and f"{alias}/conda-forge")


def network_environment(profile: Profile) -> dict[str, str]:
    values = {name: getattr(profile, key) for key, names in VARIABLES.items() for name in names}
    # The smoke inference runs in a fresh login, which would not know of the caller's choice.
    values[RUNTIME_VARIABLE] = "" if profile.runtime == "auto" else profile.runtime
    if profile.download_mirror == KIT_MIRROR:
        values |= FOR_A_KIT
    return {name: value for name, value in values.items() if value}
