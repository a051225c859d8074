"""Compares what gdb shows of Numba's functions with CPython's locals, at every line but those of `for` and `try`.

From python/tests, `python -m comparison.compare SEEDS` prints the figures of docs/python.md.
"""

import json
import linecache
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from comparison import seeded

HERE = Path(__file__).resolve().parent


@dataclass
class Score:
    values: int = 0
    right: int = 0
    wrong: list = field(default_factory=list)
    absent: list = field(default_factory=list)
    # The lines at which gdb stops more or less often than Python passes them. Their values count as absent.
    uneven: list = field(default_factory=list)


def is_mark(file, line):
    """A `try` has no code, and a `for` has a stop for making its iterator, which CPython does not report."""
    text = linecache.getline(file, line).strip()
    return not text.startswith(("try:", "except")) and "for " not in text


def function_begun(file, line):
    """A breakpoint on a function's name must stop at its first line. One on a generator stops at each resumption."""
    heading = re.match(r"def (?!running)(\w+)", linecache.getline(file, line - 1))
    return heading and heading[1] if "while" not in linecache.getline(file, line) else None


def by_line(stops):
    visits = defaultdict(list)
    for file, line, values in stops:
        # The loop that Numba makes of an operation on arrays has the line too, and no names.
        if values and is_mark(file, line):
            visits[file, line].append(values)
    return visits


def compare(folder, seeds, builder, optimization):
    (folder / "generated.py").write_text(seeded.module(seeds))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": f"{HERE.parent}:{folder}", "DEBUGINFOD_URLS": "", "NUMBA_NUM_THREADS": "1"}

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    program = [sys.executable, "-m", "comparison.program"]
    run(*program, "python.json")
    in_python = json.loads((folder / "python.json").read_text())
    expected = by_line(in_python["stops"])
    marks = [(*place, function_begun(*place) if builder == "dbgforge" else None) for place in expected]
    (folder / "marks.json").write_text(json.dumps(marks))

    environment |= {"COMPARED_BUILDER": builder} | ({} if optimization is None else {"NUMBA_OPT": optimization})
    printers = run(sys.executable, "-m", "dbgforge.numba").strip()
    log = run("gdb", "-nx", "-batch", "-x", printers, "-x", HERE / "in_gdb.py", "--args", *program, "compiled.json")
    assert (folder / "compiled.json").exists(), log[-3000:]
    assert json.loads((folder / "compiled.json").read_text())["results"] == in_python["results"]
    seen = by_line(json.loads((folder / "stops.json").read_text()))

    score = Score()
    for place, visits in expected.items():
        score.values += sum(map(len, visits))
        if len(seen[place]) != len(visits):
            score.uneven.append((*place, len(visits), len(seen[place])))
            continue
        for truth, shown in zip(visits, seen[place], strict=True):
            # Numba's own builder lists its versions and temporaries too.
            for name in truth.keys() | {name for name in shown if name.isidentifier()}:
                if shown.get(name, "absent") == "absent":
                    score.absent += [(*place, name)] * (name in truth)
                elif name in truth and shown[name] == truth[name]:
                    score.right += 1
                elif name in truth or builder == "dbgforge":
                    score.wrong.append((*place, name, truth.get(name, "unbound"), shown[name]))
    return score


if __name__ == "__main__":
    print("| Builder | NUMBA_OPT | Values | Right | Wrong |")
    for builder in ("dbgforge", "numba"):
        for optimization in ("0", None):
            with tempfile.TemporaryDirectory() as folder:
                score = compare(Path(folder), int(sys.argv[1]), builder, optimization)
            right = f"{score.right} ({100 * score.right / score.values:.1f}%)"
            print(f"| {builder} | {optimization or 'default'} | {score.values} | {right} | {len(score.wrong)} |")
