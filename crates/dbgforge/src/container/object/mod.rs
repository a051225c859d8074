//! ELF and Mach-O files, and COFF objects.

mod constants;
mod debug_map;
mod linked;
mod names;
mod placement;
#[cfg(feature = "view")]
mod references;
mod relocate;

use bytes::Bytes;
use object::{CompressionFormat, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

pub use self::constants::constant_data;
pub use self::debug_map::{MappedObject, debug_map};
pub use self::linked::{CodeSymbol, Linked};
pub use self::names::{Named, ObjectNames};
use self::placement::{Placement, Role};
#[cfg(feature = "view")]
pub use self::references::{Reference, references};
use super::binary::{Binary, DebugLink, SectionFilter, SupplementaryLink};
use super::device_code;
use super::inflate::{Compression, MAX_SIZE, inflate, without_gnu_compression};
use super::pe::unwind_table;
use crate::error::Fault;
use crate::model::{Position, Range, Symbol, Text, to_hex};
use crate::support::bytes::{array_at, u16_at, u32_at};
use crate::support::fields::Fields;
use crate::target::{Architecture, Platform};

type File<'a> = object::File<'a>;
type Section<'a, 'f> = object::Section<'a, 'f>;

/// Whether the bytes start as a file that [`read`] takes.
pub fn is_object(bytes: &[u8]) -> bool {
    use object::FileKind::*;
    matches!(object::FileKind::parse(bytes), Ok(Coff | CoffBig | Elf32 | Elf64 | MachO32 | MachO64))
}

pub fn is_coff(bytes: &[u8]) -> bool {
    matches!(object::FileKind::parse(bytes), Ok(object::FileKind::Coff | object::FileKind::CoffBig))
}

/// Whether GCC has put only its own form of the program into an object.
pub fn is_slim_lto(bytes: &[u8]) -> bool {
    let is_mark = |symbol: object::Symbol| symbol.name_bytes().is_ok_and(|name| name.ends_with(b"__gnu_lto_slim"));
    File::parse(bytes).is_ok_and(|file| file.symbols().any(is_mark))
}

fn device_sections(bytes: &Bytes, file: &File) -> Vec<Bytes> {
    let own = file.sections().filter(|section| section.name_bytes().is_ok_and(device_code::is_section));
    own.filter_map(|section| contents(bytes, &section).ok()).collect()
}

/// The sections that hold GPU code.
pub fn gpu_sections(bytes: &Bytes) -> Vec<Bytes> {
    File::parse(bytes).map_or_else(|_| Vec::new(), |file| device_sections(bytes, &file))
}

/// Where the linker fills in an object's code; sorted.
pub fn relocated_code(bytes: &[u8], architecture: Architecture) -> Vec<Position> {
    let Ok(file) = File::parse(bytes) else { return Vec::new() };
    let Ok(placement) = Placement::new(&file, architecture) else { return Vec::new() };
    let mut positions = Vec::new();
    for section in file.sections().filter(|section| section.kind() == object::SectionKind::Text) {
        let start = Position(placement.start(section.index()));
        positions.extend(section.relocations().map(|(offset, _)| start.plus(offset)));
    }
    positions.sort_unstable();
    positions
}

/// The name by which programs ask for an ELF library.
pub fn soname(bytes: &[u8]) -> Option<String> {
    fn of<Elf: object::read::elf::FileHeader>(file: &object::read::elf::ElfFile<Elf>) -> Option<String> {
        let table = file.elf_dynamic_table().ok()?;
        let entry = table.iter().find(|entry| entry.tag == object::elf::DT_SONAME)?;
        Some(String::from_utf8_lossy(table.string(entry).ok()?).into_owned())
    }
    match File::parse(bytes).ok()? {
        File::Elf32(file) => of(&file),
        File::Elf64(file) => of(&file),
        _ => None,
    }
}

/// The format before DWARF.
pub fn has_stabs(bytes: &[u8]) -> bool {
    File::parse(bytes).is_ok_and(|file| file.section_by_name(".stab").is_some())
}

pub fn read(bytes: &Bytes, is_used: SectionFilter) -> Result<Binary, Fault> {
    let file = File::parse(&bytes[..]).map_err(Fault::damaged)?;
    let architecture = match file.architecture() {
        _ if !file.is_little_endian() => {
            return Err(Fault::unsupported("is big-endian, and only little-endian code is read"));
        }
        _ if file.kind() == object::ObjectKind::Core => return Err(Fault::unsupported("is a core dump")),
        _ if bytes.starts_with(b"\x7fELF") && u16_at(bytes, 18) == Some(object::elf::EM_DSPIC30F.0) => {
            return Err(Fault::unsupported("is for dsPIC, whose sections have a padding byte behind each byte"));
        }
        object::Architecture::I386 => Architecture::X86,
        object::Architecture::X86_64 => Architecture::X64,
        object::Architecture::Aarch64 => Architecture::Arm64,
        _ if bytes.starts_with(b"\x7fELF\x02\x01") && u16_at(bytes, 18) == Some(object::elf::EM_CUDA.0) => {
            Architecture::Sass
        }
        _ if bytes.starts_with(b"\x7fELF\x02\x01") && u16_at(bytes, 18) == Some(object::elf::EM_AMDGPU.0) => {
            Architecture::AmdGpu
        }
        _ if file.is_64() => Architecture::Other64,
        _ => Architecture::Other32,
    };
    let placement = Placement::new(&file, architecture).map_err(Fault::damaged)?;
    let mut binary = Binary::empty(placement.layout.clone());
    binary.symbols = symbols(&file, &placement).into();
    binary.build_id = file.build_id().ok().flatten().map(Vec::from).or(file.mach_uuid().ok().flatten().map(Vec::from));
    binary.code_id = binary.build_id.as_deref().map(to_hex);
    let link = file.gnu_debuglink().ok().flatten();
    binary.link = link.map(|(name, crc)| DebugLink { name: String::from_utf8_lossy(name).into_owned(), crc });
    binary.supplementary_file = supplementary_file(bytes, &file);
    let loaded = file.segments().filter(|segment| segment.name() != Ok(Some("__PAGEZERO")));
    binary.load_address = loaded.map(|segment| segment.address()).min().unwrap_or(0);
    binary.mini_debug_info = file.section_by_name(".gnu_debugdata").and_then(|section| contents(bytes, &section).ok());
    binary.device_code = device_sections(bytes, &file);
    load_sections(&mut binary, bytes, &file, placement, is_used).map_err(Fault::damaged)?;
    Ok(binary)
}

fn supplementary_file(bytes: &Bytes, file: &File) -> Option<SupplementaryLink> {
    let link =
        |name: &[u8], id: &[u8]| SupplementaryLink { name: String::from_utf8_lossy(name).into_owned(), id: id.into() };
    if let Ok(Some((name, build_id))) = file.gnu_debugaltlink() {
        return Some(link(name, build_id));
    }
    // A version, a flag that is set in the supplementary file itself, the name, and a checksum behind its length.
    let section = contents(bytes, &file.section_by_name(".debug_sup")?).ok()?;
    let mut fields = Fields(&section);
    Some(link(fields.skip(3)?.c_string()?, fields.skip(1)?.0))
}

/// `None` for a symbol that names nothing of the program.
fn named(symbol: &object::Symbol, placement: &Placement) -> Option<Symbol> {
    let name = symbol.name_bytes().ok().filter(|name| !name.is_empty())?;
    // Sections' own symbols, the assembler's labels and ARM's mapping symbols name nothing.
    let is_helper = matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File)
        || name.starts_with(b".")
        || (symbol.is_local()
            && !placement.layout.architecture.is_gpu()
            && (name.starts_with(b"$") || name.starts_with(b"ltmp")));
    if is_helper {
        return None;
    }
    let position = placement.in_program(symbol)?;
    let is_code = placement.layout.sections[placement.layout.locate(position)?.0].is_code;
    Some(Symbol { position, linkage_name: Text::from_utf8_lossy(name), is_code })
}

fn symbols(file: &File, placement: &Placement) -> Vec<Symbol> {
    let mut symbols: Vec<_> =
        file.symbols().chain(file.dynamic_symbols()).filter_map(|it| named(&it, placement)).collect();
    // The lowest bit marks Thumb code.
    if file.architecture() == object::Architecture::Arm {
        symbols.iter_mut().filter(|symbol| symbol.is_code).for_each(|symbol| symbol.position.0 &= !1);
    }
    symbols.sort_unstable();
    symbols.dedup();
    symbols
}

fn contents(bytes: &Bytes, section: &Section) -> Result<Bytes, String> {
    let name = String::from_utf8_lossy(section.name_bytes().unwrap_or_default());
    let stored = section.compressed_data().map_err(|error| format!("section {name}: {error}"))?;
    let compression = match stored.format {
        CompressionFormat::None if stored.data.is_empty() => return Ok(Bytes::new()),
        CompressionFormat::None => {
            let inflated = if name.contains("debug_") { without_gnu_compression(&name, stored.data)? } else { None };
            return Ok(inflated.map_or_else(|| bytes.slice_ref(stored.data), Bytes::from));
        }
        CompressionFormat::Zlib => Compression::Zlib,
        CompressionFormat::Zstandard => Compression::Zstandard,
        _ => return Err(format!("section {name} is compressed in an unknown way")),
    };
    let inflated = inflate(compression, stored.data, stored.uncompressed_size);
    inflated.map(Bytes::from).map_err(|cause| format!("section {name} {cause}"))
}

fn load_sections(
    binary: &mut Binary,
    bytes: &Bytes,
    file: &File,
    mut placement: Placement,
    is_used: SectionFilter,
) -> Result<(), String> {
    // As a linker would, join the DWARF sections of one name, and count offsets into the whole.
    let mut parts: Vec<(Text, u64, Vec<_>)> = Vec::new();
    let mut stored = 0;
    // One file can have both halves of split DWARF, as with `-gsplit-dwarf=single`.
    let has_skeleton = file.section_by_name(".debug_info").is_some();
    for section in file.sections() {
        // Sections that share their bytes could make a small file stand for any amount of work.
        stored += section.file_range().map_or(0, |(_, size)| size.min(bytes.len() as u64));
        if stored > 2 * bytes.len() as u64 {
            return Err("its sections overlap".to_owned());
        }
        let Role::Dwarf(name) = placement.role(section.index()).clone() else { continue };
        let is_split = has_skeleton && section.name_bytes().is_ok_and(|name| name.ends_with(b".dwo"));
        // Other processors' frames need registers that the model does not know.
        if is_used(&name) && (name != "frame" || binary.layout.architecture.has_known_abi()) {
            let name = if is_split { name + ".dwo" } else { name };
            let data = contents(bytes, &section)?;
            let known = parts.iter().position(|part| part.0 == name).unwrap_or_else(|| {
                parts.push((name, 0, Vec::new()));
                parts.len() - 1
            });
            let (name, size, sections) = &mut parts[known];
            placement.move_to(section.index(), *size);
            *size += data.len() as u64;
            if *size > MAX_SIZE {
                return Err(format!("its .debug_{name} sections hold more than 4 GiB"));
            }
            sections.push((section, data));
        }
    }
    for (name, _, sections) in parts {
        let relocated = sections.into_iter().map(|(section, data)| relocate::apply(file, &placement, &section, data));
        let mut relocated = relocated.collect::<Result<Vec<_>, _>>()?;
        let whole = if relocated.len() == 1 { relocated.swap_remove(0) } else { relocated.concat().into() };
        binary.dwarf.push((name, whole));
    }
    file.sections().try_for_each(|section| load_other(binary, bytes, file, &placement, &section))?;
    binary.code.sort_by_key(|(start, _)| *start);
    binary.unwind_data.sort_by_key(|(start, _)| *start);
    Ok(())
}

fn load_other(
    binary: &mut Binary,
    bytes: &Bytes,
    file: &File,
    placement: &Placement,
    section: &Section,
) -> Result<(), String> {
    let relocated = || relocate::apply(file, placement, section, contents(bytes, section)?);
    let start = placement.start(section.index());
    let layout = &binary.layout;
    match section.name_bytes().unwrap_or_default() {
        b".debug$S" => binary.codeview_symbols.push(relocated()?),
        b".debug$T" | b".debug$P" => binary.codeview_types.push(contents(bytes, section)?),
        b".nv_debug_info_reg_sass" => binary.dwarf.push(("nv_registers".into(), contents(bytes, section)?)),
        name if is_exception_frames(name) && layout.architecture.has_known_abi() => {
            binary.exception_frames.push((relocated()?, start))
        }
        b"__unwind_info" => binary.unwind_table = None,
        b"__compact_unwind" => {
            let entries = compact_unwind(&relocated()?, layout.architecture);
            binary.unwind_table.iter_mut().for_each(|table| table.extend(&entries));
        }

        name if name.starts_with(b".pdata") && layout.platform == Platform::Windows => {
            let functions = relocated()?;
            let entries = unwind_table(&functions, layout.architecture);
            binary.unwind_table.iter_mut().for_each(|table| table.extend(&entries));
            binary.runtime_functions.push(functions);
        }
        name if name.starts_with(b".xdata") && layout.platform == Platform::Windows => {
            binary.unwind_data.extend(relocated().ok().map(|data| (Position(start), data)));
        }
        _ if section.kind() == object::SectionKind::Text
            && matches!(placement.role(section.index()), Role::Program) =>
        {
            // A debug file lists the sections of code, and holds none of it.
            let code = contents(bytes, section).unwrap_or_default();
            let is_held = !code.is_empty() && section.file_range().is_some_and(|(offset, _)| offset != 0);
            binary.code.extend(is_held.then_some((Position(start), code)));
        }
        _ => {}
    }
    Ok(())
}

/// x86 on Windows has one for each COMDAT function.
fn is_exception_frames(name: &[u8]) -> bool {
    matches!(name, b".eh_frame" | b"__eh_frame") || name.starts_with(b".eh_frame$")
}

fn compact_unwind(table: &[u8], architecture: Architecture) -> Vec<Range> {
    let pointer = usize::from(architecture.pointer_size());
    let entry = |entry: &[u8]| {
        let start = if pointer == 8 { u64::from_le_bytes(array_at(entry, 0)?) } else { u32_at(entry, 0)?.into() };
        Some(Range::new(Position(start), Position(start).plus(u32_at(entry, pointer)?.into())))
    };
    table.chunks(3 * pointer + 8).filter_map(entry).collect()
}
