//! A module's types. They come from its own declarations: glslang's debug types put every member at offset 0.

use hashbrown::HashMap;
use rspirv::spirv::{Decoration, Op};

use super::Instruction;
use super::module::Module;
use crate::model::*;

pub struct Types {
    pub table: TypeTable,
    ids: HashMap<u32, TypeId>,
}

impl Types {
    pub fn of(&self, id: u32) -> TypeId {
        self.ids.get(&id).copied().unwrap_or(TypeId::UNKNOWN)
    }

    /// The type of the variable that a value of this type points to.
    pub fn behind(&self, id: u32) -> Option<TypeId> {
        if let Type::Pointer(_, target) = self.table[self.of(id)] { Some(target) } else { None }
    }
}

fn primitive(name: &str, encoding: Encoding, bits: u32) -> (Type, u64) {
    let size = bits.div_ceil(8).clamp(1, 16);
    let name = if size == 4 { name.into() } else { compact_str::format_compact!("{name}{bits}_t") };
    (Type::Primitive(Primitive { name: name.into(), encoding, size }), size.into())
}

/// The model's arrays have no gaps, so an element that is followed by one becomes the `value` of a larger structure.
fn spaced(types: &mut Vec<Type>, (ty, size): (TypeId, u64), stride: Option<u64>) -> (TypeId, u64) {
    let Some(stride) = stride.filter(|&stride| stride > size) else { return (ty, size) };
    let field = Field { name: "value".into(), ty, access: Access::Public, bit_offset: 0, bit_size: None };
    types.push(Type::Aggregate(Box::new(Aggregate {
        size: Some(stride),
        fields: [field].into(),
        ..Aggregate::default()
    })));
    (TypeId::new(types.len() - 1), stride)
}

fn array((element, size): (TypeId, u64), length: Option<u32>, is_vector: bool) -> (Type, u64) {
    let length = length.map(u64::from);
    let array = Array { is_vector, ..Array::new(element, [length].into()) };
    (Type::Array(Box::new(array)), size.saturating_mul(length.unwrap_or(0)))
}

pub fn read(module: &Module) -> Types {
    let mut array_strides = HashMap::new();
    let mut matrix_strides = HashMap::new();
    let mut row_major = hashbrown::HashSet::new();
    // For a matrix, and for an array of them, the id of a column's type, and the number of columns if it is no array.
    let mut matrices = HashMap::<u32, (u32, Option<u32>)>::new();
    let mut member_names = HashMap::new();
    let mut offsets = HashMap::new();
    let mut types = vec![Type::Void, Type::Unknown];
    let mut known = HashMap::<u32, (TypeId, u64)>::new();
    for instruction @ Instruction { op, result, operands, .. } in &module.instructions {
        let member = (instruction.at(0), instruction.at(1));
        let get = |id: u32| known.get(&id).copied().unwrap_or((TypeId::UNKNOWN, 0));
        let element = get(instruction.at(0));
        let named = |fallback: &str| {
            Some(QualifiedName::new("", module.names.get(result).map_or(fallback, Text::as_str), Language::Other))
                .filter(|name| !name.full().is_empty())
        };
        let (ty, size) = match op {
            Op::MemberName => {
                member_names.insert(member, instruction.text(2));
                continue;
            }
            Op::MemberDecorate if instruction.at(2) == Decoration::Offset as u32 => {
                offsets.insert(member, u64::from(instruction.at(3)));
                continue;
            }
            Op::MemberDecorate if instruction.at(2) == Decoration::MatrixStride as u32 => {
                matrix_strides.insert(member, u64::from(instruction.at(3)));
                continue;
            }
            Op::MemberDecorate if instruction.at(2) == Decoration::RowMajor as u32 => {
                row_major.insert(member);
                continue;
            }
            Op::Decorate if member.1 == Decoration::ArrayStride as u32 => {
                array_strides.insert(member.0, u64::from(instruction.at(2)));
                continue;
            }
            Op::TypeVoid => {
                known.insert(*result, (TypeId::VOID, 0));
                continue;
            }
            Op::TypeBool => primitive("bool", Encoding::Boolean, 32),
            Op::TypeInt if instruction.at(1) == 0 => primitive("uint", Encoding::Unsigned, instruction.at(0)),
            Op::TypeInt => primitive("int", Encoding::Signed, instruction.at(0)),
            Op::TypeFloat => primitive("float", Encoding::Float, instruction.at(0)),
            Op::TypeVector => array(element, Some(instruction.at(1)), true),
            Op::TypeMatrix => {
                matrices.insert(*result, (member.0, Some(member.1)));
                array(element, Some(member.1), false)
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                matrices.extend(matrices.get(&member.0).map(|matrix| (*result, (matrix.0, None))));
                array(spaced(&mut types, element, array_strides.get(result).copied()), module.constant(member.1), false)
            }
            Op::TypePointer => (Type::Pointer(PointerKind::Plain, get(instruction.at(1)).0), 8),
            Op::TypeImage | Op::TypeSampledImage => {
                (Type::Aggregate(Box::new(Aggregate { name: named("image"), ..Aggregate::default() })), 0)
            }
            Op::TypeSampler => {
                (Type::Aggregate(Box::new(Aggregate { name: named("sampler"), ..Aggregate::default() })), 0)
            }
            Op::TypeFunction => {
                let parameters = operands.iter().skip(1).map(|&id| get(id).0).collect();
                (
                    Type::Function(Signature {
                        result: get(instruction.at(0)).0,
                        parameters,
                        is_variadic: false,
                        class: None,
                        this: None,
                        convention: CallingConvention::C,
                    }),
                    0,
                )
            }
            Op::TypeStruct => {
                let mut next = 0u64;
                let mut size = 0u64;
                let field = |(index, &id): (u32, &u32)| {
                    let key = (*result, index);
                    let (mut ty, mut own_size) = get(id);
                    match (matrices.get(&id), matrix_strides.get(&key)) {
                        (Some(&(column, columns)), Some(&stride)) if row_major.contains(&key) => {
                            let rows = module.definition(column).map_or(0, |it| it.at(1));
                            ty = TypeId::UNKNOWN;
                            own_size = columns.map_or(own_size, |_| stride * u64::from(rows));
                            let (element, size) = get(module.definition(column).map_or(0, |it| it.at(0)));
                            // The first index chooses a column, so it is the one that varies fastest.
                            if let Some(columns) = columns.filter(|&count| size.saturating_mul(count.into()) == stride)
                            {
                                let lengths = [columns, rows].into_iter().map(|length| Some(length.into())).collect();
                                ty = TypeId::new(types.len());
                                types.push(Type::Array(Box::new(Array {
                                    is_column_major: true,
                                    ..Array::new(element, lengths)
                                })));
                            }
                        }
                        (Some(&(column, columns @ Some(_))), Some(&stride)) => {
                            let (matrix, size) = array(spaced(&mut types, get(column), Some(stride)), columns, false);
                            ty = TypeId::new(types.len());
                            own_size = size;
                            types.push(matrix);
                        }
                        (Some(&(column, _)), Some(&stride)) if stride != get(column).1 => ty = TypeId::UNKNOWN,
                        _ => {}
                    }
                    let offset = offsets.get(&key).copied().unwrap_or(next);
                    next = offset.saturating_add(own_size);
                    size = size.max(next);
                    let name =
                        member_names.get(&(*result, index)).map_or_else(|| format!("_{index}"), String::clone).into();
                    Field { name, ty, access: Access::Public, bit_offset: offset.saturating_mul(8), bit_size: None }
                };
                let fields = (0..).zip(*operands).map(field).collect();
                (
                    Type::Aggregate(Box::new(Aggregate {
                        name: named(""),
                        size: Some(size),
                        fields,
                        ..Aggregate::default()
                    })),
                    size,
                )
            }
            _ => continue,
        };
        known.insert(*result, (TypeId::new(types.len()), size));
        types.push(ty);
    }
    Types { table: TypeTable::new(types, 8), ids: known.into_iter().map(|(id, (ty, _))| (id, ty)).collect() }
}
