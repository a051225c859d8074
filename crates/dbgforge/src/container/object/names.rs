//! Finds where the names that a model uses lie in an object.

use hashbrown::HashMap;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SectionIndex, SymbolKind};

use super::File;
use super::placement::{Placement, Role};
use crate::container::{Binary, Place};
use crate::model::{Anchors, Position};
use crate::target::{Architecture, Platform};

pub struct ObjectNames<'a> {
    binary: &'a Binary,
    anchors: Anchors,
    /// The program's sections: the position and the number of each, and whether it is a COMDAT. Sorted.
    sections: Vec<(Position, usize, bool)>,
    /// Each symbol's index and position.
    symbols: HashMap<&'a [u8], (usize, Option<Position>)>,
    pub has_frames_section: bool,
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub struct Named {
    pub place: Place,
    /// In the object's own layout, with how many bytes its section has from there on.
    pub extent: Option<(Position, u64)>,
    pub is_comdat: bool,
}

impl<'a> ObjectNames<'a> {
    /// `binary` is what was read of `bytes`.
    pub fn new(bytes: &'a [u8], binary: &'a Binary) -> Result<Self, String> {
        let file = File::parse(bytes).map_err(|error| error.to_string())?;
        let placement = Placement::new(&file, binary.layout.architecture)?;
        let is_comdat = |flags| matches!(flags, SectionFlags::Coff { characteristics } if characteristics.contains(object::pe::IMAGE_SCN_LNK_COMDAT));
        let program = file.sections().filter(|section| matches!(placement.role(section.index()), Role::Program));
        let mut sections: Vec<_> =
            program.map(|it| (Position(placement.start(it.index())), it.index().0, is_comdat(it.flags()))).collect();
        sections.sort_unstable();
        let entry = |symbol: object::Symbol<'a, '_>| {
            let is_placed = |section: &SectionIndex| matches!(placement.role(*section), Role::Program);
            let position = symbol.section_index().filter(is_placed).and_then(|_| placement.of_symbol(&symbol));
            let is_named = !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File);
            Some((symbol.name_bytes().ok().filter(|_| is_named)?, (symbol.index().0, position.map(Position))))
        };
        let mut symbols: Vec<_> = file.symbols().filter_map(entry).collect();
        // Of namesakes, the first is meant.
        symbols.reverse();
        let has_frames_section = file.section_by_name("__eh_frame").is_some();
        let anchors = Anchors::new(&binary.layout, &binary.symbols);
        Ok(Self { binary, anchors, sections, symbols: symbols.into_iter().collect(), has_frames_section })
    }

    /// A name as `dump` gives it, or a symbol's, with or without the platform's leading underscore.
    pub fn find(&self, name: &str) -> Option<Named> {
        let layout = &self.binary.layout;
        let is_decorated = layout.platform == Platform::Apple
            || (layout.platform, layout.architecture) == (Platform::Windows, Architecture::X86);
        self.find_exactly(name).or_else(|| self.find_exactly(&Some(format!("_{name}")).filter(|_| is_decorated)?))
    }

    fn find_exactly(&self, name: &str) -> Option<Named> {
        let symbol = self.symbols.get(name.as_bytes());
        let position = self.anchors.position_of(name).or_else(|| symbol?.1);
        let by_symbol = symbol.filter(|symbol| symbol.1 == position).map(|symbol| (symbol.0, 0));
        let Some(position) = position else {
            return Some(Named {
                place: Place { section: None, symbol: Some(by_symbol?), is_code: false },
                extent: None,
                is_comdat: false,
            });
        };
        let (index, offset) = self.binary.layout.locate_data(position)?;
        let section = &self.binary.layout.sections[index];
        let (_, number, is_comdat) =
            *self.sections.get(self.sections.partition_point(|other| other.0 < section.range.start))?;
        let (place, extent) = (
            Place { section: Some((number, offset)), symbol: by_symbol, is_code: section.is_code },
            Some((position, section.range.end.since(position))),
        );
        Some(Named { place, extent, is_comdat })
    }
}
