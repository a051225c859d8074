import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("debugged.py")
LINES = {line.rpartition("# ")[2]: number for number, line in enumerate(PROGRAM.read_text().splitlines(), 1)}
DEBUGGABLE = {**os.environ, "NUMBA_OPT": "0", "NUMBA_EXTEND_VARIABLE_LIFETIMES": "1", "DEBUGINFOD_URLS": ""}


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
    *stop("optionals"),
    *prints(some="{data = 2.5, valid = true}", **{"nothing.valid": "false"}),
    *stop("first"),
    *prints(x="1"),
    *stop("second"),
    *prints(x="1.5", **{"x$1": "1.5"}),
    (f"break debugged.py:{LINES['looping']} if index == 2", ""),
    ("continue", f"debugged.py:{LINES['looping']}"),
    *prints(x="4.5", after="5", total="3"),
    ("delete", ""),
    *stop("last"),
    *prints(x="4.5", count="-3", total="3"),
    ("break __main__::inner", ""),
    ("continue", "return a + b"),
    ("bt 2", "(a=3, b=0.25) at"),
    ("bt 2", "(n=3) at"),
    ("finish", "Value returned is $"),
    ("print $", "= returned\n"),
    *stop("returned"),
    *prints(result="3.25"),
    *stop("yielding"),
    *prints(doubled="6"),
]


def test_values_under_gdb():
    commands = ["set breakpoint pending on", "set width 0", "starti"]
    commands += [line for command, _ in SESSION for line in ("echo >>>\\n", command)]
    gdb = ["gdb", "-nx", "-batch", *(word for command in commands for word in ("-ex", command))]
    run = subprocess.run(
        [*gdb, "--args", sys.executable, PROGRAM],
        env=DEBUGGABLE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    replies = run.stdout.split(">>>\n")[1:]
    assert len(replies) == len(SESSION), run.stdout
    wrong = [(step, reply) for step, reply in zip(SESSION, replies, strict=True) if step[1] not in reply]
    assert not wrong, str(wrong)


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
