"""Makes a stand-in for FastFlowLM's portable release, and for the hub that has its models.

The layout is that of ROCm/FastFlowLM's .github/workflows/debian-portable.yml. The wrapper has each
trap that some release's src/flm-wrapper.sh.in has: it does not follow a link to itself, it makes
links in its own folder on its first run, and it leaves an empty entry in LD_LIBRARY_PATH. XRT 2.25
finds its other libraries only if it is loaded through those links.
"""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

WRAPPER = """#!/bin/bash
here=$(cd "$(dirname "$0")" && pwd)
export XILINX_XRT=$here LD_LIBRARY_PATH=$here/lib/x86_64-linux-gnu:$here/lib:$LD_LIBRARY_PATH
if [ ! -d "$here/lib/x86_64-linux-gnu" ] && mkdir "$here/lib/x86_64-linux-gnu"; then
    for library in "$here"/lib/libxrt*; do ln -s "../${library##*/}" "$here/lib/x86_64-linux-gnu/"; done
fi
exec "$here/flm-real" "$@"
"""
FOLDERS = {
    "gemma4-it:e2b": "Gemma4-E2B-IT-NPU2",
    "gemma3:1b": "Gemma3-1B-NPU2",
    "llama3.2:1b": "Llama-3.2-1B-NPU2",
}
BRANCH = "a-named-branch"
# On the hub, only the weights are in LFS. The other file has a git blob's id, and no SHA-256.
FILES = {"config.json": b'{"flm_version": "1.0.3"}', "model.q4nx": bytes(range(256)) * 512}


def lay_out(folder, xrt=None, kernel=None):
    """Fill a folder as the archive would. With XRT's folder and an NPU kernel, it uses the NPU."""
    for name in ("lib", "xclbins"):
        (folder / name).mkdir(parents=True)
    for library in xrt.glob("libxrt*.so*") if xrt else ():
        shutil.copy(library, folder / "lib", follow_symlinks=False)
    if kernel:
        shutil.copytree(kernel, folder / "xclbins", dirs_exist_ok=True)
    files = {
        "flm": WRAPPER,
        "flm-real": Path(__file__).with_name("flm_real.py").read_text(),
        "model_list.json": json.dumps(_model_list()),
        "model_info.json": json.dumps({tag: [*map(_hubs_entry, FILES)] for tag in FOLDERS}),
        "LICENSE_BINARY.txt": "A stand-in's licence.\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755 if name.startswith("flm") else 0o644)
    return folder


def pack(folder, archive):
    """Pack a folder with no folder above its files, and return the archive's SHA-256."""
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name)
    return hashlib.sha256(archive.read_bytes()).hexdigest()


def fill_hub(folder):
    """Put each model's files where a plain web server gives them at the hub's addresses."""
    for name in FOLDERS.values():
        _write_files(folder / "FastFlowLM" / name / "resolve" / BRANCH)
    return folder


def put_model(base, tag="gemma4-it:e2b"):
    """Put a model where flm looks for it, as if it had been downloaded."""
    _write_files(base / "models" / FOLDERS[tag])


def _write_files(folder):
    folder.mkdir(parents=True)
    for name, content in FILES.items():
        (folder / name).write_bytes(content)


def _model_list():
    families = {}
    for tag, name in FOLDERS.items():
        family, size = tag.split(":")
        families.setdefault(family, {})[size] = {
            "name": name,
            "url": f"https://huggingface.co/FastFlowLM/{name}/resolve/{BRANCH}",
            "files": [*FILES],
            "flm_min_version": "1.0.3",
            "default_context_length": 32768,
            "footprint": 0.1,
            "label": [],
        }
    return {"model_path": "models", "models": families}


def _hubs_entry(name):
    content = FILES[name]
    blob = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
    entry = {"type": "file", "path": name, "size": len(content), "oid": blob}
    if name.endswith(".q4nx"):  # its own id is then that of the pointer file
        return entry | {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(content).hexdigest()}}
    return entry
