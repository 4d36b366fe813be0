"""Offers each add-on to a lab machine, from local servers."""

import hashlib

from tests.fastflowlm import release
from tests.lab.compiler import offer_compiler
from tests.lab.lemonade import lemonade_package
from tests.lab.profiles import lab_profile, served

LAB_UID = 1000


def offer_add_ons(machine, folder, more=""):
    """Return the path of a profile that takes every add-on from the lab, and asks for none.

    The stand-in for FastFlowLM gets this machine's real XRT as its bundled one.
    """
    xrt, kernel = machine.disk.root / "usr/lib/x86_64-linux-gnu", machine.parts / "kernels/npu2"
    flm = release.pack(release.lay_out(folder / "flm", xrt, kernel), folder / "flm.tar.gz")
    package = lemonade_package()
    offer_compiler(machine, LAB_UID)
    tables = f"""hub_endpoint = "{served(release.fill_hub(folder))}"
{more}
[downloads.fastflowlm]
address = "{served(folder)}/flm.tar.gz"
sha256 = "{flm}"
[downloads.lemonade-debian13]
address = "{served(package.parent)}/{package.name}"
sha256 = "{hashlib.sha256(package.read_bytes()).hexdigest()}"
"""
    return lab_profile(machine, more=tables)
