//! The containers in which GPU code comes alone, or inside a host's file.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceCode {
    FatBinary,
    OffloadBundle,
    OffloadBinary,
}

const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

impl DeviceCode {
    pub fn of_file(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x50, 0xed, 0x55, 0xba, ..] => Some(Self::FatBinary),
            [0x10, 0xff, 0x10, 0xad, ..] => Some(Self::OffloadBinary),
            _ if bytes.starts_with(BUNDLE_MAGIC) || bytes.starts_with(b"CCOB") => Some(Self::OffloadBundle),
            _ => None,
        }
    }

    /// An image may have the name cut to eight letters.
    pub fn of_section(name: &[u8]) -> Option<Self> {
        let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if starts(&[b".nv_fatb", b"__nv_rel", b"__nv_fatbin"]) {
            Some(Self::FatBinary)
        } else if starts(&[b".hip_fat", BUNDLE_MAGIC]) {
            Some(Self::OffloadBundle)
        } else if starts(&[b".llvm.of"]) {
            Some(Self::OffloadBinary)
        } else {
            None
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::FatBinary => "CUDA fat binary",
            Self::OffloadBundle => "HIP offload bundle",
            Self::OffloadBinary => "clang offload binary",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::FatBinary => "Take its cubins out with `cuobjdump -xelf all`.",
            Self::OffloadBundle | Self::OffloadBinary => "Take its device code out with `llvm-objdump --offloading`.",
        }
    }
}
