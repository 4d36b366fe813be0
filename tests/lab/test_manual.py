"""The manual's commands that need a Ryzen AI machine, as typed."""

import tomllib

import pytest

from tests import docs
from tests.lab.add_ons import offer_add_ons
from tests.lab.commands import ansible
from tests.lab.profiles import served
from tests.upstream_runtime import download_table

pytestmark = [pytest.mark.lab, pytest.mark.slow]
INVENTORY = "all: {hosts: {localhost: {ansible_connection: local}}, vars: {gemma3n_users: [lab]}}"
# It answers each question with yes.
AT_A_TERMINAL = """
export PATH=$PWD:$PATH
read -r command
while echo y; do sleep 1; done | script --quiet --return --command "$command" /dev/null
"""


def test_each_of_them_runs(machine, small_model, upstream_archive, tmp_path):
    # The manual chooses upstream's llama.cpp, so the stored profile must name its stand-in.
    table = download_table(upstream_archive, served(upstream_archive.parent))
    machine.ssh("sudo rm -r /opt/gemma3n-setup/runtime")
    profile = offer_add_ons(machine, tmp_path, more=table)
    machine.tool(f"setup --yes --profile {profile}")
    # A stored profile keeps no mirror, so the shell names the hub's stand-in.
    hub = tomllib.loads(machine.ssh(f"cat {profile}").stdout)["hub_endpoint"]
    (machine.disk.root / "home/lab/gemma3n-setup/E2B").write_bytes(small_model.read_bytes())
    machine.ssh("cat >inventory.yml", stdin=INVENTORY)
    # Root's launcher has an environment of its own, and sudo drops the lab's certificates.
    machine.ssh("sudo -E ./gemma3n-setup --version")
    machine.ssh(
        "printf '#!/bin/sh\\necho SVA bind device failed' | sudo install /dev/stdin /usr/local/bin/dmesg"
    )
    machine.ssh("echo 'No NPU device found' >error.log")
    ollama = "#!/bin/sh\necho ollama version is 0.12.0"
    machine.ssh("sudo install /dev/stdin /usr/local/bin/ollama", stdin=ollama)
    for line in sorted(docs.for_the_lab(), key=lambda line: line.endswith(" undo")):
        if line.startswith("ansible-playbook"):
            given = line.removeprefix("ansible-playbook").replace(
                "inventory.yml", "$OLDPWD/inventory.yml"
            )
            machine.ssh(ansible(given))
        else:
            machine.ssh(f"export HF_ENDPOINT={hub}{AT_A_TERMINAL}", stdin=f"{line}\n", timeout=1800)
    assert machine.ssh("ls /opt hardware-report.json").stdout.split() == [
        "hardware-report.json",
        "/opt:",
    ]
