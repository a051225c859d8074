//! The loops of a control-flow graph, whose blocks go by their indexes. A loop goes by its header.

/// Deeper loops count as the one at this depth, which keeps the cost linear.
const MAX_DEPTH: usize = 256;

pub struct Loops {
    /// By block.
    innermost: Vec<Option<usize>>,
    /// By header, the loop around it.
    outer: Vec<Option<usize>>,
}

impl Loops {
    pub fn find(successors: &[impl AsRef<[usize]>], entry: usize) -> Self {
        let count = successors.len();
        let mut predecessors = vec![Vec::new(); count];
        for (from, next) in successors.iter().enumerate() {
            next.as_ref().iter().for_each(|&to| predecessors[to].push(from));
        }
        // A search in depth leaves an inner header before an outer one, and an edge to a block on its path closes a loop.
        let mut loops = Self { innermost: vec![None; count], outer: vec![None; count] };
        let mut order = vec![None; count];
        let mut seen = 0;
        let mut is_on_path = vec![false; count];
        let mut latches = vec![Vec::new(); count];
        for root in (entry..count).chain(0..entry) {
            let mut path = Vec::from_iter(order[root].is_none().then_some((root, 0)));
            while let Some(&mut (block, ref mut next)) = path.last_mut() {
                seen += 1;
                order[block].get_or_insert(seen);
                is_on_path[block] = true;
                let successor = successors[block].as_ref().get(*next).copied();
                *next += 1;
                match successor {
                    Some(successor) if is_on_path[successor] => latches[successor].push(block),
                    Some(successor) if order[successor].is_none() => path.push((successor, 0)),
                    Some(_) => {}
                    None => {
                        path.pop();
                        is_on_path[block] = false;
                        loops.add(block, std::mem::take(&mut latches[block]), &predecessors, &order);
                    }
                }
            }
        }
        loops
    }

    fn add(&mut self, header: usize, mut pending: Vec<usize>, predecessors: &[Vec<usize>], order: &[Option<usize>]) {
        if !pending.is_empty() {
            self.innermost[header] = Some(header);
        }
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                // It enters the loop from the side.
                _ if order[block] < order[header] => {}
                Some(outermost) if outermost == header || self.outer[outermost].is_some() => {}
                Some(inner) => {
                    self.outer[inner] = Some(header);
                    pending.extend(&predecessors[inner]);
                }
                None => {
                    self.innermost[block] = Some(header);
                    pending.extend(&predecessors[block]);
                }
            }
        }
    }

    /// A block's loops, from the innermost.
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&header| self.outer[header]).take(MAX_DEPTH)
    }

    /// Whether each loop around one block is also around another.
    #[cfg(feature = "shader")]
    pub fn all_hold(&self, of: usize, other: usize) -> bool {
        self.innermost[of].is_none_or(|header| self.around(other).any(|it| it == header))
    }
}

#[cfg(test)]
mod tests {
    use super::Loops;

    fn depths(successors: &[&[usize]]) -> Vec<usize> {
        let loops = Loops::find(successors, 0);
        (0..successors.len()).map(|block| loops.around(block).count()).collect()
    }

    #[test]
    fn only_cycles_are_loops() {
        assert_eq!(depths(&[&[1], &[2], &[2, 3], &[1, 4], &[]]), [0, 1, 2, 1, 0]);
        // Cold code jumps back.
        assert_eq!(depths(&[&[1, 3], &[2], &[], &[2]]), [0; 4]);
        // A loop with two entries.
        assert_eq!(depths(&[&[1, 2], &[2], &[1, 3], &[]]), [0, 1, 1, 0]);
    }
}
