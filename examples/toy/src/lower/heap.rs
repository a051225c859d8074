//! Makes objects, and reaches their fields and elements. Nothing is freed, and no index is checked.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{GlobalValueData, InstBuilder, MemFlags, TrapCode, Value};

use super::{Body, Result, Variable};
use crate::types::{FIRST_ELEMENT, HEADER_SIZE, HEAP_SIZE, SHIFT, Ty};

/// A field or element.
struct Cell {
    address: Value,
    ty: Ty,
}

impl Body<'_, '_> {
    /// What follows the word `new`: a class, or `[TYPE](LENGTH)`.
    pub(super) fn allocate(&mut self) -> Result<Value> {
        let start = self.tokens.peek();
        let ty = self.program.classes.parse(self.tokens)?;
        let Ty::Reference(index) = ty else { return start.error("expected a class or an array") };
        let class = &self.program.classes.0[index];
        let element = class.element;
        let mut size = self.ir.ins().iconst(I64, i64::from(class.size));
        let mut length = None;
        if let Some(element) = element {
            let count = self.tokens.expect("(").and_then(|_| self.value_of(Ty::Number(I32)))?;
            self.tokens.expect(")")?;
            let wide = self.ir.ins().uextend(I64, count);
            let bytes = self.ir.ins().imul_imm(wide, i64::from(element.stored_as().bytes()));
            size = self.ir.ins().iadd(size, bytes);
            length = Some(count);
        }

        let heap = self.heap();
        let used = self.ir.ins().load(I64, MemFlags::trusted(), heap, 0);
        let beyond = self.ir.ins().iadd_imm(used, 1 << SHIFT);
        let offset = self.ir.ins().band_imm(beyond, -1 << SHIFT);
        let end = self.ir.ins().iadd(offset, size);
        let is_full = self.ir.ins().icmp_imm(IntCC::UnsignedGreaterThan, end, i64::from(HEAP_SIZE));
        self.ir.ins().trapnz(is_full, TrapCode::HEAP_OUT_OF_BOUNDS);
        self.ir.ins().store(MemFlags::trusted(), end, heap, 0);

        let address = self.ir.ins().iadd(heap, offset);
        let header = self.ir.ins().iconst(I32, index as i64);
        self.ir.ins().store(MemFlags::trusted(), header, address, 0);
        if let Some(length) = length {
            self.ir.ins().store(MemFlags::trusted(), length, address, HEADER_SIZE as i32);
        }
        let bits = self.ir.ins().ushr_imm(offset, i64::from(SHIFT));
        let reference = self.ir.ins().ireduce(I32, bits);
        Ok(self.typed(reference, ty))
    }

    /// Takes each `.NAME` and `[INDEX]` that follows a value.
    pub(super) fn follow(&mut self, value: Value) -> Result<Value> {
        Ok(self.last_cell(value)?.map_or(value, |cell| self.load(&cell)))
    }

    /// What follows `set VARIABLE`, if that is not `=`.
    pub(super) fn store_in_heap(&mut self, variable: Variable) -> Result<()> {
        let object = self.read(variable);
        let Some(cell) = self.last_cell(object)? else { return self.tokens.peek().error("expected `=`") };
        let value = self.tokens.expect("=").and_then(|_| self.value_of(cell.ty))?;
        self.ir.ins().store(MemFlags::trusted(), value, cell.address, 0);
        self.tokens.expect(";").map(drop)
    }

    fn last_cell(&mut self, value: Value) -> Result<Option<Cell>> {
        let mut cell = None;
        while matches!(self.tokens.peek().text, "." | "[") {
            let object = cell.map_or(value, |cell| self.load(&cell));
            cell = Some(self.cell_of(object)?);
        }
        Ok(cell)
    }

    fn cell_of(&mut self, object: Value) -> Result<Cell> {
        let sign = self.tokens.take();
        let Some(&class) = self.references.get(&object) else { return sign.error("this follows no reference") };
        let class = &self.program.classes.0[class];
        let (ty, offset) = if sign.text == "." {
            let name = self.tokens.name()?;
            let Some(field) = class.fields.iter().find(|field| field.name == name.text) else {
                return name.error("there is no such field");
            };
            (field.ty, self.ir.ins().iconst(I64, i64::from(field.offset)))
        } else {
            let Some(element) = class.element else { return sign.error("this follows no array") };
            let index = self.value_of(Ty::Number(I64))?;
            self.tokens.expect("]")?;
            let bytes = self.ir.ins().imul_imm(index, i64::from(element.stored_as().bytes()));
            (element, self.ir.ins().iadd_imm(bytes, i64::from(FIRST_ELEMENT)))
        };
        self.ir.ins().trapz(object, TrapCode::HEAP_OUT_OF_BOUNDS);
        let heap = self.heap();
        let bits = self.ir.ins().uextend(I64, object);
        let distance = self.ir.ins().ishl_imm(bits, i64::from(SHIFT));
        let start = self.ir.ins().iadd(heap, distance);
        Ok(Cell { address: self.ir.ins().iadd(start, offset), ty })
    }

    fn load(&mut self, cell: &Cell) -> Value {
        let value = self.ir.ins().load(cell.ty.stored_as(), MemFlags::trusted(), cell.address, 0);
        self.typed(value, cell.ty)
    }

    fn heap(&mut self) -> Value {
        let symbol = self.module.declare_data_in_func(self.program.heap, self.ir.func);
        // In a JIT, data may lie more than 2 GiB from the code.
        if let GlobalValueData::Symbol { colocated, .. } = &mut self.ir.func.global_values[symbol] {
            *colocated = self.module.isa().flags().is_pic();
        }
        self.ir.ins().symbol_value(I64, symbol)
    }
}
