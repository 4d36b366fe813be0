"""Runs root's half of undo, in the system Python, so that it needs no installed tool."""

import json
import os
import signal
import zipfile
from dataclasses import asdict

from gemma3n_setup.common.errors import plain_errors
from gemma3n_setup.module_utils.journal import Journal
from gemma3n_setup.module_utils.undo import undo
from gemma3n_setup.provision.bootstrap.lock import lock_out_others
from gemma3n_setup.provision.host_errors import as_failures

NETWORK = "network.json"
# The archive has a file of this name if the caches and the logs are to go too.
PURGE = "purge"


def main(archive_path: str) -> None:
    with plain_errors(), as_failures(), zipfile.ZipFile(archive_path) as archive:
        os.umask(0o022)
        lock_out_others()
        network = json.loads(archive.read(NETWORK))
        os.environ.clear()
        os.environ.update(network)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: None)  # dpkg must not be cut short
        print(json.dumps(asdict(undo(Journal(), purge=PURGE in archive.namelist()))))
