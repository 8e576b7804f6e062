"""Digests and seeds that depend on a thing's identity alone."""

from __future__ import annotations

import hashlib
import json


def digest(*parts: object) -> str:
    """128 bits in hex, the same in every process. `parts` are JSON values; key order does not count."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed below 2**31, which every library accepts."""
    return int(digest(*parts)[:8], 16) >> 1
