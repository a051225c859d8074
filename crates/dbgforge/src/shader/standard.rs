//! The functions of GLSL.std.450.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use rspirv::spirv::GlslStd450Op as Function;

use super::arithmetic::{components, extract_bits};
use super::code::{Code, Kind, Scalar, float, int, list};
use super::lower::Lowering;
use super::module::{Instruction, Result, unsupported};

impl Lowering<'_> {
    pub fn standard_function(&mut self, it: Instruction) -> Result<Vec<Scalar>> {
        let function = Function::from_u32(it.at(1)).ok_or("a function of GLSL.std.450 is unknown")?;
        let first = self.scalars(it.at(2));
        match function {
            Function::Modf | Function::Frexp => {
                let (result, second) = split(&self.code, &first?, function == Function::Modf);
                self.store(&self.pointer(it.at(3))?, &second)?;
                Ok(result)
            }
            Function::ModfStruct | Function::FrexpStruct => {
                Ok(<[_; 2]>::from(split(&self.code, &first?, function == Function::ModfStruct)).concat())
            }
            Function::InterpolateAtCentroid | Function::InterpolateAtSample | Function::InterpolateAtOffset => {
                unsupported(format_args!("{function:?}"))
            }
            _ => {
                let operands = [vec![first?], self.operands(it.rest(3))?].concat();
                let each = |index| component(&self.code, function, components(&operands, index));
                let kinds = self.types.kinds(it.ty)?;
                let results = of_vectors(&self.code, function, &operands)
                    .map_or_else(|| (0..kinds.len()).map(each).collect(), Ok)?;
                Ok(results.into_iter().zip(kinds).map(|(result, kind)| self.code.resize(result, kind)).collect())
            }
        }
    }
}

/// Fractions, and whole parts or exponents.
fn split(code: &Code, values: &[Scalar], is_modf: bool) -> (Vec<Scalar>, Vec<Scalar>) {
    let parts = |&value: &Scalar| {
        if is_modf {
            let whole = code.math("trunc", &[value]);
            return (code.sub(value, whole), whole);
        }
        let kind = value.kind;
        let pair = format!("{{{kind}, i32}}");
        let both = code.other(&pair, format!("call {pair} @llvm.frexp({value})"));
        (
            code.scalar(kind, format!("extractvalue {both}, 0")),
            code.scalar(Kind::Int, format!("extractvalue {both}, 1")),
        )
    };
    values.iter().map(parts).unzip()
}

fn of_vectors(code: &Code, function: Function, operands: &[Vec<Scalar>]) -> Option<Vec<Scalar>> {
    use Function::*;
    let [a, b, c] = [0, 1, 2].map(|index| operands.get(index).unwrap_or(&operands[0]));
    let dot = |a: &[Scalar], b: &[Scalar]| code.dot(a.iter().copied(), b.iter().copied());
    let each = |make: &dyn Fn(Scalar, Scalar) -> Scalar| Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| make(a, b)));
    let length = |vector: &[Scalar]| match vector {
        [_] => code.math("fabs", vector),
        _ => code.math("sqrt", &[dot(vector, vector)]),
    };
    Some(match function {
        Length => vec![length(a)],
        Distance => vec![length(&each(&|a, b| code.sub(a, b)))],
        Normalize => {
            let scale = inverse_root(code, dot(a, a));
            each(&|a, _| code.mul(a, scale))
        }
        Cross if (a.len(), b.len()) == (3, 3) => {
            [(1, 2), (2, 0), (0, 1)].map(|(i, j)| code.sub(code.mul(a[i], b[j]), code.mul(a[j], b[i]))).into()
        }
        FaceForward => {
            let faces = code.compare("olt", dot(c, b), float(0.0));
            each(&|a, _| code.select(faces, a, code.negate(a)))
        }
        Reflect => {
            let twice = code.mul(dot(a, b), float(2.0));
            each(&|a, b| code.sub(a, code.mul(twice, b)))
        }
        Refract => {
            let cosine = dot(a, b);
            let eta = c[0];
            let one = float(1.0);
            let k = code.sub(one, code.mul(code.mul(eta, eta), code.sub(one, code.mul(cosine, cosine))));
            let bend = code.add(code.mul(eta, cosine), code.math("sqrt", &[k]));
            let is_total = code.compare("olt", k, float(0.0));
            each(&|a, b| code.select(is_total, float(0.0), code.sub(code.mul(eta, a), code.mul(bend, b))))
        }
        Determinant if [4, 9, 16].contains(&a.len()) => vec![determinant(code, a)],
        MatrixInverse if [4, 9, 16].contains(&a.len()) => {
            let size = a.len().isqrt();
            let scale = code.div(float(1.0), determinant(code, a));
            (0..a.len()).map(|index| code.mul(cofactor(code, a, index % size, index / size), scale)).collect()
        }
        PackDouble2x32 if a.len() == 2 => code.regroup(a, Kind::Double),
        UnpackDouble2x32 => code.regroup(a, Kind::Int),
        PackSnorm4x8 | PackUnorm4x8 | PackSnorm2x16 | PackUnorm2x16 | PackHalf2x16 => {
            let (bits, is_signed, scale) = packing(function);
            let field = |(&value, index): (&Scalar, u32)| {
                let field = if function == PackHalf2x16 {
                    let half = code.other("half", format!("fptrunc {value} to half"));
                    code.scalar(
                        Kind::Int,
                        format!("zext {} to i32", code.other("i16", format!("bitcast {half} to i16"))),
                    )
                } else {
                    let scaled =
                        code.mul(clamp(code, value, float(if is_signed { -1.0 } else { 0.0 }), float(1.0)), scale);
                    let whole = code.convert("fptosi", code.math("roundeven", &[scaled]), Kind::Int);
                    code.binary("and", whole, int((1 << bits) - 1))
                };
                code.binary("shl", field, int(index * bits))
            };
            Vec::from_iter(a.iter().zip(0..4).map(field).reduce(|word, field| code.binary("or", word, field)))
        }
        UnpackSnorm4x8 | UnpackUnorm4x8 | UnpackSnorm2x16 | UnpackUnorm2x16 | UnpackHalf2x16 => {
            let (bits, is_signed, scale) = packing(function);
            let value = |index| {
                let field = extract_bits(code, a[0], int(index * bits), int(bits), is_signed);
                if function != UnpackHalf2x16 {
                    return code
                        .math("maxnum", &[code.div(code.convert("sitofp", field, Kind::Float), scale), float(-1.0)]);
                }
                let half = code
                    .other("half", format!("bitcast {} to half", code.other("i16", format!("trunc {field} to i16"))));
                code.scalar(Kind::Float, format!("fpext {half} to float"))
            };
            (0..32 / bits).map(value).collect()
        }
        _ => return None,
    })
}

/// A field's width, whether it has a sign, and the number that stands for one.
fn packing(function: Function) -> (u32, bool, Scalar) {
    use Function::*;
    match function {
        PackSnorm4x8 | UnpackSnorm4x8 => (8, true, float(127.0)),
        PackUnorm4x8 | UnpackUnorm4x8 => (8, false, float(255.0)),
        PackSnorm2x16 | UnpackSnorm2x16 => (16, true, float(32767.0)),
        _ => (16, false, float(65535.0)),
    }
}

fn determinant(code: &Code, matrix: &[Scalar]) -> Scalar {
    let cofactors = (0..matrix.len().isqrt()).map(|row| cofactor(code, matrix, 0, row));
    if let [only] = matrix { *only } else { code.dot(matrix.iter().copied(), cofactors) }
}

fn cofactor(code: &Code, matrix: &[Scalar], column: usize, row: usize) -> Scalar {
    let size = matrix.len().isqrt();
    let kept = (0..matrix.len()).filter(|index| index / size != column && index % size != row);
    let minor = determinant(code, &Vec::from_iter(kept.map(|index| matrix[index])));
    if (column + row).is_multiple_of(2) { minor } else { code.negate(minor) }
}

fn clamp(code: &Code, value: Scalar, low: Scalar, high: Scalar) -> Scalar {
    code.math("minnum", &[code.math("maxnum", &[value, low]), high])
}

fn inverse_root(code: &Code, value: Scalar) -> Scalar {
    let kind = value.kind;
    let root = code.scalar(kind, format!("call afn contract {kind} @llvm.sqrt({value})"));
    code.scalar(kind, format!("fdiv afn contract {}, {}", code.resize(float(1.0), kind), root.bare()))
}

/// By the polynomial 4.4.49 of Abramowitz and Stegun, which holds from 0 to 1.
fn arc_tangent(code: &Code, y: Scalar, x: Scalar) -> Scalar {
    const TERMS: [f32; 8] =
        [-0.016_165_737, 0.042_909_615, -0.075_289_64, 0.106_562_64, -0.142_089, 0.199_935_51, -0.333_331_47, 1.0];
    let sides = [y, x].map(|side| code.math("fabs", &[side]));
    let ratio = code.div(code.math("minnum", &sides), code.math("maxnum", &sides));
    let square = code.mul(ratio, ratio);
    let sum = TERMS.into_iter().fold(float(0.002_866_225_7), |sum, term| code.add(code.mul(sum, square), float(term)));
    let mirror = |condition, around, angle| code.select(condition, code.sub(float(around), angle), angle);
    let in_quadrant = mirror(code.compare("ogt", sides[0], sides[1]), FRAC_PI_2, code.mul(sum, ratio));
    code.math("copysign", &[mirror(code.compare("olt", x, float(0.0)), PI, in_quadrant), y])
}

fn component(code: &Code, function: Function, [a, b, c, _]: [Scalar; 4]) -> Result<Scalar> {
    use Function::*;
    let zero = float(0.0);
    let one = float(1.0);
    let of = |name, value| code.math(name, &[value]);
    let integer = |name, first, second| code.call(a.kind, name, list(&code.matched(first, second)));
    let top = int(8 * a.kind.size() - 1);
    let exp = |x| of("exp2", code.mul(x, float(LOG2_E)));
    let log = |x| code.mul(of("log2", x), float(LN_2));
    let other_side = || of("sqrt", code.mul(code.sub(one, a), code.add(one, a)));
    let highest = |bits| code.sub(top, code.call(a.kind, "ctlz", format!("{bits}, i1 false")));
    Ok(match function {
        Round | RoundEven => of("roundeven", a),
        Trunc => of("trunc", a),
        Floor => of("floor", a),
        Ceil => of("ceil", a),
        Fract => code.sub(a, of("floor", a)),
        FAbs => of("fabs", a),
        SAbs => code.call(a.kind, "abs", format!("{a}, i1 false")),
        FSign => code.select(code.compare("one", a, zero), code.math("copysign", &[one, a]), a),
        SSign => integer("smin", integer("smax", a, int(u32::MAX)), int(1)),
        Radians => code.mul(a, float(PI / 180.0)),
        Degrees => code.mul(a, float(180.0 / PI)),
        Sin => of("sin", a),
        Cos => of("cos", a),
        Tan => code.div(of("sin", a), of("cos", a)),
        Asin => arc_tangent(code, a, other_side()),
        Acos => arc_tangent(code, other_side(), a),
        Atan => arc_tangent(code, a, one),
        Atan2 => arc_tangent(code, a, b),
        Sinh => code.mul(code.sub(exp(a), exp(code.negate(a))), float(0.5)),
        Cosh => code.mul(code.add(exp(a), exp(code.negate(a))), float(0.5)),
        Tanh => code.sub(one, code.div(float(2.0), code.add(exp(code.add(a, a)), one))),
        Asinh => code.math("copysign", &[log(code.add(of("fabs", a), of("sqrt", code.add(code.mul(a, a), one)))), a]),
        Acosh => log(code.add(a, of("sqrt", code.sub(code.mul(a, a), one)))),
        Atanh => code.mul(log(code.div(code.add(one, a), code.sub(one, a))), float(0.5)),
        Pow => of("exp2", code.mul(b, of("log2", a))),
        Exp => exp(a),
        Log => log(a),
        Exp2 => of("exp2", a),
        Log2 => of("log2", a),
        Sqrt => of("sqrt", a),
        InverseSqrt => inverse_root(code, a),
        FMin | NMin => code.math("minnum", &[a, b]),
        FMax | NMax => code.math("maxnum", &[a, b]),
        FClamp | NClamp => clamp(code, a, b, c),
        UMin => integer("umin", a, b),
        UMax => integer("umax", a, b),
        UClamp => integer("umin", integer("umax", a, b), c),
        SMin => integer("smin", a, b),
        SMax => integer("smax", a, b),
        SClamp => integer("smin", integer("smax", a, b), c),
        FMix => code.add(code.mul(a, code.sub(one, c)), code.mul(b, c)),
        Step => code.select(code.compare("olt", b, a), zero, one),
        SmoothStep => {
            let t = clamp(code, code.div(code.sub(c, a), code.sub(b, a)), zero, one);
            code.mul(code.mul(t, t), code.sub(float(3.0), code.add(t, t)))
        }
        // glslang makes these two of HLSL, though SPIR-V has them for other types only.
        Fma if !a.kind.is_float() => code.add(code.mul(a, b), c),
        Ldexp if b.kind.is_float() => code.mul(a, of("exp2", b)),
        Fma => code.math("fma", &[a, b, c]),
        Ldexp => code.math("ldexp", &[a, code.resize(b, Kind::Int)]),
        FindILsb => highest(code.binary("and", a, code.negate(a))),
        FindUMsb => highest(a),
        FindSMsb => highest(code.binary("xor", a, code.binary("ashr", a, top))),
        _ => return unsupported(format_args!("{function:?}")),
    })
}
