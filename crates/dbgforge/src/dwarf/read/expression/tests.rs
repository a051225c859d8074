use super::super::{Sections, units};
use super::*;
use crate::target::Platform;

const RBX: Register = Register(3);

/// In a unit of DWARF 4 for x64, in a function whose frame base is the CFA.
fn locate(expression: &[u8], size: u64) -> Result<Option<Location>> {
    let mut sections = Sections::default();
    sections.abbrev = vec![1, DW_TAG_compile_unit.0 as u8, 0, 0, 0, 0].into();
    sections.info = vec![8, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1].into();
    let units = units::open(&sections, false, &mut Vec::new());
    let layout = Layout {
        architecture: Architecture::X64,
        platform: Platform::Windows,
        is_linked: true,
        base: 0,
        sections: Vec::new(),
        thread_template: None,
    };
    Evaluator { frame_base: Some(Address::Frame(0)), ..Evaluator::new(&units[0], &layout) }.locate(expression, size)
}

#[test]
fn registers_memory_and_constants() {
    let cases: [(&[u8], Location); 7] = [
        (&[DW_OP_reg3.0], Location::Register(RBX)),
        (&[DW_OP_breg3.0, 0, DW_OP_stack_value.0], Location::Register(RBX)),
        (&[DW_OP_breg3.0, 0x78, DW_OP_plus_uconst.0, 24], Location::Memory(Address::Register(RBX, 16))),
        (&[DW_OP_fbreg.0, 0x68], Location::Memory(Address::Frame(-24))),
        (&[DW_OP_fbreg.0, 0x68, DW_OP_deref.0, DW_OP_stack_value.0], Location::Memory(Address::Frame(-24))),
        (&[DW_OP_fbreg.0, 0x68, DW_OP_deref.0, DW_OP_plus_uconst.0, 4], Location::Indirect(Address::Frame(-24), 4)),
        (&[DW_OP_lit7.0, DW_OP_stack_value.0], Location::Constant(Constant::Bits(7))),
    ];
    for (expression, location) in cases {
        assert_eq!(locate(expression, 8), Ok(Some(location)), "{expression:x?}");
    }
    assert_eq!(locate(&[], 8), Ok(None));
}

#[test]
fn a_value_that_differs_from_its_register_is_not_in_it() {
    let low_byte = [DW_OP_breg3.0, 0, DW_OP_const1u.0, 0xff, DW_OP_and.0, DW_OP_stack_value.0];
    assert_eq!(locate(&low_byte, 1), Ok(Some(Location::Register(RBX))));
    assert_eq!(locate(&low_byte, 4), Err(Omission::ComputedLocation));
    assert_eq!(locate(&[DW_OP_breg3.0, 1, DW_OP_stack_value.0], 8), Err(Omission::ComputedLocation));
}

#[test]
fn unknown_operations_and_cut_operands_give_nothing() {
    assert!(locate(&[DW_OP_breg3.0, 0, 0xef], 8).is_err());
    assert!(locate(&[DW_OP_fbreg.0, 0x80], 8).is_err());
    assert!(locate(&[DW_OP_plus.0], 8).is_err());
}

#[test]
fn pieces_keep_their_offsets_across_a_gap() {
    let expression = [DW_OP_piece.0, 4, DW_OP_reg3.0, DW_OP_piece.0, 4];
    let piece = Piece { offset: 4, size: 4, location: Location::Register(RBX) };
    assert_eq!(locate(&expression, 8), Ok(Some(Location::Pieces(vec![piece].into()))));
    assert_eq!(locate(&[DW_OP_reg3.0, DW_OP_bit_piece.0, 3, 0], 1), Err(Omission::PartialValue));
}
