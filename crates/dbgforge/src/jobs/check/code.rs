//! The rules for files, functions and variables, in any format.

use super::Coverage;
use crate::jobs::input::DebugInfo;
use crate::model::*;
use crate::rules::too_narrow;
use crate::target::Platform;
use crate::{Report, Rule};

/// Also returns the code that the unit describes.
pub fn check_unit(info: &DebugInfo, unit: &Unit, report: &mut Report) -> (Coverage, Vec<Range>) {
    report.counts.add_unit(unit);
    let mut coverage = Coverage::default();
    let mut has_lines = vec![false; unit.files.len()];
    for function in &unit.functions {
        let name = unit.subprograms[function.subprogram.index()].name.full();
        let place = || format!("function {name} at {}", info.notation().position(function.entry));
        let ranges = function.ranges();
        let lines = &function.lines;
        lines.iter().for_each(|(_, at)| has_lines[at.file.index()] = true);
        coverage.code += ranges.bytes();
        coverage.code_with_lines += lines.iter().map(|&(row, _)| ranges.bytes_within(row)).sum::<u64>();
        if lines.is_empty() {
            report.find(Rule::NoLines, place(), "none of its code has a line");
        }
        if ranges.iter().any(|part| lacks_unwind_entry(info, part)) {
            report.find(Rule::NoUnwindEntry, place(), NEEDS_ENTRY);
        }
        for (scope, variable) in
            function.scopes.iter().flat_map(|scope| scope.variables.iter().map(move |it| (scope, it)))
        {
            let located = variable.locations.iter().map(|&(range, _)| scope.ranges.bytes_within(range)).sum();
            coverage.scopes = coverage.scopes.saturating_add(scope.ranges.bytes());
            coverage.scopes_with_locations = coverage.scopes_with_locations.saturating_add(located);
            let narrow = scope.clip(&variable.locations).find_map(|(range, at)| {
                Some((range, too_narrow(info.program.layout.architecture, info.program.types(), variable, at)?))
            });
            if let Some((range, cause)) = narrow {
                let cause = format_args!("{} {cause} over {}", variable.name, info.notation().range(range));
                report.find(Rule::NarrowRegister, place(), cause);
            }
            let size = info.program.types().size(variable.ty).unwrap_or(u64::MAX);
            let sticks_out = |at: &Location| matches!(at, Location::Pieces(all) if all.iter().any(|it| u64::from(it.offset + it.size) > size));
            if variable.locations.iter().any(|(_, at)| sticks_out(at)) {
                report.find(
                    Rule::PieceOutsideValue,
                    place(),
                    format_args!("a piece of {} ends past its size, {size}", variable.name),
                );
            }
        }
        if function.lacks_frame() && info.program.layout.architecture.has_known_abi() {
            report.find(Rule::NoFrameRule, place(), "it has variables in its frame, and no rule says where that is");
        }
    }
    for (file, _) in unit.files.iter().zip(has_lines).filter(|(_, has_lines)| *has_lines) {
        let name = path::file_name(&file.path);
        if matches!(name, "" | "-") || (name.starts_with('<') && name.ends_with('>')) {
            report.find(
                Rule::FileName,
                format_args!("unit {}", unit.name),
                format_args!("it has lines of the file \"{name}\""),
            );
        }
    }
    (coverage, unit.functions.iter().flat_map(Function::code).collect())
}

const NEEDS_ENTRY: &str = "it calls or moves the stack pointer, and has no unwind entry";

fn lacks_unwind_entry(info: &DebugInfo, code: Range) -> bool {
    info.unwound
        .as_ref()
        .is_some_and(|unwound| unwound.within(code).next().is_none() && info.program.code.needs_unwinding(code))
}

/// Reports the code that only symbols name, and returns its size. What lies before a gap's first symbol is padding.
pub fn check_undescribed(info: &DebugInfo, described: &RangeSet, report: &mut Report) -> u64 {
    let layout = &info.program.layout;
    let symbols = &info.program.symbols;
    let mut total = 0u64;
    for gap in layout.code_ranges().flat_map(|section| described.gaps(section)) {
        let inside = overlapping(symbols, gap, |symbol| Range::byte(symbol.position));
        let Some(first) = inside.first() else { continue };
        let size = gap.end.since(first.position);
        total = total.saturating_add(size);
        let place = |symbol: &Symbol| {
            format!("symbol {} at {}", symbol.linkage_name, info.notation().position(symbol.position))
        };
        report.find(
            Rule::NoLines,
            place(first),
            format_args!("{size} bytes of code from here have no debug information"),
        );
        // Elsewhere, linkers put stubs and data among the code, and nothing tells them from functions.
        if !layout.is_linked && layout.platform == Platform::Windows {
            let ends = inside.iter().skip(1).map(|next| next.position).chain([gap.end]);
            for (symbol, end) in inside.iter().zip(ends) {
                if lacks_unwind_entry(info, Range::new(symbol.position, end)) {
                    report.find(Rule::NoUnwindEntry, place(symbol), NEEDS_ENTRY);
                }
            }
        }
    }
    total
}
