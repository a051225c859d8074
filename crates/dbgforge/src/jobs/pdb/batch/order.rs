//! Puts the images in stages, so that no result depends on which job ends first.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::plan::{Action, Task, key_of};
use crate::jobs::tree::lower_case_name;
use crate::support::files::{folder_of, real_path};

/// For each task, those that must end before it starts.
///
/// A job takes classes from the DLLs beside its image, so those are edited after it. Images of one name may meet in the store,
/// and copies of one build in their PDB.
fn predecessors(tasks: &[Task]) -> Vec<Vec<usize>> {
    let folders: Vec<_> = tasks.iter().map(|task| real_path(folder_of(&task.image))).collect();
    let names: Vec<_> = tasks.iter().map(|task| lower_case_name(&task.image)).collect();
    let by_path: HashMap<_, _> = folders.iter().zip(&names).zip(0..).collect();
    let mut last_of_name = HashMap::new();
    let mut last_of_pdb = HashMap::new();
    let libraries = Vec::from_iter((0..tasks.len()).filter(|&index| tasks[index].is_library));
    let mut predecessors = vec![Vec::new(); tasks.len()];
    for (index, task) in tasks.iter().enumerate() {
        if task.options.store.is_some() {
            predecessors[index].extend(last_of_name.insert(&names[index], index));
        }
        if matches!(task.action, Action::Convert) {
            predecessors[index].extend(last_of_pdb.insert(key_of(&task.pdb_path()), index));
            if !task.is_library {
                libraries.iter().for_each(|&library| predecessors[library].push(index));
            }
            let imported = task.imports.iter().filter_map(|name| by_path.get(&(&folders[index], name)));
            imported.filter(|&&dll: &&usize| dll != index).for_each(|&dll| predecessors[dll].push(index));
        }
    }
    predecessors
}

/// The tasks of one stage may run at once. The largest come first, so that no thread is left alone with one.
pub fn stages(tasks: &[Task]) -> Vec<Vec<usize>> {
    let mut stages = layers(&predecessors(tasks));
    stages.iter_mut().for_each(|stage| stage.sort_by_key(|&index| Reverse(tasks[index].size)));
    stages
}

/// Each node is in another layer than its predecessors, and in a later one unless they are on a cycle with it.
fn layers(predecessors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut successors = vec![Vec::new(); predecessors.len()];
    for (node, earlier) in predecessors.iter().enumerate() {
        earlier.iter().for_each(|&earlier| successors[earlier].push(node));
    }
    let mut waits_for: Vec<_> = predecessors.iter().map(Vec::len).collect();
    let mut is_placed = vec![false; predecessors.len()];
    let mut layer: Vec<_> = (0..predecessors.len()).filter(|&node| waits_for[node] == 0).collect();
    let mut layers = Vec::new();
    loop {
        if layer.is_empty() {
            let Some(waiting) = is_placed.iter().position(|is_placed| !is_placed) else { return layers };
            layer.push(node_on_cycle(waiting, predecessors, &is_placed));
        }
        layer.iter().for_each(|&node| is_placed[node] = true);
        let mut next = Vec::new();
        for &later in layer.iter().flat_map(|&node| &successors[node]) {
            waits_for[later] -= 1;
            if waits_for[later] == 0 && !is_placed[later] {
                next.push(later);
            }
        }
        layers.push(std::mem::replace(&mut layer, next));
    }
}

/// Every node that is left waits for another, so going backward must come round.
fn node_on_cycle(mut node: usize, predecessors: &[Vec<usize>], is_placed: &[bool]) -> usize {
    let mut visited = hashbrown::HashSet::new();
    while visited.insert(node) {
        node = predecessors[node].iter().copied().find(|&earlier| !is_placed[earlier]).unwrap_or(node);
    }
    node
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cycle_is_cut_and_what_follows_it_stays_behind() {
        // 0 follows the cycle of 1 and 2, which follows 3. 4 stands alone.
        let predecessors = [vec![1, 2], vec![2, 3], vec![1], vec![], vec![]];
        assert_eq!(super::layers(&predecessors), [vec![3, 4], vec![1], vec![2], vec![0]]);
    }
}
