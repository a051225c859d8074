//! Breakpad's files: their ids and places, and their unwind rules as minidump-stackwalk's reader runs them.

use std::collections::BTreeMap;

use breakpad_symbols::{FrameWalker, SimpleModule, SymbolFile};
use gimli::{BaseAddresses, CfaRule, CieOrFde, RegisterRule, UnwindContext, UnwindSection};
use object::{Object, ObjectSection};

use crate::frames::instructions;
use crate::support::build::Compiler::{Clang, Gcc, Gcc32};
use crate::support::{Folder, assert_has, assert_lacks, sources, succeed, tool};

/// The registers that have a rule, by DWARF number.
const X86: &[&str] = &["", "", "", "ebx", "esp", "ebp", "esi", "edi"];
const X64: &[&str] = &["", "", "", "rbx", "rsi", "rdi", "rbp", "rsp", "", "", "", "", "r12", "r13", "r14", "r15"];

/// A callee in which each register and each word of memory has a value of its own.
struct Probe<'a> {
    instruction: u64,
    names: &'a [String],
    caller: BTreeMap<String, u64>,
}

fn register_value(number: usize) -> u64 {
    0x10_0000 * (number as u64 + 1)
}

fn word_at(address: u64) -> u64 {
    address + 0x4000_0000
}

impl FrameWalker for Probe<'_> {
    fn get_instruction(&self) -> u64 {
        self.instruction
    }

    fn has_grand_callee(&self) -> bool {
        false
    }

    fn get_grand_callee_parameter_size(&self) -> u32 {
        0
    }

    fn get_register_at_address(&self, address: u64) -> Option<u64> {
        Some(word_at(address))
    }

    fn get_callee_register(&self, name: &str) -> Option<u64> {
        let others = ["eax", "ecx", "edx"].iter().position(|other| *other == name);
        self.names.iter().position(|known| known == name).or(others).map(register_value)
    }

    fn set_caller_register(&mut self, name: &str, value: u64) -> Option<()> {
        let name = match name {
            "esp" => "cfa",
            "eip" => "ra",
            other => other,
        };
        self.caller.insert(name.to_owned(), value);
        Some(())
    }

    fn clear_caller_register(&mut self, _: &str) {}

    fn set_cfa(&mut self, value: u64) -> Option<()> {
        self.set_caller_register("cfa", value)
    }

    fn set_ra(&mut self, value: u64) -> Option<()> {
        self.set_caller_register("ra", value)
    }
}

type Slice<'a> = gimli::EndianSlice<'a, gimli::LittleEndian>;

/// For each row of the compiler's that starts from a register, by its address: its end, and what the caller has.
fn compiler_s_rules<'a>(
    section: &impl UnwindSection<Slice<'a>>,
    bases: &BaseAddresses,
    names: &[String],
) -> BTreeMap<u64, (u64, BTreeMap<String, u64>)> {
    let mut rules = BTreeMap::new();
    let mut context = UnwindContext::new();
    let mut entries = section.entries(bases);
    while let Some(entry) = entries.next().unwrap() {
        let CieOrFde::Fde(partial) = entry else { continue };
        let description = partial.parse(|section, bases, offset| section.cie_from_offset(bases, offset)).unwrap();
        let mut rows = description.rows(section, bases, &mut context).unwrap();
        while let Ok(Some(row)) = rows.next_row() {
            let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { continue };
            let cfa = register_value(register.0.into()).wrapping_add_signed(offset);
            let mut caller = BTreeMap::from([("cfa".to_owned(), cfa)]);
            for (register, rule) in row.registers() {
                let is_return = *register == description.cie().return_address_register();
                let name = if is_return { "ra" } else { names.get(usize::from(register.0)).map_or("", String::as_str) };
                if let (RegisterRule::Offset(offset), false) = (rule, name.is_empty()) {
                    caller.insert(name.to_owned(), word_at(cfa.wrapping_add_signed(*offset)));
                }
            }
            if row.start_address() < row.end_address() {
                rules.entry(row.start_address()).or_insert((row.end_address(), caller));
            }
        }
    }
    rules
}

/// Compares the rules at every instruction of `app`, and returns how many there were.
fn compare_rules(folder: &Folder, names: &[String]) -> usize {
    folder.run("dbgforge breakpad app -o app.sym");
    let symbols = SymbolFile::from_file(&folder.path("app.sym")).unwrap();
    let bytes = folder.read("app");
    let file = object::File::parse(&bytes[..]).unwrap();
    let address_size = if file.is_64() { 8 } else { 4 };
    let expected = match file.section_by_name(".eh_frame") {
        Some(section) => {
            let mut frames = gimli::EhFrame::new(section.data().unwrap(), gimli::LittleEndian);
            frames.set_address_size(address_size);
            compiler_s_rules(&frames, &BaseAddresses::default().set_eh_frame(section.address()), names)
        }
        None => {
            let data = file.section_by_name(".debug_frame").unwrap().data().unwrap();
            compiler_s_rules(&gimli::DebugFrame::new(data, gimli::LittleEndian), &BaseAddresses::default(), names)
        }
    };
    let has_pdata = file.section_by_name(".pdata").is_some();
    let mut compared = 0;
    let mut differences = Vec::new();
    for (address, (mnemonic, _)) in instructions(folder, "app") {
        let Some((_, (_, expected))) = expected.range(..=address).next_back().filter(|(_, row)| address < row.0) else {
            continue;
        };
        // For x64 Windows, GCC's own rules are wrong in the epilogues of functions with a frame pointer. Those of
        // `.pdata` are held against the instructions elsewhere.
        let has_wrong_base = expected["cfa"] / 0x10_0000 < 8 && mnemonic == "popq"
            || expected["cfa"] != register_value(7) + 8 && mnemonic == "retq";
        if mnemonic.starts_with("nop") || (has_pdata && has_wrong_base) {
            continue;
        }
        let mut probe = Probe { instruction: address - file.relative_address_base(), names, caller: BTreeMap::new() };
        symbols.walk_frame(&SimpleModule::default(), &mut probe);
        // A register that has been loaded again is still in its slot.
        let agrees = expected.iter().all(|(name, value)| probe.caller.get(name) == Some(value));
        compared += 1;
        differences.extend((!agrees).then(|| format!("{address:#x} {mnemonic}: {expected:x?} {:x?}", probe.caller)));
    }
    println!("{compared} instructions");
    assert!(
        differences.is_empty(),
        "{} of {compared}: {:#?}",
        differences.len(),
        &differences[..differences.len().min(5)]
    );
    compared
}

#[test]
fn the_rules_are_the_compiler_s_at_every_instruction() {
    let folder = Folder::new("breakpad-rules");
    let owned = |names: &[&str]| Vec::from_iter(names.iter().map(|&name| name.to_owned()));
    let mut of_linux = owned(X64);
    of_linux[4..6].fill(String::new());
    let on_linux = folder.run("gcc -print-file-name=libstdc++.so.6").trim().into();
    for (file, names) in [
        (Gcc32.runtime("libstdc++-6.dll"), owned(X86)),
        (Gcc.runtime("libstdc++-6.dll"), owned(X64)),
        (on_linux, of_linux),
    ] {
        folder.write("app", std::fs::read(file).unwrap());
        assert!(compare_rules(&folder, &names) > 200_000);
    }
    folder.take("frames.c");
    folder.run("clang-22 --target=aarch64-linux-gnu -w -O2 -g -shared -fPIC -nostdlib -fuse-ld=lld frames.c -o app");
    let name = |number| if number >= 19 { format!("x{number}") } else { String::new() };
    assert!(compare_rules(&folder, &Vec::from_iter((0..31).map(name).chain(["sp".to_owned()]))) > 100);
}

/// What Sentry's reader takes for a file's debug id, without dashes.
fn sentry_s_id(folder: &Folder, file: &str) -> String {
    let mut python = folder.command("python3");
    succeed(python.env("PYTHONPATH", tool("symbolic")).arg(sources().join("drivers/sentry.py")).arg(file))
        .trim()
        .replace('-', "")
}

#[test]
fn the_id_is_that_of_the_program_as_it_ships() {
    let folder = Folder::new("breakpad-ids");
    folder.take("stepping.c freestanding.c");
    Gcc.build(&folder, "stepping.c");
    let before = folder.json("breakpad app.exe --store symbols")["files"][0].clone();
    assert_has(before["warnings"][0].as_str().unwrap(), "run `dbgforge pdb`");
    let key = folder.convert("app.exe --strip")["key"].clone();
    let after = folder.json("breakpad app.exe --store symbols")["files"][0].clone();
    assert_eq!((&before["id"], &after["id"], &after["warnings"]), (&key, &key, &serde_json::json!([])));
    assert_eq!(after["file"], format!("symbols/app.pdb/{}/app.sym", key.as_str().unwrap()));
    assert_eq!(sentry_s_id(&folder, after["file"].as_str().unwrap()), sentry_s_id(&folder, "app.exe"));

    folder.run("clang-22 --target=arm64-apple-macos11 -g -O1 -c freestanding.c");
    for (build, name) in [
        ("gcc -g -nostdlib -e start freestanding.c -o with-id", "with-id"),
        ("gcc -g -nostdlib -e start -Wl,--build-id=none freestanding.c -o without", "without"),
        ("ld64.lld-22 -arch arm64 -platform_version macos 11 11 -e _start freestanding.o -o mac", "mac"),
    ] {
        folder.run(build);
        folder.run(&format!("dbgforge breakpad {name}"));
        let symbols = String::from_utf8(folder.read(&format!("{name}.sym"))).unwrap();
        assert_has(&symbols, "FUNC ... measure");
        if name != "without" {
            assert_eq!(sentry_s_id(&folder, &format!("{name}.sym")), sentry_s_id(&folder, name));
        }
        assert_lacks(&symbols, "FUNC 1000...000 ");
    }
}

#[test]
fn nothing_better_is_replaced() {
    let folder = Folder::new("breakpad-files");
    folder.write("a.c", "#line 7 \"a\\nFUNC 0 1 0 b.c\"\n__declspec(dllexport) int one(void) { return 1; }");
    folder.run(&format!("{} -g -shared a.c -o a.dll", Clang.driver(false)));
    folder.convert("a.dll --strip");
    folder.run("dbgforge breakpad a.dll");
    let whole = folder.read("a.sym");
    assert_has(&String::from_utf8_lossy(&whole), "FILE ...a?FUNC 0 1 0 b.c");
    folder.run("rm a.pdb");
    assert_has(&folder.json("breakpad a.dll")["files"][0]["warnings"].to_string(), "a.sym stays");
    assert!(folder.read("a.sym") == whole);
    folder.write("a.sym", "a linker's list of symbols");
    assert_has(&folder.fail("dbgforge breakpad a.dll", 2), "is no Breakpad symbol file");
    assert_has(&folder.fail("dbgforge breakpad a.dll -o a.dll", 2), "is an input");
}

#[test]
fn a_library_has_its_soname_and_only_folded_functions_are_marked() {
    let folder = Folder::new("breakpad-folded");
    let source = "int all; void handler1() { all = 1; } void handler2() { all = 1; }
        struct Kind { Kind(); }; Kind::Kind() { all = 2; }";
    folder.write("a.cpp", source);
    let link = "-shared -nostdlib -fuse-ld=lld -Wl,--icf=all,-soname,libq.so.1";
    folder.run(&format!("clang-22 -g -O1 -fPIC -ffunction-sections {link} a.cpp -o libq.so.1.2.3"));
    folder.run("dbgforge breakpad libq.so.1.2.3");
    let symbols = String::from_utf8(folder.read("libq.so.1.sym")).unwrap();
    assert_has(&symbols, "FUNC m ... handler");
    assert_has(&symbols, "FUNC ... Kind::Kind");
    assert_eq!(symbols.matches("FUNC m").count(), 1, "{symbols}");
}
