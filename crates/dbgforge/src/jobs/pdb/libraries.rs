//! The files that define the classes which an image only declares: those that the user names, and its DLLs.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashSet;

use crate::container::pe::Image;
use crate::jobs::input::{DebugInfo, Format, Neighbours, OpenOptions, parse_image};
use crate::model::path::file_name;
use crate::model::{QualifiedName, Symbol, Type, TypeTable, demangle};
use crate::support::files;
use crate::target::{Architecture, Platform};
use crate::{Error, ErrorKind, Omission, PdbOptions, Report, Result};

pub struct Libraries {
    architecture: Architecture,
    named: Vec<DebugInfo>,
    /// Those of the imported DLLs that lie beside the image. They are read only if a class is missing.
    pub imported: Vec<PathBuf>,
    neighbours: Arc<Neighbours>,
}

fn is_standard(name: &QualifiedName) -> bool {
    matches!(name.scope().split("::").next(), Some("std" | "__gnu_cxx"))
}

/// Another ABI lays the same class out in another way.
fn has_same_abi(info: &DebugInfo, architecture: Architecture) -> bool {
    let layout = &info.program.layout;
    info.format() == Format::Dwarf && (layout.architecture, layout.platform) == (architecture, Platform::Windows)
}

/// The classes of which a DLL exports a member or the virtual table.
fn exported_classes(exports: &[Symbol]) -> HashSet<String> {
    let class_of = |export: &Symbol| {
        let table = export.linkage_name.trim_start_matches('_').strip_prefix("ZTV");
        let class = match table {
            Some(class) => demangle(&format!("_Z{class}"))?.full().to_owned(),
            None => demangle(&export.linkage_name)?.scope().to_owned(),
        };
        Some(class.replace(' ', ""))
    };
    exports.iter().filter_map(class_of).collect()
}

/// A stripped DLL would lead to its PDB before its debug file.
fn open_dwarf(library: &Path, neighbours: &Neighbours) -> Result<DebugInfo> {
    let bytes = files::map(library)?;
    let link = Image::parse(&bytes).ok().filter(|image| !image.has_dwarf()).and_then(|image| image.debug_link());
    let debug_file =
        link.and_then(|link| neighbours.linked_file_places(library, file_name(&link.name)).find(|file| file.is_file()));
    DebugInfo::open(library, &OpenOptions { is_for_host: true, debug_file, ..OpenOptions::default() })
}

impl Libraries {
    pub fn new(path: &Path, image: &Image, options: &PdbOptions) -> Result<Self> {
        let architecture = image.architecture;
        let neighbours = options.neighbours();
        let open = |file: &PathBuf| {
            let info = open_dwarf(file, &neighbours)?;
            if !has_same_abi(&info, architecture) {
                let cause = format!("has no DWARF of a Windows program for the processor of {}", path.display());
                return Err(
                    Error::new(ErrorKind::Mismatch, file, cause).advise("Its classes could have another layout.")
                );
            }
            Ok(info)
        };
        let is_bare = |name: &String| !name.contains(['/', '\\', ':']);
        let imported =
            image.imported_dlls().into_iter().filter(is_bare).map(|name| path.with_file_name(name)).collect();
        let named = options.types_from.iter().map(open).collect::<Result<_>>()?;
        Ok(Self { architecture, named, imported, neighbours })
    }

    /// Also counts the classes that stay without a definition.
    pub fn complete(&self, mut types: TypeTable, report: &mut Report) -> TypeTable {
        for library in &self.named {
            types = types.with_definitions_of(library.program.types(), |_| true);
        }
        for dll in &self.imported {
            if types.declarations().next().is_some() {
                types = self.with_those_of_dll(types, &self.neighbours.find(dll, &files::bare_name(dll)));
            }
        }
        report.omit_many(Omission::DeclaredClass, count_missing(&types));
        types
    }

    /// A DLL may have a class of its own under the same name, so it must export something of the class.
    fn with_those_of_dll(&self, types: TypeTable, dll: &Path) -> TypeTable {
        let Ok(bytes) = files::map(dll) else { return types };
        let Ok(image) = parse_image(dll, &bytes) else { return types };
        let exports = image.exports(&image.layout());
        let has_cpp = exports.iter().any(|export| export.linkage_name.starts_with("_Z"));
        if !has_cpp || !(image.has_dwarf() || image.debug_link().is_some()) {
            return types;
        }
        let exported = LazyCell::new(|| exported_classes(&exports));
        let has_standard_library = exports.iter().any(|export| export.linkage_name == "_ZTVSt9exception");
        let is_same = |name: &QualifiedName| {
            (has_standard_library && is_standard(name)) || exported.contains(&name.joined().replace(' ', ""))
        };
        if !types.declarations().any(|(_, name)| is_same(name)) {
            return types;
        }
        match open_dwarf(dll, &self.neighbours) {
            Ok(info) if has_same_abi(&info, self.architecture) => {
                types.with_definitions_of(info.program.types(), is_same)
            }
            _ => types,
        }
    }
}

/// A pointer to a class that is only declared is usual, and no loss.
fn count_missing(types: &TypeTable) -> u64 {
    let declared: Vec<_> = types.declarations().collect();
    let mut held = HashSet::new();
    if !declared.is_empty() {
        for (_, ty) in types.declared() {
            let Type::Aggregate(class) = ty else { continue };
            let parts = class.bases.iter().map(|base| base.ty).chain(class.fields.iter().map(|field| field.ty));
            held.extend(parts.filter(|&part| types.size(part).is_none()).map(|part| types.bare_id(part)));
        }
    }
    let has_methods = |id| types.aggregate(id).is_some_and(|class| !class.methods.is_empty());
    declared.iter().filter(|&&(id, _)| held.contains(&id) || has_methods(id)).count() as u64
}
