"""Profiles that point setup at the lab's own repositories, and away from everything else."""


def lab_profile_text(machine, extends="default", rocm="rocm", key="lab", more=""):
    fingerprint = (machine.parts / "repositories/lab.fingerprint").read_text()
    mirrors = "".join(
        f"""
[repositories.{name}]
uri = "file:/lab/parts/repositories/{folder}"
key_url = "file:///lab/parts/repositories/{key}.asc"
fingerprint = "{fingerprint}"
"""
        for name, folder in (("amd-rocm", rocm), ("lemonade-ppa", "ppa"))
    )
    return f'extends = "{extends}"\n{more}\n[npu_kernel]\nwheels = "/srv"\n{mirrors}'


def lab_profile(machine, **choices):
    """Write a profile on the machine, and return its path there."""
    machine.ssh("cat >~/lab.toml", stdin=lab_profile_text(machine, **choices))
    return "/home/lab/lab.toml"
