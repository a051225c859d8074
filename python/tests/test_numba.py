import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from comparison.compare import compare

PROGRAM = Path(__file__).with_name("debugged.py")
LINES = {line.rpartition("# ")[2]: number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)}
DEBUGGABLE = {**os.environ, "DEBUGINFOD_URLS": ""}
PRINTERS = subprocess.check_output([sys.executable, "-m", "dbgforge.numba"], text=True).strip()


def stop(label):
    return [(f"tbreak debugged.py:{LINES[label]}", ""), ("continue", f"debugged.py:{LINES[label]}")]


def prints(**values):
    return [(f"print {name}", f"= {value}\n") for name, value in values.items()]


SESSION = [
    *stop("tuples"),
    *prints(negative="{-1, -2}", pair="{low = -1, high = -2}", mixed="{flag = true, weight = 0.5}", total="1.5"),
    *prints(nested="{f0 = {f0 = -1, f1 = 2.5}, f1 = {-3, -4}}", **{"padded.f1": "2.5", "negative[1]": "-2"}),
    ("print sizeof(empty)", "= 0"),
    *stop("scalars"),
    *prints(truth="true", large="9223372036854775808", single="1.5", plane="{real = 1, imag = -2}", span="5", day="-7"),
    *prints(colour="-3", **{"tiny + 0": "-3"}),
    *stop("objects"),
    *prints(**{"instance.data->m_wide": "2.5", "chain.data->m_rest.data.value.data->m_held": "-5"}),
    *prints(**{"record.weight": "2.5", "record.cells": "{{1, 2}, {3, -4}}", "table.data[1].weight": "-1.5"}),
    ("print record", 'weight = 2.5, cells = {{1, 2}, {3, -4}}, name = "ab\\000"'),
    *prints(**{"grid.shape": "{2, 3}", "*grid.data@6": "{-2, -1, 0, 1, 2, 3}", "*flags.data@2": "{false, true}"}),
    *prints(**{"text.length": "5", "words.data[0]": 'U"né"'}),
    ("print text.data", '"hello"'),
    ("tbreak debugged.py:optionals", ""),
    ("continue", "optionals (some=..., nothing=...) at"),
    *prints(some="{data = 2.5, valid = true}", total="<optimized out>"),
    *stop("optionals"),
    *prints(some="{data = 2.5, valid = true}", **{"nothing.valid": "false"}),
    *stop("first"),
    *prints(x="1"),
    *stop("second"),
    *prints(x="1.5", total="<optimized out>"),
    (f"break debugged.py:{LINES['looping']} if index == 2", ""),
    ("continue", f"debugged.py:{LINES['looping']}"),
    *prints(x="4.5", after="5", total="3"),
    ("delete", ""),
    *stop("last"),
    *prints(x="4.5", count="-3", total="3"),
    ("info locals", "x = 4.5\nbefore = 3\nafter = 6\ntotal = 3\nindex = 2\n"),
    ("break __main__::inner", ""),
    ("continue", "return a + b"),
    ("bt 2", "#0  inner (a=3, b=0.25) at"),
    ("bt 2", " in outer (n=3) at"),
    ("finish", "Value returned is $"),
    ("print $", "= returned\n"),
    *stop("returned"),
    *prints(result="3.25"),
    ("tbreak debugged.py:counting", ""),
    ("continue", "counting () at"),
    ("tbreak debugged.py:counting", ""),
    ("continue", "counting (limit=<optimized out>) at"),
    *stop("yielding"),
    *prints(doubled="6"),
    *stop("inlined"),
    ("bt 2", "#0  halved () at"),
    ("print n", 'No symbol "n"'),
    *stop("printed"),
    (f"source {PRINTERS}", ""),
    ("frame", "#0  printed (grid="),
    *prints(grid="{{-2, 1}, {-1, 2}, {0, 3}}", text="'hello'", some="2.5", nothing="None", tiny="-3"),
    *prints(items="{'a', 'b'}", table="{['a'] = {1, 1}}", **{"grid.shape": "{3, 2}"}),
    *stop("parallel"),
    ("bt 1", "#0  spread::parallel_loop () at"),
    *prints(index="0", share="1.5"),
    *stop("freed"),
    *prints(row="<optimized out>"),
]


@pytest.mark.parametrize("optimization", ["0", "3"])
def test_values_under_gdb(optimization):
    commands = ["set breakpoint pending on", "set width 0", "starti"]
    commands += [line for command, _ in SESSION for line in ("echo >>>\\n", command)]
    gdb = ["gdb", "-nx", "-batch", *(word for command in commands for word in ("-ex", command))]
    run = subprocess.run(
        [*gdb, "--args", sys.executable, PROGRAM],
        env={**DEBUGGABLE, "NUMBA_OPT": optimization, "NUMBA_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    replies = run.stdout.split(">>>\n")[1:]
    assert len(replies) == len(SESSION), run.stdout
    wrong = [(step, reply) for step, reply in zip(SESSION, replies, strict=True) if step[1] not in reply]
    assert not wrong, str(wrong)


@pytest.mark.parametrize("optimization", ["0", None])
def test_every_local_is_as_in_cpython(tmp_path, optimization):
    score = compare(tmp_path, int(os.environ.get("DBGFORGE_SEEDS", 12)), "dbgforge", optimization)
    assert not score.wrong, score.wrong[:20]
    # Only the lines that Numba removes have no stop.
    assert [it for it in score.uneven if it[-1] > 0] == []
    assert score.right >= 0.98 * score.values, (score.right, score.values, score.uneven, sorted(set(score.absent)))


def test_names_release_what_they_hold(tmp_path):
    script = """
import sys, numpy as np, dbgforge.numba
from numba import njit
from numba.core.runtime import rtsys
if sys.argv[1] == "ours":
    dbgforge.numba.install()

@njit(debug=True)
def returns(given):
    for size in range(3):
        made = np.zeros(size)
        made = "a" * size
    return given

@njit(debug=True)
def raises(given):
    made = np.zeros(2)
    if len(made) + len(given):
        raise ValueError

@njit(debug=True)
def yields(given):
    made = np.zeros(2)
    if len(made):
        yield len(given)

def run():
    returns(given), list(yields(given))
    try:
        raises(given)
    except ValueError:
        pass

given = np.ones(2)
run()
references, before = sys.getrefcount(given), rtsys.get_allocation_stats()
run()
after = rtsys.get_allocation_stats()
print(after.mi_alloc - before.mi_alloc, after.mi_free - before.mi_free, sys.getrefcount(given) - references)
"""
    (tmp_path / "a.py").write_text(script)
    environment = {**os.environ, "NUMBA_NRT_STATS": "1"}
    ours, stock = (
        subprocess.check_output([sys.executable, "a.py", builder], cwd=tmp_path, env=environment).split()
        for builder in ("ours", "stock")
    )
    # Numba itself loses a reference here.
    assert ours == stock and int(ours[1]) > 5


def test_the_cache_keeps_the_builders_apart(tmp_path):
    script = """
import sys, dbgforge.numba
from numba import njit
if sys.argv[1] == "ours":
    dbgforge.numba.install()
@njit(debug=True, cache=True)
def f(n):
    first = n + 1
    later = first + 1
    return later
f(1)
print("hits", len(f.stats.cache_hits))
"""
    (tmp_path / "a.py").write_text(script)
    gdb = "gdb -nx -batch -ex".split() + ["set breakpoint pending on", "-ex", "break a.py:9", "-ex", "run"]
    gdb += ["-ex", "info locals", "-ex", "continue", "--args"]

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, env=DEBUGGABLE, capture_output=True, text=True).stdout

    assert run(sys.executable, "a.py", "stock") == run(sys.executable, "a.py", "ours") == "hits 0\n"
    cached = run(*gdb, sys.executable, "a.py", "ours")
    assert "first = 2\nlater = <optimized out>\n" in cached and "hits 1" in cached


def test_object_mode_and_nested_comprehensions_compile(tmp_path):
    script = """
import numpy as np, dbgforge.numba
from numba import jit, njit
dbgforge.numba.install()

@jit(debug=True, forceobj=True)
def objects(n):
    return str(n)

@njit(debug=True, parallel=True)
def nested(n):
    return np.array([[i * j for j in range(n)] for i in range(n)])

print(objects(7), nested(3).sum())
"""
    (tmp_path / "a.py").write_text(script)
    assert subprocess.check_output([sys.executable, "a.py"], cwd=tmp_path, text=True) == "7 9\n"


def test_install_and_uninstall():
    from numba import njit
    from numba.core.cpu import CPUContext

    def is_ours():
        function = njit("int64(int64)", debug=True)(lambda n: n + 1)
        return "numba_status" in function.inspect_llvm(function.signatures[0])

    original = CPUContext.DIBuilder
    import dbgforge.numba

    assert not is_ours()
    dbgforge.numba.install()
    dbgforge.numba.install()
    assert is_ours()
    dbgforge.numba.uninstall()
    assert CPUContext.DIBuilder is original and "DIBuilder" not in vars(CPUContext) and not is_ours()


def test_another_version_of_numba_warns(monkeypatch):
    import numba

    import dbgforge.numba

    monkeypatch.setattr(numba, "__version__", "0.99.0")
    with pytest.warns(UserWarning, match="this is 0.99.0"):
        dbgforge.numba.install()
    dbgforge.numba.uninstall()


def test_numbas_own_tests(tmp_path):
    # Some of them start Python anew.
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nif 'gdb' not in sys.executable:\n    import dbgforge.numba\n    dbgforge.numba.install()\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "DEBUGINFOD_URLS": ""}
    modules = ["numba.tests.test_debuginfo", "numba.tests.test_gdb_dwarf"]
    run = subprocess.run(
        [sys.executable, "-m", "unittest", *modules], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    failed = set(re.findall(r"^(?:FAIL|ERROR): (\w+)", run.stderr, re.MULTILINE))
    listed = set(re.findall(r"`(test_\w+)`", (Path(__file__).parents[2] / "docs/python.md").read_text()))
    assert failed == listed, run.stderr
    assert int(re.findall(r"^Ran (\d+) tests", run.stderr, re.MULTILINE)[-1]) > 20
