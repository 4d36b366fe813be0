"""Logs in to a lab machine as its ordinary user."""

import json
import shlex
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.documents import require_its_schema
from tests.lab.host import run, ssh_key

REPOSITORY = Path(__file__).parents[2]
CLONE = "/home/lab/gemma3n-setup"
CA_BUNDLE = "/etc/ssl/lab-host.pem"
GUARD_AT_REST = "/usr/lib/systemd/system/gemma3n-setup-guard.service.d/lab.conf"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def copy_repository(destination):
    """Copy the files that a clone would hold, with any uncommitted edits."""
    listing = "git ls-files -z --cached --others --exclude-standard"
    pack = "tar --null --files-from - --ignore-failed-read -c"
    Path(destination).mkdir(parents=True, exist_ok=True)
    run("sh", "-ec", f'{listing} | {pack} | tar -x -C "$0"', destination, cwd=REPOSITORY)


def equip(disk):
    """Give the lab's user a clone and the certificates that the host trusts, and rest the guard."""
    # Its inference at a boot would run beside a test's own, and show in the NPU's counters.
    disk.write(GUARD_AT_REST, "[Unit]\nConditionPathExists=/nonexistent\n")
    clone = disk.root / CLONE.lstrip("/")
    copy_repository(clone)
    run("chown", "-R", "--no-dereference", f"--reference={clone.parent}", clone)
    disk.write(CA_BUNDLE, Path("/etc/ssl/certs/ca-certificates.crt").read_text())


class Login:
    """The SSH access to one lab machine, be it a container or a virtual machine."""

    def __init__(self):
        self.port, self.sudo_password = free_port(), None

    def ssh(self, script, *, check=True, timeout=900, stdin=""):
        """Run a script in a new login, inside the user's clone."""
        options = ("BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null")
        # Only the user's own environment names these certificates, so setup has to carry them.
        prelude = f"export SSL_CERT_FILE={CA_BUNDLE} PIP_CERT={CA_BUNDLE}; cd {CLONE}\n"
        if self.sudo_password:  # sudo remembers it for this shell
            prelude += f"echo {shlex.quote(self.sudo_password)} | sudo -Sv -p ''\n"
            script += "\nexit"  # or bash would become the last command, which has another parent
        done = subprocess.run(
            [
                *("ssh", "-q", "-F", "none", "-i", ssh_key(), "-p", str(self.port)),
                *(f"-o{option}" for option in options),
                "lab@127.0.0.1",
                f"bash -ec {shlex.quote(prelude + script)}",
            ],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        if check and done.returncode:
            raise AssertionError(
                f"{script!r} exited {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done

    def tool(self, arguments, status=0, prefix=""):
        """Run the clone's launcher with --json, and return its document."""
        done = self.ssh(f"{prefix} ./gemma3n-setup {arguments} --json", check=False, timeout=1800)
        assert done.returncode == status, done.stdout + done.stderr
        return require_its_schema(arguments.split(), json.loads(done.stdout))

    def boot_id(self):
        try:
            return self.ssh("cat /proc/sys/kernel/random/boot_id", check=False, timeout=30).stdout
        except subprocess.TimeoutExpired:
            return ""

    def wait_for_boot(self, seconds, after=""):
        deadline = time.monotonic() + seconds
        while self.boot_id() in ("", after):
            if time.monotonic() > deadline:
                raise TimeoutError(f"no login within {seconds} s")
            time.sleep(0.2)

    def unattended_result(self, seconds=300, pause=1):
        """Wait until setup has carried on after a reboot, and return the result that it stored."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                done = self.ssh("cat /var/lib/gemma3n-setup/result.json", check=False, timeout=90)
                if done.returncode == 0:
                    return json.loads(done.stdout)
            time.sleep(pause)
        log = self.ssh("sudo journalctl --no-pager -u 'gemma3n-setup-*' | tail -n 60").stdout
        raise TimeoutError(f"no result within {seconds} s:\n{log}")

    def reboot(self, seconds=60):
        before = self.boot_id()
        self.ssh("sudo systemctl reboot", check=False)
        self.wait_for_boot(seconds, after=before)
