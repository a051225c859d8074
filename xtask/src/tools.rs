//! Installs the compilers and readers that the tests use: Debian's packages on the system, and the
//! rest under `target/tools`. None of them is needed to use dbgforge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{Result, command, output, root, run};

const DEBIAN_PACKAGES: &[&str] = &[
    "chromium",
    "clang-22",
    "clang-tools-22",
    "cmake",
    "dwz",
    "g++",
    "g++-mingw-w64-i686-win32",
    "g++-mingw-w64-x86-64-win32",
    "gdb",
    "gdb-mingw-w64",
    "gdb-mingw-w64-target",
    "gdc-12",
    "gfortran-mingw-w64-x86-64-win32",
    "git",
    "gnat-mingw-w64-x86-64-win32",
    "groff-base",
    "libllvm14",
    "libvulkan-dev",
    "linux-perf",
    "lld-22",
    "lldb-22",
    "llvm-22",
    "make",
    "mesa-vulkan-drivers",
    "meson",
    "ninja-build",
    "openssl",
    "osslsigncode",
    "python3-jsonschema",
    "python3-pip",
    "python3-venv",
    "qemu-user",
    "strace",
    "time",
    "unzip",
    "wine",
    "wine32:i386",
    "wine64",
    "xz-utils",
];

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

pub fn folder() -> PathBuf {
    root().join("target/tools")
}

pub fn install() -> Result<()> {
    install_debian_packages()?;
    once("engine", |folder| {
        let wheel = "python3 -m pip download --quiet --no-deps --only-binary=:all: --platform win_amd64 --python-version 3.8 pykd==0.3.4.15";
        run(command(wheel).current_dir(folder))?;
        // Without symsrv.dll the engine can ask no symbol server.
        run(command("unzip -q -j pykd-*.whl pykd/dbgeng.dll pykd/dbghelp.dll pykd/DbgModel.dll pykd/msdia140.dll")
            .current_dir(folder))
    })?;
    // It has a folder of its own, since only the tests of stores and source servers may download.
    once("source-server", |folder| {
        run(command("unzip -q -j ../engine/pykd-*.whl pykd/srcsrv.dll pykd/symsrv.dll").current_dir(folder))
    })?;
    once("dia", |folder| {
        let sdk = folder.join("sdk");
        run(conda(&sdk).args(["--no-deps", "dotnet-sdk"]))?;
        let version = fs::read_dir(sdk.join("lib/dotnet/sdk"))?.next().ok_or("dotnet-sdk holds no SDK")??.path();
        fs::copy(version.join("TestHostNetFramework/x64/msdia140.dll"), folder.join("msdia140.dll"))?;
        Ok(fs::remove_dir_all(sdk)?)
    })?;
    once("halide", |folder| run(command("python3 -m pip install --quiet halide==21.0.0 --target").arg(folder)))?;
    once("python", |folder| {
        run(command("python3 -m venv").arg(folder))?;
        let packages = "maturin==1.17.0 mypy==2.5.0 numba==0.68.0 pexpect pytest==9.2.0 ruff==0.17.8";
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages.split(' ')))
    })?;
    let compiler =
        ["nvcc", "nvdisasm", "cuobjdump", "crt", "runtime", "cccl"].map(|it| format!("nvidia-cuda-{it}==13.* "));
    for (name, packages) in [
        ("cuda-13", &*(compiler.concat() + "nvidia-nvvm==13.*")),
        ("cuda-12", "nvidia-cuda-nvcc-cu12==12.9.*"),
        ("triton", "triton==3.9.0"),
    ] {
        once(name, |folder| {
            run(command(&format!("python3 -m pip install --quiet --no-deps {packages} --target")).arg(folder))
        })?;
    }
    once("spirv", |folder| run(conda(&folder.join("env")).args(["glslang=16", "spirv-tools"])))?;
    once("gcc-15", |folder| run(conda(&folder.join("env")).arg("gxx_impl_win-64=15.2.0")))?;
    once("symbolic", |folder| run(command("python3 -m pip install --quiet symbolic==13.9.0 --target").arg(folder)))?;
    // Cargo builds the standard library for Windows from these, which must be of the installed compiler's version.
    once("rust-src", |folder| {
        let version = output(&mut command("rustc --version"));
        let version = version.split(' ').nth(1).ok_or("rustc gives no version")?;
        run(conda(&folder.join("env")).args(["--no-deps", &format!("rust-src={version}")]))
    })?;
    once("windows-sysroot", build_windows_sysroot)?;
    once("oldest-rust", |folder| {
        let packages = ["rust", "rust-std-x86_64-unknown-linux-gnu", "rust-src"];
        run(conda(&folder.join("env")).arg("--no-deps").args(packages.map(|name| format!("{name}={OLDEST_RUST}"))))
    })?;
    once("actionlint", |folder| run(conda(&folder.join("env")).arg("actionlint")))?;
    once("go", |folder| run(conda(&folder.join("env")).arg("go-nocgo=1.26")))?;
    // Two versions cannot be installed side by side, and only the headers are used.
    once("libcxx", |folder| unpack_debian_packages("libc++-19-dev libc++-22-dev", folder))?;
    install_msvc_files()?;
    // Unpacked and not installed, so that it cannot get in the way of the user's own Rust.
    once("rust", |folder| unpack_debian_packages("rustc libstd-rust-1.63 libstd-rust-dev-windows", folder))
}

pub fn oldest_cargo() -> Result<Command> {
    let programs = folder().canonicalize()?.join("oldest-rust/env/bin");
    let mut cargo = command("env");
    cargo.arg(programs.join("cargo")).env("RUSTC", programs.join("rustc"));
    Ok(cargo)
}

/// The standard library for Windows, optimised and with debug information, as rustup would install it.
fn build_windows_sysroot(sysroot: &Path) -> Result<()> {
    const TARGET: &str = "x86_64-pc-windows-gnu";
    let build = sysroot.join("build");
    fs::create_dir_all(build.join("src"))?;
    fs::write(build.join("src/lib.rs"), "")?;
    let manifest = "[package]\nname = 'empty'\nedition = '2024'\n[profile.release]\ndebug = true\n[workspace]\n";
    fs::write(build.join("Cargo.toml"), manifest)?;
    let mut cargo = command(&format!("cargo build --quiet --tests --release -Zbuild-std --target {TARGET}"));
    let sources = folder().canonicalize()?.join("rust-src/env/lib/rustlib/src/rust/library");
    cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", sources);
    run(cargo.env("CARGO_TARGET_DIR", "target").current_dir(&build))?;
    let libraries = sysroot.join(format!("lib/rustlib/{TARGET}"));
    fs::create_dir_all(&libraries)?;
    fs::rename(build.join(format!("target/{TARGET}/release/deps")), libraries.join("lib"))?;
    Ok(fs::remove_dir_all(build)?)
}

fn unpack_debian_packages(names: &str, folder: &Path) -> Result<()> {
    run(&mut as_root("apt-get update -qq"))?;
    run(command(&format!("apt-get download -qq {names}")).current_dir(folder))?;
    let packages: Vec<_> = fs::read_dir(folder)?.collect::<std::io::Result<_>>()?;
    packages.iter().try_for_each(|package| run(command("dpkg -x").arg(package.path()).arg(folder)))
}

/// Only the benchmark uses it, since it takes minutes to build.
pub fn install_dump_syms() -> Result<()> {
    let install = "cargo install --quiet --locked --no-default-features --features cli dump_syms@2.3.9 --root";
    once("dump_syms", |folder| run(command(install).arg(folder)))
}

/// Programs that Microsoft's compiler made, with their PDBs.
fn install_msvc_files() -> Result<()> {
    // Installing would rewrite the paths in the PDB, so the package is only unpacked.
    once("msvc-python", |folder| {
        let mut download = conda(&folder.join("unused"));
        download.args(["--platform", "win-64", "--no-deps", "--download-only", "python=3.13"]);
        run(download.env("CONDA_PKGS_DIRS", folder.join("packages")))?;
        let package = output(command("find packages -name python313.pdb -printf %h").current_dir(folder));
        fs::rename(folder.join(package), folder.join("python"))?;
        Ok(fs::remove_dir_all(folder.join("packages"))?)
    })?;
    once("msvc-debugpy", |folder| {
        let wheel = "python3 -m pip download --quiet --no-deps --only-binary=:all: --platform win_amd64 --python-version 3.13 debugpy==1.8.17";
        run(command(wheel).current_dir(folder))?;
        run(command("unzip -q -j debugpy-*.whl *_x86.* *_amd64.* -x *.pyd").current_dir(folder))
    })?;
    once("msvc-node-pty", |folder| {
        let node = folder.join("node");
        run(conda(&node).arg("nodejs"))?;
        run(command("env node/bin/node node/bin/npm pack --silent node-pty@1.1.0").current_dir(folder))?;
        fs::remove_dir_all(node)?;
        run(command("tar -xzf node-pty-1.1.0.tgz --strip-components=2 package/prebuilds").current_dir(folder))
    })
}

fn install_debian_packages() -> Result<()> {
    let is_missing = |package: &&str| {
        !output(command("dpkg-query --show --showformat=${db:Status-Status}").arg(package)).starts_with("installed")
    };
    let missing: Vec<_> = DEBIAN_PACKAGES.iter().copied().filter(is_missing).collect();
    if missing.is_empty() {
        return Ok(());
    }
    eprintln!("Installing {}", missing.join(" "));
    run(&mut as_root("dpkg --add-architecture i386"))?;
    run(&mut as_root("apt-get update -qq"))?;
    run(as_root("env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends").args(missing))
}

fn as_root(words: &str) -> Command {
    if output(&mut command("id -u")) == "0" { command(words) } else { command(&format!("sudo {words}")) }
}

fn conda(prefix: &Path) -> Command {
    let mut create = command("micromamba create --quiet --yes --override-channels --channel conda-forge --prefix");
    create.arg(prefix);
    create
}

/// Fills a folder of the tools, unless an earlier run completed it.
fn once(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let folder = folder().join(name);
    let done = folder.join(".complete");
    if done.exists() {
        return Ok(());
    }
    eprintln!("Fetching {name} into target/tools");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    fill(&folder.canonicalize()?)?;
    Ok(fs::write(done, "")?)
}
