"""Gives a host the controller's own copy of the tool, and this run's network settings."""

import json
import secrets
import shlex
from typing import Any

import msgspec

from gemma3n_setup.common import paths
from gemma3n_setup.profiles.loader import load_profile, profile_extending
from gemma3n_setup.profiles.network import network_environment
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.provision.ansible.remote import Host
from gemma3n_setup.provision.bootstrap import root_copy, tool_archive

# Marks the settings of this run of Ansible, whose workers all inherit this module.
THIS_RUN = secrets.token_hex(8)


def profile_given(given: object) -> Profile:
    """Return the profile that a task names, or gives as a table."""
    if isinstance(given, dict):
        return profile_extending(given, "gemma3n_profile")
    return load_profile(str(given))


def push_tool(host: Host, given: dict[str, Any]) -> dict[str, Any]:
    profile = profile_given(given["profile"] or "default")
    network = network_environment(profile)
    if not host.check_mode:
        _hand_over(host, network, keep_own=not given["profile"])
    if not given["install"]:
        return {"changed": False}
    starting = f"{paths.INSTALLED_PYTHON} -IBc 'import gemma3n_setup'"
    asking = f"({starting} && cat {paths.TOOL_DIGEST}) 2>/dev/null || echo none"
    is_stale = host.run(["sh", "-c", asking]) != tool_archive.own_digest()
    if is_stale and not host.check_mode:
        archive = tool_archive.pack({})
        wishes = {
            "profile": msgspec.to_builtins(profile) if given["profile"] else None,
            "is_forced": given.get("force_update", False),
        }
        host.call(
            archive, root_copy.__name__, "install_pushed", *map(json.dumps, (network, wishes))
        )
    return {"changed": is_stale}


def _hand_over(host: Host, network: dict[str, str], keep_own: bool) -> None:
    """Leave this run's network settings on the host, and remove any that an earlier run left.

    With `keep_own`, having none leaves those that an earlier task of this run handed over.
    """
    file = shlex.quote(str(paths.NETWORK))
    script, given = f"rm -f {file} {file}~", b"\n"
    if network:
        folder = shlex.quote(str(paths.NETWORK.parent))
        script = f"umask 022; mkdir -p {folder}; umask 077; cat >{file}~ && mv {file}~ {file}"
        given = json.dumps(network | {"GEMMA3N_RUN": THIS_RUN}).encode()
    elif keep_own:
        script = f"grep -qs {THIS_RUN} {file} || {script}"
    host.run(["sh", "-c", f"{script} && echo done"], given)
