//! PTX, cubins, AMDGPU and SPIR-V.

mod amd;
mod containers;
mod cubin;
mod dialects;
mod moments;
mod ptx;
mod shader;
mod spirv;
mod toolchains;
mod wave;

use serde_json::Value;

use crate::support::{Folder, tool};

const CUDA: &str = "clang-22 -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_80 --cuda-feature=+ptx78 -S kernels.cu";

pub fn assemblers() -> [String; 2] {
    ["cuda-13/nvidia/cu13/bin/ptxas", "cuda-12/nvidia/cuda_nvcc/bin/ptxas"]
        .map(|path| format!("{} -arch=sm_80", tool(path).display()))
}

pub fn nvdisasm() -> String {
    nvidia("nvdisasm")
}

pub fn nvidia(name: &str) -> String {
    tool("cuda-13/nvidia/cu13/bin").join(name).display().to_string()
}

const HIP: &str = "clang-22 -x hip -nogpuinc -nogpulib";

/// glslang or one of SPIRV-Tools.
pub fn khronos(name: &str) -> String {
    tool("spirv/env/bin").join(name).display().to_string()
}

/// Makes `clang.ptx`.
pub fn compile_kernels(folder: &Folder, flags: &str) {
    folder.take("kernels.cu");
    folder.run(&format!("{CUDA} {flags} -o clang.ptx"));
}

/// For each address, its frames as `FUNCTION FILE:LINE`.
pub fn stacks(folder: &Folder, file: &str, addresses: &[String]) -> Vec<Vec<String>> {
    let frame = |frame: &Value| {
        let file = frame["file"].as_str().map_or("", |path| path.rsplit('/').next().unwrap());
        format!("{} {file}:{}", frame["function"].as_str().unwrap(), frame["line"].as_u64().unwrap_or(0))
    };
    let answers = folder.run(&format!("dbgforge lookup --json {file} {}", addresses.join(" ")));
    answers
        .lines()
        .map(|line| {
            serde_json::from_str::<Value>(line).unwrap()["frames"].as_array().unwrap().iter().map(frame).collect()
        })
        .collect()
}

/// Each instruction of a view: its function, its address and text, and its place as `FILE:LINE`.
pub fn viewed(view: &str) -> Vec<(String, u64, String, String)> {
    let mut function = "";
    let mut place = "";
    let mut all = Vec::new();
    for line in view.lines() {
        match (line.len() - line.trim_start().len(), line.trim().split_once("  ")) {
            (0, _) => function = line,
            (2, parts) => place = parts.map_or(line.trim(), |parts| parts.0),
            (6, Some((address, text))) => all.push((
                function.to_owned(),
                crate::support::hex(address).unwrap(),
                text.to_owned(),
                place.to_owned(),
            )),
            _ => {}
        }
    }
    all
}
