"""What a service says of a file's columns."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bench._datasets.cells import Cells, Remarks, listed
from bench._datasets.sources.source import Source
from bench._errors import InputError


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    # Ids, and whatever else the donors say is no feature.
    ignored: list[str]
    nominal: list[str]

    def require_target(self, chosen: str | None, name: str) -> None:
        if chosen is None and len(self.targets) != 1:
            found = f"the targets {listed(self.targets, 20)}" if self.targets else "no target"
            raise InputError(f"{name}: the service names {found}. Set `target` to the column to predict.")

    def applied_to(self, source: Source) -> Source:
        """`source`, read with these roles wherever the user's settings do not say otherwise."""
        # Alternative targets usually give each other away.
        ignored = self.ignored + (self.targets if len(self.targets) > 1 else [])

        def load(scratch: Path, remarks: Remarks) -> Cells:
            cells = source.load(scratch, remarks)
            cells.nominal |= cells.find_present(self.nominal)
            cells.ignored |= cells.find_present(ignored)
            return cells

        target = source.reading.target or self.targets[0]
        reading = source.reading.model_copy(update={"target": target})
        return replace(source, fingerprint=[source.fingerprint, asdict(self)], reading=reading, load=load)
