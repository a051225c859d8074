//! ptxas leaves PTX's registers in a cubin's DWARF, and adds a map from them to the machine's.

use hashbrown::HashMap;

use crate::container::Binary;
use crate::model::*;
use crate::program::Collected;
use crate::support::fields::Fields;
use crate::target::{AddressSpace, Architecture, Register};
use crate::{Omission, Report};

const INSTRUCTION_SIZE: u64 = 16;
const FIRST_PREDICATE: u64 = 256;
/// A part has four bytes.
const MAX_PARTS: u32 = 8;

/// By a register of PTX and the number of a part: where that is, over offsets into a function. Sorted and disjoint.
type Stays = HashMap<(Register, u32), Vec<(Range, Register)>>;

/// The number of any of PTX's spells two letters or more.
fn is_virtual(register: Register) -> bool {
    register.0 >= 0x2000
}

fn read_map(section: &[u8]) -> Option<HashMap<Text, Stays>> {
    const PREDICATE: u32 = 2;
    const HALF: u32 = 4;
    const GENERAL: u32 = 5;
    let mut fields = Fields(section);
    let mut functions = HashMap::<Text, Stays>::new();
    while !fields.is_empty() {
        let stays = functions.entry(fields.text()?).or_default();
        for _ in 0..fields.u32()? {
            let part = fields.u32()?;
            let name = fields.text()?;
            let place = fields.u32()?;
            // A stay starts at the instruction that writes the register, so the value is there from the next.
            let start = u64::from(fields.u32()?) + INSTRUCTION_SIZE;
            let mut end = u64::from(fields.u32()?);
            let number = match (place >> 24, u64::from(place & 0xff_ffff)) {
                (GENERAL, number @ ..256) => number,
                (HALF, half @ ..512) if half % 2 == 0 => half / 2,
                (PREDICATE, number @ ..7) => {
                    // Its last instruction is the branch that tests it.
                    end += INSTRUCTION_SIZE;
                    FIRST_PREDICATE + number
                }
                _ => continue,
            };
            if let Some(register) = Architecture::Ptx.register_named(&name).filter(|_| start < end) {
                let stay = (Range::new(Position(start), Position(end)), Register(number));
                stays.entry((register, part)).or_default().push(stay);
            }
        }
    }
    functions.values_mut().flat_map(Stays::values_mut).for_each(make_disjoint);
    Some(functions)
}

/// The map at one offset into a function.
struct Moment<'a> {
    stays: &'a Stays,
    offset: Position,
}

impl Moment<'_> {
    fn part(&self, register: Register, part: u32) -> Option<Register> {
        clipped(self.stays.get(&(register, part))?, Range::byte(self.offset)).next().map(|(_, &found)| found)
    }

    /// Those of `size` bytes in a register, from `start` on in their value.
    fn pieces(&self, register: Register, start: u32, size: u32) -> Option<Vec<Piece>> {
        let piece = |part: u32| {
            let location = Location::Register(self.part(register, part)?);
            Some(Piece { offset: start.checked_add(4 * part)?, size: (size - 4 * part).min(4), location })
        };
        (0..Some(size.div_ceil(4)).filter(|count| (1..=MAX_PARTS).contains(count))?).map(piece).collect()
    }

    /// What pushes a register's value. The map has no widths, so a lone part is taken for all of one only if that is enough.
    fn value(&self, register: Register, needs_64_bits: bool) -> Option<Vec<Operation>> {
        let mut operations = vec![Operation::Register(self.part(register, 0)?)];
        if needs_64_bits || self.stays.contains_key(&(register, 1)) {
            operations.extend([Operation::Register(self.part(register, 1)?), Operation::Number(32)]);
            operations.extend([Operator::ShiftLeft, Operator::Or].map(Operation::Apply));
        }
        Some(operations)
    }

    fn locate(&self, location: &Location, size: u32) -> Option<Location> {
        let computed = |operations, is_value| Location::Computed(Box::new(Expression { operations, is_value }));
        match *location {
            Location::Register(register) => {
                let mut pieces = self.pieces(register, 0, size)?;
                Some(if pieces.len() == 1 { pieces.pop()?.location } else { Location::Pieces(pieces.into()) })
            }
            Location::Pieces(ref pieces) => {
                let map = |piece: &Piece| match piece.location {
                    Location::Register(register) => self.pieces(register, piece.offset, piece.size),
                    ref other => Some(vec![Piece { location: self.locate(other, piece.size)?, ..*piece }]),
                };
                let known: Vec<_> = pieces.iter().filter_map(map).flatten().collect();
                (!known.is_empty()).then(|| Location::Pieces(known.into()))
            }
            Location::InSpace(
                space @ (AddressSpace::Shared | AddressSpace::Private),
                Address::Register(base, offset),
            ) if is_virtual(base) => Some(Location::InSpace(space, Address::Register(self.part(base, 0)?, offset))),
            Location::Memory(Address::Register(base, offset))
            | Location::InSpace(AddressSpace::Global, Address::Register(base, offset)) => {
                let sum = [Operation::Number(offset), Operation::Apply(Operator::Add)];
                Some(computed([&self.value(base, true)?, &sum[..]].concat(), false))
            }
            Location::Computed(ref expression) => {
                let map = |&operation| match operation {
                    Operation::Register(register) => self.value(register, size > 4 || !expression.is_value),
                    Operation::EntryValue(_) => None,
                    other => Some(vec![other]),
                };
                let operations: Vec<_> = expression.operations.iter().map(map).collect::<Option<_>>()?;
                Some(computed(operations.concat(), expression.is_value))
            }
            _ => virtual_registers(location).is_empty().then(|| location.clone()),
        }
    }
}

fn virtual_registers(location: &Location) -> Vec<Register> {
    let mut registers = Vec::new();
    location.clone().change_registers(&mut |register| registers.extend(Some(*register).filter(|&it| is_virtual(it))));
    registers
}

/// What becomes of one location over `window`, in the function at `entry`.
fn mapped(stays: &Stays, entry: Position, window: Range, location: &Location, size: u32) -> Vec<(Range, Location)> {
    let offsets = Range::new(Position(window.start.since(entry)), Position(window.end.since(entry)));
    let parts = virtual_registers(location).into_iter().flat_map(|it| (0..MAX_PARTS).map(move |part| (it, part)));
    let changes = parts.filter_map(|part| stays.get(&part)).flat_map(|stays| clipped(stays, offsets));
    let mut cuts: Vec<_> = changes.flat_map(|(range, _)| [range.start, range.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let locate = |pair: &[Position]| {
        let location = Moment { stays, offset: pair[0] }.locate(location, size)?;
        Some((Range::new(entry.plus(pair[0].0), entry.plus(pair[1].0)), location))
    };
    cuts.windows(2).filter_map(locate).collect()
}

/// Moves each variable from PTX's registers into the machine's.
pub fn map_registers(binary: &Binary, Collected { symbols, types, units, .. }: &mut Collected, report: &mut Report) {
    let functions = binary.dwarf_section("nv_registers").map(|section| read_map(section));
    if functions.as_ref().is_some_and(Option::is_none) {
        report.lose("the map of registers", ".nv_debug_info_reg_sass", "it is cut short");
    }
    let functions = functions.flatten().unwrap_or_default();
    let none = Stays::new();
    for function in units.iter_mut().flat_map(|unit| &mut unit.functions) {
        let entry = function.entry;
        let code = Range::new(entry, function.ranges().hull().end.max(entry));
        let own = overlapping(symbols, Range::byte(entry), |symbol| Range::byte(symbol.position));
        let stays = own.iter().find_map(|symbol| functions.get(&symbol.linkage_name)).unwrap_or(&none);
        for variable in function.scopes.iter_mut().flat_map(|scope| &mut scope.variables) {
            let size = types.size(variable.ty).and_then(|size| u32::try_from(size).ok()).unwrap_or(0);
            let had_any = !variable.locations.is_empty();
            let map = |(range, location): (Range, Location)| match range.intersect(code) {
                _ if virtual_registers(&location).is_empty() => vec![(range, location)],
                Some(window) => mapped(stays, entry, window, &location, size),
                None => Vec::new(),
            };
            variable.locations = std::mem::take(&mut variable.locations).into_iter().flat_map(map).collect();
            join_equal_neighbours(&mut variable.locations);
            report.omit_many(Omission::UnknownRegister, (had_any && variable.locations.is_empty()).into());
        }
    }
}
