"""Reading and writing YAML with safer rules than those of YAML 1.1.

1e-3 is a number, `no` and 4:00:00 are text, and a repeated key is an error. Size and nesting are limited.
"""

from __future__ import annotations

import math
import re
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import yaml

from bench._errors import InputError

# Counted with every alias written out, since a few nested ones can stand for gigabytes.
MAX_CHARACTERS = 1_000_000
MAX_LEVELS = 50
MAX_DIGITS = 100

_TAG = "tag:yaml.org,2002:"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}


class _WrittenNumber:
    """A number that keeps the text that it was written as, because the label 2.10 is not 2.1."""

    text: str

    def __str__(self) -> str:
        return self.text


class _WrittenFloat(_WrittenNumber, float):
    pass


class _WrittenInt(_WrittenNumber, int):
    pass


class _LimitError(yaml.MarkedYAMLError):
    """The document is valid YAML, but exceeds a limit on size or nesting."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """A safe loader that enforces the limits, and refuses duplicate keys."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._level = 0
        self._deepest = 0
        self._added_by_aliases = 0
        # The characters and levels that each finished anchor stands for.
        self._anchored: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Compose a node, keeping count of its depth and of the size that its anchor stands for."""
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(event)
            return super().compose_node(parent, index)
        deepest, added = self._deepest, self._added_by_aliases
        self._level += 1
        self._deepest = self._level
        self._require_within_limits(event)
        node: Any = super().compose_node(parent, index)
        self._level -= 1
        if event.anchor is not None:
            characters = node.end_mark.index - node.start_mark.index + self._added_by_aliases - added
            self._anchored[event.anchor] = (characters, self._deepest - self._level)
        self._deepest = max(self._deepest, deepest)
        return node

    def _count_alias(self, event: Any) -> None:
        """Add what an alias expands to, in characters and levels, and check the limits."""
        if event.anchor in self.anchors and event.anchor not in self._anchored:
            raise _LimitError(f"the alias *{event.anchor} lies inside its own anchor", event.start_mark)
        characters, levels = self._anchored.get(event.anchor, (0, 0))
        self._added_by_aliases += characters
        self._deepest = max(self._deepest, self._level + levels)
        self._require_within_limits(event)

    def _require_within_limits(self, event: Any) -> None:
        if self._deepest > MAX_LEVELS:
            problem = f"lists and blocks are nested deeper than the limit of {MAX_LEVELS} levels"
            raise _LimitError(problem, event.start_mark)
        if event.end_mark.index + self._added_by_aliases > MAX_CHARACTERS:
            problem = f"with its aliases written out, it passes the limit of {MAX_CHARACTERS:,} characters"
            raise _LimitError(problem, event.start_mark)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if isinstance(node, yaml.MappingNode):
            self._require_distinct_keys(node)
        return super().construct_mapping(node, deep)

    def _require_distinct_keys(self, node: yaml.MappingNode) -> None:
        """Refuse keys that are equal as text or as values.

        2.1 and 2.10, or 1 and true, are one key in Python, and 1 and "1" are one label.
        """
        seen: dict[object, str] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            value = key.value if key.tag == f"{_TAG}merge" else self.construct_object(key)
            earlier = seen.get(key.value)
            if earlier is None and isinstance(value, Hashable):
                earlier = seen.get(value)
            if earlier == key.value:
                raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
            if earlier is not None:
                problem = f"the keys {earlier} and {key.value} are equal. If they are labels, quote them"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            seen[key.value] = seen[value] = key.value

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """Construct a value. A number keeps its written form if Python would print it differently."""
        is_number = isinstance(node, yaml.ScalarNode) and node.tag in (f"{_TAG}int", f"{_TAG}float")
        if is_number and len(node.value) > MAX_DIGITS:
            raise _LimitError(f"a number is longer than the limit of {MAX_DIGITS} digits", node.start_mark)
        try:
            value = super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            # What PyYAML raises for a value that does not fit its tag, such as `!!int x`.
            problem = f"the value is no {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(None, None, problem, node.start_mark) from None
        if not is_number or str(value) == node.value:
            return value
        written = _WrittenInt(value) if isinstance(value, int) else _WrittenFloat(value)
        written.text = node.value
        return written


class _Dumper(yaml.SafeDumper):
    """A safe dumper that quotes every text which `_Loader` or a standard parser would misread."""

    def represent_written(self, number: _WrittenNumber) -> yaml.Node:
        return self.represent_scalar(_TAG + ("int" if isinstance(number, int) else "float"), number.text)

    def represent_real(self, number: float) -> yaml.Node:
        node = self.represent_float(number)
        # A plain .inf would be read as text. Quotes make the dumper write the tag.
        node.style = None if math.isfinite(number) else "'"
        return node


_Dumper.add_representer(float, _Dumper.represent_real)
_Dumper.add_multi_representer(_WrittenNumber, _Dumper.represent_written)
_Loader.yaml_implicit_resolvers = {}
for _kind, _pattern in _PLAIN_VALUES.items():
    for _resolver in (_Loader, _Dumper):
        _resolver.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a study or cluster file. Any problem raises InputError."""
    try:
        # Opening a pipe would wait for a writer.
        if path.is_fifo():
            raise InputError(f"{path}: cannot be read: it is a pipe")
        with path.open("rb") as file:
            content = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_CHARACTERS:
        raise InputError(f"{path}: larger than the limit of 1 MB for a study or cluster file")
    return parse_yaml(content, path)


def parse_yaml(content: bytes, origin: object) -> dict[str, Any]:
    """Parse a YAML mapping. `origin` is how error messages name it."""
    try:
        # Given bytes, the parser recognises UTF-16 and byte order marks by itself.
        parsed = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        location = f"{origin}, line {error.problem_mark.line + 1}" if error.problem_mark else origin
        if isinstance(error, _LimitError):
            raise InputError(f"{location}: {error.problem}") from None
        raise InputError(f"{location}: not valid YAML: {error.problem}{_hint(content)}") from None
    except yaml.YAMLError:
        raise InputError(f"{origin}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if not isinstance(parsed, dict):
        raise InputError(f"{origin}: expected lines of the form `key: value`{_hint(content)}")
    return parsed


def _hint(content: bytes) -> str:
    """Name a likely cause of a syntax error, or return an empty string."""
    if "\N{NO-BREAK SPACE}".encode() in content:
        return ". The file has no-break spaces; type plain ones"
    if content.lstrip().startswith(b"```"):
        return ". Remove the lines of ``` around it"
    if b"\t" in content:
        return ". The file has tabs; YAML takes only spaces"
    return ""


def as_yaml(content: Mapping[str, Any]) -> str:
    """Format a mapping as YAML that reads back as `content`."""
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None)


def as_flow(value: object) -> str:
    """Format a value as one line of flow-style YAML that reads back as `value`."""
    text: str = yaml.dump(
        [value], Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=True, width=math.inf
    )
    return text.strip()[1:-1]
