import errno
import hashlib
import os
import random
import time
from itertools import pairwise

import pytest

from gemma3n_setup.common import hashing

CHUNK = 64


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(hashing, "CHUNK_BYTES", CHUNK)
    monkeypatch.setattr(hashing, "SYNC_BYTES", 3 * CHUNK)


@pytest.mark.parametrize("size", [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK, 100 * CHUNK + 7])
@pytest.mark.parametrize("limit", [0, 1, CHUNK, CHUNK + 1, hashing.NO_LIMIT])
def test_a_copy_stops_at_its_limit_and_has_the_hash_that_is_returned(tmp_path, size, limit):
    content, source, target = random.Random(size).randbytes(size), tmp_path / "a", tmp_path / "b"
    source.write_bytes(content)
    wanted = hashlib.sha256(content[:limit]).hexdigest()
    assert hashing.copy_and_hash(source, target, limit) == wanted
    assert target.read_bytes() == content[:limit]
    assert hashing.sha256_of(target) == wanted


def test_a_write_that_fails_in_the_background_fails_the_copy(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fdatasync", fail)
    (tmp_path / "a").write_bytes(bytes(10 * CHUNK))
    with pytest.raises(OSError, match="Input/output error"):
        hashing.copy_and_hash(tmp_path / "a", tmp_path / "b")


def test_a_copy_stays_close_behind_a_slow_disk(tmp_path, monkeypatch):
    sizes = [0]

    def slowly(descriptor):
        time.sleep(0.01)
        sizes.append(os.fstat(descriptor).st_size)

    monkeypatch.setattr(os, "fdatasync", slowly)
    monkeypatch.setattr(hashing, "CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr(hashing, "SYNC_BYTES", 1 << 18)
    (tmp_path / "a").write_bytes(bytes(12 * hashing.SYNC_BYTES))
    hashing.copy_and_hash(tmp_path / "a", tmp_path / "b")
    assert max(after - before for before, after in pairwise(sizes)) <= 3 * hashing.SYNC_BYTES
    assert sizes[-1] > 11 * hashing.SYNC_BYTES
