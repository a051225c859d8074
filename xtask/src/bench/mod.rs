//! Times dbgforge against LLVM's tools and Sentry's, in runs that take turns.

pub mod crashes;
mod floor;
mod inputs;
pub mod tree;
pub mod windows;

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use self::inputs::{Input, folder};
use crate::shell::{Result, cargo, command, output, root, run};
use crate::tools;

/// How many copies of the generated unit make about 30 MB.
const COPIES: usize = 9;

#[derive(Clone, Copy)]
struct Measure {
    seconds: f64,
    megabytes: f64,
}

/// Each run starts as the first would, with no output to replace.
fn remove_outputs() {
    for extension in ["dll", "pdb", "gsym", "symcache", "debug", "sym"] {
        drop(fs::remove_file(folder().join("output").with_extension(extension)));
    }
}

/// `dbgforge` is the release build, and `symcache` the script. Standard input is the file `addresses`, if there is one.
fn measure(words: &str) -> Result<Measure> {
    remove_outputs();
    let (program, arguments) = words.split_once(' ').unwrap_or((words, ""));
    let mut timed = command("/usr/bin/time --format=%M --output=memory");
    timed.current_dir(folder()).env("DEBUGINFOD_URLS", "").stdout(Stdio::null());
    match program {
        "dbgforge" => timed.arg(root().join("target/release/dbgforge")),
        "symcache" => {
            timed.env("PYTHONPATH", tools::folder().join("symbolic")).stdout(File::create(folder().join("seconds"))?);
            timed.arg("python3").arg(root().join("xtask/symcache.py"))
        }
        _ => timed.arg(program),
    };
    timed.args(arguments.split(' '));
    timed.stdin(File::open(folder().join("addresses")).map_or_else(|_| Stdio::null(), Stdio::from));
    let start = Instant::now();
    run(&mut timed)?;
    let seconds = if program == "symcache" { number_in("seconds")? } else { start.elapsed().as_secs_f64() };
    Ok(Measure { seconds, megabytes: number_in("memory")? / 1024.0 })
}

fn number_in(file: &str) -> Result<f64> {
    Ok(fs::read_to_string(folder().join(file))?.trim().parse()?)
}

/// Rounds in which each of some commands runs once.
struct Rounds(Vec<Vec<Measure>>);

impl Rounds {
    fn run(count: usize, commands: &[&str]) -> Result<Self> {
        (0..count).map(|_| commands.iter().map(|words| measure(words)).collect()).collect::<Result<_>>().map(Self)
    }

    fn median(&self, value: impl Fn(&[Measure]) -> f64) -> f64 {
        median(self.0.iter().map(|round| value(round)).collect())
    }

    /// The columns that compare the first two commands.
    fn columns(&self) -> String {
        let [ours, theirs] = [0, 1].map(|index| self.median(|round| round[index].seconds));
        let [our_memory, their_memory] = [0, 1].map(|index| self.median(|round| round[index].megabytes));
        let ratio = self.median(|round| round[0].seconds / round[1].seconds);
        format!("{ours:.3} s | {theirs:.3} s | {ratio:.2} | {our_memory:.0} MB | {their_memory:.0} MB")
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// With `has_huge`, also an input of over 2 GB.
pub fn conversions(has_huge: bool) -> Result<()> {
    fs::create_dir_all(folder())?;
    let mut all = inputs::real()?;
    for factor in [1, 10].into_iter().chain(has_huge.then_some(70)) {
        all.push(inputs::generated(factor * COPIES)?);
    }
    println!("| Input | Size | dbgforge | gsymutil | Ratio | Memory | gsymutil's | symbolic | Ratio |");
    println!("|---|---|---|---|---|---|---|---|---|");
    let details = all.iter().map(convert).collect::<Result<Vec<_>>>()?;
    println!(
        "\n| Input | PDB | Floor | Gain of 2 threads | Serial | Memory with `--verify` |\n|---|---|---|---|---|---|"
    );
    details.iter().for_each(|row| println!("{row}"));
    Ok(())
}

/// From a PDB of Microsoft's compiler, and from a large one of ours.
pub fn to_dwarf() -> Result<()> {
    fs::create_dir_all(folder())?;
    for file in ["python313.dll", "python313.pdb"] {
        fs::copy(tools::folder().join("msvc-python/python").join(file), folder().join(file))?;
    }
    let large = inputs::generated(11 * COPIES)?.path;
    measure(&format!("dbgforge pdb {} --strip --image-out large.dll", large.strip_prefix(folder())?.display()))?;
    println!(
        "\n| PDB | Size | dbgforge | llvm-pdbutil | Ratio | Memory | llvm-pdbutil's |\n|---|---|---|---|---|---|---|"
    );
    for (name, count) in [("python313", 21), ("large", 3)] {
        let ours = format!("dbgforge dwarf {name}.dll -o output.debug");
        let rounds = Rounds::run(count, &[&ours, &format!("llvm-pdbutil-22 dump --symbols --types -l {name}.pdb")])?;
        let size = fs::metadata(folder().join(name).with_extension("pdb"))?.len();
        println!("| {name}.pdb | {} MB | {} |", size >> 20, rounds.columns());
    }
    Ok(())
}

pub fn other_jobs() -> Result<()> {
    fs::create_dir_all(folder())?;
    println!(
        "\n| Input | dbgforge | llvm-symbolizer | Ratio | Memory | llvm-symbolizer's |\n|---|---|---|---|---|---|"
    );
    look_up(&inputs::libstdcxx())?;
    diff_statics()?;
    run(&mut cargo("bench --quiet --locked --bench builder"))
}

/// Prints the input's row of the first table, and returns that of the second.
fn convert(Input { name, path }: &Input) -> Result<String> {
    let input = folder().join("input.dll");
    let size = fs::metadata(path)?.len();
    drop(fs::remove_file(&input));
    fs::hard_link(path, &input).or_else(|_| fs::copy(path, &input).map(drop))?;
    let ours = |threads| format!("dbgforge pdb input.dll --image-out output.dll -j {threads}");
    let count = match size >> 20 {
        ..100 => 21,
        100..1000 => 7,
        _ => 3,
    };
    let gsymutil = "llvm-gsymutil-22 --quiet --num-threads=2 --convert input.dll -o output.gsym";
    let rounds = Rounds::run(count, &[&ours(2), gsymutil, &ours(1)])?;
    let with_symbolic = Rounds::run(count.div_ceil(7), &[&ours(2), "symcache input.dll output.symcache"])?;
    let symbolic = with_symbolic.median(|round| round[1].seconds);
    let ratio = with_symbolic.median(|round| round[0].seconds / round[1].seconds);
    println!("| {name} | {} MB | {} | {symbolic:.3} s | {ratio:.2} |", size >> 20, rounds.columns());

    let verified = measure(&format!("{} --verify", ours(2)))?.megabytes;
    let pdb_size = fs::metadata(folder().join("output.pdb"))?.len();
    let floors = (0..3).map(|_| floor::measure(&input, &folder().join("output.floor"), size + pdb_size));
    let floor = median(floors.collect::<Result<_>>()?);
    let gain = rounds.median(|round| round[2].seconds / round[0].seconds);
    let serial = 100.0 * median((0..count).map(|_| serial_share(&ours(2))).collect::<Result<_>>()?);
    Ok(format!("| {name} | {} MB | {floor:.3} s | {gain:.2} | {serial:.0}% | {verified:.0} MB |", pdb_size >> 20))
}

/// The time for which one of two threads had nothing to do, as a share of the time that both worked.
fn serial_share(words: &str) -> Result<f64> {
    remove_outputs();
    let mut timed = std::process::Command::new(root().join("target/release/dbgforge"));
    let times = timed.args(words.split(' ').skip(1)).arg("--time").current_dir(folder()).output()?.stderr;
    let times = String::from_utf8(times)?;
    let total: Vec<_> = times.lines().last().unwrap_or_default().split_whitespace().collect();
    let [wall, "ms", processor, ..] = total[..] else { return Err(format!("no times in: {times}").into()) };
    Ok(2.0 * wall.parse::<f64>()? / processor.parse::<f64>()? - 1.0)
}

/// Looks up 100,000 instructions, in no order, in the DWARF and in the PDB.
fn look_up(image: &Path) -> Result<()> {
    const COUNT: usize = 100_000;
    fs::copy(image, folder().join("dwarf.dll"))?;
    measure("dbgforge pdb dwarf.dll --strip --image-out stripped.dll")?;
    let listing = output(command("llvm-objdump-22 -d --no-show-raw-insn").arg(image));
    let mut addresses: Vec<_> =
        listing.lines().filter(|line| line.contains('\t')).skip(1).filter_map(|line| line.split_once(':')).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut addresses);
    let addresses = addresses.iter().take(COUNT).map(|(address, _)| format!("0x{}\n", address.trim()));
    fs::write(folder().join("addresses"), addresses.collect::<String>())?;
    for (name, file) in [("DWARF", "dwarf.dll"), ("PDB", "stripped.dll")] {
        let rounds =
            Rounds::run(5, &[&format!("dbgforge lookup {file}"), &format!("llvm-symbolizer-22 --obj={file}")])?;
        println!("| libstdc++-6.dll, {name} | {} |", rounds.columns());
    }
    Ok(fs::remove_file(folder().join("addresses"))?)
}

/// How `diff` grows with the number of units that each have a static of one name.
fn diff_statics() -> Result<()> {
    let mut commands = Vec::new();
    for units in [70_000, 7_000] {
        let image = inputs::statics(units)?;
        measure(&format!("dbgforge pdb {image}"))?;
        commands.push(format!("dbgforge diff {image} {}", image.replace(".dll", ".pdb")));
    }
    let rounds = Rounds::run(9, &[&commands[0], &commands[1]])?;
    println!("\n| diff | 70,000 units | 7,000 units | Ratio | Memory | For 7,000 |\n|---|---|---|---|---|---|");
    println!("| Statics of one name | {} |", rounds.columns());
    Ok(())
}
