//! Our decoders of entries and line programs give what gimli's give.

use std::path::Path;

use gimli::{AttributeValue, EndianSlice, LittleEndian};

use super::Sections;
use super::abbrev::Attr;
use super::entry::{Entry, Value, Walk};
use super::line_program::LineProgram;
use super::units::{self, Unit};
use crate::container::Binary;
use crate::container::pe::Image;
use crate::support::files;

type Slice<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Debug, PartialEq)]
enum Plain<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn ours<'a>(entry: &Entry<'a>, attribute: Attr) -> Plain<'a> {
    if let Some(text) = entry.string(attribute) {
        return Plain::Bytes(text);
    }
    match entry.value(attribute).unwrap() {
        Value::Block(bytes) => Plain::Bytes(bytes),
        Value::Address(_) | Value::AddressIndex(_) => Plain::Number(entry.address(attribute).unwrap()),
        Value::UnitOffset(number) | Value::InfoOffset(number) | Value::ListIndex(number) => Plain::Number(number),
        _ => Plain::Number(entry.number(attribute).unwrap()),
    }
}

fn theirs<'a>(unit: gimli::UnitRef<Slice<'a>>, value: AttributeValue<Slice<'a>>) -> Plain<'a> {
    if let Ok(text) = unit.attr_string(value) {
        return Plain::Bytes(text.slice());
    }
    Plain::Number(match value {
        AttributeValue::Block(bytes) | AttributeValue::Exprloc(gimli::Expression(bytes)) => {
            return Plain::Bytes(bytes.slice());
        }
        AttributeValue::Addr(_) | AttributeValue::DebugAddrIndex(_) => unit.attr_address(value).unwrap().unwrap(),
        AttributeValue::UnitRef(offset) => offset.0 as u64,
        AttributeValue::DebugInfoRef(offset) => offset.0 as u64,
        AttributeValue::DebugLocListsIndex(index) => index.0 as u64,
        AttributeValue::DebugRngListsIndex(index) => index.0 as u64,
        AttributeValue::SecOffset(offset) => offset as u64,
        AttributeValue::Flag(flag) => flag.into(),
        AttributeValue::Sdata(number) => number as u64,
        _ => value.udata_value().unwrap_or_else(|| panic!("{value:?}")),
    })
}

/// Returns the number of attributes.
fn compare_entries(unit: &Unit, other: gimli::UnitRef<Slice>) -> usize {
    let root = unit.root_entry().unwrap();
    let mut walk = Walk::below(&root);
    let entries = [(root, 0)].into_iter().chain(std::iter::from_fn(|| walk.next().unwrap()));
    let mut cursor = other.entries();
    let mut count = 0;
    for (entry, depth) in entries {
        let expected = cursor.next_dfs().unwrap().unwrap();
        let offset = expected.offset().to_unit_section_offset(&other.header).0;
        assert_eq!((entry.offset as usize, entry.tag(), depth as isize), (offset, expected.tag(), expected.depth()));
        for attribute in expected.attrs() {
            let Some(known) = Attr::of(attribute.name()) else { continue };
            assert_eq!(ours(&entry, known), theirs(other, attribute.raw_value()), "{known:?} at {offset:#x}");
            count += 1;
        }
    }
    assert!(cursor.next_dfs().unwrap().is_none());
    count
}

/// Returns the number of rows.
fn compare_lines(unit: &Unit, other: gimli::UnitRef<Slice>) -> usize {
    let Some(program) = LineProgram::of(unit).unwrap() else { return 0 };
    let mut rows = Vec::new();
    let emitted = program.run(|row| {
        let flags = [row.is_statement, row.ends_prologue, row.begins_epilogue, row.ends_sequence];
        rows.push((row.address, [row.file, row.line, row.column].map(u64::from), flags));
    });
    emitted.unwrap();

    let mut machine = other.line_program.clone().unwrap().rows();
    let mut expected = Vec::new();
    while let Some((_, row)) = machine.next_row().unwrap() {
        let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
        let flags = [row.is_stmt(), row.prologue_end(), row.epilogue_begin(), row.end_sequence()];
        expected.push((row.address(), [row.file_index(), row.line().map_or(0, u64::from), column], flags));
    }
    assert!(rows == expected, "in the lines of {}", unit.title());
    rows.len()
}

/// Returns the numbers of attributes and rows in up to 400 units.
fn compare(binary: &Binary) -> (usize, usize) {
    let section = |id: gimli::SectionId| {
        let bytes = binary.dwarf_section(id.name().trim_start_matches(".debug_"));
        Ok::<_, gimli::Error>(Slice::new(bytes.map_or(&[], |bytes| bytes), LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(section).unwrap();
    let sections = Sections::of(binary);
    let mut damages = Vec::new();
    let units = units::open(&sections, false, &mut damages);
    let headers: Vec<_> = dwarf.units().map(Result::unwrap).collect();
    assert_eq!((units.len(), damages.len()), (headers.len(), 0));
    let mut counts = (0, 0);
    for (unit, header) in units.iter().zip(headers).step_by(units.len().div_ceil(400)) {
        let other = dwarf.unit(header).unwrap();
        counts.0 += compare_entries(unit, other.unit_ref(&dwarf));
        counts.1 += compare_lines(unit, other.unit_ref(&dwarf));
    }
    counts
}

#[test]
fn on_the_sample_program() {
    let bytes = files::map(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/hello.exe")).unwrap();
    let (attributes, rows) = compare(&Image::parse(&bytes).unwrap().to_binary(&bytes, Sections::uses).unwrap());
    assert!(attributes > 100 && rows > 20, "{attributes}, {rows}");
}

/// On Linux it has rustc's DWARF, of our code and of the standard library.
#[cfg(target_os = "linux")]
#[test]
fn on_this_test_s_program() {
    let bytes = files::map(&std::env::current_exe().unwrap()).unwrap();
    let (attributes, rows) = compare(&crate::container::object::read(&bytes, Sections::uses).unwrap());
    assert!(attributes > 5000 && rows > 1000, "{attributes}, {rows}");
}
