//! Fat binaries and offload bundles, alone and inside a host's files.

use dbgforge::GpuCode;

use super::{HIP, nvdisasm, nvidia};
use crate::support::{Folder, assert_has, assert_lacks, succeed, tool};

fn names(folder: &Folder, file: &str) -> Vec<String> {
    GpuCode::list(folder.path(file)).unwrap().iter().map(|code| code.name().to_owned()).collect()
}

/// Holds our members against the files that a tool leaves in a folder with a copy of `file`.
#[track_caller]
fn compare(folder: &Folder, file: &str, extraction: &str) {
    let place = tempfile::tempdir_in(&folder.0).unwrap();
    std::fs::copy(folder.path(file), place.path().join("input")).unwrap();
    succeed(folder.command(&format!("{extraction} input")).current_dir(place.path()));
    std::fs::remove_file(place.path().join("input")).unwrap();
    let files = std::fs::read_dir(place.path()).unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let mut theirs: Vec<_> = files.filter(|bytes| !bytes.is_empty()).collect();
    let mut ours: Vec<_> = GpuCode::list(folder.path(file)).unwrap().iter().map(|code| code.bytes().unwrap()).collect();
    theirs.sort();
    ours.sort();
    assert!(!ours.is_empty() && ours == theirs, "{file}: {} and {}", ours.len(), theirs.len());
}

#[test]
fn fat_binaries() {
    let folder = Folder::new("fat_binaries");
    folder.take("everyday.cu");
    let nvcc = nvidia("nvcc");
    let cuobjdump = format!("{} -xelf all -xptx all", nvidia("cuobjdump"));
    let several = "-gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_80,code=[sm_80,compute_80]";
    for flags in ["-arch=sm_80 --no-compress", "-arch=sm_80 -Xfatbin -compress-all --compress-mode=speed", several] {
        folder.run(&format!("{nvcc} -G {flags} -fatbin everyday.cu -o k.fatbin"));
        compare(&folder, "k.fatbin", &cuobjdump);
        if flags != several {
            crate::mutation::reading_survives(&folder.path("k.fatbin"), 50);
        }
    }
    assert_eq!(names(&folder, "k.fatbin"), ["sm_90a", "sm_80", "compute_80"]);
    assert_eq!(folder.run("dbgforge check k.fatbin").matches(" 0 errors").count(), 3);
    assert_has(&folder.fail("dbgforge dump k.fatbin --json", 2), "has several members: sm_90a, sm_80, compute_80");
    assert_has(&folder.fail("dbgforge dump k.fatbin --gpu sm_75", 2), "has no code for sm_75, and some for sm_90a, ");
    assert_has(&folder.run("dbgforge view k.fatbin --gpu compute_80"), "ld.param.u64");

    // Only the one that is asked for is inflated.
    let mut bytes = folder.read("k.fatbin");
    bytes[0x100..0x200].fill(0xff);
    folder.write("damaged.fatbin", bytes);
    assert_has(&folder.run("dbgforge lookup damaged.fatbin --gpu sm_80 scale+0x400"), "scale at ...everyday.cu:");
    assert_has(&folder.fail("dbgforge dump damaged.fatbin --gpu sm_90a", 2), "damaged.fatbin(sm_90a) ...inflate");
}

#[test]
fn inside_cuda_s_host_files() {
    let folder = Folder::new("cuda_hosts");
    folder.take("everyday.cu");
    let nvcc = format!("{} -arch=sm_80", nvidia("nvcc"));
    folder.run(&format!("{nvcc} -G -c everyday.cu -o k.o"));
    folder.run(&format!("{nvcc} k.o -L{} -o app", tool("cuda-13/nvidia/cu13/lib").display()));
    folder.run("ar rc libk.a k.o");
    compare(&folder, "k.o", &format!("{} -xelf all -xptx all", nvidia("cuobjdump")));
    assert_eq!(names(&folder, "app"), ["sm_80", "sm_80#2", "compute_80"]);
    for file in ["k.o", "app", "libk.a"] {
        assert_has(
            &folder.run(&format!("dbgforge view {file} --function scale --disassembler {}", nvdisasm())),
            "BAR.SYNC",
        );
    }

    folder.write("other.cu", "__global__ void other(int *n) { ++*n; }");
    folder.run(&format!(
        "{nvcc} -G -shared -Xcompiler -fPIC other.cu everyday.cu -L{} -o two.so",
        tool("cuda-13/nvidia/cu13/lib").display()
    ));
    assert_has(&folder.fail("dbgforge lookup two.so --gpu sm_80 0x40", 2), "choose one with --gpu: sm_80#..., sm_80#");
    assert_eq!(folder.json("dump two.so --gpu sm_80 --function scale")["units"][0]["functions"][0]["name"], "scale");

    folder.run(&format!("{nvcc} -g -G -c everyday.cu -o k.o"));
    let output = folder.command("dbgforge dump k.o --function main").output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stdout), "function main");
    assert_has(&String::from_utf8_lossy(&output.stderr), "it also has code for sm_80, compute_80, which --gpu reads");
    assert_has(&folder.run("dbgforge dump k.o --function twice*"), "member sm_80");
    assert_has(&folder.run("dbgforge dump k.o --function scale --gpu sm_80"), "variable tile: float[32] = [shared");
    assert_lacks(&folder.run("dbgforge dump k.o --function scale"), "tile");
}

#[test]
fn offload_bundles() {
    let folder = Folder::new("offload_bundles");
    folder.take("everyday.hip");
    let hip = format!("{HIP} --offload-arch=gfx90a:xnack- -Xarch_device -g -O1 -fuse-cuid=none -c everyday.hip");
    let mut plain = None;
    for flags in ["", "--offload-compress"] {
        folder.run(&format!("{hip} --offload-arch=gfx1100 {flags} -o k.o"));
        // llvm-objdump 22 does not inflate what it extracts.
        let members = Vec::from_iter(GpuCode::list(folder.path("k.o")).unwrap().iter().map(|it| it.bytes().unwrap()));
        match &plain {
            None => compare(&folder, "k.o", "llvm-objdump-22 --offloading"),
            Some(plain) => assert!(members == *plain),
        }
        plain = Some(members);
        assert_eq!(names(&folder, "k.o"), ["gfx1100", "gfx90a:xnack-"]);
        assert_has(&folder.run("dbgforge view k.o --gpu gfx90a --function pick"), "s_setpc_b64");
        assert_has(
            &folder.fail("dbgforge lookup k.o pick", 2),
            "several members of k.o have \"pick\"; choose one with --gpu",
        );
        for (target, output) in
            [("--cuda-device-only", "k.hipfb"), ("--target=x86_64-windows-msvc", "k.obj"), ("-g -fPIC", "k.o")]
        {
            folder.run(&format!("{hip} {flags} {target} -o {output}"));
            assert_has(&folder.run(&format!("dbgforge lookup {output} pick")), "pick at ...everyday.hip:10");
        }
        crate::mutation::reading_survives(&folder.path("k.hipfb"), 100);
    }
    folder.run("gcc -shared k.o -o libk.so");
    folder.run("lld-link-22 /dll /noentry /force:unresolved /nodefaultlib k.obj /out:k.dll");
    for file in ["libk.so", "k.dll"] {
        assert_has(&folder.run(&format!("dbgforge lookup {file} pick")), "pick at ...everyday.hip:10");
    }
    folder.run(&format!("{hip} -fgpu-rdc --offload-new-driver -o k.o"));
    assert_has(&folder.fail("dbgforge dump k.o --gpu gfx90a", 2), "k.o(gfx90a:xnack-) is LLVM");
}
