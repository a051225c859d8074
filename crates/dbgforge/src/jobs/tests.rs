//! A conversion that no job makes, to show that any reader and any writer fit together.

use std::path::Path;

use bytes::Bytes;

use super::input::{DebugInfo, Format, Identity, open_bytes};
use super::inspect::{Address, Location};
use crate::codegen::{self, Architecture, Builder, Encoding, Language, Mode, Platform, SourceLine, WriteOptions};
use crate::container::object::{self, ObjectNames};
use crate::container::{append, without_empty};
use crate::convert::Driver;
use crate::dwarf::write::DwarfWriter;
use crate::support::bytes::Put;
use crate::{LookupOptions, Report};

/// A COFF object for x64 with 32 bytes of code, which the symbol `area` starts.
fn plain_object() -> Vec<u8> {
    let mut out = Vec::new();
    out.u16(0x8664).u16(1).u32(0).u32(92).u32(3).u16(0).u16(0);
    out.bytes(b".text\0\0\0").u32(0).u32(0).u32(32).u32(60).bytes(&[0; 12]).u32(0x6050_0020).bytes(&[0x90; 32]);
    out.bytes(b".text\0\0\0").u32(0).u16(1).u16(0).u8(3).u8(1).u32(32).bytes(&[0; 14]);
    out.bytes(b"area\0\0\0\0").u32(0).u16(1).u16(0x20).u8(2).u8(0).u32(4);
    out
}

fn object_with_codeview() -> Bytes {
    let register = |name| Architecture::X64.register_named(name).unwrap();
    let mut builder = Builder::new(Architecture::X64, Platform::Windows, Mode::Full);
    builder.unit("area.c", "/src", "test", Language::C);
    let file = builder.file("area.c", None);
    let at = |line| SourceLine { file, line, column: 0 };
    let int = builder.primitive("int", Encoding::Signed, 4);
    let signature = builder.signature(int, &[int]);
    let area = builder.subprogram("area", signature, at(10));
    let square = builder.subprogram("square", signature, at(3));
    builder.begin_function(area, "area", 0..32);
    let side = builder.parameter("side", int);
    builder.locate(side, 0..20, codegen::Location::register(register("rbx")));
    builder.line(0, at(11));
    builder.begin_inlined(square, at(12), std::slice::from_ref(&(8..16)));
    let value = builder.parameter("value", int);
    builder.locate(value, 8..16, codegen::Location::memory(register("rsp"), 40));
    builder.line(8, at(4));
    builder.end_scope();
    builder.line(16, at(13));
    builder.end_function();
    builder.finish().unwrap().attach(&plain_object(), &WriteOptions::default()).unwrap().object.into()
}

fn open(bytes: Bytes) -> DebugInfo {
    open_bytes(Path::new("area.obj"), bytes, &Default::default(), Identity::Required).unwrap()
}

#[test]
fn codeview_becomes_dwarf_in_its_object() {
    let bytes = object_with_codeview();
    let codeview = open(bytes.clone());
    let program = &codeview.program;
    let binary = object::read(&bytes, |_| false).unwrap();
    let names = ObjectNames::new(&bytes, &binary).unwrap();
    for version in [4, 5] {
        let mut report = Report::default();
        let Ok(sections) =
            Driver::default().write(program, DwarfWriter::new(program, version, &|_| false), &mut report);
        assert_eq!([report.functions(), report.inline_sites(), report.variables()], [1, 1, 2]);
        let locate = |position| names.at(position).unwrap().place;
        let target = (Architecture::X64, Platform::Windows);
        let dwarf = open(append(&bytes, target, without_empty(sections), &locate).unwrap().into());
        assert_eq!([codeview.format(), dwarf.format()], [Format::CodeView, Format::Dwarf]);
        assert!(codeview.diff(&dwarf).differences().is_empty() && dwarf.diff(&codeview).differences().is_empty());

        let found = dwarf.lookup(&[12], &LookupOptions { variables: true });
        let [inner, outer] = found.stacks().next().unwrap() else { panic!("{found:?}") };
        assert_eq!(
            [(inner.function(), inner.line()), (outer.function(), outer.line())],
            [("square", Some(4)), ("area", Some(12))]
        );
        let register = |name| Architecture::X64.register_named(name).unwrap();
        assert_eq!(
            inner.variables()[0].location_data(),
            Some(&Location::Memory(Address::Register(register("rsp"), 40)))
        );
        assert_eq!(outer.variables()[0].location_data(), Some(&Location::Register(register("rbx"))));
    }
}
