//! Spells names so that they can be typed into WinDbg and matched by natvis, which both parse C++.

use std::borrow::Cow;

use super::natvis::TaggedUnions;
use crate::model::{ANONYMOUS_NAMESPACE, Language, QualifiedName, TypeId, TypeTable};

#[derive(Default)]
pub struct Spelling {
    /// Takes the place of every dot in a name, and of the usual spelling of Go's.
    dot: Option<char>,
    pub(super) tagged_unions: TaggedUnions,
}

impl Spelling {
    pub fn new(dot: Option<char>, types: &TypeTable) -> Self {
        Self { dot, tagged_unions: TaggedUnions::new(types, &Self::with_dot(dot)) }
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

    /// Readers resolve no forward reference to `<unnamed-tag>`, so an unnamed type gets a number.
    pub fn type_name<'a>(&self, id: TypeId, types: &'a TypeTable) -> Cow<'a, str> {
        let Some(name) = types[id].name() else { return format!("<unnamed-type-{}>", id.index()).into() };
        let mut name = self.qualified(name);
        if let Some(number) = self.tagged_unions.layout_numbers.get(&id) {
            let arguments = name.find('<').unwrap_or(name.len());
            name.to_mut().insert_str(arguments, &format!("${number}"));
        }
        name
    }

    pub fn qualified<'a>(&self, name: &'a QualifiedName) -> Cow<'a, str> {
        self.of(name.full(), name.language)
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
        let (mut table, mut byte) = ([true; 256], 0u8);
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
    if memchr::memchr2(b'<', b'(', name.as_bytes()).is_none() {
        return name.into();
    }
    let (mut out, mut rest) = (String::with_capacity(name.len() + 16), name);
    // One bit for each open list of arguments: its current one started with `const`.
    let (mut depth, mut leading_const) = (0u32, 0u128);
    while let Some(first) = rest.bytes().next() {
        let is_replaced = |(from, _): &&(&str, &str)| {
            rest.strip_prefix(from).is_some_and(|after| first == b'(' || !after.bytes().next().is_some_and(is_word))
        };
        if let Some((from, to)) = matches!(rest.as_bytes(), [b'l', b'o', ..] | [b's', b'h', ..] | [b'(', ..])
            .then(|| MICROSOFT_WORDS.iter().find(is_replaced))
            .flatten()
        {
            out.push_str(to);
            rest = &rest[from.len()..];
            continue;
        }
        let mut length = rest.bytes().position(|byte| !is_word(byte)).unwrap_or(rest.len());
        if length > 0 {
            if rest[..length].ends_with("operator") {
                length += rest[length..].bytes().take_while(|byte| b"<>=-*&,".contains(byte)).count();
            }
            if length == 5 && rest.starts_with("const ") && depth > 0 && out.ends_with(['<', ',']) {
                (leading_const, length) = (leading_const | 1, 6);
            } else {
                out.push_str(&rest[..length]);
            }
            rest = &rest[length..];
            continue;
        }
        rest = &rest[1..];
        if depth > 0 && !matches!(first, b'<' | b' ') {
            while out.as_bytes().last() == Some(&b' ') {
                out.pop();
            }
            if leading_const & 1 != 0 {
                out.push_str(" const");
                leading_const &= !1;
            }
            let ends_in_const = out.ends_with('t') && out.ends_with(" const") && !out.ends_with("* const");
            let is_spaced = match first {
                b'*' | b'&' => !out.ends_with(['(', ':', '&']),
                b'(' | b'[' => !out.ends_with([')', ']', ',', '<']) && !out.ends_with("lambda"),
                b'>' => ends_in_const || out.ends_with('>'),
                b',' => ends_in_const,
                _ => false,
            };
            out.extend(is_spaced.then_some(' '));
        }
        match first {
            b'<' => (depth, leading_const) = (depth + 1, leading_const << 1),
            b'>' if depth > 0 => (depth, leading_const) = (depth - 1, leading_const >> 1),
            b',' => rest = &rest[rest.bytes().take_while(|&byte| byte == b' ').count()..],
            _ => {}
        }
        out.push(first.into());
        if first == b'*' && depth > 0 && rest.starts_with("const") {
            out.push(' ');
        }
    }
    out.into()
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
            None => name.into(),
        };
    }
    let path = &name[..name.find('<').unwrap_or(name.len())];
    if !path.contains('{') {
        return name.into();
    }
    // `{impl#0}` becomes `impl$0`.
    let respelled = path
        .chars()
        .filter(|character| !matches!(character, '{' | '}'))
        .map(|character| if character == '#' { '$' } else { character });
    respelled.chain(name[path.len()..].chars()).collect::<String>().into()
}

/// `net/http.(*Client).Do` becomes `net_http::Client::Do`, and `[]main.T` becomes `slice<main::T>`.
fn go(name: &str, respell: bool) -> String {
    let element = name.trim_start_matches("[]");
    let slices = (name.len() - element.len()) / 2;
    let mut out = "slice<".repeat(slices);
    let is_named = element.starts_with(|first: char| first.is_alphabetic())
        && !element.contains([' ', '<'])
        && !element.starts_with("map[")
        && !element.starts_with("func(");
    if respell && is_named {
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
            (Go, "main.Max[go.shape.int]", "main::Max<go::shape::int>"),
        ];
        for (language, name, spelled) in cases {
            assert_eq!(Spelling::default().of(name, language), spelled);
        }
    }
}
