//! What the fuzz targets share. Each gives the jobs a file, as a user would.

use std::path::Path;
use std::sync::LazyLock;

use dbgforge::{DebugInfo, DumpOptions, LookupOptions};

/// Calls `job` with a file that holds `data`.
pub fn with_file(data: &[u8], job: impl FnOnce(&Path)) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));
    let path = FOLDER.path().join("input");
    std::fs::write(&path, data).expect("room for the input");
    job(&path);
}

/// Runs every job that only reads.
pub fn read(path: &Path) {
    let (Ok(_), Ok(info)) = (dbgforge::check(path, &Default::default()), DebugInfo::open(path, &Default::default()))
    else {
        return;
    };
    let mut dump = DumpOptions::default();
    let mut lookup = LookupOptions::default();
    dump.lines = true;
    lookup.variables = true;
    for json in [false, true] {
        dump.json = json;
        info.dump(&dump, std::io::sink()).expect("a sink takes all");
    }
    let offsets = (0..200).step_by(23);
    info.lookup(
        &Vec::from_iter(offsets.flat_map(|offset| [offset, info.base().wrapping_add(0x1000 + offset)])),
        &lookup,
    );
    info.diff(&info);
}
