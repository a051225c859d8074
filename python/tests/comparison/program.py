"""Runs the compared functions. In CPython it notes their locals, and compiled it runs under gdb."""

import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence

import numpy as np

from comparison.modes import BUILDER


def plain(value):
    """In the form in which in_gdb.py gives it."""
    if isinstance(value, str) or value is None:
        return repr(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return [plain(part) for pair in value.items() for part in pair]
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    return "function" if callable(value) else value


def run(modules):
    return [plain(function(*arguments)) for module in modules for function, *arguments in module.calls()]


def main():
    if BUILDER == "dbgforge":
        import dbgforge.numba

        dbgforge.numba.install()
    import generated

    from comparison import chosen

    modules, stops = [chosen, generated], []
    files = {module.__file__ for module in modules}

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files or frame.f_code.co_name in ("calls", "<listcomp>", "more"):
            return None
        if event == "line":
            values = {name: plain(value) for name, value in frame.f_locals.items()}
            stops.append([frame.f_code.co_filename, frame.f_lineno, values])
        return trace

    if BUILDER:
        # gdb sets its breakpoints once all is compiled, which is far quicker.
        run(modules)
        os.kill(os.getpid(), signal.SIGTRAP)
    else:
        sys.settrace(trace)
    results = run(modules)
    sys.settrace(None)
    with open(sys.argv[1], "w") as file:
        json.dump({"results": results, "stops": stops}, file)


main()
