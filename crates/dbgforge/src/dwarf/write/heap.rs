//! Compressed references, and arrays whose length is computed.
//!
//! A compressed reference is a short pointer to a type with `DW_AT_data_location`, which decodes the pointer's bits.

use gimli::constants::*;

use super::UnitWriter;
use super::expression::Encoder;
use super::types::put_access;
use crate::model::*;
use crate::support::bytes::Put;

const OBJECT: &[DwOp] = &[DW_OP_push_object_address];

fn plus(offset: u64) -> [Operation; 2] {
    [Operation::Number(offset as i64), Operation::Apply(Operator::Add)]
}

impl UnitWriter<'_> {
    /// Says whether the operations could be written.
    fn encode_operations(&mut self, start: &[DwOp], operations: &[Operation]) -> bool {
        let Self { form, layout, symbol_of, .. } = *self;
        let mut encoder = Encoder { form, layout, has_frame: true, symbol_of, out: &mut self.expression };
        encoder.encode_operations(start, operations).map_err(|reason| self.report.omit(reason)).is_ok()
    }

    /// lldb takes the size of an expression in `DW_AT_count` for the count, so an entry of its own has that.
    pub(super) fn computed_dimension(&mut self, start: &[DwOp], length: &[Operation]) {
        if !self.encode_operations(start, length) {
            return self.out.start(DW_TAG_subrange_type).end();
        }
        self.expression.bytes.u8(DW_OP_stack_value.0);
        let [procedure, word] = [(); 2].map(|()| self.out.new_label(true));
        self.out.start(DW_TAG_subrange_type).reference(DW_AT_count, procedure).end();
        self.out.start(DW_TAG_dwarf_procedure).bind(procedure).reference(DW_AT_type, word);
        self.out.expression(DW_AT_location, &self.expression).end();
        self.out.start(DW_TAG_base_type).bind(word).number(DW_AT_encoding, DW_ATE_signed.0.into());
        self.out.number(DW_AT_byte_size, self.form.address_size() as u64).end();
    }

    fn load_length(&self, array: CountedArray) -> Operation {
        Operation::Load(self.types.size(array.length_type).unwrap_or(1) as u8)
    }

    /// The last field of a class, with an array type of its own that reads the length from before it.
    pub(super) fn counted_field(&mut self, field: &Field, array: CountedArray, class: &Aggregate) {
        let ty = self.out.new_label(true);
        self.out.start(DW_TAG_array_type).bind(ty);
        self.typed(array.element).open();
        let to_length = plus(array.length_offset.wrapping_sub(array.offset));
        self.computed_dimension(OBJECT, &[&to_length[..], &[self.load_length(array)]].concat());
        self.out.close();
        self.out.start(DW_TAG_member).text(DW_AT_name, &field.name).reference(DW_AT_type, ty);
        put_access(self.out.number(DW_AT_data_member_location, array.offset), field.access, class);
        self.out.end();
    }

    /// gdb would index a pointer by its raw bits, so one to an array is a reference to the elements.
    pub(super) fn compressed_reference(&mut self, id: TypeId, reference: &CompressedReference) {
        let decoding = reference.decoding(self.types.pointer_size());
        let array = self.types.counted_array(reference.target);
        let to_data = plus(array.map_or(0, |array| array.offset));
        let is_followed = self.encode_operations(OBJECT, &[&decoding[..], &to_data].concat());
        if !is_followed {
            self.out.start(DW_TAG_base_type).bind(id).number(DW_AT_encoding, DW_ATE_unsigned.0.into());
            return self.out.number(DW_AT_byte_size, reference.size.into()).end();
        }
        let decoded = self.out.new_label(true);
        let tag = if array.is_some() { DW_TAG_array_type } else { DW_TAG_structure_type };
        self.out.start(tag).bind(decoded).expression(DW_AT_data_location, &self.expression);
        if let Some(array) = array {
            self.typed(array.element).open();
            let length = [&decoding[..], &plus(array.length_offset), &[self.load_length(array)]].concat();
            self.computed_dimension(OBJECT, &length);
        } else {
            let size = self.types.size(reference.target).unwrap_or(0);
            self.out.text(DW_AT_name, &self.types.notation(id)).number(DW_AT_byte_size, size).open();
            self.out.start(DW_TAG_inheritance).number(DW_AT_data_member_location, 0);
            self.typed(self.types.bare_id(reference.target)).end();
        }
        self.out.close();
        let tag = if array.is_some() { DW_TAG_reference_type } else { DW_TAG_pointer_type };
        self.out
            .start(tag)
            .bind(id)
            .reference(DW_AT_type, decoded)
            .number(DW_AT_byte_size, reference.size.into())
            .end();
    }
}
