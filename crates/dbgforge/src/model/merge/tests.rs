use super::*;

/// Each node has a word for its content, and the indexes of the nodes that it refers to. `Name{...}` defines a name,
/// and `Name;` declares it.
fn part(number: u32, nodes: &[(&str, &[u32])]) -> Part {
    let mut part = Part::default();
    for &(word, targets) in nodes {
        let next_name = part.names.len() as u32;
        let identity = match word.find(['{', ';']) {
            None => Identity::Structure,
            Some(end) => {
                part.names.push(Fingerprint::of(&word.as_bytes()[..end]));
                if word.ends_with(';') { Identity::Declaration(next_name) } else { Identity::Definition(next_name) }
            }
        };
        let start = part.edges.len() as u32;
        part.edges.extend(targets.iter().map(|&index| NodeRef { part: number, index }));
        part.nodes.push(Node {
            hash: Fingerprint::of(word.as_bytes()),
            identity,
            edges: start..part.edges.len() as u32,
        });
    }
    part
}

#[test]
fn a_cycle_is_one_type_in_any_order() {
    let first = part(0, &[("List{next}", &[1]), ("pointer", &[0])]);
    let second = part(1, &[("pointer", &[1]), ("List{next}", &[0])]);
    let Merged { ids, originals, .. } = merge(vec![first, second]);
    assert_eq!(ids[0], [ids[1][1], ids[1][0]]);
    assert_eq!(originals, [NodeRef { part: 0, index: 0 }, NodeRef { part: 0, index: 1 }]);
}

#[test]
fn a_declaration_stands_for_the_only_definition() {
    let declares = part(0, &[("Row;", &[]), ("pointer", &[0])]);
    let defines = part(1, &[("Row{a}", &[]), ("pointer", &[0])]);
    let Merged { ids, ambiguous, .. } = merge(vec![declares, defines]);
    assert_eq!((&ids[0], ambiguous), (&ids[1], 0));
}

#[test]
fn what_refers_to_two_layouts_of_a_name_is_two_types() {
    let with_row = |number, row| part(number, &[(row, &[]), ("pointer", &[0]), ("Table{rows}", &[1])]);
    let parts = vec![with_row(0, "Row{a}"), with_row(1, "Row{b}"), with_row(2, "Row{a}"), part(3, &[("Row;", &[])])];
    let Merged { ids, ambiguous, .. } = merge(parts);
    assert!(ids[0].iter().zip(&ids[1]).all(|(one, other)| one != other));
    assert_eq!(ids[0], ids[2]);
    assert!(ambiguous == 1 && ![ids[0][0], ids[1][0]].contains(&ids[3][0]));
}
