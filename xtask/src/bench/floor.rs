//! The least that a conversion could do: decode every DWARF entry once, with gimli, and write as many bytes as it does.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use gimli::{EndianSlice, LittleEndian};
use object::{Object, ObjectSection};
use rayon::prelude::*;

use crate::shell::Result;

/// In seconds. The input is in memory before the clock starts.
pub fn measure(image: &Path, output: &Path, bytes: u64) -> Result<f64> {
    let file = fs::read(image)?;
    let file = object::File::parse(&*file)?;
    let start = Instant::now();
    let section = |id: gimli::SectionId| file.section_by_name(id.name()).map_or(Ok(&[][..]), |section| section.data());
    let dwarf = gimli::Dwarf::load(|id| section(id).map(|data| EndianSlice::new(data, LittleEndian)))?;
    let decode = |header: gimli::UnitHeader<_>| {
        let abbreviations = dwarf.abbreviations(&header)?;
        let mut entries = header.entries_raw(&abbreviations, None)?;
        while !entries.is_empty() {
            for &attribute in entries.read_abbreviation()?.map_or(&[][..], gimli::Abbreviation::attributes) {
                std::hint::black_box(entries.read_attribute_inline(attribute)?);
            }
        }
        gimli::Result::Ok(())
    };
    dwarf.units().collect::<gimli::Result<Vec<_>>>()?.into_par_iter().try_for_each(decode)?;
    io::copy(&mut io::repeat(1).take(bytes), &mut io::BufWriter::with_capacity(1 << 20, File::create(output)?))?;
    let seconds = start.elapsed().as_secs_f64();
    fs::remove_file(output)?;
    Ok(seconds)
}
