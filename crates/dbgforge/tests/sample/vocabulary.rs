//! The builder says all that JSON can. The tests of C and Python describe the same, and must get the same file.

use dbgforge::codegen::*;

use crate::Folder;

pub const VERSION_2: &str = include_str!("../models/version-2.json");

fn types(b: &mut Builder) -> Vec<TypeId> {
    let int = b.primitive("int", Encoding::Signed, 4);
    let root = b.structure("Root", &[Member::field("id", int)]);
    let other = b.structure("Other", &[Member::field("id", int)]);
    let shape = b.declare("Shape", AggregateKind::Class);
    let base = b.at_symbol("heap_base", 0);
    let reference = b.compressed(shape, base, Compression { size: 4, shift: 3, tag_bits: 1 });
    let items = b.array(reference, None);
    b.define(shape, &[Member::field("count", int).at(24), Member::field("items", items)], Some(32));
    b.length_field(shape, "count");
    b.access(shape, "count", Access::Private);
    b.mark(shape, Mark::PassedByReference);
    b.virtual_base(shape, root, Access::Protected, VirtualBase::Itanium { table_offset: 24 });
    b.virtual_base(shape, other, Access::Public, VirtualBase::Microsoft { pointer_offset: 8, index: 1 });
    b.template_parameter(shape, "T", int, None);
    b.template_parameter(shape, "N", int, Some(Location::constant(3)));
    b.static_member(shape, "limit", int, Access::Public, Some(Location::constant(9)));
    b.static_member(shape, "made", int, Access::Private, None);
    let method = b.method_signature(shape, int, &[]);
    b.method(shape, "area", method, Access::Public, Dispatch::Virtual { slot: Some(2), is_pure: true }, false);
    let without_this = b.with_this(method, None);
    b.method(shape, "total", without_this, Access::Protected, Dispatch::Direct, true);
    let side = b.enumeration("Shape::Side", int, &[("Left", -1)]);
    b.mark(side, Mark::Scoped);
    b.nested(shape, side);

    let option = b.declare("Option", AggregateKind::Struct);
    b.define(option, &[], Some(8));
    b.tag(option, Member::field("tag", int).at(0));
    b.variant(option, Some(1), &[Member::field("some", int).at(4)]);
    b.variant(option, None, &[]);

    let plain = b.signature(int, &[int]);
    let variadic = b.variadic(plain);
    let fast = b.with_calling_convention(variadic, CallingConvention::Vectorcall);
    let atomic = b.atomic(int);
    vec![
        reference,
        option,
        b.pointer(fast),
        b.volatile(atomic),
        b.rvalue_reference(int),
        b.member_pointer(shape, int),
        b.string(4),
        b.array_of(int, &[Length::Computed("rbx 1 +"), Length::Fixed(2), Length::Unknown], true),
    ]
}

fn model() -> Model {
    let [rbx, rcx, rsp] = [3, 2, 7].map(Register);
    let mut b = Builder::new(Architecture::X64, Platform::Windows, Mode::Full);
    b.unit("a.cs", "/src", "toy", Language::CSharp);
    let file = b.file("a.cs", None);
    b.file_text(file, "text");
    let at = |line| SourceLine { file, line, column: 0 };
    let types = types(&mut b);
    let int = b.primitive("int", Encoding::Signed, 4);
    let made = b.at_symbol("heap_base", 0).behind_pointer(16);
    b.global("Shape::made", int, made, true);

    let work = b.subprogram("work", TypeId::UNKNOWN, at(1));
    b.begin_function(work, "work", 0..9);
    b.add_part("work.cold", 0..2);
    b.machine_code(b"\x53\x0f\x88\0\0\0\0\x5b\xc3\x0f\x0b");
    b.relocation("work", 3, RelocationKind::Relative32, "work.cold", -4);
    b.steps(&[(1, Step::Push(rbx))]);
    b.bytes_at("work.data", 0, b"\xc3");
    b.handler("work.data", Some("work.data"));
    b.own_convention();
    b.line(0, at(1));
    b.line(9, at(2));
    b.statement(1, at(1));
    for (name, ty) in ["a", "b", "c", "d", "e", "f", "g", "h"].into_iter().zip(types) {
        b.local(name, ty);
    }
    let moving = b.local("moving", int);
    let stays = [
        Location::entry_value(rcx),
        b.computed_value("rbx 4 *"),
        b.computed_address("static:heap_base load:8"),
        Location::constant_bytes(b"\x01\0\0\x02"),
    ];
    for (range, location) in [0..1, 1..7, 7..8, 8..11].into_iter().zip(stays) {
        b.locate(moving, range, location);
    }
    b.end_function();
    b.end_unit();

    b.unit("B.java", "/src", "toy", Language::Java);
    let at = SourceLine { file: b.file("B.java", None), line: 5, column: 0 };
    let stub = b.subprogram("stub", TypeId::UNKNOWN, at);
    b.begin_function(stub, "stub", 0..1);
    b.machine_code(b"\xc3");
    b.frame_rule(0..1, Location::memory(rsp, 8), &[(rbx, Location::frame(-16))]);
    b.end_function();
    b.finish().unwrap()
}

#[test]
fn a_model_is_saved_whole() {
    let folder = Folder::with(b"");
    model().save(folder.path("a.json")).unwrap();
    assert_eq!(String::from_utf8(folder.read("a.json")).unwrap(), VERSION_2);
    let opened = Model::open(folder.path("a.json")).unwrap();
    assert_eq!(opened.image("a.dll", |_| None).unwrap().dll.len(), model().image("a.dll", |_| None).unwrap().dll.len());
    for format in [DebugFormat::CodeView, DebugFormat::Dwarf5] {
        let mut options = WriteOptions::default();
        options.format = Some(format);
        let [before, after] = [&model(), &opened].map(|model| {
            model.write(&options).unwrap().sections.iter().map(|it| (it.name, it.relocations.len())).collect::<Vec<_>>()
        });
        assert_eq!(before, after);
    }
}
