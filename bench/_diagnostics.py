"""What the user is told of a table while it is read."""

from __future__ import annotations

from dataclasses import dataclass, field

from bench._questions import Question


@dataclass
class Diagnostics:
    # How the file was parsed, such as its separator. `datasets show` prints this.
    format: list[str] = field(default_factory=list)
    # A note says what was done.
    notes: list[str] = field(default_factory=list)
    # A warning says that the result may be wrong. It comes first, withholds "Use", and blocks `publish`.
    warnings: list[str] = field(default_factory=list)
    # The warnings that the data contradict what earlier runs inferred. Each raises an alarm too.
    contradictions: list[str] = field(default_factory=list)
    # What only the user can say. Reading goes on, so that all are asked at once.
    questions: list[Question] = field(default_factory=list)
