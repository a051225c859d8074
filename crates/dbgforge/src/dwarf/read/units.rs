//! Units, and the tables that a unit's attributes index.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gimli::constants::*;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::abbrev::{Abbrevs, Attr, Encoding};
use super::cursor::{Cursor, Damage, Result};
use super::entry::{Entry, EntryRef, Value, Walk};
use super::headers::{self, Header, INFO, TYPES};
use super::sections::Sections;
use super::understood::Leniency;
use crate::model::{Language, Text};

/// What a split unit takes from its skeleton in the image; other units have their own.
#[derive(Clone, Copy)]
pub struct Linked<'a> {
    /// The file with the addresses and lines.
    pub sections: &'a Sections,
    pub lines: Option<u64>,
    pub base_address: u64,
    pub addr_base: u64,
    /// Before DWARF 5, a split unit's ranges count from here.
    pub split_ranges_base: u64,
}

pub struct Unit<'a> {
    pub index: u32,
    pub sections: &'a Sections,
    pub linked: Linked<'a>,
    pub encoding: Encoding,
    pub abbrevs: Arc<Abbrevs>,
    pub language: Language,
    /// Whether LLVM wrote it, which means some things in its own way.
    pub is_from_llvm: bool,
    /// The model has D among its other languages.
    pub is_d: bool,
    pub directory: Text,
    pub is_split: bool,
    /// Whether it is of the file that several programs share.
    pub is_supplementary: bool,
    pub root: u32,
    pub str_offsets_base: u64,
    pub loclists_base: u64,
    pub rnglists_base: u64,
    header: Header<'a>,
    /// Set when a string is not found, and cleared when that is reported.
    lacks_string: AtomicBool,
}

/// The units of one file, in order; `damages` gets those that cannot be opened.
pub fn open<'a>(sections: &'a Sections, is_split: bool, damages: &mut Vec<Damage>) -> Vec<Unit<'a>> {
    let mut headers = Vec::new();
    headers::read(INFO, &sections.info, &mut headers, damages);
    headers::read(TYPES, &sections.types, &mut headers, damages);
    if !sections.is_part_of_package {
        damages.extend(sections.zeroed_parts());
    }
    let mut keys: Vec<_> = headers.iter().map(|header| (header.abbrev_offset, header.encoding)).collect();
    keys.sort_unstable();
    keys.dedup();
    let parse = |&(offset, encoding): &(u64, Encoding)| {
        // Ending a table where the next starts keeps the work linear.
        let next = keys.get(keys.partition_point(|key| key.0 <= offset)).map_or(u64::MAX, |key| key.0);
        let data = &sections.abbrev[..next.min(sections.abbrev.len() as u64) as usize];
        Abbrevs::parse(Cursor::new(".debug_abbrev", data, offset), encoding).map(Arc::new)
    };
    let tables: Vec<_> = keys.par_iter().map(parse).collect();
    let open_unit = |header: Header<'a>| {
        let table = &tables[keys.partition_point(|&key| key < (header.abbrev_offset, header.encoding))];
        Unit::new(sections, header, table.clone()?, is_split)
    };
    headers.into_iter().filter_map(|header| open_unit(header).map_err(|damage| damages.push(damage)).ok()).collect()
}

/// About `count` units from all over the file, each opened when it is asked for.
pub fn open_sample(sections: &Sections, count: usize) -> impl Iterator<Item = Unit<'_>> {
    let mut headers = Vec::new();
    headers::read(INFO, &sections.info, &mut headers, &mut Vec::new());
    let step = headers.len().div_ceil(count).max(1);
    headers.into_iter().step_by(step).filter_map(|header| {
        let table = Cursor::new(".debug_abbrev", &sections.abbrev, header.abbrev_offset);
        Unit::new(sections, header, Arc::new(Abbrevs::parse(table, header.encoding).ok()?), false).ok()
    })
}

impl<'a> Unit<'a> {
    fn new(sections: &'a Sections, header: Header<'a>, abbrevs: Arc<Abbrevs>, is_split: bool) -> Result<Self> {
        let Header { encoding, root, .. } = header;
        // A split unit gives no bases: its tables follow their headers.
        let length_size = if encoding.offset_size == 8 { 12 } else { 4 };
        let after_header = |size: u64| if encoding.version >= 5 { length_size + size } else { 0 };
        let linked = Linked { sections, lines: None, base_address: 0, addr_base: 0, split_ranges_base: 0 };
        let mut unit = Self {
            index: 0,
            sections,
            linked,
            encoding,
            abbrevs,
            language: Language::Other,
            is_from_llvm: false,
            is_d: false,
            directory: Text::default(),
            is_split,
            is_supplementary: false,
            root,
            str_offsets_base: after_header(4),
            loclists_base: after_header(8),
            rnglists_base: after_header(8),
            header,
            lacks_string: AtomicBool::new(false),
        };
        let entry = unit.root_entry()?;
        let [strings, locations, ranges, addresses, lines, id, language] = [
            Attr::StrOffsetsBase,
            Attr::LoclistsBase,
            Attr::RangesBase,
            Attr::AddrBase,
            Attr::StmtList,
            Attr::DwoId,
            Attr::Language,
        ]
        .map(|attribute| entry.number(attribute));
        unit.str_offsets_base = strings.unwrap_or(unit.str_offsets_base);
        unit.loclists_base = locations.unwrap_or(unit.loclists_base);
        unit.rnglists_base = ranges.unwrap_or(unit.rnglists_base);
        unit.linked =
            Linked { lines, addr_base: addresses.unwrap_or(0), split_ranges_base: ranges.unwrap_or(0), ..linked };
        unit.header.id = header.id.or(id);
        unit.language = language_of(DwLang(language.unwrap_or(0) as u16));
        unit.is_d = language == Some(DW_LANG_D.0.into());
        unit.linked.base_address = unit.root_entry()?.address(Attr::LowPc).unwrap_or(0);
        let producer = unit.root_entry()?.text(Attr::Producer);
        unit.is_from_llvm = ["clang", "LLVM", "zig "].iter().any(|name| producer.contains(name));
        unit.directory = unit.root_entry()?.text(Attr::CompDir);
        Ok(unit)
    }

    pub fn root_entry(&self) -> Result<Entry<'_>> {
        Entry::read(self, self.root)?.ok_or_else(|| self.damage(self.root, "the unit is empty"))
    }

    #[inline]
    pub fn cursor(&self, offset: u32) -> Cursor<'a> {
        Cursor::new(self.header.section, self.header.data, offset.into())
    }

    #[inline]
    pub fn bytes_from(&self, offset: u32) -> &'a [u8] {
        self.header.data.get(offset as usize..).unwrap_or_default()
    }

    #[cold]
    pub fn damage(&self, offset: u32, cause: impl std::fmt::Display) -> Damage {
        Damage::new(self.header.section, offset.into(), cause)
    }

    #[inline]
    pub fn end(&self) -> u32 {
        self.header.data.len() as u32
    }

    pub fn id(&self) -> Option<u64> {
        self.header.id
    }

    pub fn is_type_unit(&self) -> bool {
        self.header.ty.is_some()
    }

    /// The entry at an offset from the unit's start.
    #[inline]
    pub fn entry_ref(&self, offset: u64) -> Option<EntryRef> {
        let offset = u32::try_from(offset).ok()?.checked_add(self.header.start)?;
        (self.root..self.end()).contains(&offset).then_some(EntryRef { unit: self.index, offset })
    }

    #[inline]
    pub fn string(&self, value: Value<'a>) -> Option<&'a [u8]> {
        let (section, offset) = match value {
            Value::String(text) => return Some(text),
            Value::StringOffset(offset) => (&self.sections.str, offset),
            Value::LineStringOffset(offset) => (&self.sections.line_str, offset),
            Value::SupplementaryStringOffset(offset) => (self.sections.supplementary_str.as_ref()?, offset),
            Value::StringIndex(index) => {
                let table = Cursor::new(".debug_str_offsets", &self.sections.str_offsets, self.str_offsets_base);
                (&self.sections.str, table.element(index, self.encoding.offset_size).unwrap_or(u64::MAX))
            }
            _ => return None,
        };
        let string = Cursor::new(".debug_str", section, offset).string();
        string.inspect_err(|_| self.lacks_string.store(true, Ordering::Relaxed)).ok()
    }

    /// What is wrong, if a string was not found since the last call.
    pub fn take_lacking_string(&self) -> Option<Damage> {
        let cause = "a string that the unit refers to lies outside its section, or has no end";
        self.lacks_string.swap(false, Ordering::Relaxed).then(|| self.damage(self.header.start, cause))
    }

    /// For warnings.
    pub fn title(&self) -> String {
        let name = self.root_entry().map(|root| root.text(Attr::Name)).unwrap_or_default();
        if name.is_empty() { "a unit".to_owned() } else { format!("the unit of {name}") }
    }

    pub fn indexed_address(&self, index: u64) -> Result<u64> {
        Cursor::new(".debug_addr", &self.linked.sections.addr, self.linked.addr_base)
            .element(index, self.encoding.address_size)
    }
}

fn language_of(language: DwLang) -> Language {
    match language {
        DW_LANG_C89 | DW_LANG_C | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17 | DW_LANG_ObjC => Language::C,
        DW_LANG_C_plus_plus
        | DW_LANG_C_plus_plus_03
        | DW_LANG_C_plus_plus_11
        | DW_LANG_C_plus_plus_14
        | DW_LANG_C_plus_plus_17
        | DW_LANG_C_plus_plus_20
        | DW_LANG_ObjC_plus_plus => Language::Cpp,
        DW_LANG_Rust => Language::Rust,
        DW_LANG_Go => Language::Go,
        DW_LANG_Fortran77 | DW_LANG_Fortran90 | DW_LANG_Fortran95 | DW_LANG_Fortran03 | DW_LANG_Fortran08
        | DW_LANG_Fortran18 => Language::Fortran,
        DW_LANG_Ada83 | DW_LANG_Ada95 | DW_LANG_Ada2005 | DW_LANG_Ada2012 => Language::Ada,
        DW_LANG_Pascal83 => Language::Pascal,
        DW_LANG_Java => Language::Java,
        DwLang(0x32) => Language::CSharp,
        DW_LANG_Mips_Assembler => Language::Assembly,
        _ => Language::Other,
    }
}

/// dwz moves entries into partial units, which name no language. A program's C++ reads its C's types rightly too.
fn inherit_languages(units: &mut [Unit]) {
    let is_partial = |unit: &Unit| {
        unit.root_entry().is_ok_and(|root| root.tag() == DW_TAG_partial_unit && !root.has(Attr::Language))
    };
    let mut languages: Vec<_> = units.iter().filter(|unit| !is_partial(unit)).map(|unit| unit.language).collect();
    languages.retain(|&language| language != Language::Assembly);
    if languages.contains(&Language::Cpp) {
        languages.retain(|&language| language != Language::C);
    }
    languages.dedup();
    if let [language] = languages[..] {
        units.iter_mut().filter(|unit| is_partial(unit)).for_each(|unit| unit.language = language);
    }
}

/// All units of a program, and the ways to get from one to another.
pub struct Dwarf<'a> {
    pub units: Vec<Unit<'a>>,
    pub leniency: Leniency,
    /// The starts of the image's units in `.debug_info`, and their indexes.
    by_offset: Vec<(u32, u32)>,
    /// For each page of `.debug_info`, how many of those start before it.
    before_page: Vec<u32>,
    by_signature: HashMap<u64, EntryRef>,
    /// As `by_offset`, of the supplementary file.
    supplement: Vec<(u32, u32)>,
}

const PAGE_SIZE: u64 = 4096;

impl<'a> Dwarf<'a> {
    pub fn new(mut units: Vec<Unit<'a>>, leniency: Leniency) -> Self {
        let mut by_offset = Vec::new();
        let mut by_signature = HashMap::new();
        let mut supplement = Vec::new();
        for (index, unit) in (0..).zip(&mut units) {
            unit.index = index;
            if unit.is_supplementary {
                supplement.push((unit.header.start, index));
            } else if !unit.is_split && unit.header.section == INFO {
                by_offset.push((unit.header.start, index));
            }
            if let Some((signature, offset)) = unit.header.ty
                && let Some(ty) = unit.entry_ref(offset)
            {
                by_signature.entry(signature).or_insert(ty);
            }
        }
        inherit_languages(&mut units);
        let mut before_page = Vec::new();
        for (count, &(start, _)) in (0..).zip(&by_offset) {
            before_page.resize((u64::from(start) / PAGE_SIZE) as usize + 1, count);
        }
        Self { units, leniency, by_offset, before_page, by_signature, supplement }
    }

    #[inline]
    pub fn entry(&self, at: EntryRef) -> Result<Entry<'_>> {
        let unit = &self.units[at.unit as usize];
        Entry::read(unit, at.offset)?.ok_or_else(|| unit.damage(at.offset, "a reference leads to no entry"))
    }

    pub fn entry_in_info(&self, from: &Unit, offset: u64) -> Option<EntryRef> {
        if from.is_supplementary {
            return self.entry_in_supplement(offset);
        }
        let unit = if from.is_split {
            from
        } else {
            let page = usize::try_from(offset / PAGE_SIZE).ok()?;
            let before = self.before_page.get(page).map_or(self.by_offset.len(), |&count| count as usize);
            let after = before + self.by_offset[before..].iter().take_while(|unit| u64::from(unit.0) <= offset).count();
            &self.units[self.by_offset[after.checked_sub(1)?].1 as usize]
        };
        unit.entry_ref(offset.checked_sub(unit.header.start.into())?)
    }

    pub fn entry_in_supplement(&self, offset: u64) -> Option<EntryRef> {
        let &(start, unit) =
            self.supplement[..self.supplement.partition_point(|unit| u64::from(unit.0) <= offset)].last()?;
        self.units[unit as usize].entry_ref(offset - u64::from(start))
    }

    /// For each unit, whether it is the program's. A supplementary file also has those of other programs.
    pub fn own_units(&self) -> Vec<bool> {
        let mut is_own: Vec<_> = self.units.iter().map(|unit| !unit.is_supplementary).collect();
        let mut pending: Vec<_> = self.units.iter().filter(|unit| !unit.is_supplementary).collect();
        while !self.supplement.is_empty()
            && let Some(unit) = pending.pop()
        {
            let Ok(root) = unit.root_entry() else { continue };
            let mut children = Walk::below(&root);
            while let Ok(Some(child)) = children.next_child() {
                if child.tag() == DW_TAG_imported_unit
                    && let Some(imported) = child.reference(Attr::Import, self)
                    && !std::mem::replace(&mut is_own[imported.unit as usize], true)
                {
                    pending.push(&self.units[imported.unit as usize]);
                }
            }
        }
        is_own
    }

    pub fn type_with_signature(&self, signature: u64) -> Option<EntryRef> {
        self.by_signature.get(&signature).copied()
    }
}
