//! What a shader takes of the GPU, as `llc` reports it.

use std::fmt;

/// The options that have `llc` write its report to [`REMARKS`].
pub const OPTIONS: [&str; 3] = [
    "-pass-remarks-analysis=kernel-resource-usage",
    "-pass-remarks-filter=kernel-resource-usage",
    "-pass-remarks-output=remarks.yaml",
];
pub const REMARKS: &str = "remarks.yaml";

pub struct Resources {
    vector_registers: u64,
    scalar_registers: u64,
    /// In bytes, for each lane and for each workgroup.
    scratch: u64,
    shared: u64,
    /// In waves for each SIMD.
    occupancy: u64,
}

impl Resources {
    pub fn parse(remarks: &str) -> Option<Self> {
        let number = |key: &str| remarks.split_once(&format!("- {key}:"))?.1.split('\'').nth(1)?.parse().ok();
        Some(Self {
            vector_registers: number("NumVGPR")?,
            scalar_registers: number("NumSGPR")?,
            scratch: number("ScratchSize")?,
            shared: number("BytesLDS").unwrap_or(0),
            occupancy: number("Occupancy")?,
        })
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { vector_registers, scalar_registers, scratch, shared, occupancy } = self;
        write!(out, "{vector_registers} vector and {scalar_registers} scalar registers, {scratch} bytes of scratch, ")?;
        write!(out, "{shared} bytes of shared memory, occupancy {occupancy} waves per SIMD")
    }
}
