//! Reads which image a PDB belongs to.

use super::msf::MAGIC;
use crate::container::pe::PdbIdentity;
use crate::support::bytes::{array_at, u32_at};

pub fn read_identity(file: &[u8]) -> Option<PdbIdentity> {
    let header = file.strip_prefix(MAGIC)?;
    let page_size = Some(u32_at(header, 0)? as usize).filter(|&size| size >= 512)?;
    let page = |number: u32| file.get((number as usize).checked_mul(page_size)?..)?.get(..page_size);
    let map = page(u32_at(header, 20)?)?;
    let directory_word = |index: usize| u32_at(page(u32_at(map, (index * 4 / page_size) * 4)?)?, index * 4 % page_size);
    let first_size = directory_word(1)?;
    let first_pages = if first_size == u32::MAX { 0 } else { (first_size as usize).div_ceil(page_size) };
    let info = page(directory_word(1 + directory_word(0)? as usize + first_pages)?)?;
    Some(PdbIdentity { guid: array_at(info, 12)?, age: u32_at(info, 8)? })
}
