//! Builds a function's scopes from the innermost one of each instruction.

use hashbrown::HashMap;

use super::*;

pub struct Nest<K> {
    scopes: Vec<Scope>,
    ranges: Vec<Vec<Range>>,
    depths: Vec<usize>,
    known: HashMap<(ScopeId, K), ScopeId>,
}

impl<K: std::hash::Hash + Eq> Nest<K> {
    pub fn new(scopes: Vec<Scope>) -> Self {
        Self { ranges: vec![Vec::new(); scopes.len()], depths: vec![0; scopes.len()], scopes, known: HashMap::new() }
    }

    /// The child of `parent` that `key` stands for. `None` past the limit of nesting.
    pub fn child(&mut self, parent: ScopeId, key: K, kind: impl FnOnce() -> ScopeKind) -> Option<ScopeId> {
        let depth = Some(self.depths[parent.index()] + 1).filter(|&depth| depth <= MAX_SCOPE_DEPTH)?;
        Some(*self.known.entry((parent, key)).or_insert_with(|| {
            self.scopes.push(Scope::new(kind(), parent, RangeSet::default()));
            self.ranges.push(Vec::new());
            self.depths.push(depth);
            ScopeId::new(self.scopes.len() - 1)
        }))
    }

    pub fn cover(&mut self, scope: ScopeId, code: Range) {
        self.ranges[scope.index()].push(code);
    }

    pub fn variables(&mut self, scope: ScopeId) -> &mut Vec<Variable> {
        &mut self.scopes[scope.index()].variables
    }

    pub fn finish(mut self) -> Vec<Scope> {
        for (scope, more) in self.scopes.iter_mut().zip(self.ranges) {
            scope.ranges = scope.ranges.iter().chain(more).collect();
        }
        grow_around_children(&mut self.scopes, |_, _| ());
        self.scopes
    }
}
