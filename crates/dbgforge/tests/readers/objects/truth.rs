//! Libraries lose their unwind tables and get ours. Both are decoded by llvm-readobj and compared at each instruction.

use std::collections::BTreeMap;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionKind};

use super::repair;
use crate::support::build::Compiler::{Clang, Gcc};
use crate::support::{Folder, hex};

#[derive(Default, Clone)]
struct Entry {
    start: u64,
    end: u64,
    prologue: u64,
    /// As the table lists them: the offset, the operation, the register and the number.
    codes: Vec<(u64, String, String, i64)>,
}

/// How the caller is found. Depths count down from its stack pointer.
#[derive(Debug, PartialEq, Default)]
struct Rule {
    depth: i64,
    pointer: Option<(String, i64)>,
    saved: BTreeMap<String, i64>,
}

/// An object's sections of code, and its entries. An address has the section's number in its upper half.
type Member = (Vec<Vec<u8>>, Vec<Entry>);

fn decode(block: &str, (start, end): (u64, u64)) -> Entry {
    let prologue = block.split_once("PrologSize: ").unwrap().1.lines().next().unwrap().parse().unwrap();
    let code = |line: &str| {
        let (offset, rest) = line.trim().split_once(": ").filter(|(offset, _)| offset.starts_with("0x"))?;
        let field = |name: &str| Some(rest.split_once(name)?.1.split(',').next()?.to_owned());
        let number =
            field("size=").map(|size| size.parse().unwrap()).or(field("offset=").map(|it| hex(&it).unwrap() as i64));
        Some((hex(offset)?, rest.split(' ').next()?.to_owned(), field("reg=").unwrap_or_default(), number.unwrap_or(0)))
    };
    // Ours are chained only to entries without codes.
    Entry { start, end, prologue, codes: block.lines().filter_map(code).collect() }
}

fn members(folder: &Folder, library: &str) -> Vec<Member> {
    // llvm-readobj overlooks GCC's `.pdata.unlikely` and the like.
    let mut bytes = folder.read(library);
    Vec::from_iter(memchr::memmem::find_iter(&bytes, ".pdata.")).into_iter().for_each(|at| bytes[at + 6] = b'$');
    folder.write("listed.a", &bytes);
    let listing = folder.run("llvm-readobj-22 --unwind listed.a");
    let mut blocks = listing.split("RuntimeFunction {").skip(1);
    let read = |member: object::Result<object::read::archive::ArchiveMember>| {
        let file = object::File::parse(member.unwrap().data(&*bytes).unwrap()).unwrap();
        let code: Vec<_> = file.sections().filter(|section| section.kind() == SectionKind::Text).collect();
        let mut entries = Vec::new();
        for table in file.sections().filter(|section| section.name().unwrap().starts_with(".pdata")) {
            let address = |(offset, relocation): &(u64, object::Relocation)| {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { panic!() };
                let symbol = file.symbol_by_index(symbol).unwrap();
                let section = code.iter().position(|section| Some(section.index()) == symbol.section_index()).unwrap();
                let addend = u32::from_le_bytes(*table.data().unwrap()[*offset as usize..].first_chunk().unwrap());
                ((section as u64) << 32) + symbol.address() + u64::from(addend)
            };
            let fields: Vec<_> = table.relocations().collect();
            entries
                .extend(fields.chunks(3).map(|it| decode(blocks.next().unwrap(), (address(&it[0]), address(&it[1])))));
        }
        entries.sort_by_key(|entry| entry.start);
        (code.iter().map(|section| section.data().unwrap().to_vec()).collect(), entries)
    };
    ArchiveFile::parse(&*bytes).unwrap().members().map(read).collect()
}

impl Entry {
    fn rule(&self, address: u64) -> Rule {
        let mut rule = Rule { depth: 8, ..Rule::default() };
        let mut stores = Vec::new();
        let mut base = None;
        for (_, operation, register, number) in self.codes.iter().rev().filter(|code| code.0 <= address - self.start) {
            match operation.as_str() {
                "PUSH_NONVOL" => {
                    rule.depth += 8;
                    rule.saved.insert(register.clone(), rule.depth);
                }
                "ALLOC_SMALL" | "ALLOC_LARGE" => rule.depth += number,
                "SET_FPREG" => (rule.pointer, base) = (Some((register.clone(), rule.depth - number)), Some(rule.depth)),
                _ => stores.push((register.clone(), number)),
            }
        }
        rule.saved.extend(stores.into_iter().map(|(register, offset)| (register, base.unwrap_or(rule.depth) - offset)));
        rule.saved.retain(|register, _| !["RAX", "RCX", "RDX", "R8", "R9", "R10", "R11"].contains(&register.as_str()));
        rule
    }
}

fn moves_stack(instruction: &Instruction) -> bool {
    let is_target = instruction.op_count() > 1
        && instruction.op0_kind() == OpKind::Register
        && instruction.op0_register() == Register::RSP;
    (is_target && instruction.mnemonic() != Mnemonic::Cmp)
        || matches!(instruction.mnemonic(), Mnemonic::Push | Mnemonic::Pop | Mnemonic::Leave)
}

/// Windows carries out what is left of an epilogue, and reads no code.
fn is_in_epilogue(code: &[Instruction], index: usize) -> bool {
    let end = code[index..].iter().find(|it| !matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Vzeroupper));
    let leaves = end.is_some_and(|it| {
        matches!(
            it.flow_control(),
            FlowControl::Return | FlowControl::UnconditionalBranch | FlowControl::IndirectBranch
        )
    });
    code[index].mnemonic() == Mnemonic::Ret
        || (leaves
            && (code[index].mnemonic() == Mnemonic::Pop
                || code[..index].iter().rfind(|it| it.mnemonic() != Mnemonic::Vzeroupper).is_some_and(moves_stack)))
}

#[derive(Debug, Default)]
struct Tally {
    with_codes: usize,
    equivalent: usize,
    missing: Vec<String>,
    wrong: Vec<String>,
}

fn compare(number: usize, (text, truth): &Member, (same_text, ours): &Member, tally: &mut Tally) {
    assert!(text == same_text);
    for entry in truth {
        let bytes = &text[(entry.start >> 32) as usize][entry.start as u32 as usize..entry.end as u32 as usize];
        let code: Vec<_> = Decoder::with_ip(64, bytes, entry.start, DecoderOptions::NONE).into_iter().collect();
        let ends_frame = |index: usize| index + 1 < code.len() && is_in_epilogue(&code, index + 1);
        let in_body = |index: &usize| code[*index].ip() >= entry.start + entry.prologue && !ends_frame(*index);
        let is_fixed = !(0..code.len()).filter(in_body).any(|index| moves_stack(&code[index]));
        let mut missing = None;
        let mut wrong = None;
        for index in (0..code.len()).filter(|&index| !is_in_epilogue(&code, index)) {
            let address = code[index].ip();
            let follows_call = code[..index].last().is_some_and(|it| it.mnemonic() == Mnemonic::Call);
            if matches!(code[index].mnemonic(), Mnemonic::Nop | Mnemonic::Int3) && !follows_call {
                continue;
            }
            let expected = entry.rule(address);
            let Some(own) =
                ours[ours.partition_point(|it| it.end <= address)..].first().filter(|it| it.start <= address)
            else {
                missing = missing.or((expected != Entry::default().rule(0)).then_some(address));
                continue;
            };
            let found = own.rule(address);
            // Where the stack pointer stands still, it finds the frame as well as a frame pointer does.
            let is_still = is_fixed || address <= entry.start + entry.prologue;
            let same_base = if found.pointer.is_some() && expected.pointer.is_some() {
                found.pointer == expected.pointer
            } else {
                found.depth == expected.depth && (is_still || found.pointer == expected.pointer)
            };
            if !same_base || found.saved != expected.saved {
                wrong = wrong.or(Some(format!("member {number}, {address:#x}: {found:?} and not {expected:?}")));
            }
        }
        tally.with_codes += usize::from(!entry.codes.is_empty());
        tally.equivalent += usize::from(!entry.codes.is_empty() && missing.is_none() && wrong.is_none());
        tally.missing.extend(missing.map(|address| format!("member {number}, {address:#x}")));
        tally.wrong.extend(wrong);
    }
}

/// `stripping` are more options for llvm-objcopy. At least the share `goal` must be equivalent, and none wrong.
pub fn measure(folder: &Folder, library: &str, stripping: &str, goal: f64) {
    folder.run(&format!("llvm-objcopy-22 -w -R .pdata* -R .xdata* --strip-debug {stripping} {library} bare.a"));
    let report = repair(folder, "bare.a", "ours.a", "");
    let [truth, ours] = [library, "ours.a"].map(|name| members(folder, name));
    let mut tally = Tally::default();
    truth.iter().zip(&ours).enumerate().for_each(|(number, (truth, ours))| compare(number, truth, ours, &mut tally));
    println!(
        "{} {stripping}: {} of {} are equivalent; missing at {:?}",
        folder.0.display(),
        tally.equivalent,
        tally.with_codes,
        &tally.missing[..tally.missing.len().min(5)]
    );
    assert!(tally.wrong.is_empty(), "{} are wrong: {:#?}", tally.wrong.len(), &tally.wrong[..tally.wrong.len().min(8)]);
    let share = tally.equivalent as f64 / tally.with_codes as f64;
    assert!(share >= goal, "{:.3000}", report["unwind_notes"].to_string());
}

fn of_mingw(name: &str, goal: f64) {
    let folder = Folder::new(&name.replace('/', "_"));
    folder.write("original.a", std::fs::read(Gcc.runtime(name)).unwrap());
    measure(&folder, "original.a", "", goal);
    // Local functions and cold parts lose their symbols.
    measure(&folder, "original.a", "--strip-unneeded", goal);
}

#[test]
fn libstdcxx() {
    of_mingw("libstdc++.a", 0.99);
}

#[test]
fn libgfortran() {
    of_mingw("libgfortran.a", 0.99);
}

/// Many of its landing pads lie in cold parts without symbols, where nothing says whose they are.
#[test]
fn libgnat() {
    of_mingw("adalib/libgnat.a", 0.96);
}

#[test]
fn clang_objects() {
    let folder = Folder::new("clang_objects");
    let sources = "classes.cpp containers.cpp library.cpp values.c optimized.c frames.c";
    folder.take(sources);
    for flags in ["-O0", "-O2", "-O3 -mavx2 -ffunction-sections", "-Os -fno-omit-frame-pointer"] {
        let _ = std::fs::remove_file(folder.path("original.a"));
        for source in sources.split(' ') {
            folder.run(&format!("{} -w -c {flags} {source} -o {source}.o", Clang.driver(source.ends_with("pp"))));
            folder.run(&format!("llvm-ar-22 r original.a {source}.o"));
        }
        measure(&folder, "original.a", "", 0.99);
    }
}
