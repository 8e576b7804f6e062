"""What a column's name suggests. A name only settles what the data leave open."""

from __future__ import annotations

import re

from bench._formats.raw_table import words_of

_ID_WORDS = {"id", "uuid", "guid", "rownames", "rowid", "pk"}
# These end the name of an id, as in `order_no`, but also of a count, as in `employee_num`.
_NUMBER_WORDS = {"no", "nr", "nbr", "num", "number", "key", "serial", "ref", "idx"}
_ROW_NUMBER = re.compile(r"index|row( names| number)?|unnamed 0|column 1")
# The data cannot tell a patient with many rows, who will be new, from a store, which will be known.
_PERSON = re.compile(
    r"(patient|subject|participant|respondent|person|customer|client|user|student|speaker)(id)?"
)
_BIRTH = re.compile(r"birth|born|geburt|naissance|nacimiento|\b(dob|bday)\b")


def names_an_id(name: str) -> bool:
    words = words_of(name)
    return (
        bool(_ID_WORDS & set(words))
        or words == ["row", "names"]
        or (names_a_person(name) and words[-1].endswith("id"))
    )


def may_name_an_id(name: str) -> bool:
    return names_an_id(name) or words_of(name)[-1] in _NUMBER_WORDS


def names_the_row_number(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(" ".join(words_of(name))))


def names_a_person(name: str) -> bool:
    subject = [word for word in words_of(name) if word not in {*_ID_WORDS, *_NUMBER_WORDS, "name", "code"}]
    return bool(subject and _PERSON.fullmatch(subject[-1]))


def names_a_birth(name: str) -> bool:
    return bool(_BIRTH.search(" ".join(words_of(name))))


def names_the_year(name: str) -> bool:
    return " ".join(words_of(name)) in ("year", "yr", "fiscal year", "calendar year", "jahr", "année", "año")
