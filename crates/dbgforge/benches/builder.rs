//! Builds and writes 100,000 functions in each format. The peer is gimli's writer, with the same content in DWARF 5.

use std::hint::black_box;
use std::time::Instant;

use dbgforge::codegen::*;
use gimli::constants::*;
use gimli::write as peer;

const FUNCTIONS: u32 = 100_000;
const SIZE: u32 = 128;
const LINES: u32 = 8;
const RBX: Register = Register(3);

fn ours(names: &[String], platform: Platform, format: DebugFormat, mode: Mode) -> usize {
    let mut builder = Builder::new(Architecture::X64, platform, mode);
    let convention = Convention::native(Architecture::X64, platform);
    builder.unit("a.toy", "/src", "toy", Language::Other);
    let file = builder.file("a.toy", None);
    for (number, name) in (0..).zip(names) {
        let at = |row| SourceLine { file, line: 1 + number * LINES + row, column: 0 };
        let int = builder.primitive("int", Encoding::Signed, 4);
        let signature = builder.signature(int, &[int, int]);
        let subprogram = builder.subprogram(name, signature, at(0));
        builder.begin_function(subprogram, name, 0..SIZE);
        builder.steps(&[(1, Step::Push(RBX)), (5, Step::Allocate(32)), (SIZE - 1, Step::Release { remaining: 0 })]);
        builder.convention(&convention, 16);
        (0..LINES).for_each(|row| builder.line(row * SIZE / LINES, at(row)));
        let [_, _, total, index] = [
            builder.parameter("a", int),
            builder.parameter("b", int),
            builder.local("total", int),
            builder.local("index", int),
        ];
        builder.locate_throughout(total, Location::frame(-24));
        builder.locate(index, 16..64, Location::register(RBX));
        builder.locate(index, 64..120, Location::frame(-20));
        builder.end_function();
    }
    let model = builder.finish().unwrap();
    let mut options = WriteOptions::default();
    options.format = Some(format);
    model.write(&options).unwrap().sections.iter().map(|section| section.bytes.len()).sum()
}

fn gimli(names: &[String]) -> usize {
    use peer::{Address, AttributeValue as Value, CallFrameInstruction as Rule, Expression, LineString};
    let encoding = gimli::Encoding { format: gimli::Format::Dwarf32, version: 5, address_size: 8 };
    let mut dwarf = peer::DwarfUnit::new(encoding);
    let text = |text: &str| LineString::String(text.into());
    let unit = &mut dwarf.unit;
    let mut frames = peer::FrameTable::default();
    unit.line_program = peer::LineProgram::new(encoding, Default::default(), text("/src"), None, text("a.toy"), None);
    let common =
        peer::CommonInformationEntry::new(gimli::Encoding { version: 1, ..encoding }, 1, -8, gimli::Register(16));
    let common = frames.add_cie(common);
    let int = unit.add(unit.root(), DW_TAG_base_type);
    let [in_register, in_frame] = [vec![DW_OP_reg3.0], vec![DW_OP_fbreg.0, 0x68]].map(Expression::raw);
    for (number, name) in (0..).zip(names) {
        let at = |offset: u32| Address::Constant((number * SIZE + offset).into());
        let lines = &mut unit.line_program;
        lines.begin_sequence(Some(at(0)));
        for row in 0..LINES {
            lines.row().address_offset = (row * SIZE / LINES).into();
            lines.row().line = (1 + number * LINES + row).into();
            lines.generate_row();
        }
        lines.end_sequence(SIZE.into());
        let mut frame = peer::FrameDescriptionEntry::new(at(0), SIZE);
        let saved = Rule::Offset(gimli::Register(3), -16);
        for (offset, rule) in
            [(1, Rule::CfaOffset(16)), (1, saved), (5, Rule::CfaOffset(48)), (SIZE - 1, Rule::CfaOffset(8))]
        {
            frame.add_instruction(offset, rule);
        }
        frames.add_fde(common, frame);
        let add = |unit: &mut peer::Unit, parent, tag, name: &str, more: &[(DwAt, Value)]| {
            let id = unit.add(parent, tag);
            let own = [(DW_AT_name, Value::String(name.into())), (DW_AT_type, Value::UnitRef(int))];
            own.into_iter().chain(more.iter().cloned()).for_each(|(name, value)| unit.get_mut(id).set(name, value));
            id
        };
        let code = [(DW_AT_low_pc, Value::Address(at(0))), (DW_AT_high_pc, Value::Udata(SIZE.into()))];
        let function = add(unit, unit.root(), DW_TAG_subprogram, name, &code);
        let stay = |start, end, data: &Expression| peer::Location::StartEnd {
            begin: at(start),
            end: at(end),
            data: data.clone(),
        };
        add(unit, function, DW_TAG_variable, "total", &[(DW_AT_location, Value::Exprloc(in_frame.clone()))]);
        for (tag, name, stays) in [
            (DW_TAG_formal_parameter, "a", vec![stay(0, 16, &in_register)]),
            (DW_TAG_formal_parameter, "b", vec![stay(0, 16, &in_frame)]),
            (DW_TAG_variable, "index", vec![stay(16, 64, &in_register), stay(64, 120, &in_frame)]),
        ] {
            let list = unit.locations.add(peer::LocationList(stays));
            add(unit, function, tag, name, &[(DW_AT_location, Value::LocationListRef(list))]);
        }
    }
    let mut sections = peer::Sections::new(peer::EndianVec::new(gimli::LittleEndian));
    dwarf.write(&mut sections).and_then(|()| frames.write_eh_frame(&mut sections.eh_frame)).unwrap();
    sections.debug_info.slice().len()
}

/// For each function, in microseconds.
fn time(job: impl FnOnce() -> usize) -> f64 {
    let start = Instant::now();
    black_box(job());
    start.elapsed().as_secs_f64() * 1e6 / f64::from(FUNCTIONS)
}

fn main() {
    let names: Vec<_> = (0..FUNCTIONS).map(|number| format!("function_{number}")).collect();
    println!("| Output | For each function | gimli | Ratio |\n|---|---|---|---|");
    for (name, platform, format, mode) in [
        ("CodeView, `.pdata` and `.xdata`", Platform::Windows, DebugFormat::CodeView, Mode::Full),
        ("DWARF 4 and `.eh_frame`", Platform::SystemV, DebugFormat::Dwarf4, Mode::Full),
        ("DWARF 5 and `.eh_frame`", Platform::SystemV, DebugFormat::Dwarf5, Mode::Full),
        ("The same, lines only", Platform::SystemV, DebugFormat::Dwarf5, Mode::Lines),
        ("A builder that is off", Platform::SystemV, DebugFormat::Dwarf5, Mode::Off),
    ] {
        let round = |_| (time(|| ours(&names, platform, format, black_box(mode))), time(|| gimli(&names)));
        let rounds: Vec<_> = (0..7).map(round).map(|(ours, theirs)| [ours, theirs, ours / theirs]).collect();
        let [ours, theirs, ratio] = [0, 1, 2].map(|column| {
            let mut values: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        });
        println!("| {name} | {ours:.2} µs | {theirs:.2} µs | {ratio:.2} |");
    }
}
