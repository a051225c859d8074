//! Imports run one way, as docs/architecture.md says.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A module may import those in earlier rows.
const LAYERS: [&[&str]; 12] = [
    &["error", "finding"],
    &["support"],
    &["target"],
    &["model"],
    &["difference", "library"],
    &["report"],
    &["abi", "container", "rules", "unwind"],
    &["program"],
    &["convert"],
    &["breakpad", "codeview", "dwarf", "json", "llvm", "pdb", "ptx", "spirv"],
    &["codegen", "jobs"],
    &["shader", "cli"],
];
/// The imports inside a row. A format may import another that it contains, or whose numbers it uses.
const WITHIN_A_LAYER: [(&str, &str); 6] = [
    ("unwind", "container"),
    ("pdb", "codeview"),
    ("breakpad", "codeview"),
    ("ptx", "dwarf"),
    ("llvm", "dwarf"),
    ("cli", "shader"),
];

fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.with_extension("rs")] };
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.is_dir() || path.extension() == Some("rs".as_ref()))
        .flat_map(|path| files(&path))
        .collect()
}

/// The first name of each path that starts with `crate::`, outside comments.
fn imported_names(text: &str) -> BTreeSet<String> {
    let code = String::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//")));
    let first_name =
        |path: &str| String::from_iter(path.trim().chars().take_while(|&it| it.is_alphanumeric() || it == '_'));
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        match path.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(first_name)),
            None => names.extend([first_name(path)]),
        }
    }
    names.remove("");
    names
}

/// The module of a name, which may be one that `lib.rs` exports.
fn module_of(name: &str) -> &str {
    match name {
        "Error" | "ErrorKind" | "Result" => "error",
        "Finding" | "Rule" | "Severity" => "finding",
        "Difference" | "Item" => "difference",
        "Omission" | "Report" => "report",
        _ if layer_of(name).is_some() => name,
        _ => "jobs",
    }
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for entry in fs::read_dir(&root).unwrap() {
        let module = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        if ["lib", "main"].contains(&&*module) {
            continue;
        }
        let layer = layer_of(&module).unwrap_or_else(|| panic!("{module} is in no layer"));
        for file in files(&root.join(&module)).into_iter().filter(|file| !file.ends_with("tests.rs")) {
            let text = fs::read_to_string(&file).unwrap();
            for name in imported_names(&text) {
                let other = module_of(&name);
                if other != module && layer_of(other) >= Some(layer) && !WITHIN_A_LAYER.contains(&(&module, other)) {
                    faults.push(format!("{} imports {name}", file.display()));
                }
            }
            if module == "model" && text.contains("gimli") {
                faults.push(format!("{} imports gimli", file.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert_eq!(
        imported_names("use crate::{Report,\n model::Unit};\n// crate::cli\nlet it = crate::pdb::read();").len(),
        3
    );
}
