//! The builder's layouts of seeded structures, which clang must confirm.

use std::fmt::Write;

use dbgforge::codegen::*;

use crate::support::Folder;

fn assertions(architecture: Architecture, platform: Platform) -> String {
    let mut random = fastrand::Rng::with_seed(5);
    let mut builder = Builder::new(architecture, platform, Mode::Full);
    let integers = [("char", 1), ("short", 2), ("int", 4), ("long long", 8)];
    let mut types: Vec<_> = integers
        .iter()
        .map(|&(name, size)| (name.to_owned(), builder.primitive(name, Encoding::Signed, size)))
        .collect();
    types.push(("double".into(), builder.primitive("double", Encoding::Float, 8)));
    types.push(("_Complex float".into(), builder.primitive("complex", Encoding::Complex, 8)));
    types.push(("void *".into(), builder.pointer(TypeId::VOID)));
    let mut source = String::new();
    for number in 0..300 {
        let (keyword, kind) =
            if number % 7 == 0 { ("union", AggregateKind::Union) } else { ("struct", AggregateKind::Struct) };
        let name = format!("{keyword} s{number}");
        let fields = &["a", "b", "c", "d", "e", "f"][..random.usize(1..7)];
        let mut members = Vec::new();
        let mut whole = Vec::new();
        write!(source, "{name} {{").unwrap();
        for &field in fields {
            let index = if random.bool() { random.usize(..7) } else { random.usize(..types.len().min(30)) };
            let (text, ty) = types[index].clone();
            if index < integers.len() && kind == AggregateKind::Struct && random.u8(..3) > 0 {
                let width = random.u32(1..=8 * integers[index].1);
                write!(source, "{text} {field} : {width};").unwrap();
                members.push(Member::field(field, ty).bits(width));
            } else {
                let length = random.u64(1..4);
                write!(source, "{text} {field}[{length}];").unwrap();
                members.push(Member::field(field, builder.array(ty, Some(length))));
                whole.push(field);
            }
        }
        let ty = builder.declare(&name, kind);
        builder.define(ty, &members, None);
        writeln!(source, "}};\n_Static_assert(sizeof({name}) == {});", builder.size_of(ty).unwrap()).unwrap();
        for field in whole {
            let offset = builder.offset_of(ty, field).unwrap();
            writeln!(source, "_Static_assert(__builtin_offsetof({name}, {field}) == {offset});").unwrap();
        }
        types.push((name, ty));
    }
    builder.finish().unwrap();
    source
}

#[test]
fn layouts_are_those_of_c() {
    let folder = Folder::new("layouts");
    for (architecture, processor) in
        [(Architecture::X86, "i686"), (Architecture::X64, "x86_64"), (Architecture::Arm64, "aarch64")]
    {
        for (platform, system) in
            [(Platform::Windows, "windows-msvc"), (Platform::SystemV, "linux-gnu"), (Platform::Apple, "apple-macos11")]
        {
            folder.write("a.c", assertions(architecture, platform));
            folder.run(&format!("clang-22 --target={processor}-{system} -std=c23 -fsyntax-only a.c"));
        }
    }
}
