"""Stable hashes and seeds, derived from JSON values."""

from __future__ import annotations

import hashlib
import json


def digest(*parts: object) -> str:
    """Hash JSON values to 128 bits in hex, the same in every process. Key order does not matter."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """Hash JSON values to a seed below 2**31, which every library accepts."""
    return int(digest(*parts)[:8], 16) >> 1
