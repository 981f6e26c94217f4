"""Read the loosely typed values of a workflow file."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Yaml = Mapping[str, Any]


def mapping(value: Any) -> Yaml:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def scalars(value: Any) -> Iterator[Any]:
    """Yield every value inside nested lists and mappings."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from scalars(inner)
    else:
        yield value


def map_strings(value: Any, change: Callable[[str], Any]) -> Any:
    """Return a copy of nested lists and mappings, with each string value changed. Keys stay."""
    if isinstance(value, dict):
        return {key: map_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [map_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
