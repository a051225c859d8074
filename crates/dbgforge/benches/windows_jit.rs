//! Announces a module of one small function to Windows. The peers are the system's own calls for the same.

#[cfg(all(windows, target_arch = "x86_64"))]
mod on_windows {
    // The peer is the system's C interface.
    #![allow(unsafe_code)]

    use std::hint::black_box;
    use std::time::Instant;

    use dbgforge::codegen::jit::FunctionTable;
    use dbgforge::codegen::*;
    use windows_sys::Win32::System::Diagnostics::Debug::{RtlAddFunctionTable, RtlDeleteFunctionTable};

    /// push rbx; sub rsp, 32; mov ebx, edx; call rcx; add eax, ebx; add rsp, 32; pop rbx; ret
    const CODE: &[u8] = b"\x53\x48\x83\xec\x20\x89\xd3\xff\xd1\x01\xd8\x48\x83\xc4\x20\x5b\xc3";
    const SIZE: u32 = CODE.len() as u32;

    fn model() -> Model {
        let mut builder = Builder::new(Architecture::X64, Platform::Windows, Mode::Full);
        builder.unit("a.toy", "C:\\src", "toy", Language::Other);
        let file = builder.file("a.toy", None);
        let at = |line| SourceLine { file, line, column: 0 };
        let int = builder.primitive("int", Encoding::Signed, 4);
        let pointer = builder.pointer(TypeId::VOID);
        let signature = builder.signature(int, &[pointer, int]);
        let work = builder.subprogram("work", signature, at(1));
        builder.begin_function(work, "work", 0..SIZE);
        builder.machine_code(CODE);
        builder.steps(&[(1, Step::Push(Register(3))), (5, Step::Allocate(32))]);
        builder.convention(&Convention::native(Architecture::X64, Platform::Windows), 7);
        builder.parameter("callback", pointer);
        builder.parameter("n", int);
        for (line, offset) in (1..).zip([0, 5, 9]) {
            builder.line(offset, at(line));
        }
        builder.end_function();
        builder.finish().unwrap()
    }

    /// In microseconds.
    fn time(count: u32, job: &dyn Fn(u32)) -> f64 {
        let start = Instant::now();
        (0..count).for_each(job);
        start.elapsed().as_secs_f64() * 1e6 / f64::from(count)
    }

    fn compare(name: &str, count: u32, ours: &dyn Fn(u32), peer: &dyn Fn(u32)) {
        let round = |_| (time(count, ours), time(count, peer));
        let rounds: Vec<_> = (0..7).map(round).map(|(ours, theirs)| [ours, theirs, ours / theirs]).collect();
        let [ours, theirs, ratio] = [0, 1, 2].map(|column| {
            let mut values: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        });
        println!("| {name} | {ours:.1} µs | {theirs:.1} µs | {ratio:.2} |");
    }

    pub fn main() {
        let model = model();
        let memory = vec![0u8; 4096];
        let address = memory.as_ptr().addr() as u64;
        println!("| Job | dbgforge | Peer | Ratio |\n|---|---|---|---|");

        let bare = |_| {
            black_box(model.write_unwind_tables().unwrap());
            let entry = [0, SIZE, 64];
            // SAFETY: the entry stays until it is deleted, and nothing runs at its address.
            unsafe {
                RtlAddFunctionTable(entry.as_ptr().cast(), 1, address);
                RtlDeleteFunctionTable(entry.as_ptr().cast());
            }
        };
        compare(
            "Register and withdraw",
            20_000,
            &|_| drop(FunctionTable::new(&model, |_| Some(address)).unwrap()),
            &bare,
        );

        let folder = tempfile::tempdir().unwrap();
        let write = |number: u32, image: &Image| {
            std::fs::write(folder.path().join(format!("{number}.dll")), &image.dll).unwrap();
            std::fs::write(folder.path().join(format!("{number}.pdb")), &image.pdb).unwrap();
        };
        let make = || model.image("a.dll", |_| None).unwrap();
        let made = make();
        compare("Make and write a DLL and PDB", 200, &|number| write(number, &make()), &|number| write(number, &made));
    }
}

fn main() {
    #[cfg(all(windows, target_arch = "x86_64"))]
    on_windows::main();
}
