//! Times dbgforge against LLVM's tools, in runs that take turns.

mod floor;
mod inputs;

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use self::inputs::{Input, folder};
use crate::shell::{Result, cargo, command, output, root, run};

/// How many copies of the generated unit make about 30 MB.
const COPIES: usize = 9;

#[derive(Clone, Copy)]
struct Measure {
    seconds: f64,
    megabytes: f64,
}

/// `dbgforge` is the release build. Standard input is the file `addresses`, if there is one.
fn measure(words: &str) -> Result<Measure> {
    // Each run starts as the first would, with no output to replace.
    ["output.dll", "output.pdb", "output.gsym"].into_iter().for_each(|name| drop(fs::remove_file(folder().join(name))));
    let (program, arguments) = words.split_once(' ').unwrap_or((words, ""));
    let mut timed = command("/usr/bin/time --format=%M --output=memory");
    timed.arg(if program == "dbgforge" { root().join("target/release/dbgforge") } else { program.into() });
    timed.args(arguments.split(' ')).current_dir(folder()).env("DEBUGINFOD_URLS", "").stdout(Stdio::null());
    timed.stdin(File::open(folder().join("addresses")).map_or_else(|_| Stdio::null(), Stdio::from));
    let start = Instant::now();
    run(&mut timed)?;
    let seconds = start.elapsed().as_secs_f64();
    Ok(Measure { seconds, megabytes: fs::read_to_string(folder().join("memory"))?.trim().parse::<f64>()? / 1024.0 })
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
pub fn run_all(has_huge: bool) -> Result<()> {
    run(&mut cargo("build --release --locked"))?;
    fs::create_dir_all(folder())?;
    let mut all = inputs::real()?;
    for factor in [1, 10].into_iter().chain(has_huge.then_some(70)) {
        all.push(inputs::generated(factor * COPIES)?);
    }
    println!("| Input | Size | dbgforge | gsymutil | Ratio | Memory | gsymutil's | PDB | Floor | Gain of 2 threads |");
    println!("|---|---|---|---|---|---|---|---|---|---|");
    all.iter().try_for_each(convert)?;
    println!(
        "\n| Input | dbgforge | llvm-symbolizer | Ratio | Memory | llvm-symbolizer's |\n|---|---|---|---|---|---|"
    );
    look_up(&inputs::libstdcxx())?;
    diff_statics()?;
    run(&mut cargo("bench --quiet --locked --bench builder"))
}

fn convert(Input { name, path }: &Input) -> Result<()> {
    let input = folder().join("input.dll");
    let size = fs::metadata(path)?.len();
    drop(fs::remove_file(&input));
    fs::hard_link(path, &input).or_else(|_| fs::copy(path, &input).map(drop))?;
    let ours = |threads| format!("dbgforge pdb input.dll --image-out output.dll -j {threads}");
    let commands = [&ours(2), "llvm-gsymutil-22 --quiet --num-threads=2 --convert input.dll -o output.gsym", &ours(1)];
    let rounds = Rounds::run(
        if size < 100 << 20 {
            21
        } else if size < 1 << 30 {
            9
        } else {
            3
        },
        &commands,
    )?;
    let pdb_size = fs::metadata(folder().join("output.pdb"))?.len();
    let floors = (0..3).map(|_| floor::measure(&input, &folder().join("output.floor"), size + pdb_size));
    let floor = median(floors.collect::<Result<_>>()?);
    let gain = rounds.median(|round| round[2].seconds / round[0].seconds);
    println!(
        "| {name} | {} MB | {} | {} MB | {floor:.3} s | {gain:.2} |",
        size >> 20,
        rounds.columns(),
        pdb_size >> 20
    );
    Ok(())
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
