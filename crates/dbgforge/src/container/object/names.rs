//! Finds where the names that a model uses lie in an object.

use hashbrown::HashMap;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolKind};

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
    /// The indexes of the symbols that other objects see; sorted by position.
    externals: Vec<(Position, usize)>,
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
            if matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File) {
                return None;
            }
            Some((symbol.name_bytes().ok()?, (symbol.index().0, placement.in_program(&symbol))))
        };
        let mut symbols: Vec<_> = file.symbols().filter_map(entry).collect();
        // Of duplicate names, the first is meant.
        symbols.reverse();
        let externals = file.symbols().filter(|symbol| symbol.is_global());
        let mut externals: Vec<_> =
            externals.filter_map(|it| Some((placement.in_program(&it)?, !it.is_weak(), it.index().0))).collect();
        // A weak symbol leads to what the program uses, and its default may not.
        externals.sort_unstable();
        externals.dedup_by_key(|external| external.0);
        let externals = externals.into_iter().map(|(position, _, index)| (position, index)).collect();
        let has_frames_section = file.section_by_name("__eh_frame").is_some();
        let anchors = Anchors::new(&binary.layout, &binary.symbols);
        Ok(Self { binary, anchors, sections, symbols: symbols.into_iter().collect(), externals, has_frames_section })
    }

    /// A name as `dump` gives it, or a symbol's, with or without the platform's leading underscore.
    pub fn find(&self, name: &str) -> Option<Named> {
        let layout = &self.binary.layout;
        let is_decorated = layout.platform == Platform::Apple
            || (layout.platform, layout.architecture) == (Platform::Windows, Architecture::X86);
        self.find_exactly(name).or_else(|| if is_decorated { self.find_exactly(&format!("_{name}")) } else { None })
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
        self.named(position, by_symbol)
    }

    /// What lies at a position of the object's own layout.
    pub fn at(&self, position: Position) -> Option<Named> {
        let external = self.externals.binary_search_by_key(&position, |external| external.0).ok();
        self.named(position, external.map(|index| (self.externals[index].1, 0))).or_else(|| {
            let &(start, symbol) = self.externals[..self.externals.partition_point(|it| it.0 <= position)].last()?;
            self.named(position, Some((symbol, position.since(start))))
        })
    }

    fn named(&self, position: Position, symbol: Option<(usize, u64)>) -> Option<Named> {
        let (index, offset) = self.binary.layout.locate_data(position)?;
        let section = &self.binary.layout.sections[index];
        // Common symbols lie in no section of the file.
        let own = self.sections.get(self.sections.partition_point(|other| other.0 < section.range.start));
        let place = Place { section: own.map(|own| (own.1, offset)), symbol, is_code: section.is_code };
        let extent = Some((position, section.range.end.since(position)));
        place.section.or(symbol).map(|_| Named { place, extent, is_comdat: own.is_some_and(|own| own.2) })
    }
}
