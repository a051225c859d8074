//! Operations across a subgroup, which on a GPU is a wave and on the host one invocation.

use rspirv::spirv::{BuiltIn, GroupOperation, Op};

use super::code::{Kind, Scalar, constant, float, int, list};
use super::lower::Lowering;
use super::module::{Instruction, Result, unsupported};
use super::{Family, Stage};

const TRUE: Scalar = constant(Kind::Bool, 1);
const FALSE: Scalar = constant(Kind::Bool, 0);
const ONE: Scalar = constant(Kind::Long, 1);

impl Lowering<'_> {
    fn lane(&self) -> Scalar {
        let count = |half: &str, below| {
            self.code.call(Kind::Int, &format!("amdgcn.mbcnt.{half}"), list(&[int(u32::MAX), below]))
        };
        match self.family.wave_size() {
            1 => int(0),
            32 => count("lo", int(0)),
            _ => count("hi", count("lo", int(0))),
        }
    }

    /// A bit for each active lane in which the condition holds.
    fn ballot(&self, condition: Scalar) -> Scalar {
        match self.family.wave_size() {
            1 => self.code.convert("zext", condition, Kind::Long),
            32 => self.code.convert("zext", self.code.call(Kind::Int, "amdgcn.ballot", condition), Kind::Long),
            _ => self.code.call(Kind::Long, "amdgcn.ballot", condition),
        }
    }

    fn lanes_below(&self) -> Scalar {
        self.code.sub(self.code.binary("shl", ONE, self.lane()), int(1))
    }

    fn lanes_up_to_own(&self) -> Scalar {
        self.code.binary("or", self.code.binary("shl", self.lanes_below(), int(1)), int(1))
    }

    fn all_lanes(&self) -> Scalar {
        constant(Kind::Long, u64::MAX >> (64 - self.family.wave_size()))
    }

    /// SPIR-V has four words for a mask.
    fn mask_words(&self, mask: Scalar) -> Vec<Scalar> {
        [self.code.regroup(&[mask], Kind::Int), vec![int(0); 2]].concat()
    }

    fn mask_of(&self, words: u32) -> Result<Scalar> {
        let words = self.scalars(words)?;
        let mask = self.code.regroup(words.get(..2).ok_or("a ballot has too few words")?, Kind::Long)[0];
        Ok(self.code.binary("and", mask, self.all_lanes()))
    }

    fn count_bits(&self, name: &str, mask: Scalar) -> Scalar {
        let arguments = if name == "ctpop" { mask.to_string() } else { list(&[mask, FALSE]) };
        self.code.resize(self.code.call(Kind::Long, name, arguments), Kind::Int)
    }

    pub fn subgroup_built_in(&self, built_in: BuiltIn, index: u32) -> Result<Scalar> {
        let code = &self.code;
        let size = self.family.wave_size();
        let others = |mask| code.binary("xor", mask, self.all_lanes());
        let mask = match built_in {
            BuiltIn::SubgroupSize => return Ok(int(size)),
            BuiltIn::SubgroupLocalInvocationId => return Ok(self.lane()),
            BuiltIn::NumSubgroups => return Ok(int(self.interface.group.iter().product::<u32>().div_ceil(size))),
            BuiltIn::SubgroupId => {
                return Ok(code.binary("udiv", self.built_in(BuiltIn::LocalInvocationIndex, 0)?, int(size)));
            }
            BuiltIn::SubgroupEqMask => code.binary("shl", ONE, self.lane()),
            BuiltIn::SubgroupLtMask => self.lanes_below(),
            BuiltIn::SubgroupLeMask => self.lanes_up_to_own(),
            BuiltIn::SubgroupGeMask => others(self.lanes_below()),
            BuiltIn::SubgroupGtMask => others(self.lanes_up_to_own()),
            _ => return unsupported(format_args!("the built-in {built_in:?}")),
        };
        self.mask_words(mask).get(index as usize).copied().ok_or_else(|| "a mask has four words".to_owned())
    }

    /// The hardware moves words between lanes.
    fn by_words(&self, value: Scalar, fetch: impl Fn(Scalar) -> Scalar) -> Scalar {
        let code = &self.code;
        match value.kind.size() {
            _ if self.family == Family::Host => value,
            8 => code.regroup(&Vec::from_iter(code.regroup(&[value], Kind::Int).into_iter().map(fetch)), value.kind)[0],
            _ => {
                let bits = value.kind.integer();
                code.cast(code.resize(fetch(code.resize(code.cast(value, bits), Kind::Int)), bits), value.kind)
            }
        }
    }

    /// All lanes must name the same one.
    fn read_lane(&self, value: Scalar, lane: Scalar) -> Scalar {
        self.by_words(value, |word| self.code.call(Kind::Int, "amdgcn.readlane", list(&[word, lane])))
    }

    fn read_first_lane(&self, value: Scalar) -> Scalar {
        self.by_words(value, |word| self.code.call(Kind::Int, "amdgcn.readfirstlane", word))
    }

    fn shuffle(&self, value: Scalar, lane: Scalar, needs_quads: bool) -> Scalar {
        let code = &self.code;
        let address = code.binary("shl", code.resize(lane, Kind::Int), int(2));
        self.by_words(value, |word| {
            let moved = code.call(Kind::Int, "amdgcn.ds.bpermute", list(&[address, word]));
            let is_fragment = self.interface.stage == Stage::Fragment;
            if needs_quads && is_fragment { code.call(Kind::Int, "amdgcn.wqm", moved) } else { moved }
        })
    }

    /// The first operand of each is the scope.
    pub fn subgroup_instruction(&self, it: Instruction) -> Result<Vec<Scalar>> {
        use Op::*;
        let code = &self.code;
        let operand = |index| self.scalar(it.at(index));
        let each = |change: &dyn Fn(Scalar) -> Scalar| Ok(self.scalars(it.at(1))?.into_iter().map(change).collect());
        let shuffled = |lane, needs_quads| each(&|value| self.shuffle(value, lane, needs_quads));
        let is_zero = |mask| code.compare("eq", mask, int(0));
        let has_bit =
            |mask, index| code.compare("ne", code.binary("and", code.binary("lshr", mask, index), int(1)), int(0));
        let result = match it.op {
            GroupNonUniformElect => code.compare("eq", self.read_first_lane(self.lane()), self.lane()),
            GroupNonUniformAll => is_zero(self.ballot(code.binary("xor", operand(1)?, TRUE))),
            GroupNonUniformAny => code.binary("xor", is_zero(self.ballot(operand(1)?)), TRUE),
            GroupNonUniformAllEqual => {
                let differs = |value: Scalar| {
                    code.compare(if value.kind.is_float() { "une" } else { "ne" }, value, self.read_first_lane(value))
                };
                let parts = self.scalars(it.at(1))?.into_iter().map(differs);
                is_zero(self.ballot(parts.fold(FALSE, |any, part| code.binary("or", any, part))))
            }
            GroupNonUniformBroadcast => {
                let lane = code.resize(operand(2)?, Kind::Int);
                return each(&|value| self.read_lane(value, lane));
            }
            GroupNonUniformBroadcastFirst => return each(&|value| self.read_first_lane(value)),
            GroupNonUniformBallot => return Ok(self.mask_words(self.ballot(operand(1)?))),
            GroupNonUniformInverseBallot => has_bit(self.mask_of(it.at(1))?, self.lane()),
            GroupNonUniformBallotBitExtract => has_bit(self.mask_of(it.at(1))?, operand(2)?),
            GroupNonUniformBallotBitCount => {
                let counted = match GroupOperation::from_u32(it.at(1)) {
                    Some(GroupOperation::InclusiveScan) => self.lanes_up_to_own(),
                    Some(GroupOperation::ExclusiveScan) => self.lanes_below(),
                    _ => self.all_lanes(),
                };
                self.count_bits("ctpop", code.binary("and", self.mask_of(it.at(2))?, counted))
            }
            GroupNonUniformBallotFindLSB => self.count_bits("cttz", self.mask_of(it.at(1))?),
            GroupNonUniformBallotFindMSB => code.sub(int(63), self.count_bits("ctlz", self.mask_of(it.at(1))?)),
            GroupNonUniformShuffle => return shuffled(operand(2)?, false),
            GroupNonUniformShuffleXor => return shuffled(code.binary("xor", self.lane(), operand(2)?), false),
            GroupNonUniformShuffleUp => return shuffled(code.sub(self.lane(), operand(2)?), false),
            GroupNonUniformShuffleDown => return shuffled(code.add(self.lane(), operand(2)?), false),
            GroupNonUniformQuadBroadcast => {
                return shuffled(code.add(code.binary("and", self.lane(), int(!3)), operand(2)?), true);
            }
            GroupNonUniformQuadSwap => {
                return shuffled(code.binary("xor", self.lane(), code.add(operand(2)?, int(1))), true);
            }
            _ => {
                self.combination(it.op, Kind::Int)?;
                return self.scalars(it.at(2))?.into_iter().map(|value| self.scan(it, value)).collect();
            }
        };
        Ok(vec![result])
    }

    /// The operation's name in LLVM, and the value that it changes nothing by.
    fn combination(&self, op: Op, kind: Kind) -> Result<(&'static str, Scalar)> {
        use Op::*;
        let ones = u64::MAX >> (64 - 8 * kind.size());
        let real = |value| self.code.resize(float(value), kind);
        Ok(match op {
            GroupNonUniformIAdd => ("add", constant(kind, 0)),
            GroupNonUniformIMul => ("mul", constant(kind, 1)),
            GroupNonUniformFAdd => ("fadd", real(0.0)),
            GroupNonUniformFMul => ("fmul", real(1.0)),
            GroupNonUniformSMin => ("smin", constant(kind, ones >> 1)),
            GroupNonUniformSMax => ("smax", constant(kind, !(ones >> 1))),
            GroupNonUniformUMin => ("umin", constant(kind, ones)),
            GroupNonUniformUMax => ("umax", constant(kind, 0)),
            GroupNonUniformFMin => ("minnum", real(f32::INFINITY)),
            GroupNonUniformFMax => ("maxnum", real(f32::NEG_INFINITY)),
            GroupNonUniformBitwiseAnd => ("and", constant(kind, ones)),
            GroupNonUniformLogicalAnd => ("and", TRUE),
            GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => ("or", constant(kind, 0)),
            GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => ("xor", constant(kind, 0)),
            _ => return unsupported(format_args!("Op{op:?}")),
        })
    }

    /// A loop over the active lanes, in which each takes in the values of those that count for it.
    fn scan(&self, it: Instruction, value: Scalar) -> Result<Scalar> {
        let code = &self.code;
        let kind = value.kind;
        let (name, identity) = self.combination(it.op, kind)?;
        let own = self.lane();
        let [sum_slot, mask_slot] = [(); 2].map(|()| self.frame_slot(8));
        let store = |value: Scalar, slot: &str| code.effect(format!("store {value}, {slot}, align 4"));
        let load = |kind: Kind, slot: &str| code.scalar(kind, format!("load {kind}, {slot}, align 4"));
        store(identity, &sum_slot);
        store(self.ballot(TRUE), &mask_slot);
        let number = code.number();
        code.effect(format!("br label %scan{number}"));
        code.plain(&format!("scan{number}:\n"));

        let left = load(Kind::Long, &mask_slot);
        let lane = self.count_bits("cttz", left);
        let counts = match GroupOperation::from_u32(it.at(1)) {
            Some(GroupOperation::Reduce) => TRUE,
            Some(GroupOperation::InclusiveScan) => code.compare("ule", lane, own),
            Some(GroupOperation::ExclusiveScan) => code.compare("ult", lane, own),
            Some(GroupOperation::ClusteredReduce) => {
                code.compare("ult", code.binary("xor", lane, own), self.scalar(it.at(3))?)
            }
            _ => return unsupported("a partitioned operation"),
        };
        let before = load(kind, &sum_slot);
        let other = self.read_lane(value, lane);
        let is_intrinsic = name.contains("min") || name.contains("max");
        let with_it =
            if is_intrinsic { code.call(kind, name, list(&[before, other])) } else { code.binary(name, before, other) };
        store(code.select(counts, with_it, before), &sum_slot);
        let rest = code.binary("and", left, code.sub(left, int(1)));
        store(rest, &mask_slot);
        code.effect(format!("br {}, label %scan{number}, label %scanned{number}", code.compare("ne", rest, int(0))));
        code.plain(&format!("scanned{number}:\n"));
        Ok(load(kind, &sum_slot))
    }
}
