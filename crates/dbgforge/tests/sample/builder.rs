//! The builder's verifier and modes.

use dbgforge::codegen::*;

const RBX: Register = Register(3);

/// A builder inside the function `scale`, which has 32 bytes and takes one `int`.
fn inside(mode: Mode) -> (Builder, TypeId, SourceLine) {
    let mut builder = Builder::new(Architecture::X64, Platform::Windows, mode);
    builder.unit("a.toy", "/src", "toy", Language::Other);
    let at = SourceLine { file: builder.file("a.toy", None), line: 1, column: 0 };
    let int = builder.primitive("int", Encoding::Signed, 4);
    let signature = builder.signature(int, &[int]);
    let scale = builder.subprogram("scale", signature, at);
    builder.begin_function(scale, "toy_scale", 0..32);
    (builder, int, at)
}

#[track_caller]
fn refused(nonsense: impl FnOnce(&mut Builder, TypeId, SourceLine), message: &str) {
    let (mut builder, int, at) = inside(Mode::Full);
    nonsense(&mut builder, int, at);
    builder.end_function();
    let error =
        builder.finish().and_then(|model| model.write(&WriteOptions::default()).map(drop)).unwrap_err().to_string();
    assert!(error.starts_with("/src/a.toy ") && error.contains(message), "{error}");
}

#[test]
fn nonsense_about_a_variable_names_it_and_its_function() {
    let located = |stays: Vec<(std::ops::Range<u32>, Location)>, cause: &str| {
        let nonsense = |builder: &mut Builder, int, _| {
            let ty = builder.array(int, Some(4));
            let variable = builder.local("x", ty);
            stays.into_iter().for_each(|(range, location)| builder.locate(variable, range, location));
        };
        refused(nonsense, &format!("function scale: variable x: {cause}"));
    };
    let slot = || Location::frame(-32);
    located(vec![(8..40, slot())], "the range 8..40 is not inside the function's 32 bytes");
    located(vec![(0..9, slot()), (8..12, slot())], "two of its locations overlap");
    located(vec![(0..9, Location::register(Register(99)))], "x64 has no reg99");
    located(vec![(0..9, Location::memory(Register(17), 0))], "x64 has no xmm0, or no address in it");
    located(vec![(0..9, Location::register(RBX))], "it has 16 bytes");
    located(vec![(0..9, Location::constant(1).behind_pointer(0))], "its pointer is in no register or memory");
    located(vec![(0..9, Location::constant_bytes(&[1]))], "it has 16 bytes, and its constant 1");
    located(vec![(0..9, Location::pieces([(12..20, slot())]))], "it has a piece that ends past its size");
    located(vec![(0..9, Location::pieces([(0..8, slot()), (4..8, slot())]))], "a piece is empty, or starts inside");
}

#[test]
fn other_nonsense_is_refused() {
    let native = Convention::native(Architecture::X64, Platform::Windows);
    refused(|builder, _, at| builder.line(33, at), "function scale: line 1 is not inside its 32 bytes");
    refused(|builder, _, _| builder.begin_block(&[0..4, 8..9]), "function scale: a scope is not ended");
    refused(|builder, _, _| builder.end_scope(), "function scale: a scope is ended, and none is open");
    refused(|builder, int, _| _ = builder.local("a\0b", int), "holds a zero byte");
    refused(
        |builder, _, _| builder.steps(&[(1, Step::Push(RBX)), (2, Step::Push(RBX))]),
        "the step at 2: rbx is saved twice",
    );
    refused(|builder, _, _| builder.steps(&[(4, Step::Allocate(12))]), "function scale: it allocates 12 bytes");
    refused(
        |builder, int, _| _ = builder.structure("s", &[Member::field("a", int), Member::field("b", int).at(2)]),
        "overlap",
    );
    refused(
        |builder, int, _| {
            builder.convention(&native, 0);
            _ = [builder.parameter("a", int), builder.parameter("b", int)];
        },
        "function scale: it has 2 parameters, and its signature 1",
    );
}

#[test]
fn a_mode_keeps_what_it_says() {
    for (mode, counts, sections) in [(Mode::Full, [1, 1], 4), (Mode::Lines, [1, 0], 4), (Mode::Off, [0, 0], 0)] {
        let (mut builder, int, at) = inside(mode);
        builder.line(0, at);
        builder.steps(&[(1, Step::Push(RBX))]);
        let variable = builder.local("x", int);
        builder.locate_throughout(variable, Location::register(RBX));
        builder.end_function();
        let model = builder.finish().unwrap();
        let Sections { sections: written, report, .. } = model.write(&WriteOptions::default()).unwrap();
        assert_eq!(([report.functions(), report.variables()], written.len()), (counts, sections), "{mode:?}");
    }
}

#[test]
fn a_comdat_gets_sections_of_its_own() {
    let (mut builder, ..) = inside(Mode::Full);
    builder.comdat("toy_scale");
    builder.steps(&[(1, Step::Push(RBX))]);
    builder.end_function();
    let model = builder.finish().unwrap();
    let sections = model.write(&WriteOptions::default()).unwrap().sections;
    let own: Vec<_> =
        sections.iter().filter(|section| section.comdat == Some("toy_scale")).map(|section| section.name).collect();
    assert_eq!(own, [".debug$S", ".xdata", ".pdata"]);
}

fn random_call(builder: &mut Builder, random: &mut fastrand::Rng, convention: &Convention) {
    let mut number = |limit: u32| if random.u8(..100) == 0 { random.u32(..) } else { random.u32(..limit) };
    let ty = TypeId::new(2 + number(4) as usize);
    let other = TypeId::new(2 + number(3) as usize);
    let start = number(16);
    let size = number(16);
    let register = Register(number(8).into());
    let range = start..start.saturating_add(size);
    let name = ["a", "b::c", "d<e>"][number(3) as usize % 3];
    let at = SourceLine { file: FileId::new(number(1) as usize), line: number(9), column: number(3) };
    let locations = [
        Location::register(register),
        Location::memory(register, start.into()).behind_pointer(-i64::from(size)),
        Location::frame(-i64::from(size)),
        Location::constant(size.into()),
        Location::pieces([(0..size / 4, Location::register(register))]),
        builder.thread_local("t"),
    ];
    let location = locations[number(6) as usize % 6].clone();
    match number(10) {
        0 => _ = builder.array(ty, Some(size.into())),
        1 => _ = builder.structure(name, &[Member::field("a", ty), Member::field("b", other).bits(size)]),
        2 => builder.line(start, at),
        3 => builder.steps(&[(start, Step::Push(register)), (range.end, Step::Allocate(size.wrapping_mul(8)))]),
        4 => builder.convention(convention, size),
        5 => {
            builder.begin_inlined(SubprogramId::new(0), at, std::slice::from_ref(&range));
            let variable = builder.parameter(name, other);
            builder.locate_throughout(variable, location);
            builder.end_scope();
        }
        6 => builder.global(name, other, location, true),
        _ => {
            let variable = builder.local(name, other);
            builder.locate(variable, range, location);
        }
    }
}

#[test]
fn any_calls_end_in_sections_or_an_error() {
    let mut written = 0;
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut builder, ..) = inside(Mode::Full);
        _ = [builder.pointer(TypeId::VOID), builder.primitive("real", Encoding::Float, 8)];
        let convention = Convention::native(Architecture::X64, Platform::SystemV);
        (0..random.u8(..8)).for_each(|_| random_call(&mut builder, &mut random, &convention));
        builder.end_function();
        let Ok(model) = builder.finish() else { continue };
        for format in [DebugFormat::CodeView, DebugFormat::Dwarf4, DebugFormat::Dwarf5] {
            let mut options = WriteOptions::default();
            options.format = Some(format);
            for Section { bytes, relocations, .. } in model.write(&options).map_or(Vec::new(), |all| all.sections) {
                let is_blank = |it: &Relocation| bytes[it.offset..][..it.kind.size()].iter().all(|&byte| byte == 0);
                assert!(
                    relocations.iter().all(is_blank) && relocations.is_sorted_by_key(|it| it.offset),
                    "seed {seed}"
                );
                written += 1;
            }
        }
    }
    assert!(written > 3000, "{written}");
}
