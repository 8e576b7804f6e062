"""Takes the sender's folders out of what an export holds. A file keeps its name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bench._errors import InputError
from bench._yaml import as_yaml, parse_yaml

# The folders of an absolute path, after what may stand before one. Arrow's expressions cannot look behind.
_FOLDERS = r"""(^|[\s'"`(\[{=,]|: |:///)(?:~\w*)?/(?:[^/\s'"`]+/)+"""
# These hold the data's own names and values, which must stay as they are for the results to match them.
_DATA_COLUMNS = frozenset(
    (
        *("classes", "class_labels", "positive", "truth", "predicted", "level", "decision_rule", "rule"),
        *("name", "target", "weights", "feature", "features", "related", "importance_features", "method"),
        *("score_id", "score_ids", "profile", "inferred", "resampling", "explain"),
    )
)
# The keys of a study whose values are paths.
_PATH_KEYS = ("path", "splits", "model", "external_scores", "file", "to")


class FolderRemover:
    """Removes folders from tables and study files. Those that are `known` may have spaces in their names.

    A text that has one of the `kept` paths stays as it is.
    """

    def __init__(self, known: Iterable[Path], kept: Iterable[str] = ()) -> None:
        self._kept = list(kept)
        folders = sorted({str(folder) for folder in known if len(folder.parts) > 1}, key=len, reverse=True)
        spaced = [
            re.escape(folder).replace("\\ ", " ") for folder in folders if re.search(r"""[\s'"`]""", folder)
        ]
        self._patterns = [*(f"(){folder}/(?:[^/\\s]+/)*" for folder in spaced), _FOLDERS]

    def table(self, table: pa.Table) -> pa.Table:
        for position, field in enumerate(table.schema):
            if field.name in _DATA_COLUMNS:
                continue
            if field.name == "definition":
                column = pa.array(
                    [self.definition(text or "") for text in table[position].to_pylist()], field.type
                )
            elif field.type == pa.string():
                column = self._texts(table[position])
            elif field.type == pa.list_(pa.string()):
                lists = table[position].combine_chunks()
                column = pa.ListArray.from_arrays(
                    lists.offsets, self._texts(lists.values), mask=lists.is_null()
                )
            else:
                continue
            table = table.set_column(position, field, column)
        return table

    def definition(self, text: str) -> str:
        """Remove the folders from a study file. One without any stays as it is written."""
        try:
            settings = parse_yaml(text.encode(), "")
        except InputError:
            return self._text(text)
        cleaned = self._settings(settings, None)
        if self._kept:
            # Written anew, it has no comments with folders in them.
            return as_yaml(cleaned)
        return self._text(text if cleaned == settings else as_yaml(cleaned))

    def _settings(self, value: Any, key: object) -> Any:
        if isinstance(value, dict):
            return {name: self._settings(part, name) for name, part in value.items()}
        if isinstance(value, list):
            return [self._settings(part, key) for part in value]
        if value in self._kept:
            return value
        if isinstance(value, str) and key in _PATH_KEYS and value.startswith(("/", "~")):
            return Path(value).name
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        return str(self._texts(pa.array([text]))[0].as_py())

    def _texts(self, texts: Any) -> Any:
        cleaned = texts
        for pattern in self._patterns:
            cleaned = pc.replace_substring_regex(cleaned, pattern, r"\1")
        for path in self._kept:
            cleaned = pc.if_else(pc.match_substring(texts, path), texts, cleaned)
        return cleaned


def texts_among_hyperparameters(definition: str) -> list[str]:
    """List the strings among a study's hyperparameters, apart from their names and from classes."""

    def texts(value: Any, is_inside: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for key, part in value.items():
                if is_inside and is_location(str(key)):
                    yield str(key)
                if key != "use":
                    yield from texts(part, is_inside or key in ("params", "tune", "grid", "start"))
        elif isinstance(value, list):
            for part in value:
                yield from texts(part, is_inside)
        elif is_inside and isinstance(value, str):
            yield value

    settings = parse_yaml(definition.encode(), "")
    methods = [settings.get(key) for key in ("learners", "steps", "metric")]
    return list(dict.fromkeys(texts(methods, is_inside=False)))


def is_location(text: str) -> bool:
    """Whether a text has an absolute path or an address in it."""
    return bool(re.search(rf"{_FOLDERS}|://|\b[A-Za-z]:\\", text))
