//! `cargo xtask test`: the linters and every test.

use std::process::Command;
use std::thread::ScopedJoinHandle;
use std::time::Instant;

use crate::shell::{Result, cargo, command, root, run};
use crate::{c_api, tools};

const TEST: &str = "test --locked --profile readers --package dbgforge";

/// Much of a build has work for only one core, so two chains of steps run side by side.
pub fn run_all() -> Result<()> {
    let start = Instant::now();
    c_api::check_header()?;
    run(&mut cargo("fmt --all --check"))?;
    side_by_side(check_with_rust_alone, tools::install)?;
    // Many tests wait for Wine or a debugger, and leave their core idle meanwhile.
    let threads = std::thread::available_parallelism()?.get() + 1;
    side_by_side(
        || run(&mut cargo(&format!("{TEST} --test sample --test readers --no-fail-fast -- --test-threads={threads}"))),
        || {
            quietly(&mut clippy("--workspace --all-targets --test readers --features xtask/bench"))?;
            quietly(command("env").arg(std::env::current_exe()?).arg("python"))?;
            quietly(&mut check_for_macos()?)
        },
    )?;
    eprintln!("All checks have passed in {} s.", start.elapsed().as_secs());
    Ok(())
}

/// What can be done while the tools are installed.
fn check_with_rust_alone() -> Result<()> {
    quietly(&mut cargo(&format!("{TEST} --test sample --test readers --no-run")))?;
    // These take less time to run than to optimise.
    quietly(&mut cargo(&format!("{TEST} --lib --config=profile.readers.package.dbgforge.opt-level=0")))?;
    quietly(&mut cargo(&format!("{TEST} --doc")))?;
    for features in ["", "jobs", "basic-cli"] {
        quietly(&mut clippy(&format!("--package dbgforge --no-default-features --features={features}")))?;
    }
    Ok(())
}

fn clippy(selection: &str) -> Command {
    let mut clippy = cargo(&format!("clippy --locked {selection} -- -D warnings"));
    // Clippy links nothing, so libFuzzer need not be built.
    clippy.env("CUSTOM_LIBFUZZER_PATH", "./libunused.a");
    clippy
}

/// It uses the oldest Rust that the project supports, and so checks that too.
fn check_for_macos() -> Result<Command> {
    let mut check = tools::oldest_cargo()?;
    check.args("check --locked --package dbgforge --features jit -Zbuild-std --target aarch64-apple-darwin".split(' '));
    check.env("RUSTC_BOOTSTRAP", "1").env("CARGO_TARGET_DIR", root().join("target/macos"));
    Ok(check)
}

/// Shows the output only of a command that fails, so that two do not mix theirs.
fn quietly(command: &mut Command) -> Result<()> {
    let start = Instant::now();
    let words = Vec::from_iter(command.get_args().map(|word| word.to_string_lossy().into_owned())).join(" ");
    let output = command.output()?;
    if !output.status.success() {
        let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        return Err(format!("{errors}{printed}\n`{words}` failed: {}", output.status).into());
    }
    eprintln!("Passed in {} s: {words}", start.elapsed().as_secs());
    Ok(())
}

fn side_by_side(first: impl FnOnce() -> Result<()> + Send, second: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let failure_of = |chain: ScopedJoinHandle<Option<String>>| chain.join().unwrap_or(Some("a step panicked".into()));
    let failures = std::thread::scope(|scope| {
        let first = scope.spawn(|| first().err().map(|error| error.to_string()));
        let second = scope.spawn(|| second().err().map(|error| error.to_string()));
        Vec::from_iter([first, second].into_iter().filter_map(failure_of))
    });
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}
