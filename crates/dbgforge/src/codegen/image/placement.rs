//! Gives a model's code and globals their places in a DLL.

use std::collections::BTreeMap;

use super::far_jump;
use crate::Result;
use crate::codegen::Model;
use crate::container::RelocationKind;
use crate::container::pe::NewDll;
use crate::model::*;
use crate::support::bytes::Put;
use crate::target::Architecture;
use crate::unwind::CodeRelocation;

/// Relative jumps reach twice as far.
const MAX_SIZE: u64 = 1 << 30;
const ALIGNMENT: usize = 16;

#[derive(Clone, Copy)]
pub enum Place {
    /// At this RVA.
    Inside(u32),
    Outside(u64),
}

pub struct Placement<'a> {
    model: &'a Model,
    address_of: &'a dyn Fn(&str) -> Option<u64>,
    /// Runs of the model's positions that keep their distances, each with its RVA. Sorted.
    runs: Vec<(Range, u32)>,
    /// The RVA of each symbol that got room among the data, by its position.
    globals: BTreeMap<Position, u32>,
    /// By an address outside the DLL: the RVA of a jump there, and of a pointer there.
    thunks: BTreeMap<u64, u32>,
    pointers: BTreeMap<u64, u32>,
    pub text: Vec<u8>,
    /// The pointers. Zeros follow them, up to `data_size`.
    pub data: Vec<u8>,
    pub data_size: u32,
    /// The RVAs of the fields in `text` that hold an address in the DLL; sorted.
    pub moved_fields: Vec<u32>,
}

impl<'a> Placement<'a> {
    pub fn new(model: &'a Model, address_of: &'a dyn Fn(&str) -> Option<u64>) -> Result<Self> {
        let mut placement = Self {
            model,
            address_of,
            runs: Vec::new(),
            globals: BTreeMap::new(),
            thunks: BTreeMap::new(),
            pointers: BTreeMap::new(),
            text: Vec::new(),
            data: Vec::new(),
            data_size: 0,
            moved_fields: Vec::new(),
        };
        placement.add_code()?;
        placement.add_thunks();
        placement.add_data()?;
        model.code.relocations.iter().try_for_each(|relocation| placement.relocate(relocation))?;
        Ok(placement)
    }

    fn too_large(&self) -> crate::Error {
        self.model.unsupported("has more than 1 GiB of code or of globals for its DLL")
    }

    fn pad_text(&mut self, length: usize) {
        const INT3: u8 = 0xcc;
        self.text.resize(length, if self.model.layout.architecture.is_x86() { INT3 } else { 0 });
    }

    /// Pieces that count from one symbol keep their distances, and so do those of a model that places its symbols.
    fn add_code(&mut self) -> Result<()> {
        let model = self.model;
        for pieces in model.code.pieces.chunk_by(|a, b| b.0.since(a.0) < MAX_SIZE) {
            let first = pieces[0].0;
            let start = Position(first.0 - model.symbol_of(first)?.1);
            let offset = self.text.len();
            for (position, bytes) in pieces {
                if offset as u64 + position.since(start) + bytes.len() as u64 > MAX_SIZE {
                    return Err(self.too_large());
                }
                self.pad_text(offset + position.since(start) as usize);
                self.text.bytes(bytes);
            }
            self.runs.push((
                Range::new(start, start.plus((self.text.len() - offset) as u64)),
                NewDll::FIRST_RVA + offset as u32,
            ));
            // Parts that touched would become one.
            self.pad_text((self.text.len() + 1).next_multiple_of(ALIGNMENT));
        }
        Ok(())
    }

    fn is_call_or_jump(&self, relocation: &CodeRelocation) -> bool {
        let opcode = self
            .code_rva(relocation.at)
            .and_then(|rva| self.text.get((rva - NewDll::FIRST_RVA).checked_sub(1)? as usize));
        let is_branch = matches!(opcode, Some(0xe8 | 0xe9 | 0x80..=0x8f));
        self.model.layout.architecture.is_x86()
            && relocation.kind == RelocationKind::Relative32
            && relocation.addend == -4
            && is_branch
    }

    fn add_thunks(&mut self) {
        let model = self.model;
        let called = model.code.relocations.iter().filter(|it| self.is_call_or_jump(it)).map(|it| it.target);
        let routines = model.functions().filter_map(|(_, function, _)| Some(function.handler.as_ref()?.routine));
        for target in Vec::from_iter(called.chain(routines)) {
            if let Some(Place::Outside(address)) = self.place(target)
                && !self.thunks.contains_key(&address)
            {
                self.thunks.insert(address, NewDll::FIRST_RVA + self.text.len() as u32);
                self.text.bytes(&far_jump(model.layout.architecture, address));
                self.pad_text(self.text.len().next_multiple_of(ALIGNMENT));
            }
        }
    }

    /// The positions of the variables and of the globals that hold a heap's base, each with its size.
    fn stored_values(&self) -> Vec<(Position, u64)> {
        let Model { types, units, .. } = self.model;
        let word = u64::from(types.pointer_size());
        let stored = |location: &Location, ty| match *location {
            Location::Memory(Address::Static(position)) => Some((position, types.size(ty).unwrap_or(0))),
            Location::Indirect(Address::Static(position), _) => Some((position, word)),
            _ => None,
        };
        let globals =
            units.iter().flat_map(|unit| &unit.globals).filter_map(|global| stored(&global.location, global.ty));
        let locals = self.model.functions().flat_map(|(_, function, _)| function.variables());
        let statics =
            locals.flat_map(|variable| variable.locations.iter().filter_map(|entry| stored(&entry.1, variable.ty)));
        let bases = types.compressed_references().filter_map(|(_, it)| stored(&it.base.location(), TypeId::VOID));
        globals.chain(statics).chain(bases.map(|(position, _)| (position, word))).collect()
    }

    fn add_data(&mut self) -> Result<()> {
        let start = NewDll::rva_after(NewDll::FIRST_RVA + self.text.len() as u32);
        let mut sizes = BTreeMap::new();
        for (position, size) in self.stored_values() {
            match self.place(position) {
                Some(Place::Inside(_)) => {}
                Some(Place::Outside(address)) => {
                    let rva = start + self.data.len() as u32;
                    if *self.pointers.entry(address).or_insert(rva) == rva {
                        self.data.sized(address, self.model.types.pointer_size().into());
                    }
                }
                None => {
                    let offset = self.model.symbol_of(position)?.1;
                    let room: &mut u64 = sizes.entry(Position(position.0 - offset)).or_default();
                    *room = offset.saturating_add(size.max(1)).max(*room);
                }
            }
        }
        self.data_size = self.data.len() as u32;
        for (position, size) in sizes {
            let offset = self.data_size.next_multiple_of(ALIGNMENT as u32);
            self.data_size = Some(size.saturating_add(offset.into()))
                .filter(|&end| end <= MAX_SIZE)
                .ok_or_else(|| self.too_large())? as u32;
            self.globals.insert(position, start + offset);
        }
        Ok(())
    }

    /// Also for the position at which some code ends.
    pub fn code_rva(&self, position: Position) -> Option<u32> {
        let &(run, rva) = self.runs[..self.runs.partition_point(|run| run.0.start <= position)].last()?;
        (position <= run.end).then(|| rva + position.since(run.start) as u32)
    }

    pub fn place(&self, position: Position) -> Option<Place> {
        if let Some(rva) = self.code_rva(position) {
            return Some(Place::Inside(rva));
        }
        let (symbol, offset) = self.model.symbol_of(position).ok()?;
        match self.globals.get(&Position(position.0 - offset)) {
            Some(rva) => rva.checked_add(offset.try_into().ok()?).map(Place::Inside),
            None => (self.address_of)(symbol).map(|address| Place::Outside(address.wrapping_add(offset))),
        }
    }

    fn known_place(&self, position: Position) -> Result<Place> {
        self.place(position)
            .ok_or_else(|| self.model.unplaced(self.model.symbol_of(position).map_or("", |symbol| symbol.0)))
    }

    /// Of what is in the DLL, or of the jump to code outside it.
    pub fn rva_to_reach(&self, position: Position) -> Result<u32> {
        let address = match self.known_place(position)? {
            Place::Inside(rva) => return Ok(rva),
            Place::Outside(address) => address,
        };
        self.thunks.get(&address).copied().ok_or_else(|| self.out_of_reach(position))
    }

    fn out_of_reach(&self, position: Position) -> crate::Error {
        let symbol = self.model.symbol_of(position).map_or("", |symbol| symbol.0);
        self.model.unsupported(format_args!("has a field of 32 bits for {symbol}, which may lie too far away"))
    }

    fn relocate(&mut self, relocation: &CodeRelocation) -> Result<()> {
        let &CodeRelocation { at, kind, target, addend } = relocation;
        let architecture = self.model.layout.architecture;
        let field = self.code_rva(at).unwrap_or(NewDll::FIRST_RVA);
        let value = match self.known_place(target)? {
            Place::Inside(rva) if kind == RelocationKind::address(architecture) => {
                self.moved_fields.push(field);
                NewDll::base(architecture) + u64::from(rva)
            }
            Place::Outside(address) if kind == RelocationKind::address(architecture) => address,
            Place::Outside(_) if !self.is_call_or_jump(relocation) => {
                let (symbol, offset) = self.model.symbol_of(at)?;
                let advice = format!(
                    "The relocation at {symbol}+{offset} must be an address, or else the field of a call or jump with the addend -4."
                );
                return Err(self.out_of_reach(target).advise(advice));
            }
            _ if kind == RelocationKind::Relative32 => u64::from(self.rva_to_reach(target)?).wrapping_sub(field.into()),
            _ if architecture == Architecture::X86 => {
                return Err(self.model.unsupported("has an address of 64 bits for x86"));
            }
            _ => return Err(self.out_of_reach(target)),
        };
        let bytes = value.wrapping_add_signed(addend).to_le_bytes();
        self.text[(field - NewDll::FIRST_RVA) as usize..][..kind.size()].copy_from_slice(&bytes[..kind.size()]);
        Ok(())
    }

    /// Says whether the DLL can name it. What lies outside is found through a pointer inside.
    pub fn move_location(&self, location: &mut Location) -> bool {
        if let Location::Memory(Address::Static(position)) = *location
            && let Some(Place::Outside(address)) = self.place(position)
            && let Some(&pointer) = self.pointers.get(&address)
        {
            *location = Location::Indirect(Address::Static(Position(pointer.into())), 0);
            return true;
        }
        location.move_positions(&mut |position| {
            let Some(Place::Inside(rva)) = self.place(*position) else { return false };
            *position = Position(rva.into());
            true
        })
    }

    pub fn moved_base(&self, base: &HeapBase) -> Result<HeapBase> {
        let Some(anchor) = base.anchor() else { return Ok(base.clone()) };
        let moved = |rva: u32| Anchor { position: Position(rva.into()), name: anchor.name.clone() };
        Ok(match (base, self.known_place(anchor.position)?) {
            (HeapBase::Global(_), Place::Inside(rva)) => HeapBase::Global(moved(rva)),
            (HeapBase::Global(_), Place::Outside(address)) => HeapBase::StoredAt(address),
            (_, Place::Inside(rva)) => HeapBase::Symbol(moved(rva)),
            (_, Place::Outside(address)) => HeapBase::Constant(address),
        })
    }

    /// Those that are in the DLL, at their RVAs; sorted.
    pub fn symbols(&self) -> Vec<Symbol> {
        let named = self.model.anchors.chunk_by(|a, b| a.position == b.position).filter_map(<[_]>::last);
        let symbol = |Anchor { position, name }: &Anchor| {
            let code = self.code_rva(*position);
            let rva = code.or_else(|| self.globals.get(position).copied())?;
            Some(Symbol { position: Position(rva.into()), linkage_name: name.clone(), is_code: code.is_some() })
        };
        let mut symbols: Vec<_> = named.filter_map(symbol).collect();
        symbols.sort_unstable();
        symbols
    }
}
