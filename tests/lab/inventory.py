"""An inventory of lab machines, reached by name through an SSH configuration."""

import json

from tests.lab.host import LAB_DIR, ssh_key
from tests.lab.login import CA_BUNDLE
from tests.lab.profiles import lab_profile_text


def write_inventory(folder, ports, machine, variables=None):
    """Write an inventory and return its path. `ports` and `variables` are keyed by host name."""
    shared = (
        *("HostName 127.0.0.1", "User lab", f"IdentityFile {ssh_key()}"),
        *("StrictHostKeyChecking no", "UserKnownHostsFile /dev/null", "LogLevel error"),
    )
    entries = [f"Host {name}\nPort {port}" for name, port in ports.items()]
    (folder / "ssh_config").write_text("\n".join([*entries, "Host *", *shared]))
    (folder / "site.toml").write_text(lab_profile_text(machine, more=f'ca_bundle = "{CA_BUNDLE}"'))
    everyone = {
        "ansible_ssh_common_args": f"-F {folder}/ssh_config",
        # Ansible reuses a connection by the host's name, which another lab may use too.
        "ansible_control_path_dir": str(LAB_DIR / "ssh"),
        "gemma3n_profile": str(folder / "site.toml"),
    }
    hosts = {name: (variables or {}).get(name) for name in ports}
    (folder / "hosts.yml").write_text(json.dumps({"all": {"hosts": hosts, "vars": everyone}}))
    return folder / "hosts.yml"
