"""Compares the guard's boot check, when nothing has changed, with `doctor --quick`.

usage: sudo python3 scripts/benchmark_guard.py [RUNS]

Run it on a machine that setup has made ready. Both commands use root's copy of the tool, and the
doctor runs as you, which is its cheaper way. It exits 1 if the guard takes more CPU time.
"""

import os
import pwd
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

PYTHON = ["/opt/gemma3n-setup/env/bin/python", "-I", "-m"]
GUARD = [*PYTHON, "gemma3n_setup.cli.guard", "check"]
DOCTOR = [*PYTHON, "gemma3n_setup", "doctor", "--quick"]
LAST_LOOK = Path("/run/gemma3n-setup/guard-last-look")
METRICS = Path("/var/lib/gemma3n-setup/guard/gemma3n-setup.prom")


def timed(command: list[str], user: pwd.struct_passwd) -> tuple[float, float]:
    """Return the CPU seconds of a command with its children, and its wall seconds."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        command,
        user=user.pw_uid,
        group=user.pw_gid,
        extra_groups=os.getgrouplist(user.pw_name, user.pw_gid),
        env=os.environ | {"HOME": user.pw_dir},
        stdout=subprocess.DEVNULL,
        check=True,
        timeout=3600,
    )
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall


def as_at_boot() -> tuple[float, float]:
    LAST_LOOK.unlink(missing_ok=True)
    times = timed(GUARD, pwd.getpwuid(0))
    if not LAST_LOOK.exists():
        sys.exit("The guard gave way to a setup. Wait for that to end.")
    return times


def metrics_written() -> int | None:
    return METRICS.stat().st_mtime_ns if METRICS.exists() else None


def main(runs: int) -> None:
    user = pwd.getpwnam(os.environ["SUDO_USER"])
    as_at_boot()  # this one renews the record, if that is due
    timed(DOCTOR, user)
    written = metrics_written()
    # In turns, so that a busy moment slows both alike.
    rounds = [(as_at_boot(), timed(DOCTOR, user)) for _ in range(runs)]
    if metrics_written() != written:
        sys.exit("The guard ran the doctor, so this machine is not as its record has it.")
    ratios = []
    for index, clock in enumerate(("CPU", "wall")):
        guard, doctor = (statistics.median(one[side][index] for one in rounds) for side in (0, 1))
        ratios.append(statistics.median(one[0][index] / one[1][index] for one in rounds))
        print(
            f"{clock}: guard {guard:.2f} s, doctor --quick {doctor:.2f} s, ratio {ratios[-1]:.2f}"
        )
    sys.exit(ratios[0] > 1)


if __name__ == "__main__":
    if os.geteuid() != 0 or "SUDO_USER" not in os.environ:
        sys.exit(__doc__)
    main(int(sys.argv[1]) if sys.argv[1:] else 15)
