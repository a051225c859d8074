//! Runs the fuzz targets side by side, from seeds that are built here. It needs nightly Rust and cargo-fuzz.

use std::fs;
use std::path::Path;

use crate::shell::{Result, cargo, command, root, run};

const TARGETS: [&str; 10] = ["image", "object", "pdb", "json", "emit", "repair", "gpu", "dwarf", "companion", "crash"];
const PROGRAMS: &str = "crates/dbgforge/tests/readers/programs";

fn make_gpu_seeds() -> Result<()> {
    let cuda =
        "clang-22 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -S";
    let hip = "clang-22 -x hip -nogpuinc -nogpulib --offload-arch=gfx1100 --cuda-device-only -g -O1 -c";
    let tools = "target/tools";
    let corpus = "fuzz/corpus/gpu";
    [
        format!("{cuda} -g -O2 --cuda-noopt-device-debug -fno-verbose-asm {PROGRAMS}/kernels.cu -o {corpus}/clang"),
        format!("cargo run -q -- emit -q examples/kernel.json --into examples/kernel.ptx -o {corpus}/inlined"),
        format!("env {tools}/cuda-13/nvidia/cu13/bin/ptxas -arch=sm_80 -g {corpus}/inlined -o {corpus}/cubin"),
        format!(
            "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -g -O2 -c {PROGRAMS}/kernels.cl -o {corpus}/amd"
        ),
        format!(
            "env {tools}/cuda-13/nvidia/cu13/bin/nvcc -arch=sm_80 -G -fatbin {PROGRAMS}/everyday.cu -o {corpus}/fat"
        ),
        format!("{hip} {PROGRAMS}/everyday.hip -o {corpus}/bundle"),
        format!("{hip} --offload-compress {PROGRAMS}/everyday.hip -o {corpus}/compressed"),
        format!("env {tools}/spirv/env/bin/glslang -V -gVS {PROGRAMS}/shaders/lit.frag -o {corpus}/described"),
        format!("env {tools}/spirv/env/bin/glslang -V -g {PROGRAMS}/shaders/lit.frag -o {corpus}/lines"),
        format!("env {tools}/spirv/env/bin/spirv-opt -O {corpus}/described -o {corpus}/optimized"),
    ]
    .iter()
    .try_for_each(|words| run(&mut command(words)))
}

fn make_seeds() -> Result<()> {
    TARGETS.iter().try_for_each(|target| fs::create_dir_all(root().join("fuzz/corpus").join(target)))?;
    for (seed, target) in [
        ("examples/hello.exe", "image"),
        ("examples/model.json", "json"),
        ("examples/scale.json", "json"),
        ("examples/scale.json", "emit"),
        ("crates/dbgforge/tests/models/version-1.json", "emit"),
        ("crates/dbgforge/tests/models/version-1.json", "json"),
    ] {
        fs::copy(
            root().join(seed),
            root().join("fuzz/corpus").join(target).join(Path::new(seed).file_name().unwrap_or_default()),
        )?;
    }
    let bare = "-O2 -fno-asynchronous-unwind-tables -c";
    run(&mut command(&format!(
        "x86_64-w64-mingw32-gcc-win32 {bare} -g {PROGRAMS}/frames.c -o fuzz/corpus/repair/gcc"
    )))?;
    run(&mut command(&format!("x86_64-w64-mingw32-as {PROGRAMS}/frames.s -o fuzz/corpus/repair/by-hand")))?;
    run(&mut command(&format!(
        "clang++-22 --target=x86_64-windows-msvc -w {bare} -O0 {PROGRAMS}/freestanding.cpp -o fuzz/corpus/repair/msvc"
    )))?;
    run(&mut command(
        "llvm-lib-22 fuzz/corpus/repair/by-hand fuzz/corpus/repair/msvc /out:fuzz/corpus/repair/library",
    ))?;
    let link = "-nostdlib -fuse-ld=lld -Wl,--unresolved-symbols=ignore-all";
    for (number, source) in ["freestanding.c", "freestanding.cpp"].iter().enumerate() {
        let clang = |words: String| run(&mut command(&format!("clang-22 -w -O2 {PROGRAMS}/{source} {words}")));
        for (name, flags) in [
            ("elf", "--target=x86_64-linux-gnu -g -DTHREADS"),
            ("zlib", "--target=aarch64-linux-gnu -gdwarf-4 -gz"),
            ("macho", "--target=arm64-apple-macos11 -g"),
            ("coff", "--target=x86_64-w64-mingw32 -g"),
            ("x64", "--target=x86_64-w64-mingw32 -g -gcodeview"),
            ("x86", "--target=i686-w64-mingw32 -g -gcodeview"),
        ] {
            for target in ["object", "emit"] {
                clang(format!("{flags} -c -o fuzz/corpus/{target}/{name}-{number}"))?;
            }
        }
        clang(format!("-g {link} -Wl,-e,start -o fuzz/corpus/object/linked-{number}"))?;
        for (processor, entry, form) in [("x86_64", "start", "-gdwarf-5"), ("i686", "_start", "-gdwarf-4")] {
            let pdb = format!("-gcodeview -Wl,--pdb=fuzz/corpus/pdb/{processor}-{number}.pdb");
            let image = format!("-Wl,-e,{entry} -o fuzz/corpus/image/{processor}-{number}.exe");
            clang(format!("--target={processor}-w64-mingw32 -g {form} -nostdlib -fuse-ld=lld {pdb} {image}"))?;
        }
    }
    Ok(())
}

/// Files as distributions ship them, and the seeds that are two files in a row.
fn make_shipped_seeds() -> Result<()> {
    let folder = tempfile::tempdir()?;
    fs::copy(root().join(PROGRAMS).join("freestanding.c"), folder.path().join("a.c"))?;
    for words in [
        "clang-22 -g -O2 -gsplit-dwarf -fdebug-types-section -x c++ -w -c a.c -o split.o",
        "ld.lld-22 split.o -o split",
        "llvm-dwp-22 split.dwo -o package",
        "gcc -g -O2 -nostdlib -e start a.c -o one",
        "objcopy --only-keep-debug one mini",
        "xz mini",
        "objcopy --strip-all --add-section .gnu_debugdata=mini.xz one stripped",
        "cp one two",
        "dwz -m input.dwp one two",
        "mv input.dwp supplement",
        "clang-22 --target=arm64-apple-macos11 -g -O2 -c a.c -o input.dwp",
        "ld64.lld-22 -arch arm64 -platform_version macos 11 11 -e _start input.dwp -o mapped",
        "clang-22 --target=x86_64-apple-macos11 -g -O2 -c a.c -o intel.o",
        "llvm-lipo-22 -create intel.o input.dwp -output universal",
        "clang-22 --target=riscv64-linux-gnu -g -O2 -c a.c -o risc-v.o",
        "llvm-ar-22 rcS archive risc-v.o split.o",
        "clang-22 --target=wasm32 -g -O2 -nostdlib -Wl,--entry,start a.c -o wasm",
    ] {
        run(command(words).current_dir(folder.path()))?;
    }
    let corpus = root().join("fuzz/corpus");
    let join = |first: &Path, second: &Path| Result::Ok([fs::read(first)?, fs::read(second)?].concat());
    for name in ["stripped", "universal", "archive", "wasm"] {
        fs::copy(folder.path().join(name), corpus.join("object").join(name))?;
    }
    for (program, companion) in [("split", "package"), ("one", "supplement"), ("mapped", "input.dwp")] {
        let both = join(&folder.path().join(program), &folder.path().join(companion))?;
        fs::write(corpus.join("companion").join(program), both)?;
    }
    for name in ["x86_64-0", "x86_64-1", "i686-0", "i686-1"] {
        let mut both = join(&corpus.join(format!("image/{name}.exe")), &corpus.join(format!("pdb/{name}.pdb")))?;
        fs::write(corpus.join("dwarf").join(name), &both)?;
        // Locals of Microsoft's compiler take a path of their own.
        for start in Vec::from_iter(memchr::memmem::find_iter(&both, b"Debian clang ")) {
            both[start..][..13].copy_from_slice(b"Microsoft (R)");
        }
        fs::write(corpus.join(format!("dwarf/{name}-msvc")), both)?;
    }
    for name in ["run_code_on_dllmain_x86", "run_code_on_dllmain_amd64"] {
        let file = crate::tools::folder().join("msvc-debugpy").join(name);
        fs::write(corpus.join("dwarf").join(name), join(&file.with_extension("dll"), &file.with_extension("pdb"))?)?;
    }
    Ok(())
}

/// Each is a dump, and then its program.
fn make_crash_seeds() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for processor in ["x86_64", "i686"] {
        let mut gcc = command(&format!(
            "{processor}-w64-mingw32-gcc-win32 -g -O2 {PROGRAMS}/crash.c {PROGRAMS}/dumper.c -ldbghelp -o"
        ));
        run(gcc.arg(folder.path().join("app.exe")))?;
        crate::shell::crash_under_wine(&folder.path().join("app.exe"))?;
        let both = [fs::read(folder.path().join("app.dmp"))?, fs::read(folder.path().join("app.exe"))?].concat();
        fs::write(root().join("fuzz/corpus/crash").join(processor), both)?;
    }
    Ok(())
}

/// Without `only`, every target runs.
pub fn run_all(seconds: &str, only: &[String]) -> Result<()> {
    let targets = if only.is_empty() { TARGETS.into() } else { Vec::from_iter(only.iter().map(String::as_str)) };
    crate::tools::install().and_then(|()| make_seeds()).and_then(|()| make_gpu_seeds())?;
    make_shipped_seeds()?;
    make_crash_seeds()?;
    // There is no unsafe code for a sanitizer to watch, and overflow checks are what finds faults.
    let fuzz = |words: String| {
        let mut fuzz = cargo(&format!("+nightly fuzz {words}"));
        fuzz.env("CARGO_PROFILE_RELEASE_LTO", "false").env("RAYON_NUM_THREADS", "1");
        fuzz
    };
    let flags = "--sanitizer none --debug-assertions --codegen-units 16 --no-trace-compares";
    run(&mut fuzz(format!("build {flags}")))?;
    let limits = format!("-max_total_time={seconds} -timeout=5 -rss_limit_mb=1024 -verbosity=0");
    let start = |&target: &&str| {
        let length = if matches!(target, "dwarf" | "crash") { 1_200_000 } else { 100_000 };
        fuzz(format!("run {flags} {target} -- {limits} -max_len={length} -print_final_stats=1")).spawn()
    };
    let runs: Vec<_> = targets.iter().map(start).collect();
    for (target, status) in targets.iter().zip(Vec::from_iter(runs.into_iter().map(|run| run?.wait()))) {
        status?.success().then_some(()).ok_or(format!("the target {target} failed; its input is in fuzz/artifacts"))?;
    }
    Ok(())
}
