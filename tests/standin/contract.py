"""Holds requests and replies to GitHub's own description of its REST API."""

import functools
import gzip
import json
import re
from pathlib import Path

SPEC = Path(__file__).parents[2] / ".tools/github/rest-api.json.gz"  # .ci/tools fetches it
WORD = re.compile(r"[A-Za-z_]{0,24}|[+-]1")
# A discriminator points at references, which are gone once inlined; `oneOf` decides without it.
UNUSED = ("examples", "discriminator")
good_shapes = set()
unchecked = []  # what was sent while SPEC was missing, as JSON; see tests/missing_tools.py


@functools.cache
def spec():
    return json.loads(gzip.decompress(SPEC.read_bytes()))


@functools.cache
def component(ref):
    return inlined(functools.reduce(dict.get, ref.split("/")[1:], spec()))


def inlined(node):
    """Following references at each use costs more than all the rest of a request."""
    if isinstance(node, list):
        return [inlined(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return component(node["$ref"])
    return mended({key: inlined(value) for key, value in node.items() if key not in UNUSED})


def mended(schema):
    """Slips in the description, by which GitHub's real replies would fail it."""
    if schema.get("nullable") is True and "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    if [it.get("title") for it in schema.get("allOf", ())] == ["Simple User", "Enterprise"]:
        schema["anyOf"] = schema.pop("allOf")
    if schema.get("nullable") is True and "allOf" in schema:
        schema["allOf"] = [part | {"nullable": True} for part in schema["allOf"]]
    return schema


@functools.cache
def operation(method, template):
    return inlined(spec()["paths"].get(template, {}).get(method.lower()))


def json_schema(part):
    return (part or {}).get("content", {}).get("application/json", {}).get("schema")


def errors(schema, value):
    from openapi_schema_validator import OAS30Validator  # Slow to import, and often not needed.

    for error in OAS30Validator(schema).iter_errors(value):
        causes = "; ".join(cause.message[-120:] for cause in error.context[:6])
        yield f"{error.json_path}: {causes or error.message[-200:]}"


def unknown_keys(schema, value):
    """GitHub ignores a misspelt optional key, so its schemas allow one."""
    choices = [schema, *schema.get("oneOf", []), *schema.get("anyOf", [])]
    if isinstance(value, list) and "items" in schema:
        for item in value:
            yield from unknown_keys(schema["items"], item)
    known = {key: inner for it in choices for key, inner in it.get("properties", {}).items()}
    if isinstance(value, dict) and known:
        for key, inner in value.items():
            yield from unknown_keys(known[key], inner) if key in known else [f"unknown key {key}"]


def request_problems(method, template, query, body):
    if not SPEC.exists():
        unchecked.append(json.dumps(["request", method, template, dict(query), body]))
        return
    if not (described := operation(method, template)):
        yield "GitHub has no such route"
        return
    parameters = {it["name"]: it for it in described.get("parameters", []) if it["in"] == "query"}
    for name, value in query.items():
        if name not in parameters:
            # Clients add a page size to every listing, paged or not.
            yield from [f"unknown parameter {name}"] * (name != "per_page")
        elif value not in parameters[name]["schema"].get("enum", [value]):
            yield f"{name} cannot be {value}"
    schema = json_schema(described.get("requestBody"))
    if schema and body is not None:
        yield from errors(schema, body)
        yield from unknown_keys(schema, body)
    elif body or described.get("requestBody", {}).get("required"):
        yield "a body is missing, or none is taken"


def shape(value):
    """Replies that differ only in ids, times and prose need to be checked only once."""
    if isinstance(value, dict):
        return tuple((key, shape(inner)) for key, inner in value.items())
    if isinstance(value, list):
        return frozenset(map(shape, value))
    return value if isinstance(value, str) and WORD.fullmatch(value) else type(value)


def reply_problems(method, template, status, body):
    key = (method, template, status, shape(body))
    if not SPEC.exists() and key not in good_shapes:
        good_shapes.add(key)
        unchecked.append(json.dumps(["reply", method, template, status, body], default=str))
    if not SPEC.exists() or not (described := operation(method, template)):
        return []
    if str(status) not in described["responses"]:
        return [f"GitHub never answers {status}"]
    schema = json_schema(described["responses"][str(status)])
    if not schema or key in good_shapes:
        return []
    problems = [f"in the reply, {error}" for error in errors(schema, body)]
    if not problems:
        good_shapes.add(key)
    return problems


def problems_of(recorded):
    kind, *exchange = json.loads(recorded)
    return list((request_problems if kind == "request" else reply_problems)(*exchange))


def webhook_problems(delivery):
    name = "-".join(filter(None, [delivery.event, delivery.action])).replace("_", "-")
    described = inlined(spec()["x-webhooks"][name]["post"]["requestBody"])
    return [f"{name}: {error}" for error in errors(json_schema(described), delivery.payload)]
