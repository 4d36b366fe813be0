import pytest

from tests.lab.commands import STATE
from tests.lab.footprint import assert_undo_restores, footprint

pytestmark = pytest.mark.lab
LIMITS = "/etc/security/limits.d/99-gemma3n-setup.conf"


def staying(document):
    return {item["name"]: item["detail"] for item in document["stays"]}


def test_undo_shows_its_plan_and_then_leaves_the_machine_as_it_was(journey, machine):
    state = machine.ssh(STATE).stdout
    planned = machine.tool("undo --dry-run")
    assert machine.ssh("./gemma3n-setup undo", check=False).returncode == 2
    assert machine.ssh(STATE).stdout == state

    undone = assert_undo_restores(machine, journey.footprint)
    assert (undone["steps"], undone["stays"]) == (planned["steps"], planned["stays"])
    # What stays is the running kernel, what was upgraded for it, and where its updates come from.
    expected = ("linux-", "firmware-amd", "/etc/g", "/etc/apt/")
    others = [why for name, why in staying(undone).items() if not name.startswith(expected)]
    has_roots = machine.ssh("test -d /var/cache/gemma3n-setup", check=False).returncode == 0
    purgeable = [*(["root's cache"] if has_roots else []), "the logs", "your cache"]
    assert others == [f"{what}, which --purge removes" for what in purgeable]
    assert [name for name in staying(undone) if "/apt/" in name and "backports" not in name] == []
    running = machine.ssh("uname -r").stdout.strip()
    assert staying(undone)[f"linux-image-{running}"] == "part of the running kernel"
    assert machine.tool("undo --yes")["outcome"] == "nothing"


@pytest.mark.slow
def test_undo_leaves_an_edited_file_and_a_package_that_something_else_needs(machine):
    machine.ssh(
        f"""echo '# mine' | sudo tee -a {LIMITS}
        mkdir -p game/DEBIAN
        printf '%s\\n' 'Package: game' 'Version: 1' 'Architecture: all' 'Depends: libvulkan1' >game/DEBIAN/control
        dpkg-deb --build game; sudo dpkg -i game.deb"""
    )
    stays = staying(machine.tool("undo --yes"))
    assert (stays[LIMITS], stays["libvulkan1"]) == (
        "it was changed after setup wrote it",
        "a package that stays needs it",
    )
    assert machine.ssh(f"tail -n 1 {LIMITS}").stdout == "# mine\n"
    listed = machine.ssh("dpkg-query -W -f '${Package} '").stdout.split()
    assert [name in listed for name in ("game", "libvulkan1", "vulkan-tools")] == [
        True,
        True,
        False,
    ]


@pytest.mark.slow
def test_the_documented_way_back_to_the_old_kernel_drops_the_new_one(journey, machine):
    machine.tool("undo --yes")
    machine.reboot_into("6.")
    machine.ssh("sudo apt-get install -y --allow-downgrades linux-image-amd64/trixie")
    stays = staying(machine.tool("undo --yes"))
    assert [line for line in footprint(machine) ^ journey.footprint if "/etc/apt" in line] == []
    assert machine.ssh("ls /lib/modules").stdout.split() == [machine.kernel]
    assert [name for name in stays if "linux-image" in name or "backports" in name] == []
