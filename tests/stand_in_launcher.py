"""Lays out a stand-in for Zest's release, around a real llama-server. It never uses the NPU.

The launcher has the habits of Cyronius/zest 46443cf, tools/zest.cpp: it refuses a flag before the
program's name, and adds its own flags only if it is given no device. The llama-server beside it
lists and takes XDNA0 only with the plug-in loaded, and names it first in its log, without an address.
"""

from tests.chips import IGPU_ADDRESS

LAUNCHER = """#!/bin/sh
here=$(dirname "$(readlink -f "$0")")
case $1 in
llama-server | server) shift ;;
*) echo "zest: unknown option $1" >&2; exit 1 ;;
esac
export GGML_BACKEND_PATH=$here/libggml-zest.so
case " $* " in
*" --device "* | *" --version "* | *" --list-devices "*) exec "$here/llama-server" "$@" ;;
esac
exec "$here/llama-server" --device XDNA0,Vulkan0 --tensor-split 0,1 -ub 2048 -b 2048 "$@"
"""
SERVER = """#!/usr/bin/python3
import os, sys
from pathlib import Path

here, flags = Path(__file__).parent, sys.argv[1:]
obstacle = (here / "obstacle").read_text() if (here / "obstacle").exists() else ""
has_npu = "GGML_BACKEND_PATH" in os.environ and not obstacle
if obstacle:
    print(f"xdna: not offering XDNA0: {obstacle}", file=sys.stderr)
if "--list-devices" in flags:
    print("  XDNA0: NPU (0 MiB, 0 MiB free)" if has_npu else "", flush=True)
    print("  Vulkan0: Radeon (8192 MiB, 8192 MiB free)" if PRETENDED_GPU else "", flush=True)
if "--device" in flags:
    (here / "flags").write_text(" ".join(flags))
    at = flags.index("--device") + 1
    if flags[at].startswith("XDNA0,"):
        if not has_npu:
            sys.exit("error: invalid device: XDNA0")
        print("using device XDNA0 (NPU) (unknown id) - 0 MiB free", flush=True)
        flags[at] = flags[at].removeprefix("XDNA0,")
        del flags[flags.index("--tensor-split") : flags.index("--tensor-split") + 2]
        flags += FLAGS_WITH_NPU
    if PRETENDED_GPU and flags[at] == "Vulkan0":
        print(f"using device Vulkan0 (Radeon) ({PRETENDED_GPU}) - 8192 MiB free", flush=True)
        print("offloaded 26/26 layers to GPU", flush=True)
        flags[at] = "none"
os.execv(REAL, [REAL, *flags])
"""


def lay_out(folder, real, pretends_gpu=True, flags_with_npu=()):
    """Return the launcher. A file `obstacle` beside it takes the NPU away, and `flags` has the last start's."""
    values = {
        "REAL": str(real),
        "PRETENDED_GPU": IGPU_ADDRESS if pretends_gpu else "",
        "FLAGS_WITH_NPU": list(flags_with_npu),
    }
    server = SERVER
    for name, value in values.items():
        server = server.replace("\nhere,", f"\n{name} = {value!r}\nhere,", 1)
    folder.mkdir(parents=True)
    for name, text in (("zest", LAUNCHER), ("llama-server", server)):
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder / "zest"
