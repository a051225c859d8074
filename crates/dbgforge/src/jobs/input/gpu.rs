//! GPU code in fat binaries and offload bundles, which lie alone or in a host's objects, programs and libraries.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use hashbrown::HashMap;
use indexmap::IndexSet;

use super::members::members;
use super::open::{Identity, Members, open_bytes};
use super::{DebugInfo, OpenOptions, find};
use crate::container::archive::member_path;
use crate::container::device_code::{self, DeviceCode};
use crate::container::object;
use crate::model::path::file_name;
use crate::support::files;
use crate::{Error, ErrorKind, Result};

/// The code for one GPU of one source file.
#[derive(Clone)]
pub struct GpuCode {
    name: String,
    path: PathBuf,
    code: DeviceCode,
}

impl GpuCode {
    /// All that a file holds, in its order.
    pub fn list(path: impl AsRef<Path>) -> Result<Vec<Self>> {
        list(path.as_ref(), &files::map(path.as_ref())?, None)
    }

    /// The one GPU that a file has code for.
    #[cfg(feature = "basic-cli")]
    pub(crate) fn lone_in(path: &Path, options: &OpenOptions) -> Option<String> {
        lone_gpu(&list(path, &files::map(path).ok()?, options.member.as_deref()).ok()?).map(str::to_owned)
    }

    /// Such as `sm_80`, `gfx942` or, for PTX, `compute_80`.
    pub fn gpu(&self) -> &str {
        &self.code.gpu
    }

    /// The same, and for any but the first of its GPU a number: `sm_80#2`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The cubin, PTX or code object. It is inflated now, if it is compressed.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.contents().map(Vec::from)
    }

    fn contents(&self) -> Result<Bytes> {
        self.code.bytes().map_err(|cause| Error::damaged(&self.path, format_args!("it {cause}")))
    }

    /// A GPU's name may lack its features, such as `:xnack-`. `#1` names the first alone.
    fn is_named(&self, wanted: &str) -> bool {
        let is_first = wanted.strip_suffix("#1") == Some(&self.name);
        is_first || self.gpu().split(':').next() == Some(wanted) || [self.gpu(), self.name()].contains(&wanted)
    }

    fn open(&self, file: &Path, options: &OpenOptions, identity: Identity) -> Result<DebugInfo> {
        let bytes = self.contents()?;
        let options = OpenOptions { accepts_symbols_only: false, ..options.clone() };
        let mut info = open_bytes(&self.path, bytes.clone(), &options, identity)?;
        if info.program.unit_count() == 0 {
            let error = Error::new(ErrorKind::NoDebugInformation, &self.path, "has no debug information");
            return Err(error.advise("Build it with nvcc's -G or -lineinfo."));
        }
        info.program.inputs.push(file.to_owned());
        Ok(DebugInfo { member: Some(self.name.clone()), contents: Some(bytes), ..info })
    }
}

impl std::fmt::Debug for GpuCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("GpuCode").field("name", &self.name).finish_non_exhaustive()
    }
}

fn containers(path: &Path, bytes: &Bytes) -> Vec<Bytes> {
    match () {
        _ if device_code::is_container(bytes) => vec![bytes.clone()],
        _ if bytes.starts_with(b"MZ") => {
            find::parse_image(path, bytes).map_or_else(|_| Vec::new(), |image| image.gpu_sections(bytes))
        }
        _ => object::gpu_sections(bytes),
    }
}

/// `member` chooses among those of an archive.
pub fn list(path: &Path, bytes: &Bytes, member: Option<&str>) -> Result<Vec<GpuCode>> {
    let mut all = Vec::new();
    match members(path, bytes).transpose()? {
        None => all = containers(path, bytes),
        Some(hosts) => {
            for host in
                hosts.iter().filter(|it| member.is_none_or(|name| [&it.name, file_name(&it.name)].contains(&name)))
            {
                all.extend(containers(&host.path, &host.bytes()?));
            }
        }
    }
    in_containers(path, &all)
}

pub fn in_containers(path: &Path, containers: &[Bytes]) -> Result<Vec<GpuCode>> {
    let mut counts = HashMap::<String, usize>::new();
    let mut all = Vec::new();
    for container in containers {
        for code in device_code::read(container).map_err(|cause| Error::damaged(path, cause))? {
            let count = counts.entry_ref(code.gpu.as_str()).or_default();
            *count += 1;
            let name = if *count == 1 { code.gpu.clone() } else { format!("{}#{count}", code.gpu) };
            all.push(GpuCode { path: member_path(path, &name), name, code });
        }
    }
    Ok(all)
}

/// Each GPU once, for a message.
pub fn gpu_names(all: &[GpuCode]) -> String {
    Vec::from_iter(all.iter().map(GpuCode::gpu).collect::<IndexSet<_>>()).join(", ")
}

/// The one GPU that there is machine code for, or else PTX.
fn lone_gpu(all: &[GpuCode]) -> Option<&str> {
    let has_machine_code = all.iter().any(|it| !it.code.is_intermediate);
    let mut gpus = all.iter().filter(|it| it.code.is_intermediate != has_machine_code).map(GpuCode::gpu);
    gpus.next().filter(|&first| gpus.all(|other| other == first))
}

/// Those that have debug information, of the GPU that the options name, or else of the lone one, or else all.
pub fn open_all<'a>(path: &Path, mut all: Vec<GpuCode>, options: &'a OpenOptions, identity: Identity) -> Members<'a> {
    let names = gpu_names(&all);
    let wanted = options.gpu.clone().or_else(|| lone_gpu(&all).map(str::to_owned));
    all.retain(|code| wanted.as_ref().is_none_or(|wanted| code.is_named(wanted)));
    let mut failure = Some(match wanted {
        Some(wanted) if !names.is_empty() => {
            Error::new(ErrorKind::Refused, path, format_args!("has no code for {wanted}, and some for {names}"))
        }
        _ => Error::new(ErrorKind::NoDebugInformation, path, "has no code for a GPU"),
    });
    let path = path.to_owned();
    let mut all = all.into_iter();
    Box::new(std::iter::from_fn(move || {
        for code in all.by_ref() {
            match code.open(&path, options, identity) {
                Err(error) if error.kind() == ErrorKind::NoDebugInformation => {
                    failure = failure.take().and(Some(error))
                }
                result => {
                    failure = None;
                    return Some(result);
                }
            }
        }
        failure.take().map(Err)
    }))
}
