//! What names are compared by. Formats spell them differently, so all take the spelling of a PDB.

use crate::codeview::record::MAX_NAME_LENGTH;
use crate::codeview::write::{Spelling, readable_type};
use crate::model::{Language, QualifiedName, path, without_arguments};
use crate::support::fingerprint::Fingerprint;

#[derive(Default)]
pub struct Keys(Spelling);

impl Keys {
    /// For a PDB in whose names `dot` takes the place of each dot.
    pub fn new(dot: Option<char>) -> Self {
        Self(Spelling::with_dot(dot))
    }

    /// A global's name as a PDB has it.
    pub fn spelled_global(&self, name: &str, language: Language) -> String {
        self.0.global(&QualifiedName::new("", name, language)).into_owned()
    }

    fn canonical(&self, name: &str, language: Language) -> String {
        let name = readable_type(name.into());
        let name = self.0.of(&name, language);
        let name = &name[..name.floor_char_boundary(MAX_NAME_LENGTH)];
        let name = self.0.of(name.strip_suffix("$cold").unwrap_or(name), Language::Cpp);
        let mut out = String::with_capacity(name.len());
        let mut rest = &*name;
        while let Some(at) = rest.find([' ', '`', '$', '-']) {
            out.push_str(&rest[..at]);
            // Numbers that tell layouts and unnamed types apart differ from file to file.
            let numbered = ["$", "-type-"].iter().find_map(|mark| rest[at..].strip_prefix(mark));
            let after = numbered.map(|number| number.trim_start_matches(|digit: char| digit.is_ascii_digit()));
            out.extend((after.is_none() && rest[at..].starts_with('-')).then_some('-'));
            rest = after.or(rest[at..].strip_prefix("`anonymous namespace'::")).unwrap_or(&rest[at + 1..]);
        }
        out + rest
    }

    pub fn of(&self, name: &QualifiedName) -> Fingerprint {
        Fingerprint::of(self.canonical(&name.joined(), name.language).as_bytes())
    }

    /// LLVM's CodeView names an inlined function without its template arguments.
    pub fn of_template(&self, name: &QualifiedName) -> Fingerprint {
        Fingerprint::of(without_arguments(&self.canonical(&name.joined(), name.language)).as_bytes())
    }

    /// Of a local or a member.
    pub fn plain(&self, name: &str) -> Fingerprint {
        let name = self.0.local(name);
        Fingerprint::of(name[..name.floor_char_boundary(MAX_NAME_LENGTH)].as_bytes())
    }

    /// Builds differ in their folders, and Windows ignores letter case.
    pub fn of_file(path: &str) -> Fingerprint {
        Fingerprint::of(path::file_name(path).to_lowercase().as_bytes())
    }
}
