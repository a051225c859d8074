"""Converts a file with Sentry's symbolic, and prints the seconds that this took without Python's start."""

import sys
import time

from symbolic.debuginfo import Archive  # type: ignore[import-not-found]

start = time.perf_counter()
cache = next(iter(Archive.open(sys.argv[1]).iter_objects())).make_symcache()
with open(sys.argv[2], "wb") as output:
    cache.dump_into(output)
print(time.perf_counter() - start)
