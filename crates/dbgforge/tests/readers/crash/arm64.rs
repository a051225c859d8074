//! A dump as Breakpad writes it on Linux, of the registers and stack that a program reports under QEMU.

use super::{assert_in_order, rust_minidump_s_stack};
use crate::support::{Folder, assert_has};

const BASE: u64 = 0x20_0000;
const BUILD_ID: &[u8] = b"0123456789abcdef";

/// A file that grows at its end.
struct Dump(Vec<u8>);

impl Dump {
    fn new() -> Self {
        Self([b"MDMP".to_vec(), words(&[0xa793, 4, 32, 0, 0, 0, 0]), vec![0; 4 * 12]].concat())
    }

    fn finish(mut self, streams: [(u32, Vec<u8>); 4]) -> Vec<u8> {
        let directory = streams.map(|(kind, location)| [words(&[kind]), location].concat()).concat();
        self.0[32..][..directory.len()].copy_from_slice(&directory);
        self.0
    }

    /// Returns the size and the offset of the parts, as a location descriptor has them.
    fn add(&mut self, parts: &[&[u8]]) -> Vec<u8> {
        let bytes = parts.concat();
        let location = [bytes.len() as u32, self.0.len() as u32].map(u32::to_le_bytes).concat();
        self.0.extend(bytes);
        location
    }
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn minidump(report: &[u8], instruction: u64) -> Vec<u8> {
    let mut dump = Dump::new();
    let context =
        dump.add(&[&words(&[0x40_0007, 0]), &report[..256], &instruction.to_le_bytes(), &report[272..784], &[0; 128]]);
    let stack = dump.add(&[&report[784..]]);
    let name = dump.add(&[&words(&[16]), &Vec::from_iter("/bin/app".encode_utf16().flat_map(u16::to_le_bytes))]);
    let id = dump.add(&[b"LEpB", BUILD_ID]);
    let streams = [
        (3, dump.add(&[&words(&[1, 7, 0, 0, 0, 0, 0]), &report[248..256], &stack, &context])),
        (
            4,
            dump.add(&[
                &words(&[1]),
                &BASE.to_le_bytes(),
                &words(&[0x4_0000, 0, 0]),
                &name[4..],
                &[0; 52],
                &id,
                &[0; 24],
            ]),
        ),
        // SIGSEGV, at 0x10.
        (6, dump.add(&[&words(&[7, 0, 11, 1, 0, 0, 0x10, 0]), &[0; 128], &context])),
        (7, dump.add(&[&words(&[12, 0, 0, 0, 0, 0x8201]), &[0; 32]])),
    ];
    dump.finish(streams)
}

#[test]
fn registers_and_the_link_register_lead_to_the_callers() {
    for level in ["-O0", "-O2"] {
        let folder = Folder::new("crash-arm64");
        folder.take("crash.c report_arm64.s");
        let id = String::from_iter(BUILD_ID.iter().map(|byte| format!("{byte:02x}")));
        let link = format!("-static -nostdlib -fuse-ld=lld -Wl,--build-id=0x{id}");
        folder.run(&format!("clang-22 --target=aarch64-linux-gnu -g {level} {link} crash.c report_arm64.s -o app"));
        let report = folder.command("qemu-aarch64 app").output().unwrap().stdout;
        // As if `report` had returned.
        let returned = u64::from_le_bytes(report[240..248].try_into().unwrap());
        folder.write("app.dmp", minidump(&report, returned));
        folder.run("dbgforge breakpad app --store symbols");
        assert_eq!(rust_minidump_s_stack(&folder, "app.dmp"), ["load", "retry", "main"]);
        assert_in_order(
            &folder.run("dbgforge crash app.dmp"),
            &[
                "SIGSEGV / SEGV_MAPERR at 0x10, in thread 7",
                "#0 parse_header (inlined) at ...crash.c:1",
                "#1 load at ...crash.c:20",
                "path: const char* = 0x... \"maps/e1m1.bin\"",
                "tries: int = 3 ",
                "#2 retry at ...crash.c:27",
                "scale: double = 1.5 ",
                "header: header = {magic = 0, length = 4096, state = LOADING,",
                "#3 main at ...crash.c:34",
                "first: int = 41 ",
            ],
        );
    }
}

#[test]
fn threads_that_share_their_parts_cost_no_more_than_the_file() {
    const THREADS: u32 = 30_000;
    let folder = Folder::new("crash-shared");
    for name_size in [2, 100_000] {
        let mut dump = Dump::new();
        let context = dump.add(&[&words(&[0x40_0007]), &[0; 908]]);
        let name = dump.add(&[&words(&[name_size]), &b"a\0".repeat(name_size as usize / 2)]);
        let list = |entry: &[&[u8]]| {
            let entries = (1..=THREADS).flat_map(|id| [words(&[id]), entry.concat()].concat());
            Vec::from_iter(words(&[THREADS]).into_iter().chain(entries))
        };
        let streams = [
            (3, dump.add(&[&list(&[&[0; 36], &context])])),
            (4, dump.add(&[&words(&[0])])),
            (7, dump.add(&[&words(&[12, 0, 0, 0, 0, 0x8201]), &[0; 32]])),
            (24, dump.add(&[&list(&[&name[4..], &[0; 4]])])),
        ];
        folder.write("app.dmp", dump.finish(streams));
        match name_size {
            2 => assert_eq!(folder.run("dbgforge crash app.dmp").matches("#0 0x0").count(), THREADS as usize),
            _ => assert_has(&folder.fail("dbgforge crash app.dmp", 2), "are far longer than the file"),
        }
    }
}
