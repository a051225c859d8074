//! What the fuzz targets share. Each gives the jobs a file, as a user would.

use std::path::Path;
use std::sync::LazyLock;

use dbgforge::{BreakpadOptions, DebugInfo, DumpOptions, LookupOptions, OpenOptions};

/// Calls `job` with a file that holds `data`.
pub fn with_file(data: &[u8], job: impl FnOnce(&Path)) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));
    let path = FOLDER.path().join("input");
    std::fs::write(&path, data).expect("room for the input");
    job(&path);
}

/// As [`with_file`]. The data from the last `magic` on goes into the file `companion` beside it.
pub fn with_two_files(data: &[u8], magic: &[u8], companion: &str, job: impl FnOnce(&Path)) {
    let Some(start) = data.windows(magic.len()).rposition(|bytes| bytes == magic) else { return };
    with_file(&data[..start], |path| {
        std::fs::write(path.with_file_name(companion), &data[start..]).expect("room for the input");
        job(path);
    });
}

/// Runs every job that reads any format, on each member.
pub fn read(path: &Path) {
    let mut options = OpenOptions::default();
    let _ = dbgforge::check(path, &options);
    let mut breakpad = BreakpadOptions::default();
    breakpad.output = Some(path.with_extension("sym"));
    let _ = dbgforge::write_breakpad(path, &breakpad);
    options.accepts_symbols_only = true;
    DebugInfo::open_members(path, &options).flatten().for_each(|info| read_member(&info));
}

fn read_member(info: &DebugInfo) {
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
    info.diff(info);
    info.address_of("input!start+1");
}
