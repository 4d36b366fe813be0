"""Downloads into the Hugging Face cache. Its library checks no hash, and resumes no past run."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import httpx2
import huggingface_hub as hub
from huggingface_hub import constants, errors, file_download
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from gemma3n_setup.common.errors import BadInput, Failure
from gemma3n_setup.common.files import require_room
from gemma3n_setup.common.kit_layout import MODELS, kit_in_use
from gemma3n_setup.inference.models import from_kit
from gemma3n_setup.inference.models.cache import Pulled, files_meant, models_among
from gemma3n_setup.profiles import gguf_names
from gemma3n_setup.profiles.models import HubName

ANSWER_SECONDS = 60


class _Offer(NamedTuple):
    """Holds what the hub says of one file, and the hash that it is pinned to, if any."""

    file: str
    url: str
    commit: str
    size: int
    # The file's place in the cache. Its name is the hub's tag.
    blob: Path
    pin: str

    @property
    def partial(self) -> Path:
        return self.blob.with_suffix(".incomplete")

    @property
    def missing_bytes(self) -> int:
        here = next((path for path in (self.blob, self.partial) if path.exists()), None)
        return max(0, self.size - (here.stat().st_size if here else 0))


def pull(name: HubName, gguf_only: bool) -> list[Pulled]:
    """Download a model, and return its parts in order, followed by its encoder if it has one."""
    if kit := kit_in_use():
        return from_kit.pull(name, kit / MODELS)
    _require_usable_settings()
    with _plain_errors(name):
        offers = [_offer(name, file, pin) for file, pin in _pins_by_file(name, gguf_only).items()]
        require_room(offers[0].blob.parent, sum(one.missing_bytes for one in offers), str(name))
        # Last first, so that a model which is here has its encoder too, however a run ends.
        return [_pull_file(name, offer) for offer in reversed(offers)][::-1]


def _require_usable_settings() -> None:
    """Check the token, the CA bundle and the proxy variables.

    The library's own errors for these name no variable, or quote a password.
    """
    if not (hub.get_token() or "").isascii():
        raise BadInput("HF_TOKEN holds a character that no token has. Copy it again.")
    if (bundle := os.environ.get("SSL_CERT_FILE")) and not Path(bundle).is_file():
        raise BadInput(f"The CA bundle {bundle} (SSL_CERT_FILE) does not exist.")
    try:
        hub.get_session()
    except (ValueError, httpx2.InvalidURL) as error:
        raise BadInput(
            "A proxy variable, such as ALL_PROXY or https_proxy, cannot be used. It must be an"
            " address that begins with http://, https:// or socks5://, and not socks://."
        ) from error


def _pins_by_file(name: HubName, gguf_only: bool) -> dict[str, str]:
    """Return the files to download, each with its pinned hash or with ""."""
    names_a_file = bool(name.file) and not name.file.endswith("/")
    # Only the hub knows whether a model from outside the catalogue has an encoder.
    seeks_encoder = not name.is_short and (not names_a_file or gguf_names.is_model(name.file))
    offered = _offered(name) if seeks_encoder or not names_a_file else []
    files = gguf_names.parts_of(name.file) if names_a_file else _choose(name, offered, gguf_only)
    pins = dict.fromkeys(files, "") | {part.name: part.sha256 for part in name.pinned}
    pins[name.file if names_a_file else files[0]] = name.sha256
    if name.encoder:
        pins[name.encoder.file] = name.encoder.sha256
    elif seeks_encoder and (encoder := gguf_names.encoder_for(files[0], offered)):
        pins[encoder] = ""
    return pins


def _offered(name: HubName) -> list[str]:
    about = hub.HfApi().model_info(name.repository, revision=name.revision, timeout=ANSWER_SECONDS)
    return [entry.rfilename for entry in about.siblings or ()]


def _choose(name: HubName, offered: list[str], gguf_only: bool) -> list[str]:
    """Return the files of the one model that a name stands for, among a repository's."""
    ggufs = [file for file in offered if file.endswith(".gguf")]
    is_narrowed = bool(name.quantisation or name.file)
    meant = files_meant(name, ggufs) or ([] if is_narrowed else models_among(ggufs))
    if len(meant) == 1:
        return gguf_names.parts_of(meant[0])
    if ggufs:
        problem = "several GGUFs" if meant else "no such GGUF"
        choices = ", ".join(meant or models_among(ggufs) or ggufs)
        raise BadInput(f"{name} has {problem}. Name one as REPOSITORY/FILE: {choices}")
    # What a converter needs.
    source = [
        file for file in offered if re.fullmatch(r"[^/]*\.(safetensors|json|model|txt)", file)
    ]
    wants_gguf = gguf_only or is_narrowed or name.sha256
    if wants_gguf or not any(file.endswith(".safetensors") for file in source):
        raise BadInput(f"{name.repository} has no GGUF. It has: {', '.join(offered[:30])}")
    return source


def _offer(name: HubName, file: str, pin: str) -> _Offer:
    if ".." in Path(file).parts or file.startswith("/"):
        raise BadInput(f"{file} is not a path inside a repository.")
    url = hub.hf_hub_url(name.repository, file, revision=name.revision)
    with _plain_errors(name._replace(file=file)):
        about = hub.get_hf_file_metadata(url, timeout=ANSWER_SECONDS)
    # The hub's tag is the SHA-256 of a large file, and git's own hash of a small one.
    tag, size = about.etag or "", about.size
    if size is None or not about.commit_hash or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", tag):
        raise Failure(
            f"The server gives no commit, size and hash for {file}. Is HF_ENDPOINT a hub?"
        )
    if len(tag) == len(pin) and tag != pin:
        raise Failure(
            f"The hub's {file} does not match the pinned SHA-256. Nothing was downloaded."
        )
    folder = file_download.repo_folder_name(repo_id=name.repository, repo_type="model")
    blob = Path(constants.HF_HUB_CACHE, folder, "blobs", tag)
    return _Offer(file, url, about.commit_hash, size, blob, pin)


def _pull_file(name: HubName, offer: _Offer) -> Pulled:
    blob, tag = offer.blob, offer.blob.name
    if blob.exists() and not _matches(blob, tag):
        blob.unlink()
    if not blob.exists():
        _download(offer)
    elif offer.pin not in ("", tag) and not _matches(blob, offer.pin):
        raise Failure(f"The cached {offer.file} does not match the pinned SHA-256.")
    # With the blob in place, this only links it as the cache's other users expect.
    path = Path(hub.hf_hub_download(name.repository, offer.file, revision=name.revision))
    if offer.commit not in path.parts:
        raise Failure(f"{name.repository} changed during the download. Pull it again.")
    return Pulled(str(path), offer.size, "pin" if offer.pin else "hub")


def _download(offer: _Offer) -> None:
    file, size, blob, partial = offer.file, offer.size, offer.blob, offer.partial
    made = [folder for folder in partial.parents if not folder.exists()]
    require_room(blob.parent, offer.missing_bytes, file)
    blob.parent.mkdir(parents=True, exist_ok=True)
    with partial.open("ab") as download:
        _lock(download, file)
        if download.tell() > size:
            download.seek(download.truncate(0))
        file_download.http_get(
            offer.url,
            download,
            resume_size=download.tell(),
            headers=build_hf_headers(),
            expected_size=size,
            displayed_filename=file,
        )
        download.flush()
        if _matches(partial, offer.pin or blob.name):
            partial.replace(blob)
            return
        partial.unlink()
    for folder in made:
        with suppress(OSError):
            folder.rmdir()
    raise Failure(f"{file} does not match its hash, so it was deleted. Pull it again.")


def _lock(download: BinaryIO, file: str) -> None:
    try:
        fcntl.flock(download, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Failure(f"Another process is downloading {file}. Wait for it to end.") from None


def _matches(path: Path, digest: str) -> bool:
    as_git_blob = f"blob {path.stat().st_size}\0".encode()
    start = hashlib.sha256() if len(digest) == 64 else hashlib.sha1(as_git_blob)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == digest


@contextmanager
def _plain_errors(name: HubName) -> Iterator[None]:
    page = f"{constants.ENDPOINT}/{name.repository}"
    token = "then set HF_TOKEN to a read token from your account's settings"
    try:
        yield
    except errors.GatedRepoError as error:
        raise Failure(
            f"{name.repository} is gated. Accept its terms at {page}, {token}."
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise BadInput(
            f"There is no repository {name.repository}, or it is private. Check the spelling."
            f" For a private one, get access, {token}."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise BadInput(f"{name.repository} has no revision {name.revision}.") from error
    except errors.RemoteEntryNotFoundError as error:
        raise BadInput(
            f"{name.repository} has no file {name.file}. {page} lists its files."
        ) from error
    except errors.HFValidationError as error:
        raise BadInput(f"{name.repository} cannot be a repository's name.") from error
    except errors.OfflineModeIsEnabled as error:
        raise Failure(f"Cannot download {name}, since HF_HUB_OFFLINE is set.") from error
    except errors.HfHubHTTPError as error:
        raise Failure(
            f"The hub answered HTTP {error.response.status_code} for {name}. Check {page}, HF_TOKEN"
            " and any proxy, or download the file another way and give its path."
        ) from error
    except httpx2.HTTPError as error:
        # The exception's own text can hold a proxy's password.
        raise Failure(
            f"Cannot download {name} ({type(error).__name__}). Check the network, the proxy and the"
            " CA bundle, and pull it again: it carries on where it stopped."
        ) from error
