"""Runs under gdb. A comment `# NAME` marks a line to stop at."""

import collections
import enum

import numpy as np
from numba import deferred_type, float64, int8, int64, njit, optional, prange, typed, types
from numba.experimental import jitclass

import dbgforge.numba

dbgforge.numba.install()

Pair = collections.namedtuple("Pair", "low high")
Mixed = collections.namedtuple("Mixed", "flag weight")
link = deferred_type()


class Colour(enum.IntEnum):
    RED = -3


@jitclass([("small", int8), ("wide", float64)])
class Padded:
    def __init__(self):
        self.small, self.wide = 1, 2.5


@jitclass([("held", int64), ("rest", optional(link))])
class Chain:
    def __init__(self, held, rest):
        self.held, self.rest = held, rest


link.define(Chain.class_type.instance_type)


@njit(debug=True)
def tuples(padded, negative, nested, pair, mixed, empty):
    total = padded[1] + negative[0]
    return total  # tuples


@njit(debug=True)
def scalars(truth, tiny, large, single, plane, span, day, colour):
    total = tiny + single
    return total  # scalars


@njit(debug=True)
def objects(instance, chain, record, table, grid, flags, text, words):
    total = instance.wide + record.weight
    return total  # objects


@njit((types.optional(float64), types.optional(float64)), debug=True)
def optionals(some, nothing):
    total = 1 if nothing is None else 2
    return total, some, nothing  # optionals


@njit(debug=True)
def versions(count):
    x = 1
    before = count  # first
    x = x + 0.5
    after = before  # second
    total = 0
    for index in range(count):
        x = x + index
        total += index
        after += 1  # looping
    count = -count
    return x + after + count + total  # last


@njit(debug=True)
def inner(a, b):
    return a + b


@njit(debug=True)
def outer(n):
    result = inner(n, 0.25)
    return result  # returned


@njit(debug=True)
def counting(limit):
    for number in range(limit):
        doubled = 2 * number + 6
        yield doubled  # yielding


@njit(inline="always")
def halved(value):
    return value // (value - 7)  # inlined


@njit(debug=True)
def inlines(n):
    return halved(n + 1)


@njit(debug=True)
def printed(grid, text, tiny, count):
    some, nothing = 2.5 if count else None, None if count else 2.5
    items, table = typed.List(["a", "b"]), {"a": np.ones(2)}
    return some, nothing, items, table  # printed


@njit(debug=True, parallel=True)
def spread(results, share):
    for index in prange(len(results)):
        results[index] = share  # parallel


@njit(debug=True)
def borrows(table):
    copy = table.copy()
    row = copy[0].cells[1]
    if row[0] > 0:
        copy = table[:1].copy()
    return copy[0].tag  # freed


layout = np.dtype([("tag", np.int8), ("weight", np.float64), ("cells", np.int16, (2, 2)), ("name", "S4")], align=True)
table = np.array([(1, 2.5, [[1, 2], [3, -4]], b"ab"), (7, -1.5, 0, b"")], layout)
tuples((np.int8(1), 2.5), (-1, -2), ((-1, 2.5), (-3, -4)), Pair(-1, -2), Mixed(True, 0.5), ((), ()))
scalars(
    True,
    np.int8(-3),
    np.uint64(2**63),
    np.float32(1.5),
    1 - 2j,
    np.timedelta64(5, "s"),
    np.datetime64(-7, "D"),
    Colour.RED,
)
grid = np.arange(6, dtype=np.int32).reshape(2, 3) - 2
objects(Padded(), Chain(4, Chain(-5, None)), table[0], table, grid, np.array([False, True]), "hello", np.array(["né"]))
optionals(2.5, None)
versions(3)
outer(3)
list(counting(1))
inlines(8)
printed(grid.T, "hello", np.int8(-3), 1)
spread(np.zeros(2), 1.5)
borrows(table)
