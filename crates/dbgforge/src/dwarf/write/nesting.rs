//! CodeView lists an inlined call beside the blocks that it lies in. In DWARF, siblings share no code.

use crate::model::*;
use crate::{Item, Omission, Report};

fn is_inlined(scope: &Scope) -> bool {
    matches!(scope.kind, ScopeKind::Inlined { .. })
}

/// Moves each call into the innermost block that has all its code. A block loses the code that it still shares with a
/// sibling. Afterwards a call may stand before its parent.
pub fn nest_calls(scopes: &mut [Scope], report: &mut Report) {
    let mut blocks_in = vec![Vec::new(); scopes.len()];
    for (index, block) in scopes.iter().enumerate().skip(1).filter(|(_, scope)| !is_inlined(scope)) {
        blocks_in[block.parent.index()].push((block.ranges.hull().start, index));
    }
    if blocks_in.iter().all(Vec::is_empty) {
        return;
    }
    blocks_in.iter_mut().for_each(|blocks| blocks.sort_unstable());
    let mut called_in = vec![Vec::new(); scopes.len()];
    for index in 1..scopes.len() {
        if !is_inlined(&scopes[index]) {
            continue;
        }
        let code = &scopes[index].ranges;
        let mut parent = scopes[index].parent.index();
        while let blocks = &blocks_in[parent]
            && let Some(&(_, block)) = blocks[..blocks.partition_point(|block| block.0 <= code.hull().start)].last()
            && code.iter().all(|range| scopes[block].ranges.covers(range))
        {
            parent = block;
        }
        called_in[parent].extend(code.iter());
        scopes[index].parent = ScopeId::new(parent);
    }
    for (parent, (blocks, called)) in blocks_in.into_iter().zip(called_in).enumerate() {
        let free: RangeSet = scopes[parent].ranges.without(&called.into_iter().collect()).collect();
        for (_, index) in blocks {
            let block = &mut scopes[index];
            for lost in block.ranges.without(&free) {
                report.omit(Omission::OverlappingScope);
                for variable in &block.variables {
                    report.note(Item::Variable, &variable.name, lost);
                    report.note(Item::Location, &variable.name, lost);
                }
            }
            block.ranges = block.ranges.iter().flat_map(|range| free.within(range)).collect();
        }
    }
}
