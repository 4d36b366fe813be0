"""Lists the libraries that a package carries: for scanners in CycloneDX, and for people."""

import json
from typing import Any

from scripts.package.wheels import Library


def bill_of_materials(version: str, libraries: list[Library]) -> str:
    """Return a CycloneDX 1.6 document. It has no serial number or time, which would vary."""
    own = {
        "type": "application",
        "name": "gemma3n-setup",
        "version": version,
        "licenses": [{"expression": "GPL-3.0-or-later"}],
    }
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"component": own},
        "components": [_component(library) for library in libraries],
    }
    return json.dumps(document, indent=1) + "\n"


def licence_list(libraries: list[Library]) -> str:
    """Name each library with its licence, and the files that hold the licence's text."""
    return "\n".join(
        f"{library.name} {library.version}: {library.licence}\n"
        + "".join(f"  {file}\n" for file in library.licence_files)
        for library in libraries
    )


def _component(library: Library) -> dict[str, Any]:
    named = {"license": {"name": library.licence}}
    return {
        "type": "library",
        "name": library.name,
        "version": library.version,
        "purl": f"pkg:pypi/{library.name}@{library.version}?file_name={library.wheel}",
        "hashes": [{"alg": "SHA-256", "content": library.sha256}],
        "licenses": [{"expression": library.licence} if library.is_spdx else named],
    }
