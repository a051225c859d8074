//! Seeded damage, for both sets of tests. More rounds than usual: `DBGFORGE_SEEDS=100000`.

use std::ops::Range;
use std::path::Path;

use dbgforge::{DebugInfo, DumpOptions, LookupOptions};

pub fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("DBGFORGE_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Changes a few bytes in one of `targets`.
pub fn damaged(sound: &[u8], targets: &[Range<usize>], seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut file = sound.to_vec();
    let target = random.choice(targets).unwrap();
    for _ in 0..random.usize(1..6) {
        let at = random.usize(target.clone());
        let any = random.u8(..);
        let length = random.choice([1, 1, 1, 4, 8]).unwrap().min(file.len() - at);
        let near = file[at].wrapping_add(random.u8(..8)).wrapping_sub(4);
        file[at..at + length].fill(random.choice([0, 0x7f, 0x80, 0xff, any, any, near, near]).unwrap());
    }
    file
}

/// Every job that reads ends in a result, or in an error that names the file.
pub fn reading_survives(path: &Path, rounds: u64) {
    let sound = std::fs::read(path).unwrap();
    let name = path.file_name().unwrap().to_str().unwrap();
    let original = DebugInfo::open(path, &Default::default()).unwrap();
    let copy = path.with_file_name(format!("damaged-{name}"));
    // Much of a PDB is padding.
    let blocks = (0..sound.len()).step_by(64).map(|start| start..sound.len().min(start + 64));
    let targets: Vec<_> =
        blocks.filter(|block| sound[block.clone()].iter().any(|&byte| byte != sound[block.start])).collect();
    let opens = |&seed: &u64| {
        std::fs::write(&copy, damaged(&sound, &targets, seed)).unwrap();
        let run = std::panic::AssertUnwindSafe(|| run_every_job(&copy, &original));
        let outcome = std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("{name}, seed {seed}"));
        outcome.map_err(|error| assert!(error.to_string().contains(name), "{error}")).is_ok()
    };
    let opened = seeds(rounds).filter(opens).count() as u64;
    assert!(opened > 0 && opened < seeds(rounds).end, "{opened} copies of {name} opened");
}

fn run_every_job(path: &Path, original: &DebugInfo) -> dbgforge::Result<()> {
    dbgforge::check(path, &Default::default())?;
    let info = DebugInfo::open(path, &Default::default())?;
    let mut dump = DumpOptions::default();
    let mut lookup = LookupOptions::default();
    dump.lines = true;
    lookup.variables = true;
    for json in [false, true] {
        dump.json = json;
        info.dump(&dump, std::io::sink()).unwrap();
    }
    info.lookup(
        &Vec::from_iter((0..200).step_by(7).flat_map(|offset| [offset, info.base().wrapping_add(0x1000 + offset)])),
        &lookup,
    );
    original.diff(&info);
    info.diff(original);
    Ok(())
}
