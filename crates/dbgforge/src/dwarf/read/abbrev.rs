//! Abbreviation tables, compiled so that passing an entry touches only its attributes of variable size.

use gimli::constants::*;

use super::cursor::{Cursor, Result};
use super::understood::is_suspect;

macro_rules! attributes {
    ($($name:ident = $($constant:pat_param)|+,)*) => {
        /// The attributes that the reader uses.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Attr { $($name,)* }

        const ATTRIBUTE_COUNT: usize = [$(Attr::$name,)*].len();

        impl Attr {
            pub fn of(attribute: DwAt) -> Option<Self> {
                match attribute {
                    $($($constant)|+ => Some(Attr::$name),)*
                    _ => None,
                }
            }
        }
    };
}

attributes! {
    Access = DW_AT_accessibility,
    AddrBase = DW_AT_addr_base | DW_AT_GNU_addr_base,
    AddressClass = DW_AT_address_class,
    Alignment = DW_AT_alignment,
    Allocated = DW_AT_allocated | DW_AT_associated,
    Artificial = DW_AT_artificial,
    BitOffset = DW_AT_bit_offset,
    BitSize = DW_AT_bit_size,
    BitStride = DW_AT_bit_stride,
    ByteSize = DW_AT_byte_size,
    ByteStride = DW_AT_byte_stride,
    CallColumn = DW_AT_call_column,
    CallFile = DW_AT_call_file,
    CallLine = DW_AT_call_line,
    CallReturnPc = DW_AT_call_return_pc,
    CallValue = DW_AT_call_value | DW_AT_GNU_call_site_value,
    CallingConvention = DW_AT_calling_convention,
    CompDir = DW_AT_comp_dir,
    ConstValue = DW_AT_const_value,
    ContainingType = DW_AT_containing_type,
    Count = DW_AT_count,
    DataBitOffset = DW_AT_data_bit_offset,
    DataLocation = DW_AT_data_location,
    DeclFile = DW_AT_decl_file,
    DeclLine = DW_AT_decl_line,
    Declaration = DW_AT_declaration,
    Discr = DW_AT_discr,
    DiscrList = DW_AT_discr_list,
    DiscrValue = DW_AT_discr_value,
    EnumClass = DW_AT_enum_class,
    DwoId = DW_AT_GNU_dwo_id,
    DwoName = DW_AT_dwo_name | DW_AT_GNU_dwo_name,
    Encoding = DW_AT_encoding,
    Endianity = DW_AT_endianity,
    External = DW_AT_external,
    FrameBase = DW_AT_frame_base,
    GoRuntimeType = DwAt(0x2904),
    HighPc = DW_AT_high_pc,
    IsResult = DW_AT_variable_parameter,
    Import = DW_AT_import,
    Language = DW_AT_language,
    LinkageName = DW_AT_linkage_name | DW_AT_MIPS_linkage_name,
    Location = DW_AT_location,
    LoclistsBase = DW_AT_loclists_base,
    LowPc = DW_AT_low_pc,
    LowerBound = DW_AT_lower_bound,
    MemberLocation = DW_AT_data_member_location,
    Name = DW_AT_name,
    Ordering = DW_AT_ordering,
    Vector = DW_AT_GNU_vector,
    Origin = DW_AT_abstract_origin,
    Producer = DW_AT_producer,
    Ranges = DW_AT_ranges,
    RangesBase = DW_AT_rnglists_base | DW_AT_GNU_ranges_base,
    Signature = DW_AT_signature,
    Specification = DW_AT_specification,
    StmtList = DW_AT_stmt_list,
    StrOffsetsBase = DW_AT_str_offsets_base,
    StringLength = DW_AT_string_length,
    TemplateName = DW_AT_GNU_template_name,
    Type = DW_AT_type,
    UpperBound = DW_AT_upper_bound,
    Virtuality = DW_AT_virtuality,
    VtableSlot = DW_AT_vtable_elem_location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Encoding {
    pub version: u8,
    pub address_size: u8,
    pub offset_size: u8,
}

impl Encoding {
    /// Whether `DW_FORM_ref_addr` takes four bytes.
    #[inline]
    pub fn has_short_references(self) -> bool {
        self.offset_size == 4 && self.version > 2
    }
}

/// How many bytes a form takes.
#[derive(Clone, Copy)]
pub enum Extent {
    Fixed(u8),
    Leb,
    String,
    /// As many as a length of this size says; zero is a LEB128 length.
    Block(u8),
    Indirect,
}

impl Extent {
    pub fn of(form: DwForm, encoding: Encoding) -> Option<Self> {
        Some(match form {
            DW_FORM_flag_present | DW_FORM_implicit_const => Self::Fixed(0),
            DW_FORM_data1 | DW_FORM_ref1 | DW_FORM_flag | DW_FORM_strx1 | DW_FORM_addrx1 => Self::Fixed(1),
            DW_FORM_data2 | DW_FORM_ref2 | DW_FORM_strx2 | DW_FORM_addrx2 => Self::Fixed(2),
            DW_FORM_strx3 | DW_FORM_addrx3 => Self::Fixed(3),
            DW_FORM_data4 | DW_FORM_ref4 | DW_FORM_strx4 | DW_FORM_addrx4 | DW_FORM_ref_sup4 => Self::Fixed(4),
            DW_FORM_data8 | DW_FORM_ref8 | DW_FORM_ref_sig8 | DW_FORM_ref_sup8 => Self::Fixed(8),
            DW_FORM_data16 => Self::Fixed(16),
            DW_FORM_addr => Self::Fixed(encoding.address_size),
            DW_FORM_ref_addr if encoding.version == 2 => Self::Fixed(encoding.address_size),
            DW_FORM_ref_addr | DW_FORM_strp | DW_FORM_line_strp | DW_FORM_sec_offset | DW_FORM_strp_sup
            | DW_FORM_GNU_ref_alt | DW_FORM_GNU_strp_alt => Self::Fixed(encoding.offset_size),
            DW_FORM_udata
            | DW_FORM_sdata
            | DW_FORM_ref_udata
            | DW_FORM_strx
            | DW_FORM_addrx
            | DW_FORM_loclistx
            | DW_FORM_rnglistx
            | DW_FORM_GNU_str_index
            | DW_FORM_GNU_addr_index => Self::Leb,
            DW_FORM_string => Self::String,
            DW_FORM_block | DW_FORM_exprloc => Self::Block(0),
            DW_FORM_block1 => Self::Block(1),
            DW_FORM_block2 => Self::Block(2),
            DW_FORM_block4 => Self::Block(4),
            DW_FORM_indirect => Self::Indirect,
            _ => return None,
        })
    }

    /// The form that an indirect attribute starts with.
    pub fn indirect(cursor: &mut Cursor, encoding: Encoding) -> Result<(DwForm, Self)> {
        let form = DwForm(cursor.uleb()? as u16);
        let extent = Self::of(form, encoding).filter(|extent| !matches!(extent, Self::Indirect));
        Ok((form, extent.ok_or_else(|| cursor.damage(format_args!("unknown form {:#x}", form.0)))?))
    }

    #[inline(always)]
    pub fn skip(self, cursor: &mut Cursor, encoding: Encoding) -> Result<()> {
        let length = match self {
            Self::Fixed(size) => size.into(),
            Self::Leb => return cursor.uleb().map(drop),
            Self::String => return cursor.string().map(drop),
            Self::Block(0) => cursor.uleb()?,
            Self::Block(size) => cursor.sized(size)?,
            Self::Indirect => return Self::skip_indirect(cursor, encoding),
        };
        cursor.bytes(length).map(drop)
    }

    #[cold]
    fn skip_indirect(cursor: &mut Cursor, encoding: Encoding) -> Result<()> {
        Self::indirect(cursor, encoding)?.1.skip(cursor, encoding)
    }
}

/// An attribute of variable size, behind `gap` bytes of fixed ones.
#[derive(Clone, Copy)]
pub struct Step {
    pub gap: u16,
    pub extent: Extent,
}

/// Where an attribute is: `gap` bytes behind the first `steps` steps.
#[derive(Clone, Copy)]
pub struct Spec {
    pub form: DwForm,
    pub extent: Extent,
    pub steps: u8,
    pub gap: u16,
    pub implicit: i64,
}

pub struct Abbrev {
    code: u64,
    pub tag: DwTag,
    pub has_children: bool,
    /// The bytes of fixed attributes behind the last step.
    pub tail: u16,
    /// One more than each attribute's index among the abbreviation's specs, or zero.
    slots: [u8; ATTRIBUTE_COUNT],
    first_spec: u32,
    steps: std::ops::Range<u32>,
    suspects: std::ops::Range<u32>,
}

impl Abbrev {
    #[inline]
    pub fn has(&self, attribute: Attr) -> bool {
        self.slots[attribute as usize] != 0
    }
}

/// Real entries have fewer than 30.
const MAX_ATTRIBUTES: usize = 250;

#[derive(Default)]
pub struct Abbrevs {
    /// Sorted by code.
    list: Vec<Abbrev>,
    specs: Vec<Spec>,
    steps: Vec<Step>,
    suspects: Vec<DwAt>,
    pub refers_to_other_units: bool,
}

impl Abbrevs {
    pub fn parse(mut cursor: Cursor, encoding: Encoding) -> Result<Self> {
        let mut table = Self::default();
        while !cursor.is_at_end() {
            match cursor.uleb()? {
                0 => break,
                code => table.add(code, &mut cursor, encoding)?,
            }
        }
        table.list.sort_by_key(|abbrev| abbrev.code);
        Ok(table)
    }

    fn add(&mut self, code: u64, cursor: &mut Cursor, encoding: Encoding) -> Result<()> {
        let tag = DwTag(cursor.uleb()? as u16);
        let has_children = cursor.u8()? != 0;
        let first_spec = self.specs.len();
        let first_step = self.steps.len();
        let first_suspect = self.suspects.len();
        let mut slots = [0; ATTRIBUTE_COUNT];
        let mut gap = 0;
        for _ in 0..=MAX_ATTRIBUTES {
            let attribute = DwAt(cursor.uleb()? as u16);
            let form = DwForm(cursor.uleb()? as u16);
            if (attribute, form) == (DW_AT_null, DW_FORM_null) {
                let steps = first_step as u32..self.steps.len() as u32;
                self.list.push(Abbrev {
                    code,
                    tag,
                    has_children,
                    tail: gap,
                    slots,
                    first_spec: first_spec as u32,
                    steps,
                    suspects: first_suspect as u32..self.suspects.len() as u32,
                });
                return Ok(());
            }
            let implicit = if form == DW_FORM_implicit_const { cursor.sleb()? } else { 0 };
            let extent =
                Extent::of(form, encoding).ok_or_else(|| cursor.damage(format_args!("unknown form {:#x}", form.0)))?;
            self.refers_to_other_units |= matches!(
                form,
                DW_FORM_ref_addr
                    | DW_FORM_ref_sig8
                    | DW_FORM_ref_sup4
                    | DW_FORM_ref_sup8
                    | DW_FORM_GNU_ref_alt
                    | DW_FORM_indirect
            );
            if is_suspect(tag, attribute) {
                self.suspects.push(attribute);
            }
            if let Some(attribute) = Attr::of(attribute) {
                self.specs.push(Spec { form, extent, steps: (self.steps.len() - first_step) as u8, gap, implicit });
                slots[attribute as usize] = (self.specs.len() - first_spec) as u8;
            }
            match extent {
                Extent::Fixed(size) => gap += u16::from(size),
                _ => self.steps.push(Step { gap: std::mem::take(&mut gap), extent }),
            }
        }
        Err(cursor.damage(format_args!("an abbreviation has more than {MAX_ATTRIBUTES} attributes")))
    }

    #[inline]
    pub fn get(&self, code: u64) -> Option<&Abbrev> {
        let numbered = self.list.get((code as usize).wrapping_sub(1)).filter(|abbrev| abbrev.code == code);
        numbered
            .or_else(|| self.list.binary_search_by_key(&code, |abbrev| abbrev.code).ok().map(|index| &self.list[index]))
    }

    #[inline]
    pub fn steps(&self, abbrev: &Abbrev) -> &[Step] {
        &self.steps[abbrev.steps.start as usize..abbrev.steps.end as usize]
    }

    #[inline]
    pub fn suspects(&self, abbrev: &Abbrev) -> &[DwAt] {
        if abbrev.suspects.is_empty() {
            return &[];
        }
        &self.suspects[abbrev.suspects.start as usize..abbrev.suspects.end as usize]
    }

    #[inline]
    pub fn spec(&self, abbrev: &Abbrev, attribute: Attr) -> Option<&Spec> {
        let slot = abbrev.slots[attribute as usize].checked_sub(1)?;
        self.specs.get(abbrev.first_spec as usize + usize::from(slot))
    }
}
