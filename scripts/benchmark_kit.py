"""Times making and checking a kit with a 4 GB model, against copying and hashing its files.

usage: scripts/run benchmark_kit [GIGABYTES]

A first kit is made from this machine's Debian mirror and package index. The timed one takes its
packages and wheels from that, so that the network's speed plays no part. Its model is random bytes
in a scratch cache. It needs apt, and three times the model's size free in /var/tmp.
"""

import hashlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from gemma3n_setup.provision.kit.apt_mirror import own_mirrors

TOOL = [sys.executable, "-m", "gemma3n_setup", "kit"]
MAKING = ("make", "--from=example:strix-point-fresh", "--yes")
# No runtime and no NPU kernel, so that nothing but the package registries is asked.
PROFILE = 'extends = "minimal"\nllama_server = "/bin/true"\n[npu_kernel]\nbuild = false\n'
MODEL = "bench/random/model.gguf"
CHUNK_BYTES = 1 << 20
TURNS = 5


class Turn(NamedTuple):
    """Holds one turn's seconds, and the peak memory of our side."""

    making: float
    checking: float
    baseline: float
    megabytes: float


def run(command: list[str], environment: dict[str, str]) -> float:
    """Run a command, and return the peak memory in MB of the largest process in it."""
    with tempfile.TemporaryFile() as said:
        child = subprocess.Popen(command, env=environment, stdout=said, stderr=said)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            said.seek(0)
            sys.exit(said.read().decode())
    return usage.ru_maxrss * 1024 / 1e6


def write_model(cache: Path, size: int) -> None:
    owner, name, file = MODEL.split("/")
    path = cache / f"models--{owner}--{name}/snapshots" / ("0" * 40) / file
    path.parent.mkdir(parents=True)
    chunk = os.urandom(CHUNK_BYTES)
    with path.open("wb") as model:
        model.writelines(chunk for _ in range(size // CHUNK_BYTES))
        os.fsync(model.fileno())


def copy_and_hash(source: Path, target: Path) -> None:
    """Do the least that gives a copy on the disk, and its hashes."""
    shutil.copytree(source, target)
    for path in filter(Path.is_file, target.rglob("*")):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
            if path.suffix == ".gguf":
                os.fsync(file.fileno())


def prepare(source: Path, target: Path) -> None:
    """Start each side alike: its model just read, its last output gone, and nothing to write."""
    shutil.rmtree(target, ignore_errors=True)
    os.sync()
    with next(source.rglob("*.gguf")).open("rb") as model:
        while model.read(CHUNK_BYTES):
            pass


def one_turn(making: list[str], kit: Path, environment: dict[str, str]) -> Turn:
    """Make a new kit, check it, and copy it."""
    prepare(Path(environment["HF_HUB_CACHE"]), kit)
    started = time.perf_counter()
    megabytes = run(making, environment)
    made = time.perf_counter()
    megabytes = max(megabytes, run([*TOOL, "check", str(kit)], environment))
    checked = time.perf_counter()
    prepare(kit, copy := kit.with_name("copy"))
    copying = time.perf_counter()
    copy_and_hash(kit, copy)
    baseline = time.perf_counter() - copying
    return Turn(made - started, checked - made, baseline, megabytes)


def report(name: str, pairs: list[tuple[float, float]]) -> None:
    seconds = statistics.median(ours for ours, _ in pairs)
    ratios = sorted(ours / baseline for ours, baseline in pairs)
    spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
    print(f"{name}: {seconds:.1f} s, ratio {statistics.median(ratios):.2f} ({spread})")


def main(gigabytes: float, work: Path) -> None:
    seed, kit, profile = work / "seed", work / "kit", work / "profile.toml"
    environment = os.environ | {"HF_HUB_CACHE": str(work / "hub"), "GEMMA3N_MIRROR": work.as_uri()}
    profile.write_text(PROFILE)
    seeding = (f"--profile={profile}", f"--output={seed}", f"--mirror={own_mirrors()['Debian']}")
    run([*TOOL, *MAKING, *seeding], environment)
    profile.write_text(f'{PROFILE}[model]\nname = "{MODEL}"\n')
    environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(next(seed.glob("wheels/*")))}
    write_model(work / "hub", int(gigabytes * 1e9))

    timed = (f"--profile={profile}", f"--output={kit}", f"--mirror=file:{seed}/apt/debian")
    rows = [one_turn([*TOOL, *MAKING, *timed], kit, environment) for _ in range(TURNS)]
    print(f"copying and hashing: {statistics.median(row.baseline for row in rows):.1f} s")
    report("kit make", [(row.making, row.baseline) for row in rows])
    report("kit check", [(row.checking, row.baseline) for row in rows])
    report("both", [(row.making + row.checking, row.baseline) for row in rows])
    print(f"peak memory: {max(row.megabytes for row in rows):.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 4, Path(scratch))
