#!/bin/sh
# pip would crawl under emulation, so both Python environments are built now, by the tool's own code.
set -eu
export PIP_CERT=/etc/ssl/lab-host.pem
clone=/home/lab/gemma3n-setup
runuser -u lab -- $clone/gemma3n-setup plan --from example:strix-point-fresh
PYTHONPATH=$clone/src python3 -B -c "
from pathlib import Path
from gemma3n_setup.provision.bootstrap.environment import ensure_environment
ensure_environment(Path('/opt/gemma3n-setup/env'), Path('$clone/provision/bootstrap/requirements.txt'))"
