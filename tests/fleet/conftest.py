import errno
import time

import msgspec
import pytest

from gemma3n_setup.provision.bootstrap.tool_archive import own_digest
from gemma3n_setup.provision.fleet import saved
from tests.chips import PHOENIX, STRIX_HALO
from tests.machines import IN_TREE, NOBLE, Synthetic, printed, ready

MARKUP = "<img src=x onerror=alert(1)>"
ODD_NAME = f'</td>{MARKUP}[bold]\x1b[2J"/{{{{ 7*7 }}}}'


@pytest.fixture
def snapshots(tmp_path):
    """A saved fleet of mixed chips, distributions and faults."""
    wedged = ready().unbound().logged(f"amdxdna: smu cmd 4 failed </script>{MARKUP}")
    machines = {
        **{f"desk-{number}": ready() for number in (1, 2, 10)},
        "desk-old": ready()
        .kernel("7.1.8", IN_TREE)
        .with_driver(firmware="1.1.2.65")
        .kernel("7.1.8", IN_TREE),
        "halo-1": ready(STRIX_HALO).recorded(time.time() - 4 * 86400).iommu_off(),
        "halo-2": ready(STRIX_HALO, NOBLE).iommu_off(),
        "new-1": Synthetic(PHOENIX),
        "new-2": Synthetic(PHOENIX, NOBLE),
        "shut-out": ready().groups().open_fails(errno.EACCES),
        ODD_NAME: wedged,
    }
    served = machines["desk-2"].serving().file("tool-digest", "/digest", own_digest())
    served.command("tool-starts", printed("0.1.7")).snapshot.taken_at = time.time() - 5 * 3600
    folder = tmp_path / "snapshots"
    folder.mkdir()
    for name, machine in machines.items():
        (folder / saved.file_name(name)).write_bytes(msgspec.json.encode(machine.snapshot))
    index = saved.Index(1, list(machines), {"attic": "Connection refused"})
    (folder / saved.INDEX).write_bytes(msgspec.json.encode(index))
    return folder
