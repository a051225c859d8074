"""Times compiling and running with Numba's builder and with dbgforge's, in turns. Run: python python/benchmark.py"""

import statistics
import time
import warnings
from typing import Any

import numba
import numpy as np

import dbgforge.numba

ROUNDS = 15


def scalars(count: int, step: float) -> float:
    total = 0.0
    for index in range(count):
        total = total + index * step if index % 2 else total - step
    return total


def arrays(grid: Any, pair: tuple[int, float]) -> Any:
    rows, first, corner = grid.shape[0], grid[0], grid[1:, 1:]
    return rows + first[0] * pair[1] + corner[0, 0]


def branches(items: Any, limit: float) -> Any:
    best, count, label = 0, 0, "none"
    for index in range(len(items)):
        item = items[index]
        if item > limit:
            best, label = item, "large"
        elif item < 0:
            continue
        count += 1
    return best, count, len(label)


def calls_library(items: Any) -> Any:
    roots = np.sqrt(items)
    return roots.sum()


def seconds(function: Any, arguments: tuple[Any, ...], is_ours: bool) -> tuple[float, float]:
    """To compile, and to run."""
    (dbgforge.numba.install if is_ours else dbgforge.numba.uninstall)()
    compiled, start = numba.njit(debug=True)(function), time.process_time()
    compiled.compile(tuple(map(numba.typeof, arguments)))
    middle = time.process_time()
    compiled(*arguments)
    return middle - start, time.process_time() - middle


def main() -> None:
    warnings.simplefilter("ignore", numba.core.errors.NumbaDebugInfoWarning)
    items = np.random.default_rng(1).random(4_000_000)
    cases: list[tuple[Any, tuple[Any, ...]]] = [
        (scalars, (len(items), 0.5)),
        (arrays, (np.ones((2, 2)), (1, 2.5))),
        (branches, (items, 0.99)),
        (calls_library, (items,)),
    ]
    print("| Function | Compiling | Ratio to Numba's builder | Running | Ratio |")
    for function, arguments in cases:
        pairs = [
            {is_ours: seconds(function, arguments, is_ours) for is_ours in (turn % 2 == 0, turn % 2 == 1)}
            for turn in range(ROUNDS + 1)
        ][1:]
        row = f"| {function.__name__} |"
        for phase in (0, 1):
            ours = statistics.median(it[True][phase] for it in pairs)
            ratio = statistics.median(it[True][phase] / it[False][phase] for it in pairs)
            row += f" {1000 * ours:.1f} ms | {ratio:.2f} |"
        print(row)


if __name__ == "__main__":
    main()
