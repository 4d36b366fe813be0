"""The real packages, under Debian's own checkers, dpkg and cloud-init."""

import hashlib
import json
import shlex
import sys
import time

import pytest
import yaml

from scripts.package.targets import TARGETS
from tests.chips import STRIX_POINT
from tests.first_boot import FIRST_BOOT, filled_in
from tests.lab.disk import APT_OPTIONS, cached, scratch_disk, stock_debian
from tests.lab.host import debian_mirror, run
from tests.lab.login import CA_BUNDLE, REPOSITORY, copy_repository
from tests.lab.machine import Machine
from tests.lab.profiles import lab_profile_text, served

pytestmark = [pytest.mark.lab, pytest.mark.slow]
CHECKERS = "lintian piuparts cloud-init curl bash-completion zsh fish python3-venv"
UNIT = "gemma3n-setup-first-boot"
# A lab machine shares its host's network and disks. cloud-init may look for nothing but the seed,
# and gets only the modules that the recipe uses.
CLOUD_SETTINGS = {
    "datasource_list": ["NoCloud"],
    "network": {"config": "disabled"},
    "preserve_hostname": True,
    "cloud_init_modules": ["write_files", "users_groups"],
    "cloud_config_modules": ["runcmd"],
    "cloud_final_modules": ["package_update_upgrade_install", "scripts_user"],
}
# Types a line and a Tab into an interactive zsh, and prints the screen up to the completed word.
ZSH_TAB = r"""
zmodload zsh/zpty; zpty shell zsh -f
zpty -w shell 'autoload -U compinit; compinit -u'; zpty -n -w shell $'gemma3n-setup doctor --sympt\t'
zpty -r shell screen '*--symptom*'; print -r -- $screen
"""


def build(clone, folder, target, umask="022", **variables):
    setting = {"PYTHONPATH": f"{clone}/src:{clone}", "SOURCE_DATE_EPOCH": "1790000000", **variables}
    script = (sys.executable, clone / "scripts/build_packages.py", target, "-o", folder)
    environment = ("env", *(f"{name}={value}" for name, value in setting.items()))
    run("sh", "-c", f'umask {umask}; exec "$@"', "sh", *environment, *script, timeout=3000)
    (package,) = folder.glob("*.deb")
    return package


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return build(REPOSITORY, tmp_path_factory.mktemp("package"), "debian13")


@pytest.fixture
def disk():
    """Yield a Debian 13 that has the checkers and the shells, and is never booted."""

    def install(layer):
        with scratch_disk() as new:
            new.execute(f"apt-get update; apt-get install -y {CHECKERS}")
            run("cp", "--archive", f"{new.layers[0]}/.", layer)

    stock = stock_debian()
    with scratch_disk([cached("checkers", [], install, f"{CHECKERS} {stock.name}"), stock]) as made:
        yield made


def recipe_for(name, package):
    sha256 = hashlib.sha256(package.read_bytes()).hexdigest()
    return filled_in(name, f"{served(package.parent)}/{package.name}", sha256)


def test_another_folder_time_and_umask_give_the_same_bytes(package, tmp_path):
    copy_repository(tmp_path / "another clone")
    run("sh", "-ec", "chmod -R go= .; find . -exec touch -h -d 2001-01-01 {} +", cwd=tmp_path)
    differing = {"TZ": "Asia/Tokyo", "LC_ALL": "C", "TMPDIR": tmp_path}
    again = build(tmp_path / "another clone", tmp_path / "out", "debian13", "077", **differing)
    run("cmp", package, again)


@pytest.mark.parametrize("target", TARGETS)
def test_lintian_has_no_error_or_warning(disk, package, tmp_path, target):
    checked = package if target in package.name else build(REPOSITORY, tmp_path, target)
    lintian = f"lintian --allow-root --fail-on error,warning /srv/{checked.name}"
    assert disk.execute(lintian, f"{checked.parent}:/srv") == ""


def test_piuparts_finds_nothing_left_behind(disk, package):
    base = disk.root / "root/base.tar"
    options = (f"--aptopt={option}" for option in APT_OPTIONS)
    run("mmdebstrap", "--variant=apt", *options, "trixie", base, debian_mirror())
    log = disk.execute(
        f"piuparts --basetgz /root/base.tar --keep-sources-list -d trixie --tmpdir /var/tmp /srv/{package.name}",
        f"{package.parent}:/srv",
    )
    assert "PASS: Installation and purging test." in log


def test_it_installs_and_leaves_without_a_network_and_sets_nothing_up(disk, package):
    def offline(script):
        prefix = disk.command_prefix(f"{package.parent}:/srv")
        return run(*prefix, "--private-network", "bash", "-ec", script)

    offline(f"dpkg -i /srv/{package.name}; dpkg -i /srv/{package.name}")  # the second upgrades
    assert offline("find /opt /var/lib /var/log /etc -name '*gemma3n*' ! -path '*/dpkg/*'") == ""
    loaded = offline("runuser -u lab -- /usr/lib/gemma3n-setup/env/bin/python -Iv /usr/bin/gemma3n-setup --help 2>&1")  # fmt: skip
    sources = [line for line in loaded.splitlines() if line.startswith("# code object from")]
    assert len(sources) > 100
    assert [line for line in sources if "gemma3n-setup" in line and ".pyc" not in line] == []

    assert "--symptom" in offline("man gemma3n-setup")
    bash = "COMP_WORDS=(gemma3n-setup doctor --sympt); COMP_CWORD=2; _gemma3n_setup_completion gemma3n-setup"
    loading = ". /usr/share/bash-completion/bash_completion; _comp_load gemma3n-setup"
    assert offline(f"set +e; {loading}; {bash}; echo $COMPREPLY") == "--symptom\n"
    assert offline("fish -c 'complete -C \"gemma3n-setup doctor --sympt\"'").startswith("--symptom")
    assert "--symptom" in offline(f"timeout 60 zsh -c {shlex.quote(ZSH_TAB)}")

    offline(f"systemctl enable {UNIT}; mkdir /var/lib/{UNIT}; dpkg --purge gemma3n-setup")
    assert offline("find /etc /opt /usr /var/lib -name '*gemma3n*'") == ""


@pytest.mark.parametrize("recipe", ["cloud-init", "autoinstall"])
def test_a_recipe_fits_cloud_inits_schema(disk, recipe):
    disk.write("/root/recipe.yaml", (FIRST_BOOT / f"{recipe}.yaml").read_text())
    assert "Valid schema" in disk.execute("cloud-init schema --config-file /root/recipe.yaml")


def test_the_installers_commands_leave_the_unit_enabled(disk, package):
    """The disk is its own /target, so curtin's stand-in has no root to change."""
    (disk.root / "target").symlink_to("/")
    disk.write("/usr/local/bin/curtin", '#!/bin/sh\nshift 2; exec "$@"\n')
    (disk.root / "usr/local/bin/curtin").chmod(0o755)
    commands = yaml.safe_load(recipe_for("autoinstall", package))["autoinstall"]["late-commands"]
    for command in commands:
        run(*disk.command_prefix(), "sh", "-c", command)
    assert disk.execute(f"systemctl is-enabled {UNIT}") == "enabled\n"
    planning = "gemma3n-setup plan --from example:strix-point-fresh --profile $SETUP_PROFILE"
    assert "kernel" in disk.execute(f". /etc/gemma3n-setup/first-boot.conf; {planning}")


def seed_cloud_init(machine, package):
    # Only the lab's own user can read the compiled shaders, and setup's result.
    recipe = recipe_for("cloud-init", package).replace("SETUP_USER=owner", "SETUP_USER=lab")
    user_data = yaml.safe_load(recipe.replace("SETUP_REBOOT=later", "SETUP_REBOOT=now"))
    profile = lab_profile_text(machine, extends="minimal", more=f'ca_bundle = "{CA_BUNDLE}"')
    user_data["write_files"][0]["content"] = profile
    seed = "/var/lib/cloud/seed/nocloud"
    machine.disk.write(f"{seed}/user-data", f"#cloud-config\n{yaml.safe_dump(user_data)}")
    machine.disk.write(f"{seed}/meta-data", "instance-id: lab\n")
    machine.disk.write("/etc/cloud/cloud.cfg.d/99-lab.cfg", yaml.safe_dump(CLOUD_SETTINGS))
    machine.disk.execute("apt-get update; apt-get install -y cloud-init")


def wait_for(machine, condition):
    deadline = time.monotonic() + 600
    while machine.ssh(condition, check=False).returncode:
        log = f"sudo journalctl -n 40 -u cloud-final -u {UNIT}; sudo tail /var/log/cloud-init-output.log"
        assert time.monotonic() < deadline, machine.ssh(log, check=False).stdout
        time.sleep(1)


def test_cloud_init_takes_a_fresh_machine_to_ready_with_the_packaged_copy(package):
    machine = Machine(STRIX_POINT)
    seed_cloud_init(machine, package)
    with machine:
        # A stop, as at shutdown, ends root's half at a safe point and costs one try.
        wait_for(machine, "pgrep -f '[r]un_module'")
        machine.ssh(f"sudo systemctl stop {UNIT}")
        log = machine.ssh(f"sudo journalctl -u {UNIT}").stdout
        assert ("Stopping once the current task" in log, "SIGKILL" in log) == (True, False), log
        machine.ssh(f"sudo systemctl start {UNIT}")

        wait_for(machine, f"test -e /var/lib/{UNIT}/done")
        ending = machine.unattended_result(1200)
        assert (ending["outcome"], ending["doctor"]["verdict"]) == ("done", "ready")
        assert machine.ssh("sudo cloud-init status").stdout == "status: done\n"
        assert machine.ssh(f"wc -l </var/lib/{UNIT}/tries").stdout == "2\n"

        roots = "/opt/gemma3n-setup/env/bin/python -I -c 'import sys; print(sys.prefix)'"
        assert machine.ssh(roots).stdout == "/usr/lib/gemma3n-setup/env\n"
        others = "sudo find /opt /var/cache /home /root /usr/local -name pyvenv.cfg -o -path '*/bin/gemma3n-setup'"
        assert machine.ssh(others).stdout == ""
        assert machine.ssh("sudo dpkg --verify gemma3n-setup").stdout == ""

        assert_it_is_a_controller(machine)
        machine.ssh("gemma3n-setup kit make --output ~/kit --yes; gemma3n-setup kit check ~/kit")
        removal = machine.ssh("sudo dpkg --purge gemma3n-setup")
        assert "will not start without it" in removal.stderr
        machine.ssh("test -e /etc/security/limits.d/99-gemma3n-setup.conf")


def assert_it_is_a_controller(machine):
    """Have the packaged tool examine and set up this same machine over SSH, with a password."""
    machine.disk.write("/etc/ssh/sshd_config.d/0.conf", "PasswordAuthentication yes\n")
    machine.ssh("echo lab:hunter2 | sudo chpasswd; sudo systemctl reload ssh")
    machine.ssh(f"mkdir -p ~/.ssh; ssh-keyscan -p {machine.port} 127.0.0.1 >~/.ssh/known_hosts")
    host = f"itself ansible_host=127.0.0.1 ansible_port={machine.port} ansible_password=hunter2"
    machine.ssh("cat >~/hosts.ini", stdin=host)
    done = machine.ssh("gemma3n-setup fleet doctor -i ~/hosts.ini --quick --json")
    assert json.loads(done.stdout)["hosts"]["itself"]["root_causes"] == []
    machine.ssh("sudo rm /etc/security/limits.d/99-gemma3n-setup.conf")
    done = machine.ssh("gemma3n-setup fleet setup -i ~/hosts.ini --yes --json")
    assert json.loads(done.stdout)["hosts"]["itself"]["doctor"]["verdict"] == "ready"
    done = machine.ssh("gemma3n-setup fleet undo -i ~/hosts.ini --dry-run --json")
    assert "99-gemma3n-setup.conf" in done.stdout
