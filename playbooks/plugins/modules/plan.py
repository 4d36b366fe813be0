"""Holds the documentation of the action plugin of the same name."""

DOCUMENTATION = """
module: plan
short_description: Examine a Ryzen AI machine and plan its set-up
description:
  - Sends the collector to the host, which needs only Python 3.11 or newer, and plans on the
    controller, which needs the gemma3n-setup Python package. Changes nothing.
  - Without O(report), fails on a machine that setup does not support.
author: The gemma3n-setup developers
options:
  profile:
    description:
      - A built-in profile's name, a TOML file on the controller, or a profile as a dictionary.
      - The default is the profile that setup last applied to the host, or else V(default).
    type: raw
  add_ons:
    description: Add-ons beside the profile's own, as with C(gemma3n-setup setup --with).
    type: list
    elements: str
  users:
    description: Who will run models. The default is whoever became root.
    type: list
    elements: str
  npu_kernel:
    description: The keys folder (on the host), sha256 and retry, as the command line fills them.
    type: dict
  only:
    description: Plan only these steps, and those that go with them. The default is all.
    type: list
    elements: str
  skip:
    description: Leave out these steps.
    type: list
    elements: str
  report:
    description: Also return the doctor's findings. V(full) runs the smoke inference first.
    type: str
    choices: [none, quick, full]
    default: none
  goal:
    description: What O(report) judges for, as with C(gemma3n-setup doctor --for).
    type: str
    default: gemma3n
  applied:
    description: Steps that this run has already applied. It fails if one is still needed.
    type: list
    elements: str
  given_up:
    description: Optional steps that have failed in this run, and are left out from now on.
    type: list
    elements: str
  ready_made_failure:
    description: RV(ready_made_failure) of an earlier report. Our own NPU kernel is then planned.
    type: str
  retry:
    description: Try again what failed earlier, be it the NPU kernel or a Linux kernel's boot.
    type: bool
    default: false
  will_reboot:
    description: The caller reboots if RV(may_reboot) allows. Programs that block that then count.
    type: bool
    default: false
"""

EXAMPLES = """
- name: See what is missing
  gemma3n.setup.plan:
    profile: minimal
  register: result
"""

RETURN = """
plan:
  description: The document that C(gemma3n-setup plan --json) prints.
  returned: when the host could be examined
  type: dict
verdict:
  description: V(ready), V(configured) or V(not-ready), for the user who fares worst.
  returned: with O(report)
  type: str
root_causes:
  description: Their ids.
  returned: with O(report)
  type: list
snapshot:
  description: The evidence as JSON text, which C(gemma3n-setup doctor --from) reads.
  returned: with O(report)
  type: str
ready_made_failure:
  description: How the smoke inference failed, if compiling our own NPU kernel is the next step.
  returned: with O(report)
  type: str
optional_step:
  description: The one step to run now, if its failure should stop nothing else. Otherwise empty.
  returned: success
  type: str
may_reboot:
  description: Whether a reboot is due, and needs nobody at the console.
  returned: success
  type: bool
roles:
  description: The roles to run now.
  returned: success
  type: list
variables:
  description: Their variables.
  returned: success
  type: dict
steps:
  description: The steps to run now, by id, each with its own variables.
  returned: success
  type: dict
applied:
  description: The value for O(applied) in the next round.
  returned: success
  type: list
begun_record:
  description: The steps to run now, as they are stored on the host until they have finished.
  returned: success
  type: str
owed_record:
  description: What replaces RV(begun_record) afterwards, if a limit left out interrupted steps.
  returned: success
  type: str
passwords_record:
  description: The addresses that the other records mask, to be stored for root alone. Often empty.
  returned: success
  type: str
profile_record:
  description: The profile, as it is stored on the host.
  returned: success
  type: str
"""
