import contextlib
import json
import os
import pickle
import shutil
import struct
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import dbgforge

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_wheel_alone_converts_the_sample(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "fresh"], check=True)
    subprocess.run(
        [tmp_path / "fresh/bin/pip", "install", "-q", "--no-index", os.environ["DBGFORGE_WHEEL"]], check=True
    )
    shutil.copy(EXAMPLES / "hello.exe", tmp_path / "é b.exe")
    command = tmp_path / "fresh/bin/dbgforge"
    subprocess.run([command, "pdb", "--strip", "é b.exe"], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["llvm-pdbutil-22", "dump", "--symbols", tmp_path / "é b.pdb"], text=True)
    assert "S_GPROC32" in listing
    assert subprocess.run([command, "check", "none"], cwd=tmp_path, capture_output=True).returncode == 2
    assert "abi3" in os.environ["DBGFORGE_WHEEL"]


def test_the_stub_is_true():
    subprocess.run(
        [
            sys.executable,
            "-m",
            "mypy.stubtest",
            "--mypy-config-file",
            EXAMPLES.parent / "pyproject.toml",
            "dbgforge._native",
        ],
        cwd=EXAMPLES.parent / "target",
        check=True,
    )


def test_jobs(tmp_path):
    report = dbgforge.write_pdb(EXAMPLES / "hello.exe", image_out=tmp_path / "a.exe", strip=True, threads=1)
    assert report["pdb"] == str(tmp_path / "a.pdb") and report["functions"] > 0
    assert [outcome["errors"] for outcome in dbgforge.check(tmp_path / "a.exe")] == [0]
    dwarf, pdb = dbgforge.DebugInfo(EXAMPLES / "hello.exe"), dbgforge.DebugInfo(tmp_path / "a.exe")
    name = json.loads(pdb.dump(json=True))["units"][0]["functions"][0]["name"]
    [[frame]] = dwarf.lookup([dwarf.address_of(name)])
    assert frame["function"] == name and frame["file"].endswith("hello.c")
    assert dwarf.diff(dwarf)["differences"] == []
    assert "in print, inlined at hello.c:27" in dwarf.view(functions=["greet"])


def test_errors_are_exceptions(tmp_path):
    with pytest.raises(dbgforge.Error, match="none.exe cannot be read") as caught:
        dbgforge.write_pdb(tmp_path / "none.exe")
    assert pickle.loads(pickle.dumps(caught.value)).kind == "Io"
    with pytest.raises(TypeError, match="no option"):
        dbgforge.write_pdb("a.exe", stripped=True)
    with pytest.raises(ValueError, match="choose from x86"):
        dbgforge.Builder("z80", "windows")


def test_a_job_lets_other_threads_run(tmp_path):
    library = subprocess.check_output(
        ["x86_64-w64-mingw32-gcc-win32", "-print-file-name=libstdc++-6.dll"], text=True
    ).strip()
    job = threading.Thread(target=dbgforge.write_pdb, args=[library], kwargs={"image_out": tmp_path / "a.dll"})
    job.start()
    # The outputs are open only while the job is at work.
    seen = set()
    while job.is_alive():
        for descriptor in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                seen.add(os.path.dirname(os.readlink(f"/proc/self/fd/{descriptor}")))
    assert str(tmp_path) in seen


def test_the_builder_makes_a_debuggable_object(tmp_path):
    (tmp_path / "a.s").write_text(".globl add\nadd: lea (%rdi,%rsi), %eax\nret\n")
    (tmp_path / "main.c").write_text("int add(int, int);\nint main(void) { return add(-3, 40); }\n")
    subprocess.run(["cc", "-c", "a.s"], cwd=tmp_path, check=True)
    builder = dbgforge.Builder("x64", "system_v")
    builder.unit("a.toy", str(tmp_path), "toy")
    file, integer = builder.file("a.toy"), builder.primitive("int", "signed", 4)
    builder.begin_function(
        builder.subprogram("add", builder.signature(integer, [integer] * 2), (file, 1, 0)), "add", 0, 4
    )
    builder.steps([])
    builder.convention("system_v", 4, integers=["rsi", "rdi"])
    for name in ("second", "first"):
        builder.parameter(name, integer)
    builder.locate_throughout(builder.local("known", integer), dbgforge.Location.constant(-7))
    builder.line(0, (file, 2, 0))
    builder.end_function()
    model = builder.finish()
    assert ".debug_info" in [section["name"] for section in model.write()["sections"]]
    (tmp_path / "a.o").write_bytes(model.attach((tmp_path / "a.o").read_bytes())["object"])
    subprocess.run(["cc", "a.o", "main.c", "-z", "noexecstack"], cwd=tmp_path, check=True)
    session = ["gdb", "-nx", "-batch", "-ex", "break add", "-ex", "run", "-ex", "info locals", "./a.out"]
    replies = subprocess.run(session, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "add (second=40, first=-3) at" in replies and "known = -7" in replies


def test_dwarf_from_a_pdb_in_a_store(tmp_path):
    dbgforge.write_pdb(EXAMPLES / "hello.exe", image_out=tmp_path / "a.exe", strip=True, store=tmp_path / "store")
    (tmp_path / "a.pdb").unlink()
    report = dbgforge.write_dwarf(tmp_path / "a.exe", symbols=[tmp_path / "store"], verify=True)
    assert (report["debug_file"], report["inline_sites"]) == (str(tmp_path / "a.exe.debug"), 1)
    for info in (
        dbgforge.DebugInfo(report["debug_file"]),
        dbgforge.DebugInfo(tmp_path / "a.exe", symbols=[tmp_path / "store"]),
    ):
        assert [frame["function"] for frame in info.lookup([0x140001030])[0]] == ["print", "greet"]


def test_symbols_and_a_crash(tmp_path):
    [report] = dbgforge.write_breakpad(EXAMPLES / "hello.exe", store=tmp_path)
    assert "INLINE_ORIGIN 0 print" in Path(report["file"]).read_text().splitlines()

    # One thread of an x64 Windows program, in hello.exe.
    image = bytearray((EXAMPLES / "hello.exe").read_bytes())
    [header] = struct.unpack_from("<I", image, 60)
    [size] = struct.unpack_from("<I", image, header + 80)
    # Without one, nothing would tie the dump to this build.
    stamp = 0x60000000
    struct.pack_into("<I", image, header + 8, stamp)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/hello.exe").write_bytes(image)
    context = bytearray(1232)
    struct.pack_into("<I", context, 48, 0x100003)
    struct.pack_into("<Q", context, 248, 0x140001030)
    name = struct.pack("<I", 18) + "hello.exe".encode("utf-16-le")
    start = 32 + 3 * 12
    streams = {
        3: struct.pack("<I I36x II", 1, 7, len(context), start),
        4: struct.pack("<I Q I4x I I84x", 1, 0x140000000, size, stamp, start + len(context)),
        7: struct.pack("<H18x I32x", 9, 2),
    }
    body, directory = context + name, b""
    for kind, stream in streams.items():
        directory += struct.pack("<III", kind, len(stream), start + len(body))
        body += stream
    (tmp_path / "a.dmp").write_bytes(struct.pack("<4sIII16x", b"MDMP", 0xA793, 3, 32) + directory + body)
    [thread] = dbgforge.read_crash(tmp_path / "a.dmp", symbols=[tmp_path / "build"])["threads"]
    assert [frame["function"] for frame in thread["frames"]] == ["print", "greet"]
