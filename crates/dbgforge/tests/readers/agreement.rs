//! The stacks of files and lines that llvm-symbolizer gives at instructions.

use std::fs::File;

use serde_json::Value;

use crate::support::{Folder, hex, succeed};

const SAMPLES: usize = 10_000;

pub fn instructions(folder: &Folder, image: &str) -> Vec<u64> {
    let listing = folder.run(&format!("llvm-objdump-22 -d --no-show-raw-insn {image}"));
    listing.lines().filter(|line| line.contains('\t')).filter_map(|line| hex(line.split_once(':')?.0.trim())).collect()
}

/// For each address, its frames from the innermost: function, file and line.
pub fn symbolize(folder: &Folder, image: &str, addresses: &[u64]) -> Vec<Vec<(String, String, u64)>> {
    folder.write("addresses", addresses.iter().map(|address| format!("{address:#x}\n")).collect::<String>());
    let mut symbolizer = folder.command(&format!("llvm-symbolizer-22 --output-style=JSON --obj={image}"));
    let frame = |frame: &Value| {
        let file = frame["FileName"].as_str().unwrap().rsplit(['/', '\\']).next().unwrap();
        (frame["FunctionName"].as_str().unwrap().to_owned(), file.to_owned(), frame["Line"].as_u64().unwrap())
    };
    let stack = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap()["Symbol"].as_array().unwrap().iter().map(frame).collect()
    };
    succeed(symbolizer.stdin(File::open(folder.path("addresses")).unwrap())).lines().map(stack).collect()
}

/// Compares the answers for two images with the same code.
pub fn compare(folder: &Folder, truth: &str, converted: &str, at_least: usize) {
    let mut addresses = instructions(folder, truth);
    fastrand::Rng::with_seed(1).shuffle(&mut addresses);
    addresses.truncate(SAMPLES);
    let places = |image| {
        symbolize(folder, image, &addresses)
            .into_iter()
            .map(|stack| stack.into_iter().map(|(_, file, line)| (file, line)).collect::<Vec<_>>())
    };
    let pairs: Vec<_> =
        addresses.iter().zip(places(truth).zip(places(converted))).filter(|(_, (truth, _))| truth[0].1 != 0).collect();
    let different: Vec<_> = pairs.iter().filter(|(_, (truth, converted))| truth != converted).collect();
    println!("{}: {} of {} differ", folder.0.display(), different.len(), pairs.len());
    assert!(pairs.len() >= at_least, "only {} instructions have lines", pairs.len());
    assert!(different.len() * 200 <= pairs.len(), "{:x?}", &different[..different.len().min(8)]);
}
