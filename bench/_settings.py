"""Strict YAML settings files, with errors that name the file, the field and the mend."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from bench._errors import InputError, unknown_name

_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*([smhd])\s*"
_SLURM_DURATION = r"(?:(?P<d>\d+)-)?(?P<h>\d+):(?P<m>\d\d):(?P<s>\d\d)"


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
            raise ValueError(" ".join(unknown_name("key", key, cls.model_fields) for key in unknown))
        # A key whose entries are all commented out means its default.
        return {key: value for key, value in given.items() if value is not None}


def seconds(given: object) -> float:
    total = 0.0
    if isinstance(given, int | float) and not isinstance(given, bool):
        total = float(given)
    elif isinstance(given, str) and re.fullmatch(f"(?:{_DURATION_PART})+", given):
        total = sum(float(n) * _SECONDS_PER_UNIT[unit] for n, unit in re.findall(_DURATION_PART, given))
    elif isinstance(given, str) and (clock := re.fullmatch(_SLURM_DURATION, given)):
        total = sum(int(n) * _SECONDS_PER_UNIT[unit] for unit, n in clock.groupdict("0").items())
    if total <= 0:
        raise ValueError(f"expected a duration such as 90s, 30m, 1d12h or 4:00:00, but got {given!r}")
    return total


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name) or ".." in name:
        raise ValueError(f"{name!r} must be 1 to 100 letters, digits, '-', '_' or '.', such as my-study")
    return name


Seconds = Annotated[float, BeforeValidator(seconds)]
# A name that is safe as a file name and as a DAG id.
PlainName = Annotated[str, AfterValidator(_plain_name)]


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: 1e-3 is a number, `no` and 4:00:00 are text, a repeated key is an error."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        # Given bytes, the parser recognises UTF-16 and byte order marks by itself.
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = ". The file has no-break spaces; type plain ones" * (b"\xc2\xa0" in path.read_bytes())
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of the form `key: value`")
    return content


_Model = TypeVar("_Model", bound=BaseModel)


def validate(model: type[_Model], content: object, origin: object) -> _Model:
    """Check `content` against `model`; every problem becomes a line that starts with `origin`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError("\n".join(f"{origin}: {_explain(problem)}" for problem in error.errors())) from None


def _explain(problem: Mapping[str, Any]) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    given = problem["input"]
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is required"
    elif problem["type"] == "literal_error":
        message = unknown_name("value", given, re.findall(r"'([^']*)'", problem["ctx"]["expected"]))
    elif problem["type"] == "tuple_type":
        message = f"expected a list such as [a, b], but got {given!r}"
    elif problem["type"] == "model_type":
        message = f"expected a block such as {{key: value}}, but got {given!r}"
    else:
        message = f"{problem['msg'][0].lower()}{problem['msg'][1:]}, but got {given!r}"
    return f"{field.lstrip('.')}: {message}" if field else message


def settings_files(folder: Path) -> dict[str, Path]:
    """The folder's YAML files by their stem, without editors' hidden ones."""
    return {path.stem: path for path in sorted(folder.glob("[!.]*")) if path.suffix in (".yaml", ".yml")}
