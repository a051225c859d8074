//! Static libraries, in GNU's form and in Microsoft's.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use hashbrown::HashMap;

use super::coff::part;
use crate::error::Fault;
use crate::support::bytes::{Put, u32_at};

const MAGIC: &[u8] = b"!<arch>\n";
const THIN_MAGIC: &[u8] = b"!<thin>\n";
const HEADER_SIZE: usize = 60;
const SIZE_FIELD: std::ops::Range<usize> = 48..58;
/// Longer than any path.
const MAX_NAME_LENGTH: usize = 4096;

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(THIN_MAGIC)
}

/// `archive(member)`, as linkers name one.
pub fn member_path(archive: &Path, member: &str) -> PathBuf {
    let mut path = archive.as_os_str().to_owned();
    path.push(format!("({member})"));
    path.into()
}

pub struct Member {
    offset: usize,
    header: Bytes,
    pub contents: Bytes,
}

impl Member {
    fn short_name(&self) -> &[u8] {
        self.header[..16].trim_ascii_end()
    }

    /// Whether it is a file that was put in, and not a table of the archive.
    pub fn is_file(&self) -> bool {
        !matches!(self.short_name(), [b'/'] | [b'/', b'/' | b'<' | b'S', ..])
    }
}

pub struct Archive {
    pub members: Vec<Member>,
    long_names: Bytes,
}

fn decimal(field: &[u8]) -> Option<usize> {
    str::from_utf8(field.trim_ascii_end()).ok()?.parse().ok()
}

impl Archive {
    pub fn parse(file: &Bytes) -> Result<Self, Fault> {
        let unsupported = |cause: &str| Err(Fault::unsupported(cause));
        if file.starts_with(THIN_MAGIC) {
            return unsupported("is a thin archive, which only names its objects");
        }
        let mut members = Vec::new();
        let mut offset = MAGIC.len();
        while offset < file.len() {
            let member = Self::member_at(file, offset)?;
            if member.header.starts_with(b"#1/") || member.header.starts_with(b"__.SYMDEF") {
                return unsupported("is an archive in BSD's form; only GNU's and Microsoft's are handled");
            }
            offset = (offset + HEADER_SIZE + member.contents.len()).next_multiple_of(2);
            members.push(member);
        }
        let long_names = members.iter().find(|member| member.short_name() == b"//");
        Ok(Self { long_names: long_names.map(|member| member.contents.clone()).unwrap_or_default(), members })
    }

    fn member_at(file: &Bytes, offset: usize) -> Result<Member, Fault> {
        let header = part(file, offset, HEADER_SIZE, format_args!("the header at {offset:#x}"))?;
        let size = if header.ends_with(b"`\n") { decimal(&header[SIZE_FIELD]) } else { None };
        let size = size.ok_or_else(|| Fault::damaged(format_args!("no member's header stands at {offset:#x}")))?;
        let contents = part(file, offset + HEADER_SIZE, size, format_args!("the member at {offset:#x}"))?;
        Ok(Member { offset, header: file.slice_ref(header), contents: file.slice_ref(contents) })
    }

    pub fn name_of<'a>(&'a self, member: &'a Member) -> Cow<'a, str> {
        let long = member.short_name().strip_prefix(b"/").and_then(|offset| self.long_names.get(decimal(offset)?..));
        let name = long.map_or(member.short_name(), |rest| {
            let rest = &rest[..rest.len().min(MAX_NAME_LENGTH)];
            &rest[..memchr::memchr2(0, b'\n', rest).unwrap_or(rest.len())]
        });
        String::from_utf8_lossy(name.strip_suffix(b"/").unwrap_or(name))
    }

    /// The file, with the members' contents as they are now. They define the symbols that they did.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Fault> {
        let mut out = MAGIC.to_vec();
        let mut moved = HashMap::new();
        for member in &self.members {
            moved.insert(member.offset as u64, out.len() as u64);
            out.bytes(&member.header[..SIZE_FIELD.start]).bytes(format!("{:<10}", member.contents.len()).as_bytes());
            out.bytes(&member.header[SIZE_FIELD.end..]).bytes(&member.contents);
            out.resize(out.len().next_multiple_of(2), b'\n');
        }
        let indexes = self.members.iter().filter(|member| matches!(member.short_name(), b"/" | b"/SYM64/"));
        for (number, index) in indexes.enumerate() {
            let table = &mut out[moved[&(index.offset as u64)] as usize + HEADER_SIZE..][..index.contents.len()];
            // Microsoft's second index is the little-endian one.
            move_offsets(table, if index.short_name() == b"/" { 4 } else { 8 }, number > 0, &moved)?;
        }
        Ok(out)
    }
}

/// An index starts with a count, and as many offsets of members.
fn move_offsets(
    table: &mut [u8],
    width: usize,
    is_little_endian: bool,
    moved: &HashMap<u64, u64>,
) -> Result<(), Fault> {
    let read = |field: &[u8]| match is_little_endian {
        true => u32_at(field, 0).unwrap_or(0).into(),
        false => field.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    };
    let mut fields = table.chunks_exact_mut(width);
    let count = fields.next().map_or(0, |field| read(field));
    for _ in 0..count {
        let field = fields.next().ok_or_else(|| Fault::damaged("its index is cut short"))?;
        let old = read(field);
        let new =
            moved.get(&old).ok_or_else(|| Fault::damaged(format_args!("its index names no member at {old:#x}")))?;
        if width == 4 && *new > u32::MAX.into() {
            return Err(Fault::unsupported("would pass its index's limit of 4 GiB"));
        }
        field.copy_from_slice(&new.to_be_bytes()[8 - width..]);
        if is_little_endian {
            field.reverse();
        }
    }
    Ok(())
}
