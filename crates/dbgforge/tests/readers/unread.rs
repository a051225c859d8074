//! What is not read or not made is said by name, and what is read is not taken for something else.

use crate::support::{Folder, assert_has};

fn said(folder: &Folder, words: &str) -> String {
    String::from_utf8(folder.command(words).output().unwrap().stderr).unwrap()
}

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
fn device_code_in_a_host_s_file() {
    let folder = Folder::new("device_code");
    let kernel = "struct dim3 { unsigned x, y, z; };
        extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct Stream *);
        extern \"C\" int __hipPopCallConfiguration(dim3 *, dim3 *, unsigned long *, struct Stream **);
        __attribute__((global)) void scale(float *p) { *p *= 2; }
        int host(void) { return 1; }";
    folder.write("k.hip", kernel);
    for (flags, expected) in [
        ("-g", "warning: k.o: its HIP offload bundle is not read"),
        ("-Xarch_device -g", "k.o has no debug information for its host code, and its HIP offload bundle is not read"),
        ("-g --cuda-device-only", "k.o is a HIP offload bundle, which is not read"),
        ("-g --cuda-device-only --offload-compress", "k.o is a HIP offload bundle, which is not read"),
        ("-g -fgpu-rdc --offload-new-driver", "warning: k.o: its clang offload binary is not read"),
    ] {
        folder.run(&format!("clang-22 -x hip -nogpuinc -nogpulib --offload-arch=gfx942 {flags} -c k.hip -o k.o"));
        assert_has(&said(&folder, "dbgforge dump k.o"), expected);
    }

    folder.write("k.fatbin", [0x50, 0xed, 0x55, 0xba]);
    let launch = "extern \"C\" int cudaConfigureCall(...), cudaSetupArgument(void *, unsigned long, unsigned long), cudaLaunch(void *);";
    folder.write("k.cu", format!("{launch} __attribute__((global)) void nothing() {{}}"));
    let embed = "-Xclang -fcuda-include-gpubinary -Xclang k.fatbin";
    folder.run(&format!("clang-22 --cuda-host-only -nocudainc -nocudalib {embed} -g -c k.cu -o k.o"));
    assert_has(&said(&folder, "dbgforge dump k.o"), "its CUDA fat binary is not read");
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
