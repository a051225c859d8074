//! The CMake module and the Meson recipe.

use crate::manual::{copy_of_examples, shell};
use crate::support::wine::{Target, engine};
use crate::support::{Folder, assert_has, assert_lacks};

const CONFIGURE: &str =
    "cmake -Werror=dev -B build -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc";

/// WinDbg's engine and gdb both know `load` in the installed program.
fn assert_debuggable(bin: &Folder) {
    let found = bin.command("x86_64-w64-mingw32-gdb -nx -batch app.exe -ex").arg("info line load").output().unwrap();
    assert_has(&String::from_utf8_lossy(&found.stdout), "Line 1... of ...app.c...<load>");
    assert_has(&engine(bin, Target::AtRest, "app.exe", &["ln app!load"])[0], "app.c(1");
}

#[test]
fn cmake_installs_pdbs_and_debug_files() {
    let (_root, folder) = copy_of_examples("cmake é");
    shell(&folder, &format!("{CONFIGURE} -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build"));
    let built = folder.read("build/app.exe");
    for _ in 0..2 {
        let log = shell(&folder, "DESTDIR=\"$PWD/staged\" cmake --install build --prefix '/My App' --strip");
        assert_lacks(&log, "Warning");
    }
    assert!(folder.read("build/app.exe") == built);
    let manifest = String::from_utf8(folder.read("build/install_manifest.txt")).unwrap();
    let mut listed = Vec::from_iter(manifest.lines().map(|line| line.strip_prefix("/My App/bin/").unwrap()));
    listed.sort_unstable();
    let bin = Folder(folder.path("staged/My App/bin"));
    assert_eq!(listed, Vec::from_iter(shell(&bin, "LC_ALL=C ls").lines()));
    assert_eq!(
        listed,
        ["app.exe", "app.exe.debug", "app.pdb", "libplugin.dll", "libplugin.dll.debug", "libplugin.pdb"]
    );
    assert_lacks(&bin.run("llvm-objdump-22 -h app.exe"), ".debug_info");
    assert_debuggable(&bin);
}

#[test]
fn cmake_may_keep_the_dwarf_and_pass_options_on() {
    let (_root, folder) = copy_of_examples("cmake-options");
    let lists = String::from_utf8(folder.read("CMakeLists.txt")).unwrap();
    let call = "pdbs(KEEP_DWARF OPTIONS --store \"${CMAKE_BINARY_DIR}/a store\" TARGETS";
    // An old project's policies expand no generator expression in install code.
    folder.write("CMakeLists.txt", lists.replace("pdbs(TARGETS", call).replace("VERSION 3.21", "VERSION 3.10"));
    let install = "cmake --install build --config Debug --prefix dist";
    shell(&folder, &format!("{CONFIGURE} -G 'Ninja Multi-Config' && cmake --build build --config Debug && {install}"));
    assert!(folder.path("build/a store/app.pdb").is_dir() && !folder.path("dist/bin/app.exe.debug").exists());
    assert_debuggable(&Folder(folder.path("dist/bin")));
}

#[test]
fn meson_installs_the_pdb_and_the_debug_file() {
    let (_root, folder) = copy_of_examples("meson");
    shell(&folder, "meson setup build --cross-file mingw.ini --prefix \"$PWD/dist\" && meson install -C build --strip");
    let bin = Folder(folder.path("dist/bin"));
    assert_eq!(shell(&bin, "LC_ALL=C ls"), "app.exe\napp.exe.debug\napp.pdb\n");
    assert_debuggable(&bin);
}
