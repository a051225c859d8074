//! `cargo xtask`: the project's chores.

mod bench;
mod c_api;
mod fuzz;
mod python;
mod shell;
mod tools;

use std::process::ExitCode;

use shell::{Result, cargo, run};

const USAGE: &str = "\
cargo xtask test               install missing tools, then run the linters and every test
cargo xtask python             only the Python package: build its wheel, then run ruff, mypy and pytest
cargo xtask tools              only install the outside readers and compilers
cargo xtask fuzz N [TARGET...] run these fuzz targets, or all, for N seconds, by default 900
cargo xtask bench [JOB]        time every job, or only pdb, dwarf, crash or jit, against its peers; --huge adds an input of over 2 GB
cargo xtask install-c PREFIX   build the C library, and put it and its header under PREFIX; --debug builds it unoptimised
cargo xtask header             make the C header anew";

fn main() -> ExitCode {
    let has_flag = |flag| std::env::args().any(|word| word == flag);
    let result = match std::env::args().nth(1).as_deref() {
        Some("test") => test(),
        Some("tools") => tools::install(),
        Some("bench") => {
            bench(has_flag("--huge"), ["pdb", "dwarf", "crash", "jit"].into_iter().find(|&job| has_flag(job)))
        }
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

fn bench(has_huge: bool, only: Option<&str>) -> Result<()> {
    tools::install()?;
    if matches!(only, None | Some("pdb")) {
        bench::conversions(has_huge)?;
    }
    if matches!(only, None | Some("dwarf")) {
        bench::to_dwarf()?;
    }
    if matches!(only, None | Some("crash")) {
        bench::crashes::time()?;
    }
    if matches!(only, None | Some("jit")) {
        bench::windows::time()?;
    }
    if only.is_some() {
        return Ok(());
    }
    bench::other_jobs()?;
    python::bench()
}

fn test() -> Result<()> {
    // Installing mostly waits for downloads.
    let installing = std::thread::spawn(|| tools::install().map_err(|error| error.to_string()));
    let checked = check_without_tools();
    installing.join().map_err(|_| "installing the tools has panicked")??;
    checked?;
    run(&mut cargo("test --locked --package dbgforge --test readers"))?;
    python::test()
}

fn check_without_tools() -> Result<()> {
    c_api::check_header()?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo("clippy --locked --workspace --all-targets --test readers -- -D warnings"))?;
    for features in ["", "--features jobs"] {
        run(&mut cargo(&format!(
            "clippy --locked --package dbgforge --no-default-features {features} -- -D warnings"
        )))?;
    }
    run(&mut cargo(&format!("test --locked --package dbgforge --lib {}", shell::UNOPTIMISED)))?;
    run(&mut cargo("test --locked --package dbgforge --test sample --examples"))?;
    run(&mut cargo("test --locked --package dbgforge --doc"))
}
