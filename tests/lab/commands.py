"""Shell snippets that several lab tests run."""

from tests.lab.login import CLONE

USERS_PYTHON = "~/.cache/gemma3n-setup/env-*/bin/python"
# Prints vmlinuz-6 or vmlinuz-7, for the first entry of GRUB's menu.
DEFAULT_KERNEL = "sudo grep -om1 'vmlinuz-[0-9]*' /boot/grub/grub.cfg"
# Lists every file that setup may touch, with its size and time.
STATE = """
sudo find /etc /opt /usr/local /var/lib/gemma3n-setup /var/lib/dpkg/status ! -type d \
    ! -name verdict.json ! -name last-good.json ! -path '/var/lib/gemma3n-setup/guard/*' \
    -printf '%p %s %T@\\n' 2>/dev/null | sort
"""


def ansible(arguments, python="/opt/gemma3n-setup/env/bin/python"):
    """Return a command that runs plain ansible-playbook as root, on the machine itself."""
    variables = "PYTHONPATH=/tmp/packages ANSIBLE_PIPELINING=1"
    inventory = "-i localhost, -c local -e ansible_python_interpreter=/usr/bin/python3"
    # Only the packages are linked: a test plants files in the clone that root must never run.
    link = f"mkdir -p /tmp/packages; ln -sf {CLONE}/src/*/ /tmp/packages; cd /"
    return f"{link}; sudo {variables} {python} -B -m ansible playbook {inventory} {arguments}"
