//! ARM64, opened with `-z` and beside the PDB that clang writes for the same code.

use std::collections::BTreeSet;

use crate::agreement::compare;
use crate::support::Folder;
use crate::support::script::check;
use crate::support::wine::Target;

/// The variables of `measure`, each with the registers and slots that hold it.
fn places(folder: &Folder, pdb: &str) -> BTreeSet<(String, String)> {
    let dump = folder.run(&format!("llvm-pdbutil-22 dump --symbols {pdb}"));
    let body = dump.split_once("`measure`").unwrap().1.split_once("`start`").unwrap().0;
    let mut name = "";
    let mut places = BTreeSet::new();
    for line in body.lines().map(str::trim) {
        if line.contains("S_LOCAL") {
            name = line.split('`').nth(1).unwrap();
        } else if let Some(place) = line.strip_prefix("register = ") {
            let mut fields = place.split(", ");
            let register = fields.next().unwrap();
            places.insert((
                name.to_owned(),
                format!("{register} {}", fields.find(|field| field.starts_with("offset = ")).unwrap_or("")),
            ));
        } else if line.starts_with("offset = ") && line.contains("range") {
            places.insert((name.to_owned(), format!("ARM64_SP {}", line.split(',').next().unwrap())));
        }
    }
    places
}

#[test]
fn agrees_with_clang_s_own_pdb() {
    for level in ["-O0", "-O2"] {
        let folder = Folder::new("arm64");
        folder.take("arm64.c");
        let clang =
            format!("clang-22 --target=aarch64-w64-mingw32 -nostdlib -fuse-ld=lld -Wl,-e,start -g {level} arm64.c");
        folder.run(&format!("{clang} -gdwarf-5 -o app.exe"));
        folder.run(&format!("{clang} -gcodeview -Wl,--pdb=native.pdb -s -o native.exe"));
        folder.convert("app.exe --strip --image-out stripped.exe");
        compare(&folder, "app.exe", "stripped.exe", 30);

        folder.convert("--strip app.exe");
        check(&folder, Target::AtRest, &String::from_utf8(folder.read("arm64.c")).unwrap(), "clang");
        let ours = places(&folder, "app.pdb");
        let native = places(&folder, "native.pdb");
        assert!(native.len() >= 5, "{native:?}");
        assert!(ours.is_superset(&native), "{ours:?} lacks some of {native:?}");
    }
}
