"""A regular package, because baycomp installs one named `tests` that would hide a namespace package."""
