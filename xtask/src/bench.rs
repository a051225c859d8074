//! Times `dbgforge pdb` against `llvm-gsymutil --convert`, in pairs of runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::shell::{Result, cargo, command, output, root, run};

const PAIRS: usize = 11;

struct Measure {
    seconds: f64,
    megabytes: f64,
}

fn measure(folder: &Path, program: &Path, arguments: &str) -> Result<Measure> {
    let mut timed = command("/usr/bin/time --format=%M --output=memory");
    timed.current_dir(folder).arg(program).args(arguments.split(' ')).stdout(std::process::Stdio::null());
    let start = Instant::now();
    run(&mut timed)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Measure { seconds, megabytes: fs::read_to_string(folder.join("memory"))?.trim().parse::<f64>()? / 1024.0 })
}

fn median(pairs: &[(Measure, Measure)], value: impl Fn(&(Measure, Measure)) -> f64) -> f64 {
    let mut values: Vec<f64> = pairs.iter().map(value).collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn run_all() -> Result<()> {
    run(&mut cargo("build --release --locked"))?;
    let (folder, dbgforge) = (root().join("target/bench"), root().join("target/release/dbgforge"));
    fs::create_dir_all(&folder)?;
    let inputs: [PathBuf; 2] = [
        output(&mut command("x86_64-w64-mingw32-gcc-win32 -print-file-name=libstdc++-6.dll")).into(),
        "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/mshtml.dll".into(),
    ];
    println!("| Input | Size | dbgforge | gsymutil | Time ratio | Peak memory, dbgforge | gsymutil | PDB |");
    println!("|---|---|---|---|---|---|---|---|");
    for input in inputs {
        let size = fs::copy(&input, folder.join("input.dll"))?;
        let pair = |_| {
            let ours = measure(&folder, &dbgforge, "pdb input.dll --image-out output.dll")?;
            Ok((ours, measure(&folder, Path::new("llvm-gsymutil-22"), "--quiet --convert input.dll -o output.gsym")?))
        };
        let pairs = (0..PAIRS).map(pair).collect::<Result<Vec<_>>>()?;
        println!(
            "| {} | {} MB | {:.2} s | {:.2} s | {:.2} | {:.0} MB | {:.0} MB | {} MB |",
            input.file_name().unwrap_or_default().display(),
            size >> 20,
            median(&pairs, |pair| pair.0.seconds),
            median(&pairs, |pair| pair.1.seconds),
            median(&pairs, |pair| pair.0.seconds / pair.1.seconds),
            median(&pairs, |pair| pair.0.megabytes),
            median(&pairs, |pair| pair.1.megabytes),
            fs::metadata(folder.join("output.pdb"))?.len() >> 20,
        );
    }
    Ok(())
}
