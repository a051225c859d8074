//! libstdc++ and libc++. The members of the first start with `_M_`, and those of the second with `__`.

mod nodes;
mod sequences;
mod text;
mod utilities;

pub use self::nodes::Nodes;
use super::View;
use super::member::{Member, split_template};

pub fn is_library(scope: &str) -> bool {
    matches!(scope, "std" | "std::__cxx11" | "std::__detail" | "__gnu_cxx" | "std::__1" | "std::__ndk1")
}

pub fn view<'a>(object: Member, nodes: impl Fn() -> &'a Nodes<'a>) -> Option<View> {
    match split_template(object.type_name()).0 {
        "basic_string" => text::string(object),
        "basic_string_view" => text::string_view(object),
        "__cow_string" | "__libcpp_refstring" => text::message(object),
        "basic_stringbuf" => text::stream_buffer(object),

        "array" => sequences::array(object),
        "vector" => sequences::vector(object),
        "span" => sequences::span(object),
        "initializer_list" => sequences::initializer_list(object),
        "deque" => sequences::deque(object),
        "stack" | "queue" | "priority_queue" => object.get("c")?.as_wrapped(),
        "__normal_iterator" | "__wrap_iter" | "_Deque_iterator" | "__deque_iterator" => sequences::iterator(object),

        "list" => nodes().list(object),
        "forward_list" => nodes().forward_list(object),
        "map" | "multimap" | "set" | "multiset" => nodes().tree(object.any(&["_M_t", "__tree_"])?),
        "unordered_map" | "unordered_multimap" | "unordered_set" | "unordered_multiset" => {
            nodes().hash_table(object.any(&["_M_h", "__table_"])?)
        }
        "__map_iterator" | "__map_const_iterator" | "__hash_map_iterator" | "__hash_map_const_iterator" => {
            nodes().iterator(object.get("__i_")?)
        }
        template if template.ends_with("_iterator") => nodes().iterator(object),

        "optional" => utilities::optional(object),
        "variant" => utilities::variant(object),
        "tuple" => utilities::tuple(object),
        "atomic" => utilities::atomic(object),
        "function" => utilities::function(object),
        "unique_ptr" => utilities::unique_pointer(object),
        "shared_ptr" => utilities::shared_pointer(object, false),
        "weak_ptr" => utilities::shared_pointer(object, true),
        "reference_wrapper" => object.any(&["_M_data", "__f_"])?.as_wrapped(),
        "logic_error" | "runtime_error" => object.any(&["_M_msg", "__imp_"])?.as_wrapped(),
        _ => None,
    }
}
