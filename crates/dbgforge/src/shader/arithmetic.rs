//! The instructions that only compute: on scalars, vectors, matrices and composites.

use rspirv::spirv::Op;

use super::Stage;
use super::code::{Code, Kind, Scalar, constant, float, int};
use super::lower::Lowering;
use super::module::{Instruction, Result, unsupported};

/// The component at `index` of each operand, where a scalar stands for all. Operands that are missing are zero.
pub fn components(operands: &[Vec<Scalar>], index: usize) -> [Scalar; 4] {
    [0, 1, 2, 3].map(|operand| operands.get(operand).map_or(int(0), |values| values[index % values.len()]))
}

impl Lowering<'_> {
    pub fn operands(&self, ids: &[u32]) -> Result<Vec<Vec<Scalar>>> {
        ids.iter().map(|&id| self.scalars(id)).collect()
    }

    pub fn compute(&self, it: Instruction) -> Result<Vec<Scalar>> {
        let code = &self.code;
        let operand = |index| self.scalars(it.at(index));
        let size = if it.ty == 0 { 0 } else { self.types.kinds(it.ty)?.len() };
        let result = match it.op {
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite | Op::SampledImage => {
                self.operands(it.operands)?.concat()
            }
            Op::CompositeExtract => {
                operand(0)?.into_iter().skip(self.scalars_before(it.at(0), it.rest(1))?).take(size).collect()
            }
            Op::CompositeInsert => {
                let mut whole = operand(1)?;
                let start = self.scalars_before(it.at(1), it.rest(2))?;
                whole.iter_mut().skip(start).zip(operand(0)?).for_each(|(old, new)| *old = new);
                whole
            }
            Op::VectorShuffle => {
                let both = [operand(0)?, operand(1)?].concat();
                it.rest(2).iter().map(|&index| *both.get(index as usize).unwrap_or(&both[0])).collect()
            }
            Op::VectorExtractDynamic => {
                let vector = operand(0)?;
                let chosen = operand(1)?[0];
                let pick = |known, (&it, index)| code.select(code.compare("eq", chosen, int(index)), it, known);
                vec![vector.iter().zip(0..).skip(1).fold(vector[0], pick)]
            }
            Op::VectorInsertDynamic => {
                let new = operand(1)?[0];
                let chosen = operand(2)?[0];
                let put = |(old, index)| code.select(code.compare("eq", chosen, int(index)), new, old);
                operand(0)?.into_iter().zip(0..).map(put).collect()
            }
            Op::Any | Op::All => {
                let name = if it.op == Op::Any { "or" } else { "and" };
                Vec::from_iter(operand(0)?.into_iter().reduce(|a, b| code.binary(name, a, b)))
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended
                if operand(0)?[0].kind == Kind::Int =>
            {
                let pairs = operand(0)?.into_iter().zip(operand(1)?);
                let (low, high): (Vec<_>, Vec<_>) = pairs.map(|(a, b)| in_two_words(code, it.op, a, b)).unzip();
                [low, high].concat()
            }
            Op::Dot => vec![code.dot(operand(0)?, operand(1)?)],
            Op::OuterProduct => multiply(code, &operand(0)?, &operand(1)?, 1),
            Op::VectorTimesMatrix => multiply(code, &operand(0)?, &operand(1)?, operand(0)?.len()),
            Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
                multiply(code, &operand(0)?, &operand(1)?, self.columns(it.at(0))?)
            }
            Op::Transpose => {
                let matrix = operand(0)?;
                let columns = self.columns(it.at(0))?;
                let rows = matrix.len() / columns;
                (0..rows).flat_map(|row| matrix.iter().copied().skip(row).step_by(rows)).collect()
            }
            Op::Bitcast if size > 0 && operand(0)?.len() != size => {
                code.regroup(&operand(0)?, self.types.kinds(it.ty)?[0])
            }
            _ if size == 0 || it.operands.is_empty() => return unsupported(format_args!("Op{:?}", it.op)),
            op => {
                let operands = self.operands(it.operands);
                let kinds = self.types.kinds(it.ty)?;
                let each = |(index, kind)| self.component(op, kind, operands.as_ref().map(|it| components(it, index)));
                kinds.into_iter().enumerate().map(each).collect::<Result<_>>()?
            }
        };
        if result.len() == size {
            Ok(result)
        } else {
            Err(format!("the operands of Op{:?} do not fit its type", it.op))
        }
    }

    fn columns(&self, matrix: u32) -> Result<usize> {
        Ok(self.types.width(self.type_of(matrix)?)?.unwrap_or(1).max(1) as usize)
    }

    fn scalars_before(&self, composite: u32, path: &[u32]) -> Result<usize> {
        let step =
            |(ty, sum): (u32, usize), &index| self.types.part(ty, index).map(|part| (part.0, sum + part.1 as usize));
        Ok(path.iter().try_fold((self.type_of(composite)?, 0), step)?.1)
    }

    /// An unknown instruction is named, whatever is wrong with its operands.
    fn component(&self, op: Op, kind: Kind, operands: std::result::Result<[Scalar; 4], &String>) -> Result<Scalar> {
        let code = &self.code;
        let [a, b, c, d] = operands.unwrap_or([int(0); 4]);
        let is_fragment = self.interface.stage == Stage::Fragment;
        let checked = |value| operands.map(|_| value).map_err(String::clone);
        if let Some(name) = binary_name(op) {
            return checked(code.binary(name, a, b));
        } else if let Some(relation) = relation(op) {
            return checked(code.compare(relation, a, b));
        }
        checked(match op {
            Op::SNegate | Op::FNegate => code.negate(a),
            Op::Not => code.binary("xor", a, int(u32::MAX)),
            Op::LogicalNot => code.binary("xor", a, constant(Kind::Bool, 1)),
            Op::FMod => code.sub(a, code.mul(b, code.math("floor", &[code.div(a, b)]))),
            Op::FRem => code.sub(a, code.mul(b, code.math("trunc", &[code.div(a, b)]))),
            Op::SMod => {
                let rest = code.binary("srem", a, b);
                let signs_differ = code.compare("slt", code.binary("xor", rest, b), int(0));
                code.select(code.binary("and", signs_differ, code.compare("ne", rest, int(0))), code.add(rest, b), rest)
            }
            Op::Select => code.select(a, b, c),
            Op::IsNan => code.compare("uno", a, a),
            Op::IsInf => code.compare("oeq", code.math("fabs", &[a]), float(f32::INFINITY)),
            Op::ConvertFToU => code.convert("fptoui", a, kind),
            Op::ConvertFToS => code.convert("fptosi", a, kind),
            Op::ConvertSToF => code.convert("sitofp", a, kind),
            Op::ConvertUToF => code.convert("uitofp", a, kind),
            Op::Bitcast => code.cast(a, kind),
            Op::FConvert | Op::SConvert => code.resize(a, kind),
            Op::UConvert => code.resize_unsigned(a, kind),
            Op::QuantizeToF16 => code.resize(code.resize(a, Kind::Half), kind),
            Op::BitCount => code.resize(code.call(a.kind, "ctpop", a), kind),
            Op::BitReverse => code.call(kind, "bitreverse", a),
            Op::BitFieldUExtract | Op::BitFieldSExtract => extract_bits(code, a, b, c, op == Op::BitFieldSExtract),
            Op::BitFieldInsert if kind == Kind::Int => {
                let offset = code.binary("and", c, int(31));
                let mask = code.binary("shl", extract_bits(code, int(u32::MAX), int(0), d, false), offset);
                let changed = code.binary("xor", a, code.binary("shl", b, offset));
                code.binary("xor", a, code.binary("and", changed, mask))
            }
            Op::DPdx | Op::DPdxCoarse if is_fragment => difference(code, a, COARSE[0]),
            Op::DPdy | Op::DPdyCoarse if is_fragment => difference(code, a, COARSE[1]),
            Op::DPdxFine if is_fragment => difference(code, a, FINE[0]),
            Op::DPdyFine if is_fragment => difference(code, a, FINE[1]),
            Op::Fwidth | Op::FwidthCoarse | Op::FwidthFine if is_fragment => {
                let lanes = if op == Op::FwidthFine { FINE } else { COARSE };
                let [x, y] = lanes.map(|lanes| code.math("fabs", &[difference(code, a, lanes)]));
                code.add(x, y)
            }
            _ => return unsupported(format_args!("Op{op:?}")),
        })
    }
}

/// The low word of the result, and the carry, the borrow or the high word.
fn in_two_words(code: &Code, op: Op, a: Scalar, b: Scalar) -> (Scalar, Scalar) {
    let is_below = |a, b| code.cast(code.compare("ult", a, b), Kind::Int);
    match op {
        Op::IAddCarry => {
            let sum = code.add(a, b);
            (sum, is_below(sum, a))
        }
        Op::ISubBorrow => (code.sub(a, b), is_below(a, b)),
        _ => {
            let widen = if op == Op::SMulExtended { "sext" } else { "zext" };
            let [wide_a, wide_b] = [a, b].map(|it| code.scalar(Kind::Int, format!("{widen} {it} to i64")).bare());
            let product = code.other("i64", format!("mul i64 {wide_a}, {wide_b}"));
            let high = code.other("i64", format!("lshr {product}, 32"));
            (code.mul(a, b), code.scalar(Kind::Int, format!("trunc {high} to i32")))
        }
    }
}

/// For x and y, the lane of its quad that each pixel subtracts from, and the one that it subtracts, in two bits each.
const COARSE: [[u32; 2]; 2] = [[0x55, 0x00], [0xaa, 0x00]];
const FINE: [[u32; 2]; 2] = [[0xf5, 0xa0], [0xee, 0x44]];

pub fn from_quad(code: &Code, value: Scalar, lanes: u32) -> Scalar {
    let arguments = format!("{}, i32 {lanes}, i32 15, i32 15, i1 true", code.cast(value, Kind::Int));
    code.cast(code.call(Kind::Int, "amdgcn.mov.dpp", arguments), Kind::Float)
}

fn difference(code: &Code, value: Scalar, lanes: [u32; 2]) -> Scalar {
    let wide = code.resize(value, Kind::Float);
    let [far, near] = lanes.map(|lanes| from_quad(code, wide, lanes));
    code.resize(code.call(Kind::Float, "amdgcn.wqm", code.sub(far, near)), value.kind)
}

pub fn extract_bits(code: &Code, value: Scalar, offset: Scalar, count: Scalar, is_signed: bool) -> Scalar {
    let unused = code.sub(int(8 * value.kind.size()), count);
    let top = code.binary("shl", value, code.sub(unused, offset));
    code.select(
        code.compare("eq", count, int(0)),
        int(0),
        code.binary(if is_signed { "ashr" } else { "lshr" }, top, unused),
    )
}

/// Both are in columns. `a` has `inner` columns, and `b` as many rows.
fn multiply(code: &Code, a: &[Scalar], b: &[Scalar], inner: usize) -> Vec<Scalar> {
    let rows = a.len() / inner;
    let times = |column: &[Scalar], row| code.dot(a.iter().copied().skip(row).step_by(rows), column.iter().copied());
    b.chunks(inner).flat_map(|column| (0..rows).map(move |row| times(column, row))).collect()
}

fn binary_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IAdd => "add",
        Op::ISub => "sub",
        Op::IMul => "mul",
        Op::UDiv => "udiv",
        Op::SDiv => "sdiv",
        Op::UMod => "urem",
        Op::SRem => "srem",
        Op::FAdd => "fadd",
        Op::FSub => "fsub",
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => "fmul",
        Op::FDiv => "fdiv",
        Op::ShiftLeftLogical => "shl",
        Op::ShiftRightLogical => "lshr",
        Op::ShiftRightArithmetic => "ashr",
        Op::BitwiseAnd | Op::LogicalAnd => "and",
        Op::BitwiseOr | Op::LogicalOr => "or",
        Op::BitwiseXor => "xor",
        _ => return None,
    })
}

fn relation(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual => "eq",
        Op::INotEqual | Op::LogicalNotEqual => "ne",
        Op::SLessThan => "slt",
        Op::SLessThanEqual => "sle",
        Op::SGreaterThan => "sgt",
        Op::SGreaterThanEqual => "sge",
        // LLVM spells unsigned and unordered alike.
        Op::ULessThan | Op::FUnordLessThan => "ult",
        Op::ULessThanEqual | Op::FUnordLessThanEqual => "ule",
        Op::UGreaterThan | Op::FUnordGreaterThan => "ugt",
        Op::UGreaterThanEqual | Op::FUnordGreaterThanEqual => "uge",
        Op::FUnordEqual => "ueq",
        Op::FUnordNotEqual => "une",
        Op::FOrdEqual => "oeq",
        Op::FOrdNotEqual => "one",
        Op::FOrdLessThan => "olt",
        Op::FOrdLessThanEqual => "ole",
        Op::FOrdGreaterThan => "ogt",
        Op::FOrdGreaterThanEqual => "oge",
        _ => return None,
    })
}
