"""For code that calls the collection's helpers without Ansible in between."""

from collections.abc import Iterator
from contextlib import contextmanager

from ansible_collections.gemma3n.setup.plugins.module_utils.host import HostError
from gemma3n_setup.common.errors import Failure


@contextmanager
def as_failures() -> Iterator[None]:
    try:
        yield
    except HostError as error:
        raise Failure(str(error)) from error
