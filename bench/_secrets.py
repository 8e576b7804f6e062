"""Passwords and tokens: read from the environment on use, and masked in all that is stored or shown.

A secret is recognised by its context: in a URL, or under a name such as `token`. It is then registered, and
masked wherever else it turns up in this process, such as in a library's error message.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"

# In capitals only, so that a template such as "${text}" stays as it is. $${NAME} stands for ${NAME} itself.
_VARIABLE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)\}")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:password|passwd|pwd|passphrase|secret|credentials?|authorization|auth|cookie|webhook(?:_url)?"
    r"|(?:api|access|secret|private|licen[cs]e|account|subscription|auth|app|client)_?(?:key|token)(?:_id)?)$"
    # A tokenizer's special words, such as pad_token, are no secrets.
    r"|^(?!.*(?:pad|[be]os|unk|sep|cls|mask|oov|start|end|stop|missing)_token$)(?:.*_)?token$"
)
_URL = re.compile(r"\b[a-zA-Z][\w+.-]{1,30}://[^\s\"'<>]+")
# The second form is a password with a slash that was not escaped.
_LOGIN = re.compile(r"(?<=://)(?:[^/?#]*|[^/:]*:(?!\d+[/?])[^@]*)(?=@)")
_QUERY_ENTRY = re.compile(r"(?<=[?&;])([^=&;#?]+)=([^&;#]*[^&;#.,:)])")
_HARMLESS_IN_QUERY = {"charset", "driver", "export", "format", "gid", "id", "output", "sheet", "sslmode"}
_NAMED_IN_TEXT = re.compile(r"(?i)\b(password|pwd)=([^\s;&'\"]+)")
_PARAMETER_BLOCKS = ("params", "tune", "grid")
# Shorter texts are too likely to be ordinary words and numbers to be replaced everywhere.
_MIN_SECRET_LENGTH = 6

# Each secret, with the environment variable that holds it or can stand for it.
_known_secrets: dict[str, str] = {}
_read_variables: set[str] = set()
# The secrets that a study gave, by a variable or among its hyperparameters. An estimator may hold these.
_given_secrets: set[str] = set()
_are_variables_read = ContextVar("are_variables_read", default=True)


def register_secret(secret: str | None, name: str = "password") -> None:
    """Have `secret` masked in all later text. `name` is the variable that can stand for it."""
    if secret and len(secret) >= _MIN_SECRET_LENGTH and not _is_placeholder(secret):
        _known_secrets.setdefault(secret, _snake_case(name).upper())


def has_variable(text: str) -> bool:
    """Return whether the text holds a ${NAME}."""
    return _VARIABLE.search(text) is not None


def expanded(text: str, escape: Callable[[re.Match[str], str], str] = lambda match, value: value) -> str:
    """Replace each ${NAME} with the value of that environment variable, and register it as a secret.

    `escape` can adapt a value to where it stands. Raises ValueError if a variable is not set.
    """

    def value_of(match: re.Match[str]) -> str:
        is_escaped, name = match.groups()
        if is_escaped:
            return match[0][1:]
        if not os.environ.get(name):
            raise ValueError(f"the environment variable {name} is not set")
        _read_variables.add(name)
        value = escape(match, os.environ[name])
        for form in (os.environ[name], value):
            register_secret(form, name)
            _given_secrets.add(form)
        return value

    if not _are_variables_read.get():
        return text
    if text == MASK or any(MASK in url for url in _URL.findall(text)):
        raise ValueError(
            f"{MASK} stands where a secret was taken out. Write ${{NAME}} there, and set that variable"
        )
    return _VARIABLE.sub(value_of, text)


@contextmanager
def variables_unread() -> Iterator[None]:
    """Leave ${NAME} unexpanded, for checking a study where its secrets are not available."""
    before = _are_variables_read.set(False)
    try:
        yield
    finally:
        _are_variables_read.reset(before)


def expanded_url(url: str) -> str:
    """Expand the variables in a URL, percent-encoding the values in its login and its query."""
    login = _LOGIN.search(url)

    def escape(match: re.Match[str], value: str) -> str:
        if login and login.start() <= match.start() < login.end():
            return quote(value, safe="" if ":" in login[0] else ":")
        return quote(value, safe="%") if url[: match.start()].endswith("=") else value

    result = expanded(url, escape)
    # A variable may hold a whole URL, whose password is registered by this call.
    _masked_by_context(result)
    return result


def expanded_settings(value: Any) -> Any:
    """Expand the variables in every string of nested settings."""
    if isinstance(value, Mapping):
        return {key: expanded_settings(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [expanded_settings(part) for part in value]
    return expanded(value) if isinstance(value, str) else value


def masked(text: str) -> str:
    """Mask every secret in the text, so that it can be stored or shown."""
    return without_known(_masked_by_context(text))


def without_known(text: str, *, as_variables: bool = False) -> str:
    """Replace each registered secret with the variable that it came from, or else with the mask.

    `as_variables` is for a model, which gets its secrets back from the environment. It replaces only those
    that the study gave. What merely looked like one, as a URL in a table does, is data, and must not name a
    variable to be read.
    """
    present = [secret for secret in _known_secrets if secret in text]
    for secret in sorted(present, key=len, reverse=True):
        name = _known_secrets[secret]
        if as_variables and secret not in _given_secrets:
            continue
        replacement = f"${{{name}}}" if as_variables or name in _read_variables else MASK
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", replacement, text)
    return text


def masked_settings(value: Any, *, are_parameters: bool = False) -> Any:
    """Mask the secrets in a study's settings, or in a part of them.

    A key such as `token` marks a secret only among hyperparameters. Elsewhere it may be a column or a label.
    """
    if isinstance(value, Mapping):
        result = {}
        for key, part in value.items():
            if are_parameters and _SECRET_NAME.search(_snake_case(str(key))):
                result[key] = _masked_secret(part, str(key))
            else:
                result[key] = masked_settings(part, are_parameters=are_parameters or key in _PARAMETER_BLOCKS)
            if are_parameters and result[key] != part:
                _given_secrets.update(_known_secrets_in(part))
        return result
    if isinstance(value, list | tuple):
        return [masked_settings(part, are_parameters=are_parameters) for part in value]
    return _masked_by_context(value) if isinstance(value, str) else value


def _known_secrets_in(value: Any) -> list[str]:
    if isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return [secret for part in parts for secret in _known_secrets_in(part)]
    return [secret for secret in _known_secrets if secret in str(value) or secret in unquote(str(value))]


def _masked_secret(value: Any, name: str) -> Any:
    """Mask and register the value of a key whose name marks it as secret."""
    if isinstance(value, Mapping):
        return {key: part if key == "use" else _masked_secret(part, name) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_masked_secret(part, name) for part in value]
    is_pin = isinstance(value, int) and abs(value) >= 1000
    if not (is_pin or isinstance(value, str)) or _is_placeholder(str(value)):
        return value
    # "Bearer abc" may be quoted without its first word.
    for form in (str(value), str(value).rpartition(" ")[2]):
        register_secret(form, name.rpartition("__")[2])
    return MASK


def _masked_by_context(text: str) -> str:
    """Mask and register the secrets in URLs and after `password=`."""
    text = _URL.sub(lambda url: _masked_url(url[0]), text)
    return _NAMED_IN_TEXT.sub(lambda entry: f"{entry[1]}={_masked_secret(entry[2], entry[1])}", text)


def _masked_url(url: str) -> str:
    """Mask and register a URL's password, and those values of its query that may be secret."""

    def masked_login(login: re.Match[str]) -> str:
        user, _, password = login[0].partition(":")
        is_web = url.lower().startswith("http")
        if _is_placeholder(password or user) or not (password or is_web):
            return login[0]
        register_secret(password or user)
        register_secret(unquote(password or user))
        # Web services also take a token instead of a user name.
        return MASK if is_web else f"{user}:{MASK}"

    def masked_entry(entry: re.Match[str]) -> str:
        name, value = entry.groups()
        is_secret = _SECRET_NAME.search(_snake_case(name)) or name.lower() in ("key", "sig", "code")
        if (
            _is_placeholder(value)
            or not (is_secret or len(value) >= _MIN_SECRET_LENGTH)
            or name in _HARMLESS_IN_QUERY
        ):
            return entry[0]
        # A long value under an unknown name is likely a signature; a short one may be a table's name.
        if is_secret or len(value) >= 16:
            register_secret(value, name)
            register_secret(unquote(value), name)
        return f"{name}={MASK}"

    address, question_mark, query = _LOGIN.sub(masked_login, url, count=1).partition("?")
    return address + _QUERY_ENTRY.sub(masked_entry, question_mark + query)


def _is_placeholder(text: str) -> bool:
    return text in ("", MASK) or has_variable(text)


def _snake_case(name: str) -> str:
    return re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name).lower()
