//! Each rule of `check` finds a fault that is planted in a sound file.

mod msf;

use std::collections::BTreeSet;
use std::path::Path;

use dbgforge::{Rule, Severity};
use serde_json::{Value, json};

use self::msf::*;
use crate::support::Folder;

const BLOCK: usize = 0x1103;
const PROCEDURE: usize = 0x1110;
const IN_REGISTER: usize = 0x1141;
const POINTER: usize = 0x1002;

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    bytes[at..at + new.len()].copy_from_slice(new);
}

/// Gives the first parameter of `measure`, a pointer in rcx, another register.
fn rename_register(pdb: &mut Pdb, register: usize) {
    pdb.edit_symbol(IN_REGISTER, |record| set(record, 4, register, 2));
}

const SOUND_PTX: &str = ".version 7.8\n.target sm_80, debug\n.address_size 64\n.file 1 \"a.cu\"
.entry k() {\n.loc 1 3 5\n.loc 1 9 2, function_name name, inlined_at 1 3 5\nstart: ret;\nend:\n}
.section .debug_str { name: .b8 102,0 }
.section .debug_loc { .b64 start\n.b64 end\n.b8 2,0,53,159\n.b64 0,0 }
.section .debug_abbrev { .b8 1,17,0,3,8,0,0,0 }
.section .debug_info { .b32 10\nfirst: .b8 2,0\n.b32 .debug_abbrev\n.b8 8,1,97,0\nlast: }";

/// The rule, what its finding says, and the text that is replaced.
const IN_PTX: &[(Rule, &str, &str, &str)] = &[
    (Rule::PtxLabelSum, "line 13: `.b64 start+16`", ".b64 end", ".b64 start+16"),
    (Rule::PtxLabelSum, "computes with a label", ".b64 end", ".b32 end-start"),
    (Rule::PtxVersion, "a label in a debug section needs PTX 7.0", "7.8", "6.5"),
    (Rule::PtxUnitLength, "is a difference", ".b32 10", ".b32 last-first"),
    (Rule::PtxForm, "DW_FORM_line_strp", "3,8,", "3,31,"),
    (
        Rule::PtxListBase,
        "DW_AT_low_pc",
        "3,8,0,0,0 }\n.section .debug_info { .b32 10\nfirst: .b8 2,0\n.b32 .debug_abbrev\n.b8 8,1,97,0",
        "17,1,0,0,0 }\n.section .debug_info { .b32 16\nfirst: .b8 2,0\n.b32 .debug_abbrev\n.b8 8,1\n.b64 end",
    ),
    (Rule::PtxListBase, "selects a base", ".b64 start\n", ".b64 -1, start, start\n"),
    (Rule::PtxInlinedAt, "no `.loc 1 3 5`", ".loc 1 3 5", ".loc 1 3 6"),
    (Rule::PtxFileName, "not ASCII", "a.cu", "ä.cu"),
    (Rule::PtxSymbol, "has a dot", ".b64 end", ".b64 table.1"),
    (Rule::PtxConstant, "without DW_OP_stack_value", "2,0,53,159", "1,0,53"),
    (Rule::PtxNoSections, "no section follows", "\n.section", "/*"),
];

/// The rule, what its finding says, and the fault.
type Fault<T> = (Rule, &'static str, fn(&mut T));

const IN_PDB: &[Fault<Pdb>] = &[
    (Rule::Damaged, "its length leads past", |pdb| pdb.edit_symbol(BLOCK, |record| set(record, 0, 0xfff0, 2))),
    (Rule::ImageIdentity, "its key is", |pdb| pdb.edit(INFO, |info| info[12] ^= 1)),
    (Rule::ImageIdentity, "its age is 0", |pdb| pdb.edit(INFO, |info| set(info, 8, 0, 4))),
    (Rule::ImageIdentity, "DBI stream's age is 2", |pdb| pdb.edit(DBI, |dbi| set(dbi, 8, 2, 4))),
    (Rule::FreePageMap, "page 2: it is in use", |pdb| [1, 2].into_iter().for_each(|map| pdb.file[map * PAGE] |= 4)),
    (Rule::SharedPage, "has another use", |pdb| {
        let hashes = half(&pdb.stream(TYPES), 20);
        let page = word(&pdb.file, pdb.streams[INFO].1);
        set(&mut pdb.file, pdb.streams[hashes].1, page, 4);
    }),
    (Rule::IdStreamFeature, "VC140", |pdb| pdb.edit(INFO, |info| replace(info, &20140508u32.to_le_bytes(), &[0; 4]))),
    (Rule::NamedStreamHash, "stream /LinkInf", |pdb| pdb.edit(INFO, |info| replace(info, b"/LinkInfo", b"/LinkInfm"))),
    (Rule::NameTable, "no search finds", |pdb| {
        pdb.edit(pdb.stream_starting(&[0xfe, 0xef, 0xfe, 0xef]), |names| {
            let buckets = 16 + word(names, 8);
            let end = names.len() - 4;
            names[buckets..end].fill(0);
        });
    }),
    (Rule::TypeHash, "type 0x1000: its hash is", |pdb| pdb.edit(half(&pdb.stream(TYPES), 20), |hashes| hashes[0] ^= 1)),
    (Rule::TypeOffsets, "offset 0x4", |pdb| {
        let at = word(&pdb.stream(TYPES), 40);
        pdb.edit(half(&pdb.stream(TYPES), 20), |hashes| set(hashes, at + 4, 4, 4));
    }),
    (Rule::RecordSize, "6 bytes are no multiple of 4", |pdb| {
        pdb.edit_symbol(0x1012, |record| {
            let length = half(record, 0);
            record[..10].copy_from_slice(&[4, 0, 0x01, 0x11, 0, 0, length as u8 - 6, 0, 0x01, 0x11]);
        });
    }),
    (Rule::TypeOrder, "not an earlier record", |pdb| {
        let last = word(&pdb.stream(TYPES), 12) - 1;
        pdb.edit_type(POINTER, |record| set(record, 4, last, 4));
    }),
    (Rule::TypeIndex, "its type is 0x7000", |pdb| pdb.edit_symbol(0x113e, |record| set(record, 4, 0x7000, 4))),
    (Rule::EnumBase, "based on 0x1000", |pdb| pdb.edit_type(0x1507, |record| set(record, 8, 0x1000, 4))),
    (Rule::SymbolHash, "globals, lasu: it is in bucket", |pdb| {
        pdb.edit(pdb.named_in_dbi(20), |records| (0..2).for_each(|_| replace(records, b"last\0", b"lasu")));
    }),
    // These two share a bucket, since equal words cancel out in the hash.
    (Rule::HashOrder, "twin: it stands behind twinAAAAAAAA", |pdb| {
        let all = pdb.stream(pdb.named_in_dbi(20));
        pdb.edit(pdb.named_in_dbi(12), |table| {
            let is_twin = |&at: &usize| all[word(table, at) - 1..][14..].starts_with(b"twin");
            let first = (16..).step_by(8).find(is_twin).unwrap();
            swap(table, first, first + 8, 8);
        });
    }),
    (Rule::ProcedureReference, "the globals have no reference", |pdb| {
        pdb.edit(pdb.named_in_dbi(20), |all| set(all, records(all, 0, 0x1125)[0] + 12, 0, 2));
    }),
    (Rule::PublicOrder, "address map", |pdb| {
        pdb.edit(pdb.named_in_dbi(16), |table| swap(table, 28 + word(table, 0), table.len() - 4, 4))
    }),
    (Rule::ContributionOrder, "contribution 1", |pdb| {
        pdb.edit(DBI, |dbi| swap(dbi, 68 + word(dbi, 24), 96 + word(dbi, 24), 28))
    }),
    (Rule::SectionMap, "entries", |pdb| {
        pdb.edit(DBI, |dbi| {
            set(dbi, 32, word(dbi, 32) - 20, 4);
            set(dbi, 36, word(dbi, 36) + 20, 4);
        });
    }),
    (Rule::SectionHeaders, "no stream", |pdb| {
        let list = pdb.optional_streams();
        pdb.edit(DBI, |dbi| set(dbi, list + 10, 0xffff, 2));
    }),
    (Rule::LinkerVersion, "version is zero", |pdb| {
        let is_linker = |&number: &usize| pdb.stream(number).get(12..22) == Some(b"* Linker *");
        pdb.edit((0..pdb.streams.len()).find(is_linker).unwrap(), |all| {
            let at = records(all, 4, 0x113c)[0];
            all[at + 18..at + 26].fill(0);
        });
    }),
    (Rule::ScopeLinks, "its parent is at", |pdb| pdb.edit_symbol(BLOCK, |record| set(record, 4, 0, 4))),
    (Rule::ScopeLinks, "names 0x0 as its end", |pdb| pdb.edit_symbol(PROCEDURE, |record| set(record, 8, 0, 4))),
    (Rule::ProcedureKind, "only objects", |pdb| pdb.edit_symbol(PROCEDURE, |record| set(record, 2, 0x1147, 2))),
    (Rule::RangeLength, "0xf001 bytes", |pdb| pdb.edit_symbol(IN_REGISTER, |record| set(record, 14, 0xf001, 2))),
    (Rule::FrameBase, "names no base", |pdb| {
        pdb.edit_module(|all, _| records(all, 4, 0x1012).into_iter().for_each(|at| set(all, at + 26, 0, 4)));
    }),
    (Rule::FileChecksums, "the file at 0x44", |pdb| pdb.edit_subsection(0xf2, |lines| set(lines, 12, 0x44, 4))),
    (Rule::InlineeLine, "the inlined twice", |pdb| pdb.edit_subsection(0xf6, |inlinees| set(inlinees, 4, 0, 4))),
    (Rule::NarrowRegister, "has 8 bytes, and is in 1 of rcx", |pdb| rename_register(pdb, 2)),
    (Rule::HalfRegister, "has 8 bytes, and is in 4 of rcx", |pdb| rename_register(pdb, 18)),
    (Rule::MemberOverlap, "(bytes 9..17) overlaps", |pdb| {
        pdb.edit(TYPES, |types| replace(types, b"\x10\0third\0", b"\x09"))
    }),
    (Rule::MemberOutsideType, "third (bytes 20..28)", |pdb| {
        pdb.edit(TYPES, |types| replace(types, b"\x10\0third\0", b"\x14"))
    }),
    (Rule::RangeOutsideScope, "function measure", |pdb| {
        pdb.edit_module(|all, _| {
            let inner =
                records(all, 4, BLOCK).into_iter().find(|&at| half(all, word(all, at + 4) + 2) == BLOCK).unwrap();
            set(all, inner + 12, 0x1000, 4);
        });
    }),
    (Rule::HiddenBlock, "share code", |pdb| pdb.edit_symbol(BLOCK, |record| set(record, 12, 0x1000, 4))),
    (Rule::ParameterSize, "copy has 24 bytes", |pdb| pdb.edit_module(|all, _| replace(all, b"\0\0copy\0", &[1]))),
];

const IN_X86_PDB: &[Fault<Pdb>] = &[(Rule::FrameDataOrder, "starts before", |pdb| {
    pdb.edit(pdb.named_in_dbi(pdb.optional_streams() + 18), |all| swap(all, all.len() % 32, all.len() - 32, 32));
})];

const IN_IMAGE: &[Fault<Vec<u8>>] = &[
    (Rule::ImagePadding, "no multiple", |image| image.push(0)),
    (Rule::PdbName, "names no PDB", |image| {
        let record = image.windows(4).position(|bytes| bytes == b"RSDS").unwrap();
        image[record + 24] = 0;
    }),
    (Rule::DebugDirectory, "its file offset", |image| {
        let record = image.windows(4).position(|bytes| bytes == b"RSDS").unwrap() as u32;
        replace(image, &record.to_le_bytes(), &[0; 4]);
    }),
    (Rule::NoUnwindEntry, "function measure", |image| {
        let exceptions = word(image, 60) + 24 + 112 + 8 * 3;
        set(image, exceptions, 0, 8);
    }),
];

const IN_MODEL: &[Fault<Value>] = &[
    (Rule::MemberOverlap, "type Point: x (bytes 0..8) overlaps id", |model| {
        model["types"]["Point"]["fields"][1]["offset"] = 0.into()
    }),
    (Rule::MemberOutsideType, "x (bytes 8..16) ends past its size, 9", |model| {
        model["types"]["Point"]["size"] = 9.into()
    }),
    (Rule::NarrowRegister, "point has 16 bytes in rcx", |model| {
        function(model)["variables"][0]["type"] = "Point".into()
    }),
    (Rule::RangeOutsideScope, "shapes::scale", |model| function(model)["scopes"][0]["ranges"] = json!([[8, 64]])),
    (Rule::RangeOutsideScope, "location past", |model| {
        function(model)["variables"][0]["locations"][1]["range"][1] = 99.into()
    }),
    (Rule::NoFrameRule, "shapes::scale", |model| {
        function(model)["variables"][1]["location"] = json!({"memory": "frame-8"})
    }),
    (Rule::PieceOutsideValue, "factor ends past its size, 8", |model| {
        function(model)["variables"][1]["location"] =
            json!({"pieces": [{"offset": 4, "size": 8, "location": {"register": "rax"}}]});
    }),
    (Rule::FileName, "\"<stdin>\"", |model| model["units"][0]["name"] = "<stdin>".into()),
    (Rule::NoLines, "none of its code", |model| function(model)["lines"] = json!([])),
];

fn function(model: &mut Value) -> &mut Value {
    &mut model["units"][0]["functions"][0]
}

struct Checker {
    folder: Folder,
    tested: BTreeSet<Rule>,
    failures: Vec<String>,
}

impl Checker {
    fn findings(&self, file: &str) -> Vec<Value> {
        self.folder.json(&format!("check {file}"))["files"][0]["findings"].as_array().unwrap().clone()
    }

    fn finds(&mut self, file: &str, rule: Rule, text: &str) {
        let findings = self.findings(file);
        let is_it = |finding: &&Value| {
            let [place, cause] = ["place", "cause"].map(|part| finding[part].as_str().unwrap());
            finding["rule"] == rule.name() && format!("{place}: {cause}").contains(text)
        };
        match findings.iter().find(is_it) {
            Some(_) if rule.severity() == Severity::Error => {
                assert!(self.folder.expect(&format!("dbgforge check {file}"), 1).contains(rule.effect()));
            }
            Some(_) => assert!(self.folder.run(&format!("dbgforge check {file}")).contains(rule.effect())),
            None => self.failures.push(format!("{rule:?} with `{text}` is not in {}", json!(findings))),
        }
        self.tested.insert(rule);
    }

    /// Plants each fault in `name` in turn, and checks `checked`.
    fn plant<T>(
        &mut self,
        faults: &[Fault<T>],
        name: &str,
        checked: &str,
        open: fn(Vec<u8>) -> T,
        save: fn(T) -> Vec<u8>,
    ) {
        assert_eq!(self.findings(checked), [Value::Null; 0]);
        let sound = self.folder.read(name);
        for &(rule, text, plant) in faults {
            let mut file = open(sound.clone());
            plant(&mut file);
            self.folder.write(name, save(file));
            self.finds(checked, rule, text);
        }
        self.folder.write(name, sound);
    }
}

#[test]
fn every_rule_finds_its_fault() {
    let mut checker = Checker { folder: Folder::new("rules"), tested: BTreeSet::new(), failures: Vec::new() };
    checker.folder.take("freestanding.c");
    let more = "enum side { LEFT } twin, twinAAAAAAAA; struct row { long long first, second, third; } row;";
    checker.folder.write("app.c", format!("#include \"freestanding.c\"\n{more}"));
    let link = |folder: &Folder, target: &str| {
        let flags = "-O1 -g -gcodeview -nostdlib -fuse-ld=lld -fomit-frame-pointer -Wl,--pdb=app.pdb -Wl,-s";
        let entry = if target == "i686" { "_start" } else { "start" };
        folder.run(&format!("clang-22 --target={target}-w64-mingw32 {flags} -Wl,-e,{entry} app.c -o app.exe"));
    };
    link(&checker.folder, "x86_64");
    checker.plant(IN_PDB, "app.pdb", "app.exe", Pdb::new, |pdb| pdb.file);
    checker.plant(IN_IMAGE, "app.exe", "app.exe", |image| image, |image| image);
    link(&checker.folder, "i686");
    checker.plant(IN_X86_PDB, "app.pdb", "app.pdb", Pdb::new, |pdb| pdb.file);

    checker.folder.write(
        "model.json",
        std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/model.json")).unwrap(),
    );
    checker.plant(
        IN_MODEL,
        "model.json",
        "model.json",
        |text| serde_json::from_slice(&text).unwrap(),
        |model| model.to_string().into(),
    );

    let codeview = "clang-22 --target=x86_64-w64-mingw32 -g -gcodeview";
    for (source, build, rule, text) in [
        (".section .debug$S\n.long 4, 0xf1, 0\n", format!("{codeview} -x assembler"), Rule::EmptySubsection, "0xf1"),
        ("int f(void) { return 1; }", format!("{codeview} -fdebug-compilation-dir=. -x c"), Rule::SourcePath, "source"),
        ("struct A { int a; }; struct B : virtual A {} b;", format!("{codeview} -x c++"), Rule::VirtualBase, "type B"),
        ("int f(void) { return 1; }", "clang-22 -g -gsplit-dwarf -x c".into(), Rule::MissingUnit, "a.dwo"),
        ("#line 1 \"<stdin>\"\nint f(void) { return 1; }", "gcc -g -x c".into(), Rule::FileName, "<stdin>"),
        (
            ".text\n.globl bare\nbare: push %rbx\npop %rbx\nret\n.section .debug$S\n.long 4\n",
            format!("{codeview} -x assembler"),
            Rule::NoUnwindEntry,
            "symbol bare",
        ),
    ] {
        checker.folder.write("source", source);
        checker.folder.run(&format!("{build} -c source -o a.o"));
        let _ = std::fs::remove_file(checker.folder.path("a.dwo"));
        checker.finds("a.o", rule, text);
    }
    for &(rule, text, old, new) in IN_PTX {
        checker.folder.write("a.ptx", SOUND_PTX.replacen(old, new, 1));
        checker.finds("a.ptx", rule, text);
    }
    assert!(checker.failures.is_empty(), "{}", checker.failures.join("\n"));
    assert_eq!(checker.tested, Rule::ALL.iter().copied().collect());
}

/// The rules for types hold for DWARF as for the model.
#[test]
fn a_wrong_offset_in_dwarf_is_found() {
    let folder = Folder::new("rules-dwarf");
    folder.write("a.c", "struct pair { int first; long long second; } pair;");
    folder.run("clang-22 -g -S -emit-llvm a.c -o a.ll");
    folder.write(
        "a.ll",
        String::from_utf8(folder.read("a.ll")).unwrap().replace("size: 64, offset: 64", "size: 64, offset: 16"),
    );
    folder.run("llc-22 -filetype=obj a.ll -o a.o");
    let text = folder.expect("dbgforge check a.o", 1);
    assert!(
        text.contains("error[member-overlap] type pair: second (bytes 2..10) overlaps first (bytes 0..4)"),
        "{text}"
    );
}
