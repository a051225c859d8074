//! Makes sound models at random, as JSON.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Functions, inline sites and variables.
pub type Counts = [u64; 3];

const CODE: u64 = 0x1000;
const DATA: u64 = 0x10_0000;
/// Few, so that they hide each other.
const NAMES: [&str; 6] = ["i", "n", "value", "größe", "a\"b\\", "~r0"];

struct Generator {
    random: Rng,
    is_x64: bool,
    types: Map<String, Value>,
    /// The keys and sizes of the types that a value can have.
    sized: Vec<(String, u64)>,
    symbols: Map<String, Value>,
    free: u64,
    counts: Counts,
}

pub fn model(seed: u64) -> (Value, Counts) {
    let built_in = [("bool", 1), ("i8", 1), ("u16", 2), ("i32", 4), ("u64", 8), ("i64", 8), ("f32", 4), ("f64", 8)];
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        is_x64: !seed.is_multiple_of(3),
        types: Map::new(),
        sized: built_in.map(|(key, size)| (key.to_owned(), size)).into(),
        symbols: Map::new(),
        free: CODE,
        counts: [0; 3],
    };
    (0..generator.random.usize(4..30)).for_each(|number| generator.add_type(format!("ns::T{number}<const char*>")));
    let units: Vec<_> = (0..generator.random.usize(1..4)).map(|number| generator.unit(number)).collect();
    let sections = json!([
        {"name": ".text", "start": CODE, "size": generator.free - CODE, "code": true},
        {"name": ".data", "start": DATA, "size": 0x1000},
    ]);
    let model = json!({
        "dbgforge": 1,
        "architecture": if generator.is_x64 { "x64" } else { "arm64" },
        "platform": "windows",
        "program": {"base": "0x140000000", "sections": sections, "symbols": generator.symbols, "thread_locals": [DATA, DATA + 0x100]},
        "types": generator.types,
        "units": units,
    });
    (model, generator.counts)
}

impl Generator {
    fn some_type(&mut self) -> (String, u64) {
        self.random.choice(&self.sized).unwrap().clone()
    }

    fn add_type(&mut self, key: String) {
        let (of, size) = self.some_type();
        let (ty, size) = match self.random.u8(..12) {
            0 => (json!({"kind": "pointer", "to": of}), 8),
            1 => (json!({"kind": "reference", "to": of}), 8),
            2 => (json!({"kind": "const", "of": of}), size),
            3 => (json!({"kind": "typedef", "of": of, "language": "cpp", "local": self.random.u8(..4) == 0}), size),
            4 if size < 100 => {
                (json!({"kind": "array", "of": of, "lengths": [2, 3], "column_major": self.random.bool()}), 6 * size)
            }
            5 => {
                let values =
                    json!([{"name": "low", "value": -self.random.i64(0..70_000)}, {"name": "high", "value": 40_000}]);
                (json!({"kind": "enum", "size": 4, "signed": true, "language": "cpp", "values": values}), 4)
            }
            6 => {
                let (encoding, size) = self
                    .random
                    .choice([("signed", 16), ("float", 2), ("complex", 16), ("extended_float", 16)])
                    .unwrap();
                (json!({"kind": "primitive", "encoding": encoding, "size": size}), size)
            }
            _ => self.aggregate(&key),
        };
        self.types.insert(key.clone(), ty);
        self.sized.push((key, size));
    }

    fn aggregate(&mut self, key: &str) -> (Value, u64) {
        let is_union = self.random.u8(..5) == 0;
        let mut fields = Vec::new();
        let mut end = 0;
        self.types.insert(format!("{key}*"), json!({"kind": "pointer", "to": key}));
        for number in 0..self.random.usize(1..5) {
            let (ty, size) = if self.random.u8(..5) == 0 { (format!("{key}*"), 8) } else { self.some_type() };
            let offset = if is_union { 0 } else { end };
            let mut field = json!({"name": format!("m{number}"), "type": ty, "offset": offset});
            if ty == "i32" && self.random.bool() {
                (field["bit"], field["bits"]) = (self.random.u8(..8).into(), self.random.u8(1..20).into());
            }
            fields.push(field);
            end = end.max(offset + size);
        }
        let mut ty =
            json!({"kind": if is_union { "union" } else { "class" }, "size": end, "fields": fields, "language": "cpp"});
        let earlier = self.types.iter().find(|(_, ty)| ty["kind"] == "class").map(|(key, _)| key.clone());
        if let Some(base) = earlier.filter(|_| !is_union && self.random.u8(..4) == 0) {
            ty["bases"] = json!([{"type": base}]);
            ty["statics"] = json!([{"name": "limit", "type": "f64", "value": self.random.f64(), "access": "private"}]);
        }
        (ty, end)
    }

    fn unit(&mut self, number: usize) -> Value {
        let signature = json!({"kind": "function", "result": self.some_type().0, "parameters": [self.some_type().0], "variadic": self.random.bool()});
        self.types.insert(format!("signature{number}"), signature);
        let functions: Vec<_> =
            (0..self.random.usize(1..5)).map(|index| self.function(format!("f{number}_{index}"), number)).collect();
        let data = format!("data{number}");
        self.symbols.insert(data.clone(), (DATA + 16 * number as u64).into());
        let globals = json!([
            {"name": format!("ns::g{number}"), "type": self.some_type().0, "location": {"static": data}, "local": self.random.bool()},
            {"name": format!("t{number}"), "type": "i32", "location": {"thread_local": data}},
            {"name": "limit", "type": "i64", "location": {"constant": self.random.i64(-1..1) << 40}},
        ]);
        self.counts[2] += 3;
        json!({
            "name": format!("/src/u{number}.cpp"),
            "language": "cpp",
            "files": [format!("/src/u{number}.cpp"), {"path": "C:\\Über uns\\a.h", "md5": "000102030405060708090a0b0c0d0e0f"}],
            "inlined": {"known": {"name": "ns::known<int>", "type": format!("signature{number}"), "file": 1, "line": 7}},
            "functions": functions,
            "globals": globals,
        })
    }

    /// Some disjoint parts of a range, in order.
    fn parts(&mut self, [start, end]: [u64; 2], most: usize) -> Vec<[u64; 2]> {
        let mut bounds: Vec<_> = (0..=self.random.usize(..=most)).map(|_| self.random.u64(start..=end)).collect();
        bounds.sort_unstable();
        bounds.dedup();
        bounds.windows(2).filter(|_| self.random.u8(..4) != 0).map(|pair| [pair[0], pair[1]]).collect()
    }

    fn function(&mut self, name: String, unit: usize) -> Value {
        let size = if self.random.u8(..20) == 0 { 0x12000 } else { self.random.u64(16..400) };
        self.symbols.insert(name.clone(), self.free.into());
        self.free += size + 16;
        self.counts[0] += 1;
        let ranges = if self.random.u8(..4) == 0 { vec![[0, size / 2], [size / 2 + 2, size]] } else { vec![[0, size]] };
        let mut lines = Vec::new();
        let mut scopes = Vec::new();
        for [at, end] in ranges.clone().into_iter().flat_map(|range| self.parts(range, 12)).collect::<Vec<_>>() {
            let line = if self.random.u8(..50) == 0 { 0x100_0000 } else { self.random.u32(1..30_000) };
            lines.push(
                json!({"at": at, "end": end, "line": line, "column": self.random.u8(..9), "file": self.random.u8(..2)}),
            );
        }
        ranges.iter().for_each(|&range| self.scopes(range, None, 0, &mut scopes));
        let stack = if self.is_x64 { "rsp" } else { "sp" };
        let frame: Vec<_> = self
            .parts(ranges[0], 3)
            .into_iter()
            .map(|range| json!({"range": range, "base": format!("{stack}+{}", range[0])}))
            .collect();
        json!({
            "name": format!("ns::{name}"), "at": name, "ranges": ranges, "type": format!("signature{unit}"), "line": 3,
            "prologue_end": 4, "lines": lines, "frame": frame, "variables": self.variables([0, size]), "scopes": scopes,
        })
    }

    fn scopes(&mut self, range: [u64; 2], parent: Option<usize>, depth: usize, out: &mut Vec<Value>) {
        let parts = self.parts(range, 5 - depth);
        // Siblings take turns, so that each has several ranges.
        for own in [0, 1].map(|first| parts.iter().copied().skip(first).step_by(2).collect::<Vec<_>>()) {
            let Some(&first) = own.first() else { continue };
            let mut scope = json!({"ranges": own, "parent": parent, "variables": self.variables(range)});
            if self.random.bool() {
                scope["inlined"] = self.random.choice(["known", "only named"]).unwrap().into();
                scope["call"] = json!({"line": self.random.u32(1..99), "file": self.random.u8(..2)});
                self.counts[1] += 1;
            }
            out.push(scope);
            self.scopes(first, Some(out.len() - 1), depth + 1, out);
        }
    }

    fn variables(&mut self, range: [u64; 2]) -> Vec<Value> {
        let count = self.random.usize(..4);
        self.counts[2] += count as u64;
        let variable = |name| {
            let (ty, size) = self.some_type();
            let mut variable = json!({"name": name, "type": ty, "parameter": self.random.bool()});
            if self.random.bool() {
                variable["location"] = self.location(size);
            } else {
                let stay = |range| json!({"range": range, "location": self.location(size)});
                variable["locations"] = Self::stretches(range).into_iter().map(stay).collect();
            }
            variable
        };
        Rng::with_seed(range[0] ^ range[1] ^ count as u64)
            .choose_multiple(NAMES, count)
            .into_iter()
            .map(variable)
            .collect()
    }

    /// Three stretches of a range, with a gap after the first.
    fn stretches([start, end]: [u64; 2]) -> [[u64; 2]; 3] {
        let at = |quarters: u64| start + (end - start) * quarters / 4;
        [[at(0), at(1)], [at(2), at(3)], [at(3), at(4)]]
    }

    fn register(&mut self) -> String {
        format!("{}{}", if self.is_x64 { "r" } else { "x" }, self.random.u8(8..16))
    }

    fn location(&mut self, size: u64) -> Value {
        let address = format!(
            "{}{:+}",
            if self.random.bool() { self.register() } else { "frame".to_owned() },
            self.random.i32(-2..3) * 8
        );
        match self.random.u8(..10) {
            0 | 1 if size <= 8 => json!({"register": self.register()}),
            2 => json!({"indirect": {"pointer": address, "offset": self.random.i32(0..3) / 2 * 8}}),
            3 => json!({"constant": self.random.i8(..)}),
            4 => json!({"static": format!(".data+{}", self.random.u8(..))}),
            5 => json!({"computed_value": [self.register(), "load:4", "-7", "*", "static:.data+8", "+"]}),
            6 if size <= 8 => json!({"entry_value": self.register()}),
            7 if size >= 8 => json!({"pieces": [
                {"offset": 0, "size": 4, "location": {"register": self.register()}},
                {"offset": size - 4, "size": 4, "location": if self.random.bool() { json!({"memory": address}) } else { json!({"register": self.register()}) }},
            ]}),
            _ => json!({"memory": address}),
        }
    }
}
