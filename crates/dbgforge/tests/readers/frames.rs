//! Unwind rules from `.pdata` and frame data, against the compiler's call-frame information and against the instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use dbgforge::DebugInfo;
use dbgforge::inspect::{Address, FrameBase, FrameRule};

use crate::support::build::Compiler::{Gcc, Gcc32};
use crate::support::build::WINE_IMAGES;
use crate::support::{Folder, hex};

fn rules_of(folder: &Folder, file: &str) -> (DebugInfo, Vec<FrameRule>) {
    let info = DebugInfo::open(folder.path(file), &Default::default()).unwrap();
    let rules = info.frame_rules(0..u64::MAX);
    (info, rules)
}

fn rule_at(rules: &[FrameRule], address: u64) -> Option<&FrameRule> {
    rules.get(rules.partition_point(|rule| rule.code.end <= address)).filter(|rule| rule.code.contains(&address))
}

/// Each one's address, mnemonic and operands.
pub fn instructions(folder: &Folder, file: &str) -> BTreeMap<u64, (String, String)> {
    let listing = folder.run(&format!("llvm-objdump-22 -d --no-show-raw-insn {file}"));
    let parse = |line: &str| {
        let (address, rest) = line.split_once(':').filter(|(_, rest)| rest.contains('\t'))?;
        let (mnemonic, operands) = rest.trim().split_once('\t').unwrap_or((rest.trim(), ""));
        Some((hex(address.trim())?, (mnemonic.to_owned(), operands.to_owned())))
    };
    listing.lines().filter_map(parse).collect()
}

#[test]
fn x64_tables_agree_with_gcc_s_call_frame_information() {
    for (image, least) in
        [(Gcc.runtime("libstdc++-6.dll"), 250_000), (format!("{WINE_IMAGES}/mshtml.dll").into(), 200_000)]
    {
        let folder = Folder::new("frames-x64");
        std::fs::copy(&image, folder.path("a.dll")).unwrap();
        folder.convert("a.dll --strip --image-out b.dll");
        // Without its directory of exceptions, an image has only its call-frame information.
        let mut bytes = folder.read("a.dll");
        let directory = u32::from_le_bytes(bytes[60..64].try_into().unwrap()) as usize + 24 + 112 + 3 * 8;
        bytes[directory..directory + 8].fill(0);
        folder.write("a.dll", bytes);
        let (info, expected) = rules_of(&folder, "a.dll");
        let (_, found) = rules_of(&folder, "b.dll");
        let [rsp, rbp] = ["rsp", "rbp"].map(|name| info.architecture().register_named(name).unwrap());
        let mut compared = 0;
        let mut differences = Vec::new();
        for (address, (mnemonic, _)) in instructions(&folder, "b.dll") {
            let (Some(expected), Some(found)) = (rule_at(&expected, address), rule_at(&found, address)) else {
                continue;
            };
            let has_base = match (&*mnemonic, expected.base) {
                ("retq", _) => found.base == FrameBase::Offset(rsp, 8),
                // Both registers lead to the base.
                ("popq", FrameBase::Offset(base, _)) if base == rbp => {
                    found.base == FrameBase::Offset(rsp, 8 + 8 * found.saved.len() as i64)
                }
                _ => found.base == expected.base,
            };
            // A register that has been loaded again is still in its slot.
            let agrees = has_base && expected.saved.iter().all(|saved| found.saved.contains(saved));
            compared += 1;
            if !agrees && !mnemonic.starts_with("nop") {
                differences.push(format!("{address:#x} {mnemonic}: {expected:x?} {found:x?}"));
            }
        }
        assert!(compared > least, "{compared}");
        assert!(
            differences.is_empty(),
            "{} of {compared}: {:#?}",
            differences.len(),
            &differences[..differences.len().min(12)]
        );
    }
}

/// Each instruction's comment is the frame's base before it.
const UNUSUAL_EPILOGUES: &str = "
.globl start; .seh_proc start; start:
    push %rbp                   # rsp+8
    .seh_pushreg %rbp
    push %rsi                   # rsp+16
    .seh_pushreg %rsi
    mov %rsp, %rbp              # rsp+24
    .seh_setframe %rbp, 0; .seh_endprologue
1:  push $3                     # rbp+24
    pop %rsi                    # rbp+24
    jmp 1b                      # rbp+24
    pop %rsi                    # rsp+24
    pop %rbp                    # rsp+16
    vzeroupper                  # rsp+8
    ret                         # rsp+8
.seh_endproc
.seh_proc early; early:
    push %rbx                   # rsp+8
    .seh_pushreg %rbx
    sub $32, %rsp               # rsp+16
    .seh_stackalloc 32
    jne 1f                      # rsp+48
    add $32, %rsp               # rsp+48
    pop %rbx                    # rsp+16
    ret                         # rsp+8
1:  mov %rdi, 48(%rsp)          # rsp+48
    .seh_savereg %rdi, 48; .seh_endprologue
    add $32, %rsp               # rsp+48
    pop %rbx                    # rsp+16
.seh_endproc
.seh_proc shared; shared: .seh_endprologue
    ret                         # rsp+8
.seh_endproc
.seh_proc tail; tail:
    push %rbp                   # rsp+8
    .seh_pushreg %rbp
    mov %rsp, %rbp              # rsp+16
    .seh_setframe %rbp, 0; .seh_endprologue
    leave                       # rbp+16
    jmp start                   # rsp+8
.seh_endproc
";

#[test]
fn unusual_x64_epilogues_have_their_own_rules() {
    let folder = Folder::new("frames-epilogues");
    folder.write("a.s", UNUSUAL_EPILOGUES);
    folder.run("clang-22 --target=x86_64-w64-mingw32 -g -nostdlib -fuse-ld=lld -Wl,-e,start a.s -o a.exe");
    let (info, rules) = rules_of(&folder, "a.exe");
    let expected = Vec::from_iter(UNUSUAL_EPILOGUES.lines().filter_map(|line| Some(line.split_once("# ")?.1)));
    let base_at = |&address: &u64| match rule_at(&rules, address).unwrap().base {
        FrameBase::Offset(base, offset) => format!("{}+{offset}", info.architecture().register_name(base)),
        other => format!("{other:?}"),
    };
    assert_eq!(Vec::from_iter(instructions(&folder, "a.exe").keys().take(expected.len()).map(base_at)), expected);
}

#[test]
fn x86_frame_data_gives_back_the_call_frame_information() {
    let folder = Folder::new("frames-x86");
    std::fs::copy(Gcc32.runtime("libstdc++-6.dll"), folder.path("a.dll")).unwrap();
    let (image, expected) = rules_of(&folder, "a.dll");
    folder.convert("a.dll --keep-image -o alone.pdb");
    let (_, found) = rules_of(&folder, "alone.pdb");
    assert!(expected.len() > 30_000 && expected.iter().any(|rule| rule.saved.len() == 4));
    for expected in &expected {
        for address in [expected.code.start, expected.code.end - 1] {
            let found = rule_at(&found, address - image.base()).unwrap();
            assert_eq!((found.base, &found.saved), (expected.base, &expected.saved), "at {address:#x}");
        }
    }
}

/// Functions that keep various numbers of values over a call, in frames of various sizes.
fn arm64_program() -> String {
    let mut source =
        "#include <stdarg.h>\nvolatile long long n; volatile double x;\nvoid __chkstk(void) {}\n".to_owned();
    source += "__attribute__((noinline, weak)) void use(void *p) { n = (long long)p; }\n";
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..300 {
        let values = [("long long", "n", random.usize(0..12)), ("double", "x", random.usize(0..10).saturating_sub(2))];
        let is_variadic = random.u8(..6) == 0;
        let locals = match random.u8(..8) {
            0 => "char *p = __builtin_alloca(n);".to_owned(),
            1..4 => "char *p = 0;".to_owned(),
            _ => format!("char p[{}];", [8, 200, 600, 4000, 5000, 70_000][random.usize(..6)]),
        };
        write!(source, "void f{number}(int a{}) {{ {locals}", if is_variadic { ", ..." } else { "" }).unwrap();
        if is_variadic {
            source += "va_list list; va_start(list, a); use(list);";
        }
        for (ty, name, count) in values {
            (0..count).for_each(|index| write!(source, "{ty} {name}{index} = {name};").unwrap());
        }
        source += if random.bool() { "use(p); if (n) return;" } else { "use(p);" };
        for (_, name, count) in values {
            (0..count).for_each(|index| write!(source, "{name} = {name}{index};").unwrap());
        }
        source += if random.bool() { "if (a) use(0); }\n" } else { "}\n" };
    }
    source
}

/// What is known before an instruction. Places count from the stack pointer at the entry.
#[derive(Clone, Default)]
struct Machine {
    /// The registers that point into the frame.
    pointers: BTreeMap<String, i64>,
    x15: i64,
    /// The register whose value at the entry each slot holds.
    slots: BTreeMap<i64, String>,
    changed: BTreeSet<String>,
}

impl Machine {
    fn run(&mut self, mnemonic: &str, operands: &str) {
        let text = operands.split("//").next().unwrap().trim();
        let whole = |name: &str| match name.split_at(1) {
            ("w", number) => format!("x{number}"),
            ("d" | "q" | "s", number) if number != "p" => format!("v{number}"),
            _ => name.to_owned(),
        };
        let words: Vec<_> = text.split([',', ' ', '[', ']', '!']).filter(|word| !word.is_empty()).collect();
        let number = |word: &str| {
            word.strip_prefix("#-")
                .map_or_else(|| Some(hex(word.strip_prefix('#')?)? as i64), |it| Some(-(hex(it)? as i64)))
        };
        if mnemonic.starts_with("st") || mnemonic.starts_with("ld") {
            let count = if mnemonic.ends_with('p') { 2 } else { 1 };
            let base = self.pointers.get(words[count]).copied();
            let offset = words.get(count + 1).and_then(|word| number(word)).unwrap_or(0);
            let is_post_indexed = text.contains("],");
            for (name, index) in words[..count].iter().map(|name| whole(name)).zip(0..) {
                let slot = base.map(|base| base + if is_post_indexed { 0 } else { offset } + 8 * index);
                if mnemonic.starts_with("ld") {
                    self.write(&name, None);
                    if slot.is_some_and(|slot| self.slots.get(&slot) == Some(&name)) {
                        self.changed.remove(&name);
                    }
                } else if let Some(slot) = slot {
                    self.slots.insert(slot, if self.changed.contains(&name) { String::new() } else { name });
                }
            }
            if is_post_indexed || text.ends_with('!') {
                self.write(words[count], base.map(|base| base + offset));
            }
            return;
        }
        let shift = if words.get(3) == Some(&"lsl") { words[4][1..].parse().unwrap() } else { 0 };
        let amount = words.get(2).and_then(|&word| if word == "x15" { Some(self.x15) } else { number(word) });
        let source = words.get(1).and_then(|name| self.pointers.get(*name)).copied();
        match mnemonic {
            "bl" | "blr" => self.write("x30", None),
            "mov" if words[0] == "x15" => self.x15 = number(words[1]).unwrap_or(0),
            "mov" => self.write(&whole(words[0]), source),
            "add" => self.write(&whole(words[0]), source.zip(amount).map(|(from, by)| from + (by << shift))),
            "sub" => self.write(&whole(words[0]), source.zip(amount).map(|(from, by)| from - (by << shift))),
            _ if words.is_empty() || ["b", "cb", "tb", "cmp", "hint"].iter().any(|it| mnemonic.starts_with(it)) => {}
            _ => self.write(&whole(words[0]), None),
        }
    }

    fn write(&mut self, name: &str, place: Option<i64>) {
        self.changed.insert(name.to_owned());
        self.pointers.remove(name);
        self.pointers.extend(place.map(|place| (name.to_owned(), place)));
    }

    fn fits(&self, rule: &FrameRule) -> bool {
        let name = |number: u64| match number {
            31 => "sp".to_owned(),
            64.. => format!("v{}", number - 64),
            _ => format!("x{number}"),
        };
        let FrameBase::Offset(base, depth) = rule.base else { return false };
        let is_found = |number: u64| match rule.saved.iter().find(|saved| saved.0.0 == number) {
            Some(&(_, Address::Frame(offset))) => self.slots.get(&offset) == Some(&name(number)),
            _ => !self.changed.contains(&name(number)),
        };
        self.pointers.get(&name(base.0)) == Some(&-depth) && (19..=30).chain(72..80).all(is_found)
    }
}

#[test]
fn arm64_tables_agree_with_the_instructions() {
    for flags in ["-O0", "-O2", "-Os -fno-omit-frame-pointer", "-O2 -fomit-frame-pointer -mbranch-protection=pac-ret"] {
        let folder = Folder::new("frames-arm64");
        folder.write("a.c", arm64_program());
        let clang = format!("clang-22 --target=aarch64-w64-mingw32 -g {flags}");
        folder.run(&format!("{clang} -c a.c"));
        folder.run(&format!("{clang} -nostdlib -fuse-ld=lld -Wl,-e,use a.o -o a.exe"));
        let (info, rules) = rules_of(&folder, "a.exe");
        let (_, of_object) = rules_of(&folder, "a.o");
        assert!(rules.iter().map(|it| (it.base, &it.saved)).eq(of_object.iter().map(|it| (it.base, &it.saved))));
        let code = instructions(&folder, "a.exe");
        let at_entry = Machine { pointers: [("sp".to_owned(), 0)].into(), ..Machine::default() };
        let entries = (0..300).map(|number| info.address_of(&format!("f{number}")).unwrap());
        let mut pending =
            Vec::from_iter(entries.filter(|&at| rule_at(&rules, at).is_some()).map(|at| (at, at_entry.clone())));
        assert!(pending.len() > 280);
        let mut seen = BTreeSet::new();
        while let Some((address, mut machine)) = pending.pop() {
            let (mnemonic, operands) = &code[&address];
            if !seen.insert(address) {
                continue;
            }
            let rule = rule_at(&rules, address).unwrap();
            assert!(machine.fits(rule), "{flags}: {address:#x} {mnemonic} {operands}: {rule:?}");
            machine.run(mnemonic, operands);
            let is_branch = mnemonic == "b" || ["b.", "cb", "tb"].iter().any(|it| mnemonic.starts_with(it));
            if is_branch && operands.contains("+0x") {
                let target = operands.split(" <").next().unwrap().rsplit(' ').next().unwrap();
                pending.push((hex(target).unwrap(), machine.clone()));
            }
            if !matches!(&**mnemonic, "b" | "ret" | "br") {
                pending.push((address + 4, machine));
            }
        }
        assert!(seen.len() > 8000, "{}", seen.len());
    }
}
