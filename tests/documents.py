"""Holds a printed document to its published schema, with no key that the schema lacks."""

import json
from functools import cache
from pathlib import Path

import jsonschema

SCHEMAS = Path(__file__).parents[1] / "docs/schemas"


@cache
def validator(name):
    schema = json.loads((SCHEMAS / f"{name}.json").read_text())
    for shape in schema["$defs"].values():
        if "properties" in shape:
            shape["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


def require_its_schema(arguments, document):
    has_verb = arguments[0] in ("fleet", "kit", "model", "npu-kernel")
    command = f"{arguments[0]}-{arguments[1]}" if has_verb else arguments[0]
    validator("doctor" if {"--install", "--uninstall"} & {*arguments} else command).validate(
        document
    )
    return document
