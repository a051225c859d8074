//! A `.dwp` file, which holds the contents of many `.dwo` files.

use bytes::Bytes;
use gimli::{DebugCuIndex, DebugTuIndex, EndianSlice, IndexSectionId, LittleEndian, UnitIndex};

use super::Sections;

type Index<'a> = UnitIndex<EndianSlice<'a, LittleEndian>>;

pub struct Package<'a> {
    whole: &'a Sections,
    compile_units: Index<'a>,
    type_units: Index<'a>,
}

impl<'a> Package<'a> {
    pub fn new(whole: &'a Sections) -> gimli::Result<Self> {
        let compile_units = DebugCuIndex::new(&whole.cu_index, LittleEndian).index()?;
        let type_units = DebugTuIndex::new(&whole.tu_index, LittleEndian).index()?;
        Ok(Self { whole, compile_units, type_units })
    }

    /// The sections of the unit with this id, as its `.dwo` file had them.
    pub fn compile_unit(&self, id: u64) -> Option<Sections> {
        self.row(&self.compile_units, self.compile_units.find(id)?)
    }

    /// The same for each type unit.
    pub fn type_units(&self) -> impl Iterator<Item = Sections> {
        (1..=self.type_units.unit_count()).map_while(|row| self.row(&self.type_units, row))
    }

    fn row(&self, index: &Index, row: u32) -> Option<Sections> {
        let whole = self.whole;
        let mut part = Sections::default();
        part.str = whole.str.clone();
        part.is_part_of_package = true;
        for contribution in index.sections(row).ok()? {
            let (from, to): (&Bytes, _) = match contribution.section {
                IndexSectionId::DebugAbbrev => (&whole.abbrev, &mut part.abbrev),
                IndexSectionId::DebugInfo => (&whole.info, &mut part.info),
                IndexSectionId::DebugLoc => (&whole.loc, &mut part.loc),
                IndexSectionId::DebugLocLists => (&whole.loclists, &mut part.loclists),
                IndexSectionId::DebugRngLists => (&whole.rnglists, &mut part.rnglists),
                IndexSectionId::DebugStrOffsets => (&whole.str_offsets, &mut part.str_offsets),
                IndexSectionId::DebugTypes => (&whole.types, &mut part.types),
                _ => continue,
            };
            *to = from.slice_ref(from.get(contribution.offset as usize..)?.get(..contribution.size as usize)?);
        }
        Some(part).filter(|part| !part.info.is_empty() || !part.types.is_empty())
    }
}
