"""Times making and checking a kit with a 4 GB model, against copying and hashing its files.

usage: scripts/run benchmark_kit [GIGABYTES]

A first kit is made from this machine's Debian mirror and package index. The timed one takes its
packages and wheels from that, so that the network's speed plays no part. Its model is random bytes
in a scratch cache. It needs apt, and three times the model's size free in /var/tmp.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gemma3n_setup.provision.kit.apt_mirror import own_mirrors

TOOL = [sys.executable, "-m", "gemma3n_setup", "kit"]
MAKING = ("make", "--from=example:strix-point-fresh", "--yes")
# No runtime and no NPU kernel, so that nothing but the package registries is asked.
PROFILE = 'extends = "minimal"\nllama_server = "/bin/true"\n[npu_kernel]\nbuild = false\n'
MODEL = "bench/random/model.gguf"
CHUNK_BYTES = 1 << 20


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


def main(gigabytes: float, work: Path) -> None:
    seed, kit, profile = work / "seed", work / "kit", work / "profile.toml"
    environment = os.environ | {"HF_HUB_CACHE": str(work / "hub"), "GEMMA3N_MIRROR": work.as_uri()}
    profile.write_text(PROFILE)
    seeding = (f"--profile={profile}", f"--output={seed}", f"--mirror={own_mirrors()['Debian']}")
    run([*TOOL, *MAKING, *seeding], environment)
    profile.write_text(f'{PROFILE}[model]\nname = "{MODEL}"\n')
    environment |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(next(seed.glob("wheels/*")))}
    write_model(work / "hub", int(gigabytes * 1e9))

    started = time.perf_counter()
    timed = (f"--profile={profile}", f"--output={kit}", f"--mirror=file:{seed}/apt/debian")
    making = run([*TOOL, *MAKING, *timed], environment)
    made = time.perf_counter()
    checking = run([*TOOL, "check", str(kit)], environment)
    checked = time.perf_counter()
    copy_and_hash(kit, work / "copy")
    baseline = time.perf_counter() - checked
    print(f"copying and hashing: {baseline:.1f} s")
    print(f"kit make: {made - started:.1f} s, {making:.0f} MB")
    print(f"kit check: {checked - made:.1f} s, {checking:.0f} MB")
    print(f"both: ratio {(checked - started) / baseline:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(float(sys.argv[1]) if sys.argv[1:] else 4, Path(scratch))
