"""Packs jobs into chunks, as a pure function of their forecast times."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence

from bench._cluster.backend import Limits

# Chunks aim at a third of the time limit, because forecasts miss and nodes differ.
_AIM = 1 / 3
# Jobs that share work stay together up to this share of the limit.
_MAX_FOR_SHARING = 1 / 2
# Sharing gives way when a group is more than this share of all work, so that a small study uses two cores.
_MAX_OF_ALL_WORK = 0.6


def pack(
    seconds: Sequence[float], groups: Sequence[Hashable], limits: Limits, time_limit: float, max_jobs: int
) -> list[list[int]]:
    """Pack jobs by worst-fit decreasing, and return each chunk's positions in `seconds`, longest chunk first.

    Jobs of one group share work, so they stay together where they can.
    """
    total = sum(seconds)
    aim = min(time_limit * _AIM, max(limits.shortest_chunk_seconds, total / limits.wanted_chunks))
    longest_piece = min(time_limit * _MAX_FOR_SHARING, max(aim, total * _MAX_OF_ALL_WORK))
    members = defaultdict(list)
    for position, group in enumerate(groups):
        members[group].append(position)
    pieces = [piece for group in members.values() for piece in _cut(group, seconds, longest_piece, max_jobs)]

    # Each piece, the longest first, joins the lightest chunk that has room, or opens another.
    chunks: list[list[int]] = []
    loads: list[float] = []
    lightest: list[tuple[float, int]] = []
    for load, piece in sorted(pieces, key=lambda item: -item[0]):
        while lightest and len(chunks[lightest[0][1]]) + len(piece) > max_jobs:
            heapq.heappop(lightest)
        if lightest and lightest[0][0] + load <= aim:
            index = heapq.heappop(lightest)[1]
        else:
            index = len(chunks)
            chunks.append([])
            loads.append(0.0)
        chunks[index] += piece
        loads[index] += load
        heapq.heappush(lightest, (loads[index], index))
    return [sorted(chunks[index]) for index in sorted(range(len(chunks)), key=lambda index: -loads[index])]


def _cut(
    group: list[int], seconds: Sequence[float], longest: float, max_jobs: int
) -> list[tuple[float, list[int]]]:
    """Cut a group into as few pieces as fit, of about equal length. Returns each with its seconds."""
    total = sum(seconds[position] for position in group)
    if total <= longest and len(group) <= max_jobs:
        return [(total, group)]
    even_share = total / max(1, math.ceil(total / longest))
    pieces: list[tuple[float, list[int]]] = []
    load = 0.0
    piece: list[int] = []
    for position in group:
        if piece and (load >= even_share or load + seconds[position] > longest or len(piece) == max_jobs):
            pieces.append((load, piece))
            load, piece = 0.0, []
        piece.append(position)
        load += seconds[position]
    return [*pieces, (load, piece)]
