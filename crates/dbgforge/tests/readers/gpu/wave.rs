//! Runs AMD's integer instructions for one wave, from their text.

use std::collections::BTreeMap;

const VCC: usize = 106;
const EXEC: usize = 126;
const NULL: usize = 124;

pub struct Wave {
    pub lanes: usize,
    pub scalars: [u32; 128],
    /// By register and lane.
    pub vectors: Vec<[u32; 64]>,
    condition: bool,
    /// What a load of one word gives.
    pushed: u32,
    /// The one buffer, by the index of each word.
    pub stored: BTreeMap<u32, u32>,
}

/// The first of some scalar registers, and whether there are more.
fn scalar_register(operand: &str) -> Option<(usize, bool)> {
    match operand {
        "vcc" | "vcc_lo" => Some((VCC, operand == "vcc")),
        "exec" | "exec_lo" => Some((EXEC, operand == "exec")),
        "null" => Some((NULL, false)),
        _ => Some((
            operand.strip_prefix('s')?.trim_start_matches('[').split(':').next()?.parse().ok()?,
            operand.contains('['),
        )),
    }
}

fn vector_register(operand: &str) -> Option<usize> {
    operand.strip_prefix('v')?.trim_start_matches('[').split(':').next()?.parse().ok()
}

fn literal(operand: &str) -> u64 {
    let number = match operand.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => operand.parse().ok(),
    };
    number.unwrap_or_else(|| panic!("the operand {operand}")) as u64
}

fn compare(name: &str, a: u32, b: u32) -> bool {
    let order = if name.contains("_i32") { (a as i32).cmp(&(b as i32)) } else { a.cmp(&b) };
    match name.split('_').nth(2).unwrap() {
        "eq" => order.is_eq(),
        "ne" | "lg" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => panic!("{name}"),
    }
}

fn bitwise(name: &str, a: u64, b: u64) -> Option<u64> {
    Some(match name {
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "xnor" => !(a ^ b),
        "nor" => !(a | b),
        "nand" => !(a & b),
        "andn2" | "and_not1" => a & !b,
        "orn2" | "or_not1" => a | !b,
        "not" => !a,
        _ => return None,
    })
}

fn arithmetic(name: &str, [a, b, c]: [u32; 3]) -> u32 {
    let low24 = |value: u32| value & 0xff_ffff;
    let signed24 = |value: u32| ((value << 8) as i32 >> 8) as u32;
    match name {
        "mov" | "readfirstlane" => a,
        "add" | "add_nc" | "add_co" => a.wrapping_add(b),
        "sub" | "sub_nc" | "sub_co" => a.wrapping_sub(b),
        "subrev" | "subrev_nc" => b.wrapping_sub(a),
        "mul" | "mul_lo" => a.wrapping_mul(b),
        "mul_u32" => low24(a).wrapping_mul(low24(b)),
        "mul_i32" | "mad_i32" => signed24(a).wrapping_mul(signed24(b)).wrapping_add(c),
        "mad_u32" => low24(a).wrapping_mul(low24(b)).wrapping_add(c),
        "mad_u64" | "mad_co_u64" => a.wrapping_mul(b).wrapping_add(c),
        "lshl" => a.wrapping_shl(b),
        "lshr" => a.wrapping_shr(b),
        "lshlrev" => b.wrapping_shl(a),
        "lshrrev" => b.wrapping_shr(a),
        "min" => a.min(b),
        "max" => a.max(b),
        "min3" => a.min(b).min(c),
        "add3" => a.wrapping_add(b).wrapping_add(c),
        "xor3" => a ^ b ^ c,
        "or3" => a | b | c,
        "xad" => (a ^ b).wrapping_add(c),
        "and_or" => a & b | c,
        "lshl_or" => a.wrapping_shl(b) | c,
        "lshl_add" => a.wrapping_shl(b).wrapping_add(c),
        "add_lshl" => a.wrapping_add(b).wrapping_shl(c),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => (a << (name.as_bytes()[4] - b'0')).wrapping_add(b),
        "bfe" => a.wrapping_shr(b) & !u32::MAX.wrapping_shl(c),
        "bfi" => a & b | !a & c,
        "bcnt" => a.count_ones().wrapping_add(b),
        "bcnt1_i32" => a.count_ones(),
        _ => bitwise(name, a.into(), b.into()).unwrap_or_else(|| panic!("the operation {name}")) as u32,
    }
}

impl Wave {
    /// The first `active` lanes run, each with its number in v0. Other registers hold noise.
    pub fn new(lanes: usize, active: usize, pushed: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let mut vectors = Vec::from_iter((0..256).map(|_| std::array::from_fn(|_| random.u32(..))));
        vectors[0] = std::array::from_fn(|lane| lane as u32);
        let mut scalars = std::array::from_fn(|_| random.u32(..));
        [scalars[EXEC], scalars[EXEC + 1], scalars[VCC + 1]] = [u32::MAX >> (32 - active), 0, 0];
        Self { lanes, scalars, vectors, condition: false, pushed, stored: BTreeMap::new() }
    }

    fn exec(&self) -> u64 {
        self.scalar("exec")
    }

    pub fn active_lanes(&self) -> Vec<usize> {
        (0..self.lanes).filter(|lane| self.exec() >> lane & 1 == 1).collect()
    }

    fn scalar(&self, operand: &str) -> u64 {
        match scalar_register(operand) {
            Some((NULL, _)) => 0,
            Some((first, true)) => u64::from(self.scalars[first + 1]) << 32 | u64::from(self.scalars[first]),
            Some((first, false)) => self.scalars[first].into(),
            None => literal(operand),
        }
    }

    /// Returns what was written.
    fn set_scalar(&mut self, operand: &str, value: u64) -> u64 {
        let (first, is_pair) = scalar_register(operand).unwrap_or_else(|| panic!("the operand {operand}"));
        self.scalars[first] = value as u32;
        if is_pair {
            self.scalars[first + 1] = (value >> 32) as u32;
        }
        self.scalar(operand)
    }

    pub fn value(&self, operand: &str, lane: usize) -> u32 {
        vector_register(operand).map_or_else(|| self.scalar(operand) as u32, |register| self.vectors[register][lane])
    }

    fn mask_name(&self) -> &'static str {
        if self.lanes == 64 { "exec" } else { "exec_lo" }
    }

    /// Returns where it jumps to.
    pub fn run(&mut self, text: &str) -> Option<u64> {
        let words: Vec<_> = text.split([' ', ',']).filter(|word| !word.is_empty()).collect();
        let (name, operands) = (words[0].trim_end_matches("_e32").trim_end_matches("_e64"), &words[1..]);
        let jumps = match name {
            "s_branch" => true,
            "s_cbranch_scc0" | "s_cbranch_scc1" => self.condition == name.ends_with('1'),
            "s_cbranch_execz" | "s_cbranch_execnz" => (self.exec() != 0) == name.ends_with("nz"),
            "s_cbranch_vccz" | "s_cbranch_vccnz" => (self.scalar("vcc") != 0) == name.ends_with("nz"),
            _ => {
                match name.split('_').next().unwrap() {
                    "s" => self.run_scalar(name, operands),
                    "v" => self.run_vector(name, operands),
                    _ => self.run_other(name, operands),
                }
                false
            }
        };
        jumps.then(|| literal(operands[0]))
    }

    fn run_other(&mut self, name: &str, operands: &[&str]) {
        for lane in self.active_lanes() {
            let offset = operands.iter().find_map(|it| it.strip_prefix("offset:")).map_or(0, literal) as u32;
            match name {
                "buffer_store_dword" | "buffer_store_b32" => {
                    let address = self.value(operands[1], lane) + self.value(operands[3], lane) + offset;
                    self.stored.insert(address / 4, self.value(operands[0], lane));
                }
                _ => panic!("{name}"),
            }
        }
    }

    fn run_scalar(&mut self, name: &str, operands: &[&str]) {
        if ["s_wait", "s_nop", "s_sendmsg", "s_inst_prefetch", "s_set_inst", "s_clause", "s_delay_alu"]
            .iter()
            .any(|it| name.starts_with(it))
        {
            return;
        }
        let operation = name[2..].rsplit_once('_').unwrap().0;
        let read = |index: usize| operands.get(index).map_or(0, |operand| self.scalar(operand));
        let short = |index| if name.ends_with("_i32") { read(index) as i16 as u32 } else { read(index) as u32 };
        let (result, sets_condition) = match operation {
            "load" => (self.pushed.into(), false),
            "ff1_i32" | "ctz_i32" => (if read(1) == 0 { u64::MAX } else { read(1).trailing_zeros().into() }, false),
            _ if name.ends_with("_u64") && name.starts_with("s_cmp") => {
                return self.condition = (read(0) == read(1)) == name.contains("_eq_");
            }
            "add_nc" => (read(1).wrapping_add(read(2)), false),
            "add" | "add_co" | "addc" | "add_co_ci" => {
                let carry = self.condition && matches!(operation, "addc" | "add_co_ci");
                let sum = u64::from(read(1) as u32) + u64::from(read(2) as u32) + u64::from(carry);
                self.set_scalar(operands[0], sum);
                return self.condition = sum >> 32 != 0;
            }
            _ if name.starts_with("s_cmpk") => return self.condition = compare(name, read(0) as u32, short(1)),
            _ if name.starts_with("s_cmp") => return self.condition = compare(name, read(0) as u32, read(1) as u32),
            "bitcmp0" | "bitcmp1" => return self.condition = (read(0) >> read(1) & 1 == 1) == (operation == "bitcmp1"),
            "mov" => (read(1), false),
            "movk" => (short(1).into(), false),
            "addk" | "addk_co" => ((read(0) as u32).wrapping_add(short(1)).into(), false),
            "mulk" => ((read(0) as u32).wrapping_mul(short(1)).into(), false),
            "cselect" => (read(if self.condition { 1 } else { 2 }), false),
            "bfe" if name.ends_with("_i32") => {
                let unused = 32 - (read(2) >> 16);
                (((read(1) >> (read(2) & 31) << unused) as i32 >> unused) as u32 as u64, true)
            }
            "bfe" => (arithmetic("bfe", [read(1), read(2) & 31, read(2) >> 16].map(|it| it as u32)).into(), true),
            _ if operation.ends_with("_saveexec") => {
                let (before, source) = (self.exec(), read(1));
                let after = bitwise(operation.trim_end_matches("_saveexec"), source, before).unwrap();
                self.condition = self.set_scalar(self.mask_name(), after) != 0;
                (before, false)
            }
            _ => match bitwise(operation, read(1), read(2)) {
                Some(result) => (result, true),
                None => {
                    (arithmetic(operation, [read(1) as u32, read(2) as u32, 0]).into(), operation.starts_with("lsh"))
                }
            },
        };
        let written = self.set_scalar(operands[0], result);
        if sets_condition {
            self.condition = written != 0;
        }
    }

    fn run_vector(&mut self, name: &str, operands: &[&str]) {
        let lanes = self.active_lanes();
        if name.starts_with("v_cmp") {
            let [.., a, b] = operands else { panic!("{name}") };
            let holding = lanes.iter().filter(|&&lane| compare(name, self.value(a, lane), self.value(b, lane)));
            let destination = if name.starts_with("v_cmpx") { self.mask_name() } else { operands[0] };
            self.set_scalar(destination, holding.map(|lane| 1 << lane).sum());
            return;
        }
        let operation = name[2..].rsplit_once('_').map_or("nop", |it| it.0);
        let has_carry = operation == "sub_co" || operation == "add_co";
        let overflows = |&&lane: &&usize| {
            let [a, b] = [2, 3].map(|index| self.value(operands[index], lane));
            if operation == "sub_co" { a < b } else { a.checked_add(b).is_none() }
        };
        let carries = has_carry.then(|| lanes.iter().filter(overflows).map(|lane| 1 << lane).sum());
        let results = lanes.iter().map(|&lane| {
            let sources = &operands[if has_carry || operation.ends_with("u64") { 2 } else { 1 }..];
            let values = [0, 1, 2].map(|index| sources.get(index).map_or(0, |it| self.value(it, lane)));
            match operation {
                "cndmask" => values[(self.scalar(operands[3]) >> lane & 1) as usize],
                "readlane" => self.value(operands[1], values[1] as usize),
                "mbcnt_lo_u32" => (values[0] & !(u32::MAX << lane)).count_ones() + values[1],
                "mbcnt_hi_u32" => values[1],
                _ => arithmetic(operation, values),
            }
        });
        let results = Vec::from_iter(results);
        if let Some(carries) = carries {
            self.set_scalar(operands[1], carries);
        }
        match (operation, results) {
            ("readfirstlane" | "readlane", results) => {
                self.set_scalar(operands[0], results.first().copied().unwrap_or(0).into());
            }
            (_, results) => {
                let register = vector_register(operands[0]).unwrap();
                lanes.into_iter().zip(results).for_each(|(lane, result)| self.vectors[register][lane] = result);
            }
        }
    }
}
