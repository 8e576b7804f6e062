"""A tree's bootstrap sample (Breiman 2001), and its other random draws."""

from __future__ import annotations

from typing import Any

from bench._arrays import Array
from bench._methods.kernels.compiled import subroutine
from bench._methods.kernels.primitives import i64, u64
from bench._methods.kernels.tree_arrays import OutOfBag, TreeBuffers


@subroutine
def unpack(entry: Any) -> tuple[Any, Any, Any]:
    """Return the row, the class and the number of copies that an entry of the sample packs."""
    return entry >> u64(32), entry >> u64(8) & u64(0xFFFFFF), i64(entry & u64(0xFF))


@subroutine
def draw(state: Array, bound: int) -> Any:
    """Draw an integer below `bound`, with the SplitMix64 generator (Steele, Lea and Flood 2014)."""
    state[0] += u64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return i64(((z >> u64(32)) * u64(bound)) >> u64(32))


@subroutine
def fill_root(target: Array, work: TreeBuffers, randomised: bool) -> None:
    """Put a new tree's rows in its root: a bootstrap sample if `randomised`, and otherwise all."""
    n = len(target)
    for row in range(n):
        work.copies[row] = 0 if randomised else 1
    if randomised:
        for _ in range(n):
            work.copies[u64(draw(work.random, n))] += 1
    for variable in range(len(work.variables)):
        work.variables[variable] = variable
    for label in range(work.counts.shape[1]):
        work.counts[0, label] = 0
    for word in range(work.exhausted.shape[1]):
        work.exhausted[0, word] = 0
    sampled = 0
    for row in range(n):
        work.sample[u64(sampled)] = u64(row) << u64(32) | u64(target[row]) << u64(8) | u64(work.copies[row])
        sampled += work.copies[row] > 0
        work.counts[0, target[row]] += work.copies[row]
    work.span[0, 0], work.span[0, 1], work.span[0, 2] = 0, sampled, 0


@subroutine
def draw_majority(counts: Array, max_count: int, state: Array) -> int:
    """Draw one of the classes with `max_count` rows, so that no class wins every tie."""
    tied, winner = 0, 0
    for label in range(len(counts)):
        if counts[label] == max_count:
            tied += 1
            if draw(state, tied) == 0:
                winner = label
    return winner


@subroutine
def record_out_of_bag(work: TreeBuffers, out_of_bag: OutOfBag, tree: int) -> None:
    """Shuffle the out-of-bag rows, and draw the offset that permutes each variable among them."""
    rows, size = out_of_bag.rows[tree], 0
    for row in range(len(work.copies)):
        rows[size] = row
        size += work.copies[row] == 0
    out_of_bag.sizes[tree] = size
    if size < 2:
        return
    for index in range(size - 1):
        other = index + draw(work.random, size - index)
        rows[index], rows[other] = rows[other], rows[index]
    for variable in range(len(work.variables)):
        out_of_bag.offsets[tree, variable] = 1 + draw(work.random, size - 1)
