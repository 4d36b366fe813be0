import pytest
import yaml

from gemma3n_setup.provision.ansible.failures import explain_failure
from tests.docs import CLONE


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("E: Could not get lock /var/lib/dpkg/lock-frontend.", "another package manager"),
        ("cpio: write error: No space left on device", "a disk is full"),
        ("E: Failed to fetch http://mirror/pool/x.deb  404  Not Found", "a download failed"),
        ("xrt: /usr/bin/xrt-smi exists in filesystem", "no package owns"),
        ("E: Packages need to be removed but remove is disabled.", "remove packages"),
        ("Error! Bad return status for module build on kernel: 7.3.4 (x86_64)", "DKMS"),
        ("something nobody foresaw", "unexpected"),
    ],
)  # fmt: skip
def test_a_failed_task_is_shown_as_its_cause(line, cause):
    failure = explain_failure("Install", f"Reading package lists...\n{line}\n")
    assert cause in failure.cause
    assert failure.evidence == line


def test_fastflowlms_model_is_not_left_to_model_pull_which_cannot_fetch_it():
    tasks = yaml.safe_load((CLONE / "playbooks/roles/fastflowlm/tasks/main.yml").read_text())
    (task,) = (one for one in tasks if "obtain-npu-model" in str(one))
    doing = task["vars"]["internal_command_arguments"][3]
    failure = explain_failure(task["name"], f"error: Cannot {doing} as ada: HTTP 403.")
    assert "fastflowlm.model" in failure.next_step
