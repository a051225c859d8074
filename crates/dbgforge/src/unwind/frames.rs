//! A program's rules for unwinding, from whichever tables it has.

use std::sync::Arc;

use super::CallFrames;
use super::pdata::RuntimeFunctions;
use crate::container::Binary;
use crate::model::{FrameRule, Range, RangeSet, overlapping};

/// Where several tables cover some code, the first of these fields counts.
#[derive(Default)]
pub struct Frames {
    /// Those of the debug information itself: x86 frame data, or a model's. Sorted and disjoint.
    listed: Vec<FrameRule>,
    /// The functions that those are of; sorted.
    listed_extents: Vec<Range>,
    /// Windows goes by these, and GCC's call-frame information for it is wrong in some epilogues.
    runtime_functions: Option<RuntimeFunctions>,
    call_frames: Option<Arc<CallFrames>>,
}

impl Frames {
    pub fn listed(mut rules: Vec<FrameRule>, mut extents: Vec<Range>) -> Self {
        rules.sort_by_key(|rule| rule.range);
        rules.dedup_by(|next, kept| next.range.start < kept.range.end);
        extents.sort_unstable();
        extents.dedup_by(|next, kept| next.start < kept.end);
        Self { listed: rules, listed_extents: extents, ..Self::default() }
    }

    /// For a reader that has the index already.
    pub fn of_call_frames(call_frames: Arc<CallFrames>) -> Self {
        Self { call_frames: Some(call_frames), ..Self::default() }
    }

    /// Those of `.pdata` alone.
    pub fn of_runtime_functions(binary: &Binary) -> Self {
        Self { runtime_functions: Some(RuntimeFunctions::new(binary)), ..Self::default() }
    }

    pub fn add_tables_of(&mut self, binary: &Binary) {
        self.call_frames.get_or_insert_with(|| Arc::new(CallFrames::new(binary)));
        self.runtime_functions = Some(RuntimeFunctions::new(binary));
    }

    /// The code of each description, unless an earlier table has some of it. Sorted.
    pub fn extents(&self) -> Vec<Range> {
        let call_frames = self.call_frames.iter().flat_map(|frames| frames.extents()).collect();
        let runtime_functions = self.runtime_functions.iter().flat_map(RuntimeFunctions::extents).collect();
        let mut all = self.listed_extents.clone();
        for mut more in [runtime_functions, call_frames] as [Vec<Range>; 2] {
            let taken: RangeSet = all.iter().copied().collect();
            more.retain(|&extent| !taken.meets(extent));
            all.extend(more);
        }
        all.sort_unstable();
        all
    }

    /// The same, with each entry of `.pdata` that is chained to the one before it as a part of that.
    pub fn function_extents(&self) -> Vec<Range> {
        let mut extents = self.extents();
        let is_chained = |start| self.runtime_functions.as_ref().is_some_and(|table| table.is_chained(start));
        extents.dedup_by(|next, kept| {
            let goes_on = next.start == kept.end && is_chained(next.start);
            if goes_on {
                kept.end = next.end;
            }
            goes_on
        });
        extents
    }

    /// Whether `.pdata` has an entry for some of the code, whether or not that is understood.
    pub fn has_runtime_function(&self, code: Range) -> bool {
        self.runtime_functions.as_ref().is_some_and(|table| table.has_entry_in(code))
    }

    /// The frame's base and the saved registers over `window`, as far as they are known. Sorted and disjoint.
    pub fn rules_in(&self, window: Range) -> Vec<FrameRule> {
        let uncovered = |rules: &[FrameRule]| -> RangeSet {
            rules.iter().map(|rule| rule.range).collect::<RangeSet>().gaps(window).collect()
        };
        let mut rules = Vec::new();
        for rule in overlapping(&self.listed, window, |rule| rule.range) {
            rules.extend(rule.range.intersect(window).map(|range| FrameRule { range, ..rule.clone() }));
        }
        if let Some(runtime_functions) = &self.runtime_functions {
            for gap in uncovered(&rules) {
                rules.extend(runtime_functions.rules_in(gap));
            }
        }
        if let Some(call_frames) = &self.call_frames {
            rules.extend(call_frames.rules_in(&uncovered(&rules)));
        }
        rules.sort_by_key(|rule| rule.range);
        rules
    }
}
