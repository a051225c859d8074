//! Lists, trees and hash tables. Their pointers lead to a node's links alone, so the node's type is found by its name.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::library::member::{Member, split_arguments, split_template};
use crate::library::{Kind, Part, Shape, View};
use crate::model::{Type, TypeId, TypeTable};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Family {
    List,
    ForwardList,
    Tree,
    HashTable,
}

/// By family, and by the name of the type that they hold.
pub struct Nodes<'a>(HashMap<(Family, &'a str), SmallVec<[TypeId; 1]>>);

/// A node, and the value in it.
struct Node<'a> {
    whole: Member<'a>,
    value: Member<'a>,
}

impl Node<'_> {
    /// Each link is the name of a part, and the names that the libraries have for it.
    fn shape(&self, links: &[(&str, &[&str])]) -> Option<Shape> {
        let link = |&(name, paths): &(&str, &[&str])| self.whole.any(paths)?.pointer_as(name, Shape::Link);
        let parts = links.iter().map(link).chain([self.value.part("value")]).collect::<Option<Vec<Part>>>()?;
        Shape::node(parts, self.whole.types)
    }
}

const NEXT: &[&str] = &["_M_next", "_M_nxt", "__next_"];

/// libstdc++ keeps a value in bare bytes, and libc++ wraps the pair of a map.
fn value_in<'a>(node: Member<'a>, element: Option<TypeId>) -> Option<Member<'a>> {
    let Some(storage) = node.get("_M_storage") else {
        let value = node.get("__value_")?;
        let is_wrapped = matches!(split_template(value.type_name()).0, "__value_type" | "__hash_value_type");
        return if is_wrapped { value.any(&["__cc_", "__cc"]) } else { Some(value) };
    };
    let value = storage.at(0, storage.class()?.element.or(element)?);
    (value.size() == storage.size()).then_some(value)
}

impl<'a> Nodes<'a> {
    pub fn new(types: &'a TypeTable) -> Self {
        let mut nodes: HashMap<_, SmallVec<_>> = HashMap::new();
        for (id, ty) in types.declared() {
            let Type::Aggregate(class) = ty else { continue };
            let Some(name) = &class.name else { continue };
            if !name.leaf().starts_with('_') || class.size.is_none() || !super::is_library(name.scope()) {
                continue;
            }
            let (template, arguments) = split_template(name.leaf());
            let family = match template {
                "_List_node" | "__list_node" => Family::List,
                "_Fwd_list_node" | "__forward_list_node" => Family::ForwardList,
                "_Rb_tree_node" | "__tree_node" => Family::Tree,
                "_Hash_node" | "__hash_node" => Family::HashTable,
                _ => continue,
            };
            nodes.entry((family, split_arguments(arguments).next().unwrap_or_default())).or_default().push(id);
        }
        Self(nodes)
    }

    /// Types in anonymous namespaces may share a name. Then the container's element decides, or nothing does.
    fn find<'t>(&self, family: Family, value_name: &str, container: Member<'t>) -> Option<Node<'t>> {
        const MAX_NAMESAKES: usize = 64;
        let types = container.types;
        let element = container.class()?.element;
        let mut found: Option<Node> = None;
        for &id in self.0.get(&(family, value_name)).filter(|nodes| nodes.len() <= MAX_NAMESAKES)? {
            let whole = Member::whole(id, types);
            let value = value_in(whole, element)?;
            if element.is_some_and(|element| types.bare_id(element) != types.bare_id(value.ty)) {
                continue;
            }
            let place = |value: Member| (value.offset, types.bare_id(value.ty));
            if found.as_ref().is_some_and(|known| place(known.value) != place(value)) {
                return None;
            }
            found = Some(Node { whole, value });
        }
        found
    }

    pub fn list(&self, list: Member) -> Option<View> {
        let node = self.find(Family::List, list.template_argument(0)?, list)?.shape(&[("next", NEXT)])?;
        let first = list.any(&["_M_impl._M_node", "__end_"])?.any(NEXT)?.pointer_to("first", node)?;
        let length = list.any(&["_M_impl._M_node._M_size", "__size_", "__size_alloc_.__value_"])?;
        View::new(Kind::List, [first, length.count("length")?])
    }

    pub fn forward_list(&self, list: Member) -> Option<View> {
        let node = self.find(Family::ForwardList, list.template_argument(0)?, list)?.shape(&[("next", NEXT)])?;
        let head = list.any(&["_M_impl._M_head", "__before_begin_.__value_", "__before_begin_"])?;
        View::new(Kind::ForwardList, [head.any(NEXT)?.pointer_to("first", node)?])
    }

    /// libstdc++'s tables name the type of their keys first.
    fn value_name<'t>(table: Member<'t>) -> Option<&'t str> {
        table.template_argument(if table.type_name().starts_with("__") { 0 } else { 1 })
    }

    pub fn tree(&self, tree: Member) -> Option<View> {
        let links: [(&str, &[&str]); 2] = [("left", &["_M_left", "__left_"]), ("right", &["_M_right", "__right_"])];
        let node = self.find(Family::Tree, Self::value_name(tree)?, tree)?.shape(&links)?;
        let root = tree.any(&["_M_impl._M_header._M_parent", "__end_node_.__left_", "__pair1_.__value_.__left_"])?;
        let length = tree.any(&["_M_impl._M_node_count", "__size_", "__pair3_.__value_"])?;
        View::new(Kind::Tree, [root.pointer_to("root", node)?, length.count("length")?])
    }

    /// Both libraries chain all of a table's nodes.
    pub fn hash_table(&self, table: Member) -> Option<View> {
        let node = self.find(Family::HashTable, Self::value_name(table)?, table)?.shape(&[("next", NEXT)])?;
        let head = table.any(&["_M_before_begin", "__first_node_", "__p1_.__value_"])?;
        let length = table.any(&["_M_element_count", "__size_", "__p2_.__value_"])?;
        View::new(Kind::List, [head.any(NEXT)?.pointer_to("first", node)?, length.count("length")?])
    }

    pub fn iterator(&self, iterator: Member) -> Option<View> {
        let argument = iterator.template_argument(0)?;
        // Some are named by a pointer to their node.
        let inside_argument = || split_arguments(split_template(argument).1).next();
        let (family, value_name) = match split_template(iterator.type_name()).0 {
            "_List_iterator" | "_List_const_iterator" | "__list_iterator" | "__list_const_iterator" => {
                (Family::List, argument)
            }
            "_Fwd_list_iterator" | "_Fwd_list_const_iterator" => (Family::ForwardList, argument),
            "__forward_list_iterator" | "__forward_list_const_iterator" => (Family::ForwardList, inside_argument()?),
            "_Rb_tree_iterator" | "_Rb_tree_const_iterator" | "__tree_iterator" | "__tree_const_iterator" => {
                (Family::Tree, argument)
            }
            "_Node_iterator" | "_Node_const_iterator" => (Family::HashTable, argument),
            "__hash_iterator" | "__hash_const_iterator" => (Family::HashTable, inside_argument()?),
            _ => return None,
        };
        let node = self.find(family, value_name, iterator)?.shape(&[])?;
        View::new(
            Kind::Iterator,
            [iterator.any(&["_M_node", "_M_cur", "__ptr_", "__node_"])?.pointer_to("node", node)?],
        )
    }
}
