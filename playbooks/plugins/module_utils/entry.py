"""What every module of the collection does around its work."""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .host import HostError
from .journal import Journal

Work = Callable[[dict[str, Any], Journal], dict[str, Any] | None]


def run_module(arguments: Mapping[str, Any], work: Work) -> None:
    module = AnsibleModule(argument_spec=arguments, supports_check_mode=True)
    try:
        journal = Journal(check_mode=module.check_mode)
        result = work(module.params, journal) or {}
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=journal.changed, **result)
