"""Describes what tests/sample/vocabulary.rs does, and must get the same file."""

import subprocess
from pathlib import Path

from dbgforge import UNKNOWN, Builder, Location, Member, emit_image

VERSION_2 = Path(__file__).parents[2] / "crates/dbgforge/tests/models/version-2.json"


def types(b):
    integer = b.primitive("int", "signed", 4)
    root, other = (b.structure(name, [Member("id", integer)]) for name in ("Root", "Other"))
    shape = b.declare("Shape", "class")
    reference = b.compressed(shape, b.at_symbol("heap_base"), shift=3, tag_bits=1)
    b.define(shape, [Member("count", integer, 24), Member("items", b.array(reference, None))], 32)
    b.length_field(shape, "count")
    b.access(shape, "count", "private")
    b.mark(shape, "by_reference")
    b.virtual_base(shape, root, table_offset=24, access="protected")
    b.virtual_base(shape, other, vbtable=(8, 1))
    b.template_parameter(shape, "T", integer)
    b.template_parameter(shape, "N", integer, Location.constant(3))
    b.static_member(shape, "limit", integer, Location.constant(9))
    b.static_member(shape, "made", integer, access="private")
    method = b.method_signature(shape, integer, [])
    b.method(shape, "area", method, dispatch="pure", slot=2)
    b.method(shape, "total", b.with_this(method, None), access="protected", artificial=True)
    side = b.enumeration("Shape::Side", integer, [("Left", -1)])
    b.mark(side, "scoped")
    b.nested(shape, side)

    option = b.declare("Option")
    b.define(option, [], 8)
    b.tag(option, Member("tag", integer, 0))
    b.variant(option, 1, [Member("some", integer, 4)])
    b.variant(option, None, [])

    fast = b.with_calling_convention(b.variadic(b.signature(integer, [integer])), "vectorcall")
    atomic = b.atomic(integer)
    return [
        reference,
        option,
        b.pointer(fast),
        b.volatile(atomic),
        b.rvalue_reference(integer),
        b.member_pointer(shape, integer),
        b.string(4),
        b.array_of(integer, ["rbx 1 +", 2, None], column_major=True),
    ]


def test_a_model_is_saved_whole_and_makes_a_dll(tmp_path):
    b = Builder("x64", "windows")
    b.unit("a.cs", "/src", "toy", "csharp")
    file = b.file("a.cs", text="text")
    all_types = types(b)
    integer = b.primitive("int", "signed", 4)
    b.global_variable("Shape::made", integer, b.at_symbol("heap_base").behind_pointer(16))

    b.begin_function(b.subprogram("work", UNKNOWN, (file, 1, 0)), "work", 0, 9)
    b.add_part("work.cold", 0, 2)
    b.machine_code(bytes.fromhex("53 0f8800000000 5b c3 0f0b"))
    b.relocation("work", 3, "Relative32", "work.cold", -4)
    b.steps([(1, "push", "rbx")])
    b.bytes_at("work.data", 0, b"\xc3")
    b.handler("work.data", "work.data")
    b.own_convention()
    b.line(0, (file, 1, 0))
    b.line(9, (file, 2, 0))
    b.statement(1, (file, 1, 0))
    for name, ty in zip("abcdefgh", all_types, strict=True):
        b.local(name, ty)
    moving = b.local("moving", integer)
    b.locate(moving, 0, 1, b.entry_value("rcx"))
    b.locate(moving, 1, 7, b.computed_value("rbx 4 *"))
    b.locate(moving, 7, 8, b.computed_address("static:heap_base load:8"))
    b.locate(moving, 8, 11, Location.constant_bytes(b"\x01\0\0\x02"))
    b.end_function()
    b.end_unit()

    b.unit("B.java", "/src", "toy", "java")
    b.begin_function(b.subprogram("stub", UNKNOWN, (b.file("B.java"), 5, 0)), "stub", 0, 1)
    b.machine_code(b"\xc3")
    b.frame_rule(0, 1, b.memory("rsp", 8), [("rbx", Location.frame(-16))])
    b.end_function()

    model = b.finish()
    model.save(tmp_path / "a.json")
    assert model.to_json() == (tmp_path / "a.json").read_text() == VERSION_2.read_text()
    image = model.image("a.dll")
    (tmp_path / "a.dll").write_bytes(image["dll"])
    (tmp_path / "a.pdb").write_bytes(image["pdb"])
    assert emit_image(tmp_path / "a.json", tmp_path / "b.dll")["functions"] == 2
    for name in ("a.dll", "b.dll"):
        stack = subprocess.check_output(["llvm-symbolizer-22", f"--obj={tmp_path / name}", "0x180001000"], text=True)
        assert stack.split() == ["work", "/src/a.cs:1:0"]
