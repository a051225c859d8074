//! `cargo xtask`: the project's chores.
// Some helpers serve only the benchmark.
#![cfg_attr(not(feature = "bench"), allow(dead_code))]

#[cfg(feature = "bench")]
mod bench;
mod c_api;
mod checks;
mod fuzz;
mod packages;
mod python;
mod shell;
mod tools;

use std::process::ExitCode;

use shell::Result;

const USAGE: &str = "\
cargo xtask test               install missing tools, then run the linters and every test
cargo xtask python             only the Python package: build its wheel, then run ruff, mypy and pytest
cargo xtask packages           install the command outside the checkout, by cargo and by pip, and convert the sample
cargo xtask tools              only install the outside readers and compilers
cargo xtask fuzz N [TARGET...] run these fuzz targets, or all, for N seconds, by default 900
cargo xtask bench [JOB]        time every job, or only pdb, tree, dwarf, crash, jit, other or python, against its peers; --huge adds an input of over 2 GB
cargo xtask install-c PREFIX   build the C library, and put it and its header under PREFIX; --debug builds it unoptimised
cargo xtask header             make the C header anew";

fn main() -> ExitCode {
    let has_flag = |flag| std::env::args().any(|word| word == flag);
    let result = match std::env::args().nth(1).as_deref() {
        Some("test") => checks::run_all(),
        Some("packages") => tools::install().and_then(|()| packages::test()),
        Some("tools") => tools::install(),
        Some("bench") => bench(&Vec::from_iter(std::env::args().skip(2))),
        Some("python") => tools::install().and_then(|()| python::test()),
        Some("fuzz") => fuzz::run_all(
            &std::env::args().nth(2).unwrap_or_else(|| "900".to_owned()),
            &Vec::from_iter(std::env::args().skip(3)),
        ),
        Some("header") => c_api::write_header(),
        Some("install-c") => match std::env::args().nth(2).filter(|prefix| !prefix.starts_with('-')) {
            Some(prefix) => c_api::install(prefix.as_ref(), has_flag("--debug")),
            None => Err(USAGE.into()),
        },
        _ => Err(USAGE.into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The benchmark's floor must run at full speed, and the other chores should not wait for that build.
#[cfg(not(feature = "bench"))]
fn bench(arguments: &[String]) -> Result<()> {
    let again = "run --quiet --locked --package xtask --features bench --profile floor -- bench";
    shell::run(shell::cargo(again).args(arguments))
}

#[cfg(feature = "bench")]
fn bench(arguments: &[String]) -> Result<()> {
    let has_huge = arguments.iter().any(|word| word == "--huge");
    let jobs: [(&str, &dyn Fn() -> Result<()>); 7] = [
        ("pdb", &|| bench::conversions(has_huge)),
        ("tree", &bench::tree::time),
        ("dwarf", &bench::to_dwarf),
        ("crash", &bench::crashes::time),
        ("jit", &bench::windows::time),
        ("other", &bench::other_jobs),
        ("python", &python::bench),
    ];
    let chosen = Vec::from_iter(arguments.iter().map(String::as_str).filter(|&word| word != "--huge"));
    if chosen.iter().any(|word| jobs.iter().all(|(name, _)| name != word)) {
        return Err(USAGE.into());
    }
    tools::install()?;
    shell::run(&mut shell::cargo("build --release --locked"))?;
    jobs.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name)).try_for_each(|(_, run)| run())
}
