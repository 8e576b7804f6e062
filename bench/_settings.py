"""Validation of settings files, with errors that name the file, the field and the fix."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from bench._errors import InputError, unknown_name
from bench._secrets import masked_settings

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*([smhdw])\s*"
_SLURM_DURATION = r"(?:(?P<d>\d+)-)?(?P<h>\d+):(?P<m>\d\d):(?P<s>\d\d)"
_MAX_YEARS = 100
_MAX_PROBLEMS_SHOWN = 20
_MAX_MESSAGE_LENGTH = 2000

_short = reprlib.Repr()
_short.maxlevel, _short.maxstring, _short.maxother = 3, 120, 120


class Settings(BaseModel):
    """A block of a settings file. An unknown key is an error that suggests the nearest one."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_with_values(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        unknown = [key for key in given if key not in cls.model_fields]
        if unknown:
            shown = unknown[:_MAX_PROBLEMS_SHOWN]
            raise ValueError(" ".join(unknown_name("key", key, cls.model_fields) for key in shown))
        # A key whose entries are all commented out means its default.
        return {key: value for key, value in given.items() if value is not None}


def seconds(given: object) -> float:
    """Parse a duration: a number of seconds, a text such as 1d12h, or Slurm's D-HH:MM:SS."""
    total = 0.0
    if isinstance(given, int | float) and not isinstance(given, bool):
        total = given
    elif isinstance(given, str) and re.fullmatch(f"(?:{_DURATION_PART})+", given):
        total = sum(float(n) * _SECONDS_PER_UNIT[unit] for n, unit in re.findall(_DURATION_PART, given))
    elif isinstance(given, str) and (clock := re.fullmatch(_SLURM_DURATION, given)):
        total = sum(float(n) * _SECONDS_PER_UNIT[unit] for unit, n in clock.groupdict("0").items())
    if not total > 0:
        raise ValueError(
            f"expected a duration such as 90s, 30m, 1d12h or 4:00:00, but got {short_repr(given)}"
        )
    if total > _MAX_YEARS * 366 * _SECONDS_PER_UNIT["d"]:
        raise ValueError(f"a duration is at most {_MAX_YEARS} years, but got {short_repr(given)}")
    return float(total)


def short_repr(given: object) -> str:
    """Format a user's value for a message: truncated, and with secrets masked."""
    return _short.repr(masked_settings(given, are_parameters=True))


def is_name_letter(character: str) -> bool:
    """Return whether a character is -, _, or a letter, digit or combining mark of any script.

    Hindi's vowel signs, for example, are combining marks.
    """
    return character.isalnum() or character in "-_" or unicodedata.category(character)[0] == "M"


def require_plain_name(name: str) -> str:
    """Return `name` if it is safe as a file name, and raise ValueError otherwise."""
    # File systems count a name's bytes.
    fits = len(name) <= 100 and len(name.encode(errors="replace")) <= 240
    is_plain = name[:1].isalnum() and all(character == "." or is_name_letter(character) for character in name)
    if not (fits and is_plain) or ".." in name:
        raise ValueError(
            f"{short_repr(name)} must be 1 to 100 letters, digits, '-', '_' or '.', such as my-study"
        )
    return name


Seconds = Annotated[float, BeforeValidator(seconds, json_schema_input_type=float | str)]
# For a list whose only entry may stand alone.
OneOrMany = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
# Here, and not in `_task`, so that reading a study needs no numpy.
TaskName = Literal["classification", "regression"]
# A name that is safe as a file name.
PlainName = Annotated[str, AfterValidator(require_plain_name)]


_Model = TypeVar("_Model", bound=BaseModel)


def validate(model: type[_Model], content: object, origin: object) -> _Model:
    """Check `content` against `model`; every problem becomes a line that starts with `origin`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems = error.errors(include_url=False)
    lines = [f"{origin}: {_explain(problem)}" for problem in problems[:_MAX_PROBLEMS_SHOWN]]
    if len(problems) > len(lines):
        lines.append(f"... and {len(problems) - len(lines):,} more")
    raise InputError("\n".join(lines))


def _explain(problem: Mapping[str, Any]) -> str:
    """Reword one of pydantic's errors as "field: problem"."""
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    given = problem["input"]
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is required"
    elif problem["type"] == "literal_error":
        message = unknown_name("value", given, re.findall(r"'([^']*)'", problem["ctx"]["expected"]))
    elif problem["type"] == "tuple_type":
        message = f"expected a list such as [a, b], but got {short_repr(given)}"
    elif problem["type"] == "model_type":
        message = f"expected a block such as {{key: value}}, but got {short_repr(given)}"
    elif problem["type"] == "int_type" and isinstance(given, str) and given.isdecimal():
        message = f"expected a whole number without quotes or leading zeros, but got {short_repr(given)}"
    else:
        message = f"{problem['msg'][0].lower()}{problem['msg'][1:]}, but got {short_repr(given)}"
    if len(message) > _MAX_MESSAGE_LENGTH:
        message = f"{message[: _MAX_MESSAGE_LENGTH // 2]} ... {message[-_MAX_MESSAGE_LENGTH // 2 :]}"
    return f"{field.lstrip('.')}: {message}" if field else message


def settings_files(folder: Path) -> dict[str, Path]:
    """Return the folder's YAML files by their stem, without hidden ones such as editors leave."""
    return {path.stem: path for path in sorted(folder.glob("[!.]*")) if path.suffix in (".yaml", ".yml")}
