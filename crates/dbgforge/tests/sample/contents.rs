//! What the library call writes.

use std::io::Cursor;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dbgforge::{PdbOptions, Progress, write_pdb};
use pdb2::{FallibleIterator, PDB, SymbolData, TypeData};

use crate::{Folder, sample};

fn converted(options: &PdbOptions) -> (Folder, PDB<'static, Cursor<Vec<u8>>>) {
    let folder = Folder::with(&sample());
    write_pdb(folder.path("app.exe"), options).unwrap();
    let pdb = PDB::open(Cursor::new(folder.read("app.pdb"))).unwrap();
    (folder, pdb)
}

#[test]
fn the_image_names_the_pdb_by_its_identity() {
    let (folder, mut pdb) = converted(&PdbOptions::default());
    let information = pdb.pdb_information().unwrap();
    let record = [&b"RSDS"[..], &information.guid.to_bytes_le(), &information.age.to_le_bytes(), b"app.pdb\0"].concat();
    assert!(folder.read("app.exe").windows(record.len()).any(|bytes| bytes == record));
    assert_eq!(pdb.debug_information().unwrap().age(), Some(information.age));
}

#[test]
fn functions_variables_and_lines() {
    let (_folder, mut pdb) = converted(&PdbOptions::default());
    let debug = pdb.debug_information().unwrap();
    let strings = pdb.string_table().unwrap();
    let module = pdb.module_info(&debug.modules().unwrap().next().unwrap().unwrap()).unwrap().unwrap();
    let lines = module.line_program().unwrap();
    let describe = |symbol: pdb2::Symbol| {
        Ok(match symbol.parse() {
            Ok(SymbolData::Procedure(procedure)) => {
                let first = lines.lines_for_symbol(procedure.offset).next()?.unwrap();
                let file = lines.get_file_info(first.file_index)?.name.to_string_lossy(&strings)?;
                Some(format!("{} at {file}:{}", procedure.name, first.line_start))
            }
            Ok(SymbolData::Local(local)) => {
                Some(format!("{}{}", if local.flags.isparam { "parameter " } else { "" }, local.name))
            }
            Ok(SymbolData::InlineSite(_)) => Some("inlined".into()),
            Ok(SymbolData::Data(data)) => Some(format!("static {}", data.name)),
            _ => None,
        })
    };
    let symbols: Vec<String> = module.symbols().unwrap().filter_map(describe).collect().unwrap();
    let expected = "greet at examples/hello.c:23, parameter greeting, lines, round, inlined, parameter text, parameter length, written, \
                    start at examples/hello.c:31, static last";
    assert_eq!(symbols.join(", "), expected);
}

#[test]
fn a_structure_with_bit_fields() {
    let (_folder, mut pdb) = converted(&PdbOptions::default());
    let types = pdb.type_information().unwrap();
    let all: Vec<_> = types.iter().map(|ty| ty.parse()).collect().unwrap();
    let at = |index: pdb2::TypeIndex| all.get((index.0 as usize).checked_sub(0x1000)?);
    let fields = all.iter().find_map(|ty| match ty {
        TypeData::Class(class) if class.name.as_bytes() == b"greeting" && class.size == 24 => at(class.fields?),
        _ => None,
    });
    let Some(TypeData::FieldList(list)) = fields else { panic!("no definition") };
    let describe = |field: &TypeData| match field {
        TypeData::Member(member) => match at(member.field_type) {
            Some(TypeData::Bitfield(bits)) => {
                format!("{} {}.{}:{}", member.name, member.offset, bits.position, bits.length)
            }
            _ => format!("{} {}", member.name, member.offset),
        },
        other => format!("{other:?}"),
    };
    assert_eq!(
        list.fields.iter().map(describe).collect::<Vec<_>>(),
        ["text 0", "length 8.0:12", "repeats 8.12:4", "next 16"]
    );
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let calls = Arc::new(AtomicUsize::new(0));
    let with_threads = |threads| {
        let mut options = PdbOptions::default();
        let calls = calls.clone();
        options.threads = NonZeroUsize::new(threads);
        options.progress = Some(Progress::new(move |share| {
            assert!((0.0..=1.0).contains(&share));
            calls.fetch_add(1, Ordering::Relaxed);
        }));
        converted(&options).0.files()
    };
    assert!(with_threads(1) == with_threads(5));
    assert!(calls.load(Ordering::Relaxed) >= 2);
}
