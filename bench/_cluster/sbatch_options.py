"""Reading the options that a user gives for sbatch."""

from __future__ import annotations

from collections.abc import Sequence


def words(options: Sequence[str]) -> list[str]:
    """`--name=a b` is one word, and `-C a b` two."""
    split = []
    for option in options:
        split += [option] if "=" in option.split()[0] else option.split(maxsplit=1)
    return split


def last_value(options: Sequence[str], *names: str) -> str | None:
    """The value that sbatch takes for the option with these spellings, if it is given."""
    for option in reversed(options):
        for name in names:
            rest = option.removeprefix(name)
            # Only a short option's value may follow without a gap, as in -Mname.
            if rest != option and (rest.startswith(("=", " ")) or not name.startswith("--")):
                return rest.lstrip("= ").strip()
    return None
