//! What is not read or not made is said by name, and what is read is not taken for something else.

use crate::support::{Folder, assert_has};

#[test]
fn files_of_other_kinds_are_refused_under_their_names() {
    let folder = Folder::new("other_kinds");
    folder.take("freestanding.c");
    for (build, expected) in [
        ("clang-22 -flto", "a.o is LLVM bitcode"),
        ("gcc -flto", "a.o is an object of GCC's link-time optimisation"),
        ("clang-22 --target=powerpc64-linux-gnu", "big-endian"),
    ] {
        folder.run(&format!("{build} -g -c freestanding.c -o a.o"));
        assert_has(&folder.fail("dbgforge dump a.o", 2), expected);
    }
    for (start, expected) in [
        (&b"BSJB\x01\0\x01\0"[..], "is a portable PDB, for .NET"),
        (b"\0\0\xff\xff\x01\0\x64\x86", "link-time code generation (/GL)"),
        (b"\xca\xfe\xba\xbe\0\0\0\x3d", "is a Java class"),
    ] {
        folder.write("input", [start, &[0; 100]].concat());
        assert_has(&folder.fail("dbgforge check input", 2), expected);
    }
}

#[test]
fn d_s_real_has_80_bits() {
    let folder = Folder::new("d_real");
    folder.write("a.d", "__gshared real wide = 1.5;\n__gshared creal both;");
    folder.run("gdc-12 -g -Wno-deprecated -fno-druntime -c a.d");
    let model = folder.json("dump a.o");
    let encoding = |name: &str| model["types"][name]["encoding"].clone();
    assert_eq!([encoding("real"), encoding("creal")], ["extended_float", "extended_complex"]);
}
