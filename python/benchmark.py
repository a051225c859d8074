"""Times compiling with Numba's builder and with dbgforge's, in turns. Run: python python/benchmark.py"""

import statistics
import time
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


def seconds(function: Any, arguments: tuple[Any, ...], is_ours: bool) -> float:
    (dbgforge.numba.install if is_ours else dbgforge.numba.uninstall)()
    start = time.process_time()
    numba.njit(debug=True)(function)(*arguments)
    return time.process_time() - start


def main() -> None:
    cases: list[tuple[Any, tuple[Any, ...]]] = [(scalars, (4, 0.5)), (arrays, (np.ones((2, 2)), (1, 2.5)))]
    for function, arguments in cases:
        pairs = [
            {is_ours: seconds(function, arguments, is_ours) for is_ours in (turn % 2 == 0, turn % 2 == 1)}
            for turn in range(ROUNDS + 1)
        ][1:]
        ours, ratio = (
            statistics.median(it[True] for it in pairs),
            statistics.median(it[True] / it[False] for it in pairs),
        )
        print(f"{function.__name__}: {1000 * ours:.0f} ms, {ratio:.2f} of the time with Numba's builder")


if __name__ == "__main__":
    main()
