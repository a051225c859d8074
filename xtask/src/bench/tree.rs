//! Times one command on Wine's folder of images against a loop over them.

use std::fs;
use std::process::Stdio;
use std::time::Instant;

use super::inputs::folder;
use super::median;
use crate::shell::{Result, command, root, run};

const WINE_IMAGES: &str = "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows";
/// Each PDB has its image's whole name, since a few images differ only in their extension.
const LOOP: &str = r#"for image in tree/*; do "$0" pdb --quiet "$image" -o "$image.pdb" 2> /dev/null; done; true"#;
const FOLDER: &str = r#""$0" pdb --quiet tree"#;

/// Returns the seconds, and the number of PDBs.
fn convert_copy(script: &str) -> Result<(f64, usize)> {
    let tree = folder().join("tree");
    let _ = fs::remove_dir_all(&tree);
    run(command("cp -r").arg(WINE_IMAGES).arg(&tree))?;
    run(&mut command("sync"))?;
    let mut shell = command("sh -c");
    shell.arg(script).arg(root().join("target/release/dbgforge")).current_dir(folder()).stdout(Stdio::null());
    let start = Instant::now();
    run(&mut shell)?;
    let seconds = start.elapsed().as_secs_f64();
    let files = fs::read_dir(&tree)?.flatten();
    let pdbs = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "pdb")).count();
    fs::remove_dir_all(tree)?;
    Ok((seconds, pdbs))
}

pub fn time() -> Result<()> {
    const ROUNDS: usize = 3;
    fs::create_dir_all(folder())?;
    let mut rounds = Vec::new();
    let mut images = 0;
    for _ in 0..ROUNDS {
        let (in_one, pdbs) = convert_copy(FOLDER)?;
        let (in_loop, pdbs_of_loop) = convert_copy(LOOP)?;
        if pdbs != pdbs_of_loop {
            return Err(format!("the folder gave {pdbs} PDBs, and the loop {pdbs_of_loop}").into());
        }
        images = pdbs;
        rounds.push([in_one, in_loop, in_one / in_loop]);
    }
    let [in_one, in_loop, ratio] = [0, 1, 2].map(|column| median(rounds.iter().map(|round| round[column]).collect()));
    println!("\n| Images | One command | A loop | Ratio |\n|---|---|---|---|");
    println!("| {images} | {in_one:.2} s | {in_loop:.2} s | {ratio:.2} |");
    Ok(())
}
