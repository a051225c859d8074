"""Functions whose locals are compared with CPython's."""

import numpy as np
from numba import prange, typed

from comparison.modes import jit


@jit()
def cleared(x, n):
    z = x * 2
    for i in range(n):
        z += i
    return z


@jit()
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
        steps = a + b
    return a + steps


@jit()
def branches(flag, n):
    if flag:
        kind = 1
        only_here = n * 2  # noqa: F841
    else:
        kind = 2.5
    later = kind + n
    return later


@jit()
def changes_type(n):
    value = n
    value = value / 2
    value = np.full(2, value)
    value = "done"
    n = (n, value)
    value = None
    return n[0]


@jit()
def search(items, wanted):
    found = None
    total = 0
    for index, item in enumerate(items):
        if item < 0:
            continue
        total += item
        if item == wanted:
            found = index
            break
    return found, total


@jit()
def arrays(grid):
    corner = grid[1:, ::-2]
    column = grid[:, 1]
    scratch = np.zeros((2, 1, 2), np.int8)
    scratch[1, 0, 1] = -3
    empty = grid[:0]
    flags = column > 2
    size = scratch.size
    scratch = np.ones((1, 1, 3), np.int8)
    for row in range(2):
        fresh = np.full(3, row + 0.5)
        reused = np.full(3, 99.0)
        size += len(fresh) + len(reused)
    return size + corner.size + empty.size + flags.size


@jit()
def strings(text):
    literal = "plain"
    wide = text + "\u20ac"
    widest = wide + "\U0001f600"
    length = len(widest)
    wide = literal + "!"
    nothing = text[:0]
    return length + len(wide) + len(nothing)


@jit()
def containers(n):
    squares = typed.List()
    names = typed.Dict()
    plain = [0.5]
    for i in range(n):
        squares.append(i * i)
        names[np.int16(i)] = (i, 0.5 * i)
        plain.append(i)
    names.pop(np.int16(1))
    rows = typed.List([np.arange(2), np.arange(3)])
    return len(squares) + len(rows)


@jit()
def running(items, scale):
    total = 0
    for index in range(len(items)):
        item = items[index] * scale
        total += item
        yield total
        after = item + 1
    yield after


@jit()
def consumes(items):
    last = 0.0
    for value in running(items, 2):
        last = value
    return last


@jit()
def catches(n):
    state = 1
    try:
        state = 2
        if n > 1:
            raise ValueError
        state = 3
    except Exception:
        state += 10
    return state


@jit()
def removed(n):
    """To inline the comprehension, Numba removes what nothing reads."""
    unread = 1
    box = np.zeros(2)
    doubled = [2 * k for k in range(n)]
    first = unread + box[0] + doubled[1]
    unread = 2
    box[0] = 5
    return first


@jit()
def defaulted(n, out=None):
    if out is None:
        out = np.zeros(n)
    out[0] = n
    return out[0]


@jit()
def too_wide(n):
    exact = 2**60 + n
    if n > 5:
        exact = 0.5  # noqa: F841
    return n


@jit(parallel=True)
def parallel(items, scale):
    shift = scale + 1
    results = np.zeros(len(items))
    total = 0.0
    for index in prange(len(items)):
        item = items[index] * scale
        steady = shift * 2
        results[index] = item + steady
        total += item
    shift = total + results[0]
    for other in prange(2):
        item = shift + other
        results[other] = item
    return results[1] + shift


@jit(parallel=True)
def serial_parts(items):
    count = len(items)
    for index in prange(count):
        for step in range(3):
            items[index] += step
    total = 0.0
    for other in range(count):
        total += items[other]
    return total


@jit()
def closes(x):
    def more(y):
        return y + x

    result = more(x)
    return result * 2


@jit()
def in_place(n):
    whole = np.zeros(3)
    part = whole[1:]
    doubled = [2 * k for k in range(n)]
    first = part[0] + doubled[1]
    whole += 1
    return first


@jit()
def running_without(wanted):
    if wanted:
        maybe = np.ones(2)
    yield 1.0
    yield maybe[0] if wanted else 0.0


@jit()
def consumes_without():
    for value in running_without(False):
        last = value
    return last


def calls():
    return [
        (cleared, 1.5, 3),
        (gcd, 48, 18),
        (branches, True, 3),
        (branches, False, 3),
        (changes_type, 7),
        (search, np.array([1.5, -1.0, 4.0, 8.0]), 4),
        (arrays, np.asfortranarray(np.arange(12).reshape(3, 4))),
        (strings, "n\u00e9"),
        (containers, 3),
        (consumes, np.array([1.5, 2.5, 4.0])),
        (catches, 1),
        (catches, 2),
        (removed, 3),
        (defaulted, 2),
        (too_wide, 1),
        (closes, 2.0),
        (consumes_without,),
        (in_place, 2),
        (serial_parts, np.array([1.0, 2.0])),
        (parallel, np.array([1.0, 2.0, 4.0]), 3),
    ]
