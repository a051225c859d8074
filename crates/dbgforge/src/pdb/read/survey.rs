//! What reading one module needs to know of the others.

use hashbrown::HashMap;

use super::Reader;
use crate::codeview::constants::{DEBUG_S_CROSSSCOPEEXPORTS, S_SEPCODE};
use crate::codeview::read::{position_of, read_exports, split_subsections};
use crate::codeview::record::Record;
use crate::codeview::record::placed_records;
use crate::model::{Range, fill_gaps, join_equal_neighbours, make_disjoint, overlapping};
use crate::support::bytes::{u16_at, u32_at};

pub struct Survey {
    /// The code of each module that has any; sorted and disjoint.
    pub extents: Vec<(Range, usize)>,
    /// By a module's name in lower case.
    pub exports: HashMap<String, Vec<(u32, u32)>>,
}

impl Reader {
    fn contributions(&self) -> Vec<(Range, usize)> {
        let layout = &self.context.layout;
        let extent = |part: &super::dbi::Contribution| {
            let start = position_of(layout, part.section, part.offset)?;
            let is_code = layout.sections[usize::from(part.section) - 1].is_code;
            let module = usize::from(part.module);
            (is_code && module < self.dbi.modules.len())
                .then(|| (Range::new(start, start.plus(part.size.into())), module))
        };
        let mut all = self.dbi.contributions.iter().filter_map(extent).collect();
        make_disjoint(&mut all);
        all
    }

    /// The code of a procedure, or of a part that lies apart.
    fn code_of(&self, record: Record) -> Option<Range> {
        let (length, offset, section) = match record.kind() {
            S_SEPCODE => (12, 20, 28),
            _ if record.is_procedure() => (16, 32, 36),
            _ => return None,
        };
        let start = position_of(&self.context.layout, u16_at(record.0, section)?, u32_at(record.0, offset)?)?;
        Some(Range::new(start, start.plus(u32_at(record.0, length)?.into())))
    }

    /// Of procedures that the linker has folded, that of the module which contributed the code counts, as in DIA.
    pub(super) fn survey(&self) -> Survey {
        let contributions = self.contributions();
        let mut procedures = Vec::new();
        let mut exports = HashMap::new();
        for (number, module) in self.dbi.modules.iter().enumerate() {
            let Some((symbols, subsections)) = self.module_bytes(number) else { continue };
            for range in placed_records(&symbols, 0).filter_map(|(_, record)| self.code_of(record)) {
                let contributor = overlapping(&contributions, Range::byte(range.start), |part| part.0).first();
                procedures.push((range, contributor.is_none_or(|part| part.1 != number), number));
            }
            let subsections = split_subsections(&subsections).unwrap_or_default();
            if let Some((_, bytes)) = subsections.iter().find(|part| part.0 == DEBUG_S_CROSSSCOPEEXPORTS) {
                exports.insert(module.name.to_lowercase().into(), read_exports(bytes));
            }
            self.streams.release_after_module(number, symbols.len());
        }
        procedures.retain(|(range, ..)| !range.is_empty());
        procedures.sort_unstable_by_key(|&(range, is_foreign, number)| (range.start, is_foreign, number));
        procedures.dedup_by(|next, kept| next.0.start < kept.0.end);
        let mut extents: Vec<_> = procedures.into_iter().map(|(range, _, number)| (range, number)).collect();
        fill_gaps(&mut extents, contributions);
        join_equal_neighbours(&mut extents);
        Survey { extents, exports }
    }
}
