"""Finds and installs the pinned builds of llama.cpp."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gemma3n_setup.common import paths
from gemma3n_setup.common.errors import Failure
from gemma3n_setup.common.files import building, require_room, staged_folder
from gemma3n_setup.common.inventory import changed_files, write_inventory
from gemma3n_setup.profiles.downloads import Download
from gemma3n_setup.profiles.fetching import Advance, fetch, fetch_pinned
from gemma3n_setup.profiles.knowledge import runtime_lock
from gemma3n_setup.profiles.network import conda_channel
from gemma3n_setup.profiles.profile import Profile
from gemma3n_setup.profiles.runtime_builds import (
    CONDA_FORGE_LICENCE,
    UPSTREAM_DOWNLOAD,
    Build,
    allowed_builds,
)

SERVER = "bin/llama-server"
PACKAGE_SECONDS = 3600
DEFAULTS = Profile()


def system_prefix() -> Path:
    """Return where setup puts conda-forge's build."""
    return paths.RUNTIMES / runtime_lock().folder_name


def user_prefix() -> Path:
    """Return where the caller's own copy of conda-forge's build goes."""
    return paths.cache() / runtime_lock().folder_name


def find_server(profile: Profile = DEFAULTS) -> Path | None:
    """Return the best undamaged server that the profile allows: setup's, else the caller's own."""
    return next(sound_servers(profile, paths.RUNTIMES, paths.cache()), None)


def sound_servers(profile: Profile, *folders: Path) -> Iterator[Path]:
    prefixes = _installed(profile, folders)
    return (prefix / SERVER for prefix in prefixes if not changed_files(prefix))


def damage_in(folder: Path, profile: Profile) -> dict[Path, str]:
    """Describe each damaged build in a folder of runtimes, by its prefix."""
    return {
        prefix: f"llama.cpp is damaged: {changed[0]} is missing or altered."
        for prefix in _installed(profile, [folder])
        if (changed := changed_files(prefix))
    }


def _installed(profile: Profile, folders: Sequence[Path]) -> list[Path]:
    prefixes = (folder / one.folder_name for folder in folders for one in allowed_builds(profile))
    return [prefix for prefix in prefixes if prefix.is_dir()]


def install_best(
    folder: Path,
    profile: Profile,
    tell: Callable[[str], None],
    begin: Callable[[Build], Advance | None] = lambda _: None,
) -> Path:
    """Install the first of the profile's builds that works, and return its server.

    `tell` hears why one was passed over. `begin` hears of each attempt, and may follow its bytes.
    """
    preferred, *others = allowed_builds(profile)
    with building(folder / "llama.cpp"):
        try:
            server = _install_build(preferred, folder, profile, begin(preferred))
        except Failure as failure:
            if not others:
                raise
            tell(f"{failure} Going on with {others[0].with_size()}, which is slower on the CPU.")
            server = _install_build(others[0], folder, profile, begin(others[0]))
            shutil.rmtree(_downloads_for(folder / preferred.folder_name), ignore_errors=True)
        for prefix in damage_in(folder, profile):
            shutil.rmtree(prefix)
    return server


def _install_build(build: Build, folder: Path, profile: Profile, advance: Advance | None) -> Path:
    prefix = folder / build.folder_name
    if build.source == "conda-forge":
        return install(prefix, conda_channel(profile), advance)
    from gemma3n_setup.inference.llama_cpp.runtime_archive import require_start, unpack_programs

    if changed_files(prefix):
        archive = _downloads_for(prefix) / "llama.tar.gz"
        fetch_pinned(UPSTREAM_DOWNLOAD, profile.downloads, archive, advance)
        with _replacing(prefix) as staging:
            unpack_programs(archive, staging / "bin")
            require_start(staging / SERVER)
    return prefix / SERVER


def install(prefix: Path, channel: str = "", advance: Advance | None = None) -> Path:
    """Fetch and unpack conda-forge's build, all or nothing. `advance` hears of each byte."""
    import asyncio

    with building(prefix):
        if changed_files(prefix):
            require_room(prefix.parent, runtime_lock().room_bytes, "llama.cpp")
            kept = _downloads_for(prefix)
            archives = [fetch(one, kept / one.name, advance) for one in conda_packages(channel)]
            with _replacing(prefix) as staging:
                asyncio.run(asyncio.wait_for(_unpack(archives, staging, prefix), PACKAGE_SECONDS))
    return prefix / SERVER


def _downloads_for(prefix: Path) -> Path:
    """Return the folder in which an interrupted download waits to be resumed."""
    return prefix.with_name(f".{prefix.name}.downloads")


@contextmanager
def _replacing(prefix: Path) -> Iterator[Path]:
    """Yield a folder to unpack into, which then gets its inventory and becomes the prefix."""
    try:
        with staged_folder(prefix) as staging:
            yield staging
            write_inventory(staging)
    finally:
        shutil.rmtree(_downloads_for(prefix), ignore_errors=True)


def conda_packages(channel: str) -> list[Download]:
    import rattler

    lock = runtime_lock()
    base = rattler.Channel(channel or lock.channel).base_url.rstrip("/")
    return [
        Download(
            name=Path(package.file).name,
            addresses=[f"{base}/{package.file}"],
            sha256=package.sha256,
            size=package.size,
            licence=CONDA_FORGE_LICENCE,
        )
        for package in lock.packages
    ]


async def _unpack(archives: list[Path], staging: Path, prefix: Path) -> None:
    import rattler

    records = [await rattler.RepoDataRecord.from_package_archive(path) for path in archives]
    with tempfile.TemporaryDirectory(dir=staging.parent) as unpacked:
        await rattler.install(
            records,
            staging,
            alternative_target_prefix=prefix,
            cache_dir=Path(unpacked),
            execute_link_scripts=False,
            show_progress=False,
        )
