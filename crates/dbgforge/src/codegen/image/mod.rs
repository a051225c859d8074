//! A DLL and its PDB, from a model that has its machine code.

mod placement;

use std::io::Cursor;
use std::path::Path;

use self::placement::Placement;
use super::tables::{CheckedUnits, Destination};
use super::{DebugFormat, Model};
use crate::container::coff::SectionHeader;
use crate::container::pe::{NewDll, PdbIdentity, PdbRecord};
use crate::container::{NewSection, Target};
use crate::convert::Driver;
use crate::model::*;
use crate::pdb::{PdbSettings, PdbWriter};
use crate::program::{InMemory, Program};
use crate::support::bytes::{Put, set_u32, until_zero};
use crate::support::fingerprint::Fingerprint;
use crate::support::parallel::on_one_thread;
use crate::support::staging::{Staged, commit_all};
use crate::target::{Architecture, Platform};
use crate::unwind::{Code, Frames, WindowsTables};
use crate::{Error, Omission, Report, Result};

/// Stands in both files until their contents give them their identity.
const UNSET: PdbIdentity = PdbIdentity { guid: *b"\xffdbgforge image\xff", age: 1 };

/// What [`Model::image`] gives.
#[derive(Debug)]
#[non_exhaustive]
pub struct Image {
    /// It exports its symbols, and has no entry point.
    pub dll: Vec<u8>,
    /// Its PDB.
    pub pdb: Vec<u8>,
    /// What the PDB holds, and what was left out.
    pub report: Report,
    /// Sorted by name.
    offsets: Vec<(Text, u32)>,
}

impl Image {
    /// How far from the DLL's base a function or global lies.
    pub fn offset_of(&self, symbol: &str) -> Option<u32> {
        self.offsets.binary_search_by(|known| known.0.as_str().cmp(symbol)).ok().map(|index| self.offsets[index].1)
    }
}

/// Code that jumps to an address from anywhere, and changes no argument.
pub(super) fn far_jump(architecture: Architecture, address: u64) -> Vec<u8> {
    let mut code = Vec::new();
    match architecture {
        // push address; ret
        Architecture::X86 => code.u8(0x68).u32(address as u32).u8(0xc3),
        // ldr x16, address; br x16
        Architecture::Arm64 => code.u32(0x5800_0050).u32(0xd61f_0200).sized(address, 8),
        // jmp [rip]
        _ => code.bytes(&[0xff, 0x25]).u32(0).sized(address, 8),
    };
    code
}

/// `dbgforge emit --image`: makes a DLL of the JSON model in a file, and a PDB beside it.
pub fn emit_image(model: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
    let [model, output] = [model.as_ref(), output.as_ref()];
    let image = Model::open(model)?.image(&output.file_name().unwrap_or_default().to_string_lossy(), |_| None)?;
    let files = [Staged::with(&output.with_extension("pdb"), &image.pdb[..])?, Staged::with(output, &image.dll[..])?];
    commit_all(files.into(), &[model])?;
    Ok(image.report)
}

impl Model {
    /// A DLL of the machine code, with its relocations applied, and its PDB. The DLL says that the PDB is at `path`
    /// with the extension `pdb`.
    ///
    /// `address_of` gives the address of a symbol that has no code. A global for which it gives none gets room in the DLL.
    pub fn image(&self, path: &str, address_of: impl Fn(&str) -> Option<u64>) -> Result<Image> {
        let architecture = self.layout.architecture;
        let code = self.own_code();
        self.require_all_code(&code)?;
        self.require_steps()?;
        let to = Destination::in_memory(Platform::Windows, &code);
        let checked = self.checked(&to, true)?;
        let placement = Placement::new(self, &address_of)?;
        let symbols = placement.symbols();
        let mut report = self.report.clone();

        let mut dll = NewDll::new(architecture);
        let Placement { text, data, data_size, .. } = &placement;
        dll.add_section(
            ".text",
            SectionHeader::CODE | SectionHeader::EXECUTE | SectionHeader::READ,
            text,
            text.len() as u32,
        );
        dll.add_section(
            ".data",
            SectionHeader::INITIALIZED | SectionHeader::READ | SectionHeader::WRITE,
            data,
            *data_size,
        );
        let mut tables = Vec::new();
        self.add_unwind_tables(&checked, &to, DebugFormat::CodeView, &mut tables, &mut report)?;
        add_tables(tables, &placement, architecture, &mut dll)?;
        let exports = symbols.iter().map(|symbol| (symbol.linkage_name.as_str(), symbol.position.0 as u32));
        dll.add_exports(path::file_name(path), exports.collect());
        let name = Path::new(path).with_extension("pdb").to_string_lossy().into_owned();
        dll.add_pdb_record(&PdbRecord { identity: UNSET, name });
        dll.add_base_relocations(&placement.moved_fields);

        let mut pdb = self.pdb_of(checked, &placement, &dll.sections, &symbols, &mut report)?;
        let mut dll = dll.finish();
        let guid = Fingerprint::of(&dll).join(Fingerprint::of(&pdb)).to_bytes();
        dll[NewDll::TIME_STAMP_OFFSET..][..4].copy_from_slice(&guid[..4]);
        for file in [&mut dll, &mut pdb] {
            // In both, it follows all that a user gives.
            if let Some(start) = memchr::memmem::rfind(file, &UNSET.guid) {
                file[start..][..guid.len()].copy_from_slice(&guid);
            }
        }
        let mut offsets: Vec<_> = symbols.into_iter().map(|it| (it.linkage_name, it.position.0 as u32)).collect();
        offsets.sort_unstable();
        Ok(Image { dll, pdb, report, offsets })
    }

    fn require_all_code(&self, code: &Code) -> Result<()> {
        if self.layout.platform != Platform::Windows || !self.layout.architecture.has_known_abi() {
            return Err(self.unsupported("is not for Windows on x86, x64 or ARM64, and so makes no DLL"));
        }
        let lacking = self.functions().find(|(_, function, _)| function.parts().any(|part| code.bytes(part).is_none()));
        match lacking {
            Some((.., name)) => Err(self
                .unsupported(format_args!("lacks the machine code of function {name}"))
                .advise("Give it as `code` in JSON, or with the builder's `machine_code`.")),
            None if code.sections.is_empty() => Err(self.unsupported("has no machine code")),
            None => Ok(()),
        }
    }

    fn pdb_of(
        &self,
        checked: CheckedUnits,
        placement: &Placement,
        sections: &[SectionHeader],
        symbols: &[Symbol],
        report: &mut Report,
    ) -> Result<Vec<u8>> {
        let architecture = self.layout.architecture;
        let mut units = checked.units.into_owned();
        units.iter_mut().for_each(|unit| move_unit(unit, placement, report));
        let moved_types = self.moved_types(placement)?;
        let describe =
            |header: &SectionHeader| header.describe(&String::from_utf8_lossy(until_zero(&header.short_name)));
        let layout = Layout {
            is_linked: true,
            base: NewDll::base(architecture),
            sections: sections.iter().map(describe).collect(),
            thread_template: None,
            ..self.layout
        };
        let functions = || units.iter().flat_map(|unit| &unit.functions).filter(|_| architecture == Architecture::X86);
        let rules = functions().flat_map(|function| function.frame.iter().cloned()).collect();
        let text = (Position(NewDll::FIRST_RVA.into()), placement.text.clone().into());
        let types = moved_types.as_ref().unwrap_or(&self.types);
        let fewer_statics = Self::without_indirect_statics(types, &units);
        let source = InMemory { types: fewer_statics.as_ref().unwrap_or(types), units: &units };
        let program = Program {
            code: Code { architecture, sections: vec![text], is_linked: true },
            frames: Frames::listed(rules, functions().flat_map(Function::parts).collect()),
            debug_id: Some(UNSET),
            ..Program::new(layout, Default::default(), source)
        };
        let settings = PdbSettings {
            sections,
            publics: symbols,
            natvis: &[],
            sources: None,
            path_of: &|path| path.into(),
            dot_replacement: None,
            page_size: None,
        };
        let mut pdb = Cursor::new(Vec::with_capacity(USUAL_PDB_SIZE));
        let write = || Driver::on_this_thread().write(&program, PdbWriter::new(&mut pdb, settings)?, report);
        match on_one_thread(write).and_then(|overflow| overflow.map_or(Ok(()), |overflow| Err(overflow.to_error()))) {
            Ok(()) => Ok(pdb.into_inner()),
            Err(error) => Err(Error::writing(&self.path.with_extension("pdb"), error)),
        }
    }

    /// `None` if no type names a position.
    fn moved_types(&self, placement: &Placement) -> Result<Option<TypeTable>> {
        if self.types.compressed_references().all(|(_, reference)| reference.base.anchor().is_none()) {
            return Ok(None);
        }
        let mut types: Vec<_> = self.types.iter().map(|(_, ty)| ty.clone()).collect();
        for ty in &mut types {
            if let Type::Compressed(reference) = ty {
                reference.base = placement.moved_base(&reference.base)?;
            }
        }
        Ok(Some(TypeTable::new(types, self.types.pointer_size())))
    }
}

/// That of a module with a few functions.
const USUAL_PDB_SIZE: usize = 96 << 10;

fn add_tables(
    tables: Vec<NewSection>,
    placement: &Placement,
    architecture: Architecture,
    dll: &mut NewDll,
) -> Result<()> {
    let codes = dll.next_rva();
    for NewSection { name, mut bytes, fixups, .. } in tables {
        for fixup in fixups {
            let rva = match fixup.target {
                Target::Program(position) => placement.rva_to_reach(position)?,
                Target::Section(_) => codes,
            };
            set_u32(&mut bytes, fixup.offset, rva + fixup.addend as u32);
        }
        if name == ".pdata" {
            WindowsTables::sort_entries(&mut bytes, architecture);
            dll.add_unwind_entries(&bytes);
        } else {
            dll.add_read_only(name, &bytes);
        }
    }
    Ok(())
}

fn move_unit(unit: &mut Unit, placement: &Placement, report: &mut Report) {
    for function in &mut unit.functions {
        // Only rows can reach past the code.
        let hull = function.ranges().hull();
        function.lines.retain(|row| hull.intersect(row.0) == Some(row.0) && placement.code_rva(row.0.end).is_some());
        let moved = |position| Position(placement.code_rva(position).unwrap_or_default().into());
        function.move_code(moved, |location| placement.move_location(location));
    }
    let count = unit.globals.len();
    unit.globals.retain_mut(|global| placement.move_location(&mut global.location));
    report.omit_many(Omission::UnplacedGlobal, (count - unit.globals.len()) as u64);
}
