//! Spells names so that they can be typed into WinDbg and matched by natvis, which both parse C++.

use std::borrow::Cow;

use super::natvis::TaggedUnions;
use crate::library::split_arguments;
use crate::model::{ANONYMOUS_NAMESPACE, Language, QualifiedName, TypeId, TypeTable};
use crate::support::fingerprint::Fingerprint;

#[derive(Default)]
pub struct Spelling {
    /// Takes the place of every dot in a name, and of the usual spelling of Go's.
    dot: Option<char>,
    pub(super) tagged_unions: TaggedUnions,
    /// For an object: tells its unnamed types and duplicate names from those of the objects that it is linked with.
    pub(super) salt: Option<Fingerprint>,
}

impl Spelling {
    pub fn new(dot: Option<char>, types: &TypeTable) -> Self {
        Self { dot, tagged_unions: TaggedUnions::new(types, &Self::with_dot(dot)), salt: None }
    }

    /// For names alone, without a program's types.
    pub fn with_dot(dot: Option<char>) -> Self {
        Self { dot, ..Self::default() }
    }

    /// Go names results `~r0`, which no expression could refer to.
    #[inline]
    pub fn local<'a>(&self, name: &'a str) -> Cow<'a, str> {
        name.strip_prefix('~').map_or_else(|| self.plain(name), |rest| format!("_{rest}").into())
    }

    /// No other type of the program has it.
    pub(super) fn number(&self, id: TypeId) -> u64 {
        self.salt.map_or(id.index() as u64, |salt| salt.with(id.index() as u64).table_hash())
    }

    /// Readers resolve no forward reference to `<unnamed-tag>`, so an unnamed type gets a number.
    pub fn type_name<'a>(&self, id: TypeId, types: &'a TypeTable) -> Cow<'a, str> {
        let Some(name) = types[id].name() else { return format!("<unnamed-type-{}>", self.number(id)).into() };
        let mut name = self.qualified(name);
        if let Some(number) = self.tagged_unions.layout_numbers.get(&id) {
            let arguments = name.find('<').unwrap_or(name.len());
            name.to_mut().insert_str(arguments, &format!("${number}"));
        }
        readable_type(name)
    }

    pub fn qualified<'a>(&self, name: &'a QualifiedName) -> Cow<'a, str> {
        match name.joined() {
            Cow::Borrowed(whole) => self.of(whole, name.language),
            Cow::Owned(whole) => match self.of(&whole, name.language) {
                Cow::Owned(respelled) => respelled.into(),
                Cow::Borrowed(_) => whole.into(),
            },
        }
    }

    /// No expression can name a variable in an anonymous namespace, so it goes without.
    pub fn global<'a>(&self, name: &'a QualifiedName) -> Cow<'a, str> {
        match name.full().contains(ANONYMOUS_NAMESPACE) {
            true => self
                .of(&name.full().replace(&[ANONYMOUS_NAMESPACE, "::"].concat(), ""), name.language)
                .into_owned()
                .into(),
            false => self.qualified(name),
        }
    }

    pub fn of<'a>(&self, name: &'a str, language: Language) -> Cow<'a, str> {
        self.plain(match language {
            Language::Cpp => cpp(name),
            Language::Rust => rust(name),
            Language::Go => go(name, self.dot.is_none()).into(),
            _ => name.into(),
        })
    }

    /// The name of a local, a member or a public.
    #[inline]
    pub fn plain<'a>(&self, name: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        let name = name.into();
        match self.dot {
            Some(dot) if name.contains('.') => name.replace('.', dot.encode_utf8(&mut [0; 4])).into(),
            _ => name,
        }
    }
}

/// Mends the names of types that WinDbg's `dx` fails on.
pub fn readable_type(name: Cow<str>) -> Cow<str> {
    // It has code of its own for this name, which expects Microsoft's layout. That crashes if the key is `int`, and
    // keeps a PDB's natvis from any other instance.
    if let Some(arguments) = name.strip_prefix("std::unordered_map<") {
        return format!("std::unordered_map$<{arguments}").into();
    }
    // It takes the arrow of Rust's `fn() -> T` for the end of the arguments.
    if memchr::memchr(b'-', name.as_bytes()).is_some() && name.contains(" -> ") {
        return name.replace(" -> ", " returns ").into();
    }
    name
}

/// What other compilers write in a template's arguments, and what Microsoft's does. Longest first.
const MICROSOFT_WORDS: [(&str, &str); 9] = [
    ("long long unsigned int", "unsigned __int64"),
    ("long long int", "__int64"),
    ("long long", "__int64"),
    ("long unsigned int", "unsigned long"),
    ("long int", "long"),
    ("long double", "__float80"),
    ("short unsigned int", "unsigned short"),
    ("short int", "short"),
    (ANONYMOUS_NAMESPACE, "`anonymous namespace'"),
];

#[inline]
fn is_word(byte: u8) -> bool {
    const WORD: [bool; 256] = {
        let mut table = [true; 256];
        let mut byte = 0u8;
        while byte < 0x80 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':' | b'$');
            byte += 1;
        }
        table
    };
    WORD[usize::from(byte)]
}

/// WinDbg rewrites what is typed into the spelling of Microsoft's compiler, then compares letters:
/// `map<const char*, long long>` is found only as `map<char const *,__int64>`.
fn cpp(name: &str) -> Cow<'_, str> {
    let bytes = name.as_bytes();
    if memchr::memchr2(b'<', b'(', bytes).is_none() {
        return name.into();
    }
    // What needs no change is copied in runs, from `copied` on.
    let mut out = String::with_capacity(name.len() + 16);
    let mut copied = 0;
    let mut at = 0;
    // One bit for each open list of arguments: its current one started with `const`.
    let mut depth = 0u32;
    let mut leading_const = 0u128;
    while let Some(&first) = bytes.get(at) {
        let rest = &bytes[at..];
        let is_replaced = |(from, _): &&(&str, &str)| {
            let after = rest.strip_prefix(from.as_bytes());
            after.is_some_and(|after| first == b'(' || !after.first().copied().is_some_and(is_word))
        };
        let may_be_replaced = matches!(rest, [b'l', b'o', ..] | [b's', b'h', ..] | [b'(', ..]);
        if let Some((from, to)) = may_be_replaced.then(|| MICROSOFT_WORDS.iter().find(is_replaced)).flatten() {
            out.extend([&name[copied..at], to]);
            at += from.len();
            copied = at;
            continue;
        }
        if depth > 0 && rest.starts_with(b"const ") {
            out.push_str(&name[std::mem::replace(&mut copied, at)..at]);
            if out.ends_with(['<', ',']) {
                (leading_const, at, copied) = (leading_const | 1, at + 6, at + 6);
                continue;
            }
        }
        if is_word(first) {
            at += word_length(rest);
            if bytes[..at].ends_with(b"operator") {
                at += bytes[at..].iter().take_while(|byte| b"<>=-*&,".contains(byte)).count();
            }
            continue;
        }
        let before = bytes[at.saturating_sub(1)];
        let is_as_it_should_be =
            copied < at && leading_const & 1 == 0 && matches!(first, b'>' | b',') && is_word(before) && before != b't';
        if depth > 0 && !matches!(first, b'<' | b' ') && !is_as_it_should_be {
            out.push_str(&name[std::mem::replace(&mut copied, at)..at]);
            end_argument_part(&mut out, leading_const & 1 != 0, first);
            leading_const &= !1;
        }
        at += 1;
        match first {
            b'<' => (depth, leading_const) = (depth + 1, leading_const << 1),
            b'>' if depth > 0 => (depth, leading_const) = (depth - 1, leading_const >> 1),
            b',' => {
                out.push_str(&name[copied..at]);
                at += bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
                copied = at;
            }
            b'*' if depth > 0 && bytes[at..].starts_with(b"const") => {
                out.push_str("* ");
                copied = at;
            }
            _ => {}
        }
    }
    (out + &name[copied..]).into()
}

/// Eight bytes at a time, since the end of a loop over single ones is never predicted.
#[inline]
fn word_length(bytes: &[u8]) -> usize {
    let (chunks, tail) = bytes.as_chunks::<8>();
    for (index, chunk) in chunks.iter().enumerate() {
        let ends = chunk.iter().rev().fold(0u32, |ends, &byte| ends << 1 | u32::from(!is_word(byte)));
        if ends != 0 {
            return 8 * index + ends.trailing_zeros() as usize;
        }
    }
    8 * chunks.len() + tail.iter().take_while(|&&byte| is_word(byte)).count()
}

/// Prepares for the sign `next` inside a template's arguments.
fn end_argument_part(out: &mut String, is_const: bool, next: u8) {
    while out.as_bytes().last() == Some(&b' ') {
        out.pop();
    }
    if is_const {
        out.push_str(" const");
    }
    let ends_in_const = || out.ends_with(" const") && !out.ends_with("* const");
    let last = out.as_bytes().last().copied().unwrap_or(0);
    let is_spaced = match next {
        b'*' | b'&' => !matches!(last, b'(' | b':' | b'&'),
        b'(' | b'[' => !matches!(last, b')' | b']' | b',' | b'<') && !out.ends_with("lambda"),
        b'>' => last == b'>' || ends_in_const(),
        b',' => ends_in_const(),
        _ => false,
    };
    if is_spaced {
        out.push(' ');
    }
}

/// The outermost type takes the name that rustc gives it for Microsoft's debuggers. Arguments
/// keep Rust's spelling, since natvis matches them with wildcards.
fn rust(name: &str) -> Cow<'_, str> {
    let pointers = [("&mut ", "ref_mut$"), ("&", "ref$"), ("*const ", "ptr_const$"), ("*mut ", "ptr_mut$")];
    if let Some((target, pointer)) =
        pointers.iter().find_map(|(prefix, pointer)| Some((name.strip_prefix(prefix)?, pointer)))
    {
        return match target.strip_prefix('[').and_then(|target| target.strip_suffix(']')) {
            Some(element) => format!("{pointer}<slice2$<{element}> >").into(),
            None if target == "str" => format!("{pointer}<str$>").into(),
            None => format!("{pointer}<{target} >").into(),
        };
    }
    let path = &name[..memchr::memchr(b'<', name.as_bytes()).unwrap_or(name.len())];
    if memchr::memchr(b'{', path.as_bytes()).is_none() {
        return name.into();
    }
    // `{impl#0}` becomes `impl$0`.
    let mut respelled = String::with_capacity(name.len());
    let mut copied = 0;
    for at in memchr::memchr3_iter(b'{', b'}', b'#', path.as_bytes()) {
        respelled.push_str(&name[copied..at]);
        if name.as_bytes()[at] == b'#' {
            respelled.push('$');
        }
        copied = at + 1;
    }
    (respelled + &name[copied..]).into()
}

/// `net/http.(*Client).Do` becomes `net_http::Client::Do`, and `[]main.T` becomes `slice<main::T>`.
fn go(name: &str, respell: bool) -> String {
    let element = name.trim_start_matches("[]");
    let slices = (name.len() - element.len()) / 2;
    let mut out = String::with_capacity(name.len() + 8);
    (0..slices).for_each(|_| out.push_str("slice<"));
    let instance =
        ["map<", "hchan<"].iter().find_map(|start| Some((start, element.strip_prefix(start)?.strip_suffix('>')?)));
    if let Some((start, arguments)) = instance {
        let arguments: Vec<_> = split_arguments(arguments).map(|argument| go_argument(argument, respell)).collect();
        out.extend([start, &*arguments.join(","), ">"]);
    } else if slices > 0 && !is_go_name(element) {
        out.push_str(&go_argument(element, respell));
    } else if respell && is_go_name(element) {
        let mut arguments = 0usize;
        for character in element.chars() {
            match character {
                '.' if out.ends_with("::") => out.push('_'),
                '.' => out.push_str("::"),
                '(' | '*' | ')' if arguments == 0 => {}
                '[' | ']' => {
                    arguments = if character == '[' { arguments + 1 } else { arguments.saturating_sub(1) };
                    out.push(if character == '[' { '<' } else { '>' });
                }
                '/' | '-' | ':' | '%' | '·' => out.push('_'),
                _ => out.push(character),
            }
        }
    } else {
        out.push_str(element);
    }
    (0..slices).for_each(|_| out.push_str(if out.ends_with('>') { " >" } else { ">" }));
    out
}

fn is_go_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_alphabetic())
        && memchr::memchr2(b' ', b'<', text.as_bytes()).is_none()
        && !text.starts_with("map[")
        && !text.starts_with("func(")
}

/// `dx` fails on a template's argument that starts like a name and is none, unless it stands in parentheses.
fn go_argument(argument: &str, respell: bool) -> String {
    match argument {
        _ if is_go_name(argument) => go(argument, respell),
        _ if argument.starts_with(['*', '[', '(']) && !argument.contains("<-") => argument.to_owned(),
        _ => format!("({})", argument.replace("<-", "-")),
    }
}

#[cfg(test)]
mod tests {
    use super::Spelling;
    use crate::model::Language::{Cpp, Go, Rust};

    #[test]
    fn names_take_the_spelling_that_windbg_looks_for() {
        let cases = [
            (Cpp, "std::pair<const int, long long unsigned int>", "std::pair<int const ,unsigned __int64>"),
            (Cpp, "X<const A<B<int>>*, char**, int&&>::f", "X<A<B<int> > const *,char * *,int &&>::f"),
            (
                Cpp,
                "X<char const*, char* const, void (*)(int, long int), int[3]>",
                "X<char const *,char * const,void (*)(int,long),int [3]>",
            ),
            (
                Cpp,
                "(anonymous namespace)::X<long long_t, -1>::operator<<",
                "`anonymous namespace'::X<long long_t,-1>::operator<<",
            ),
            (Cpp, "std::operator<< <std::char_traits<char> >", "std::operator<< <std::char_traits<char> >"),
            (Cpp, "Größe<const é>::operator()", "Größe<é const >::operator()"),
            (Rust, "&mut [(u8, &str)]", "ref_mut$<slice2$<(u8, &str)> >"),
            (Rust, "app::{impl#2}::run::{closure#0}<&str>", "app::impl$2::run::closure$0<&str>"),
            (Go, "net/http.(*Client).Do", "net_http::Client::Do"),
            (Go, "[][]main.Point", "slice<slice<main::Point> >"),
            (Go, "[]interface {}", "slice<(interface {})>"),
            (Go, "map<chan int,io/fs.FileMode>", "map<(chan int),io_fs::FileMode>"),
            (Go, "main.Max[go.shape.int]", "main::Max<go::shape::int>"),
        ];
        for (language, name, spelled) in cases {
            assert_eq!(Spelling::default().of(name, language), spelled);
        }
    }
}
