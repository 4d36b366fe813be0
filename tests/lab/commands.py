"""Shell snippets that several lab tests run."""

from tests.lab.login import CLONE

USERS_PYTHON = "~/.cache/gemma3n-setup/env-*/bin/python"
# Every file that setup may touch, with its size and time.
STATE = """
sudo find /etc /opt /usr/local /var/lib/gemma3n-setup /var/lib/dpkg/status ! -type d \
    -printf '%p %s %T@\\n' 2>/dev/null | sort
"""


def ansible(arguments, python="/opt/gemma3n-setup/env/bin/python"):
    """Plain ansible-playbook as root."""
    variables = "PYTHONPATH=/tmp/packages ANSIBLE_PIPELINING=1"
    inventory = "-i localhost, -c local -e ansible_python_interpreter=/usr/bin/python3"
    # Not the clone itself, where a test plants files that root must never run.
    link = f"mkdir -p /tmp/packages; ln -sf {CLONE}/src/*/ /tmp/packages; cd /"
    return f"{link}; sudo {variables} {python} -B -m ansible playbook {inventory} {arguments}"
