#!/bin/sh
# Runs gemma3n-setup from this offline kit. Where files cannot be programs, start it with sh.
set -eu
kit=$(dirname "$(readlink -f "$0")")
# -I keeps the caller's Python settings out, and -B leaves no file in the kit.
exec /usr/bin/python3 -I -B -c 'import sys
if sys.version_info < (3, 11): sys.exit("error: gemma3n-setup needs Python 3.11 or newer.")
sys.path.append(sys.argv[1])
from gemma3n_setup.provision.bootstrap.launch import main
main(*sys.argv[2:])' "$kit/src" "$0" "$@"
