import random
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from dbgforge import VOID, Builder, Error, LlvmWriter, Member
from dbgforge.llvmlite import Metadata


def verified(text):
    """Both LLVMs must keep the debug information. They drop invalid metadata with only a warning."""
    module = llvm.parse_assembly(text)
    module.verify()
    run = subprocess.run(["opt-22", "-S", "-passes=verify"], input=text.encode(), capture_output=True)
    assert (run.returncode, run.stderr) == (0, b""), text
    assert ("DICompileUnit" in str(module)) == ("DICompileUnit" in text)
    return run.stdout.decode()


def generate(seed):
    chance = random.Random(seed)
    letters = ["a", "b", "::", '"', "\\", "\n", "\0", "\x7f", "é", "😀", ";", "!0", " ", "<", "\\00"]

    def name():
        return "n" + "".join(chance.choices(letters, k=chance.randrange(5))) + "x"

    builder = Builder("x64", "system_v")
    builder.unit(name(), "/" + name(), name(), chance.choice(["c", "cpp", "rust", "other"]))
    files = [builder.file(name(), chance.choice([None, bytes(16)]), chance.choice([None, name()])) for _ in range(3)]

    def at():
        return chance.choice(files), chance.choice([0, 1, 7, 2**32 - 1]), chance.choice([0, 3, 70000])

    integer = builder.primitive(name(), "signed", 4)
    types = [integer, builder.primitive(name(), "float", 8), builder.pointer(VOID), builder.vector(integer, 4)]
    for _ in range(12):
        some, later = chance.choice(types), builder.declare(name(), chance.choice(["struct", "class", "union"]))
        members = [Member(name(), some), Member(name(), builder.pointer(later)), Member(name(), integer, bits=3)]
        builder.define(later, members[: chance.randrange(4)])
        made = [
            later,
            builder.reference(some),
            builder.immutable(some),
            builder.typedef(name(), some),
            builder.array(some, chance.randrange(3)),
            builder.enumeration(name(), integer, [(name(), -1)]),
            builder.pointer(builder.method_signature(later, VOID, [some])),
        ]
        types.append(chance.choice(made))
    subprograms = [
        builder.subprogram(
            name(), builder.signature(chance.choice([VOID, *types]), types[:2]), at(), linkage_name=name()
        )
        for _ in range(3)
    ]
    emission = ["full", "full", "full", "line_tables", "directives", "off"][seed % 6]
    writer = LlvmWriter(
        builder,
        emission=emission,
        format=chance.choice(["codeview", "dwarf4", "dwarf5"]),
        records=chance.random() < 0.5,
        optimized=chance.random() < 0.5,
    )
    text = f"@g = global i32 0{writer.global_variable(name(), chance.choice(types), at())}\n"
    for number in range(4):
        body, attachment = writer.begin_function(chance.choice(subprograms))
        text += f"define void @f{number}(i32 %n){attachment} {{\n%slot = alloca [999 x i64]\n"
        text += writer.value(writer.parameter(body, name(), integer, at(), 1), "i32 %n")
        scopes = [body]
        for _ in range(12):
            scope = chance.choice(scopes)
            scopes.append(
                chance.choice([writer.block(scope, at()), writer.inlined(scope, chance.choice(subprograms), at())])
            )
            text += writer.declare(writer.local(scope, name(), chance.choice(types), at()), "ptr %slot")
            text += f"call void @f0(i32 0){writer.call_attachment()}\n"
            chance.choice([writer.suspend, writer.resume, writer.resume])()
            writer.set_location(scope, at())
            text += f"store volatile i32 %n, ptr @g{writer.attachment()}\n"
        text += f"ret void{writer.attachment()}\n}}\n"
    return text + writer.text()


@pytest.mark.parametrize("seed", range(48))
def test_generated_modules_are_valid(seed):
    text = generate(seed)
    kept = verified(text)
    assert ("!dbg" in kept, "DILocalVariable" in kept) == (seed % 6 != 5, seed % 6 < 3)
    nodes = [
        line.partition(" = ")[2] for line in text.splitlines() if line.startswith("!") and "= distinct" not in line
    ]
    assert len(nodes) == len(set(nodes))


def unit():
    builder = Builder("x64", "system_v")
    builder.unit("a.toy", "/src", "toy")
    integer, at = builder.primitive("int", "signed", 4), (builder.file("a.toy"), 1, 0)
    return builder, integer, at, builder.subprogram("f", builder.signature(VOID, []), at)


def test_what_llvm_would_drop_is_refused():
    builder, integer, at, subprogram = unit()
    writer = LlvmWriter(builder)
    writer.set_location(0, at)
    assert writer.attachment() == ""
    first, _ = writer.begin_function(subprogram)
    stale = writer.local(first, "stale", integer, at)
    second, _ = writer.begin_function(99)
    writer.set_location(first, at)
    assert writer.declare(stale, "ptr %p") == ""
    for name in "ab":
        writer.parameter(second, name, integer, at, 1)
    writer.local(second, "c", VOID, (7, 1, 0))
    with pytest.raises(Error) as caught:
        writer.text()
    faults = "\n".join(caught.value.details)
    for expected in ["a location is in no scope", "marker of ptr %p", "parameter b", "no subprogram 99", "no file 7"]:
        assert expected in faults


def test_llvmlite():
    builder, integer, at, subprogram = unit()
    module = ir.Module()
    module.triple = "x86_64-unknown-linux-gnu"
    own = module.add_metadata(["own"])
    metadata = Metadata(module, builder)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(32)]), "f")
    variable = ir.GlobalVariable(module, ir.IntType(32), "g")
    variable.initializer = ir.IntType(32)(0)
    metadata.global_variable(variable, "counter", integer, at)
    body, code = metadata.begin_function(function, subprogram), ir.IRBuilder(function.append_basic_block())
    metadata.value(code, metadata.writer.parameter(body, "n", integer, at, 1), function.args[0])
    metadata.set_location(code, body, (at[0], 5, 2))
    with metadata.suspended(code):
        code.call(function, function.args).set_metadata("note", own)
    code.ret_void()
    metadata.finish()
    kept = verified(str(module))
    for expected in [
        'name: "counter"',
        "#dbg_value(i32",
        "!DILocation(line: 5, column: 2",
        "!DILocation(line: 0",
        '!"own"',
    ]:
        assert expected in kept


def test_types_of_a_model(tmp_path):
    """Classes with all that C++ has, and tagged unions, come from JSON."""
    programs = Path(__file__).parents[2] / "crates/dbgforge/tests"
    subprocess.run(
        ["g++", "-w", "-g", "-c", programs / "readers/programs/classes.cpp", "-o", tmp_path / "a.o"], check=True
    )
    import json

    from dbgforge import DebugInfo

    (tmp_path / "a.json").write_text(DebugInfo(tmp_path / "a.o").dump(json=True))
    kept = ""
    for model in [tmp_path / "a.json", programs / "models/version-1.json"]:
        builder = Builder.with_types_of(model)
        builder.unit("a.toy", "/src", "toy", "cpp")
        writer, text = LlvmWriter(builder), ""
        for number, name in enumerate(json.loads(model.read_text())["types"]):
            if (ty := builder.type_named(name)) is not None:
                text += (
                    f"@g{number} = global i8 0{writer.global_variable(f'g{number}', builder.pointer(ty), (0, 0, 0))}\n"
                )
        kept += verified(text + writer.text())
        subprocess.run(
            ["llc-22", "-filetype=obj", "-o", tmp_path / "b.o"], input=(text + writer.text()).encode(), check=True
        )
        subprocess.run(["llvm-dwarfdump-22", "--verify", tmp_path / "b.o"], check=True, capture_output=True)
    for sign in ["DW_TAG_inheritance", "DIFlagVirtual", "virtualIndex", "DIFlagStaticMember", "DW_TAG_variant_part"]:
        assert sign in kept
