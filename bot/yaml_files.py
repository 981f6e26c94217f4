"""Read a YAML file that anyone may have written, within limits on nesting and aliases."""

import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLFutureWarning, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from bot.errors import BadInput

MAX_DEPTH = 50
# Both count an alias as a copy of what it names.
MAX_VALUES = 200_000
MAX_CHARACTERS = 4_000_000

_TOO_DEEP = f"the file is nested more than {MAX_DEPTH} deep"

# ruamel.yaml warns of some valid YAML, such as an anchor whose name is used again.
warnings.filterwarnings("ignore", category=YAMLWarning)
warnings.filterwarnings("ignore", category=YAMLFutureWarning)


class _Constructor(SafeConstructor):
    """Leaves dates as text, as GitHub does."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def load_yaml(data: bytes) -> Any:
    """Return the file's one YAML 1.2 document. The caller limits the size of `data`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = _Constructor, MAX_DEPTH
    try:
        root = yaml.compose(data)
        if root is None:
            return None
        _check_expansion(root)
        return yaml.constructor.construct_document(root)
    except BadInput:
        raise
    except MaxDepthExceededError:
        raise BadInput(_TOO_DEEP) from None
    except DuplicateKeyError as error:
        key = str(error.problem).removeprefix("found duplicate key ").split(" with value ")[0]
        raise BadInput(f"{_line_of(error)}{_short(key)} is set twice") from None
    except MarkedYAMLError as error:
        problem = _short(error.problem or error.context)
        if problem.startswith("found undefined alias"):
            problem += "; put a pattern that starts with * in quotes"
        raise BadInput(f"{_line_of(error)}not valid YAML: {problem}") from None
    except ReaderError as error:
        if error.encoding == "unicode":
            raise BadInput(
                f"the file holds the control character U+{error.character:04X}"
            ) from None
        raise BadInput("the file is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    except Exception as error:
        # Python's own conversions raise errors of any type, as for `!!bool maybe` or "\UFFFFFFFF".
        raise BadInput(f"not valid YAML: a value cannot be read: {_short(error)}") from None


def _check_expansion(root: Node) -> None:
    """Refuse a document that is too large or deep once its aliases are followed, or is a cycle."""
    values, characters = 1, 0
    waiting = [(root, 1)]
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, ScalarNode):
            characters += len(node.value)
        else:
            is_mapping = isinstance(node, MappingNode)
            children = [part for pair in node.value for part in pair] if is_mapping else node.value
            values += len(children)
            waiting.extend((child, depth + 1) for child in children)
        if depth > MAX_DEPTH:
            raise BadInput(_TOO_DEEP)
        if values > MAX_VALUES:
            raise BadInput(f"the file holds over {MAX_VALUES:,} values, counting its aliases")
        if characters > MAX_CHARACTERS:
            raise BadInput(
                f"the file holds over {MAX_CHARACTERS:,} characters, counting its aliases"
            )


def _line_of(error: MarkedYAMLError) -> str:
    return f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""


def _short(problem: object) -> str:
    return " ".join(str(problem).split())[:200]
