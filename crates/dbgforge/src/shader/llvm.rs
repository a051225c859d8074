//! Runs `opt` and `llc`, with the options that keep lines.

use std::fs;

use super::bindings::{Bindings, loop_depths};
use super::compose::Composer;
use super::ir::Ir;
use super::lower::Lowered;
use super::resources::{self, Resources};
use super::tracking::Tracking;
use super::{Compiled, Failure, Family, IR, Job, OBJECT, OPTIMISED_IR};
use crate::codegen::{DebugFormat, WriteOptions};
use crate::program::Needs;
use crate::support::tools::Tool;
use crate::{DebugInfo, Report};

const LLC: Tool = Tool { name: "llc", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --llc." };
const OPT: Tool = Tool { name: "opt", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --opt." };
const OBJCOPY: Tool = Tool { name: "llvm-objcopy", advice: "Install LLVM 22, as with `apt install llvm-22`." };

const HALFWAY: &str = "halfway.ll";
/// What `llc` writes, whose debug information has only our indexes.
const INDEXED: &str = "indexed.o";

/// For each level, those that end with the variables in values, and the rest. Only the first may copy code below level 2.
/// Passes that move or merge instructions lose their lines, so the default has few of those.
const PASSES: [[&str; 2]; 3] = [
    ["verify", "verify"],
    [
        "function(simplifycfg,loop(loop-rotate),sroa<preserve-cfg>)",
        "function(instsimplify,early-cse,adce,simplifycfg,adce)",
    ],
    ["sroa<preserve-cfg>", "default<O2>"],
];
const AT_EVERY_LEVEL: [&str; 4] = [
    // Otherwise an instruction without a line gets that of the one before it.
    "-use-unknown-locations=Enable",
    // The schedulers mix the instructions of different lines.
    "-enable-misched=0",
    "-enable-post-misched=0",
    // They bundle or pair instructions. All of a bundle get the first one's line, and the markers inside it are lost.
    "-opt-disable=si-post-ra-bundler,si-insert-hard-clauses,gcn-create-vopd",
];
/// These passes, too, move or merge instructions, or add some without a line.
const BELOW_LEVEL_2: [&str; 8] = [
    "-disable-lsr",
    "-enable-tail-merge=0",
    "-disable-block-placement",
    "-disable-machine-sink",
    "-disable-machine-licm",
    "-amdgpu-enable-delay-alu=0",
    "-amdgpu-atomic-optimizer-strategy=None",
    // With it and `FOR_SCALAR_REGISTERS`, llc crashes in some runs at a marker for one register of several.
    "-enable-subreg-liveness=false",
];

/// The first pass loses every value in a scalar register. Without it a value stays where it was computed, until that is
/// overwritten. The second crashes at the marker of a value that got no register.
const FOR_SCALAR_REGISTERS: [&str; 2] = ["-live-debug-variables=false", "-disable-postra-machine-licm"];
const QUADS_PASS: &str = "Whole Quad Mode";

impl Job<'_> {
    /// With and without debug information the steps are the same but for the last, and so is the code.
    pub fn run_llvm(&self, Lowered { ir, symbol, description }: Lowered) -> Result<Compiled, Failure> {
        let level = usize::from(self.options.optimization);
        let is_host = self.options.gpu.family == Family::Host;
        let [first, second] = PASSES[level];
        self.write(IR, ir.as_bytes())?;
        let depths = loop_depths(&self.parse(&self.run_opt(IR, "verify")?)?);
        let text = self.run_opt(IR, first)?;
        // A GPU's scratch memory has no address that a debugger could use.
        let (bindings, text) = Bindings::new(&self.parse(&text)?, &depths, &description, is_host);
        self.write(OPTIMISED_IR, text.as_bytes())?;
        let text = self.run_opt(OPTIMISED_IR, second)?;
        let ir = self.parse(&text)?;
        let mut tracking = Tracking::new(&ir, &bindings, level == 2);
        let warning = self.generate_code(&mut tracking)?;

        let beside_llc =
            self.options.llc.as_ref().map(|llc| llc.with_file_name(OBJCOPY.name)).filter(|it| it.is_file());
        self.run(&OBJCOPY, &beside_llc, |command| _ = command.args(["--strip-debug", INDEXED, OBJECT]))?;
        if !self.options.no_debug {
            let compose = || {
                let info = DebugInfo::open(self.folder.join(INDEXED), &Default::default())?;
                let units: Vec<_> = info.program().units(Needs::ALL, &mut Report::default()).collect();
                let Some(function) = units.iter().flat_map(|unit| &unit.functions).next() else { return Ok(None) };
                let model =
                    Composer::new(function, &description, &bindings, &tracking.fates).model(description, &symbol)?;
                let format = Some(DebugFormat::Dwarf5);
                let options =
                    WriteOptions { format, omit_unwind_tables: true, embed_source: true, directives_only: false };
                model.attach(&crate::support::files::map(&self.folder.join(OBJECT))?, &options).map(Some)
            };
            let attached =
                compose().map_err(|error| self.fail(error))?.ok_or_else(|| self.fail("llc wrote no function"))?;
            self.write(OBJECT, &attached.object)?;
        }
        let remarks = fs::read_to_string(self.folder.join(resources::REMARKS)).unwrap_or_default();
        Ok(Compiled { warning, resources: Resources::parse(&remarks) })
    }

    fn parse<'a>(&self, text: &'a str) -> Result<Ir<'a>, Failure> {
        Ir::parse(text).ok_or_else(|| self.fail("opt wrote no function"))
    }

    fn target(&self) -> Vec<String> {
        match self.options.gpu.family {
            Family::Host => vec!["-mtriple=".to_owned(), "-relocation-model=pic".into()],
            // DWARF has no number for the upper half of a register.
            _ => vec![
                "-mtriple=amdgcn--amdpal".into(),
                format!("-mcpu={}", self.options.gpu.name),
                "-mattr=-real-true16".into(),
            ],
        }
    }

    fn run_opt(&self, input: &str, passes: &str) -> Result<String, Failure> {
        self.run(&OPT, &self.options.opt, |command| {
            command.args(self.target()).args([&format!("-passes={passes}"), "-S", input, "-o", OPTIMISED_IR]);
        })?;
        fs::read_to_string(self.folder.join(OPTIMISED_IR)).map_err(|error| self.fail(error))
    }

    /// LLVM 22 crashes if two markers stand where whole quads end. Returns a warning if that cost any values.
    fn generate_code(&self, tracking: &mut Tracking) -> Result<Option<String>, Failure> {
        let all = tracking.count();
        let attempt =
            |tracking: &Tracking| self.write(OPTIMISED_IR, tracking.module().as_bytes()).and_then(|()| self.run_llc());
        let mut outcome = attempt(tracking);
        for retreat in [Tracking::drop_those_of_joins, Tracking::drop_those_of_quads, Tracking::drop_all] {
            if outcome.as_ref().is_err_and(|failure| failure.message.contains(QUADS_PASS)) {
                retreat(tracking);
                outcome = attempt(tracking);
            }
        }
        let lost = all - tracking.count();
        let warning = || format!("{lost} of its {all} values have no places, since llc crashes with them");
        outcome.map(|()| (lost > 0).then(warning))
    }

    fn run_llc(&self) -> Result<(), Failure> {
        let level = self.options.optimization;
        let llc = |arguments: &[&str]| {
            self.run(&LLC, &self.options.llc, |command| {
                command.env("LLVM_DISABLE_SYMBOLIZATION", "1").args(self.target()).arg(format!("-O{level}"));
                command.args(AT_EVERY_LEVEL).args(resources::OPTIONS);
                command.args(if level < 2 { &BELOW_LEVEL_2[..] } else { &[] }).args(arguments);
            })
        };
        if level == 0 || self.options.gpu.family == Family::Host {
            return llc(&["-filetype=obj", OPTIMISED_IR, "-o", INDEXED]);
        }
        // No option turns this pass off. It moves values behind their markers, which then name registers too early.
        llc(&["-stop-before=sink", OPTIMISED_IR, "-o", HALFWAY])?;
        let yaml = fs::read_to_string(self.folder.join(HALFWAY)).map_err(|error| self.fail(error))?;
        let ir = yaml.split_inclusive('\n').skip(1).take_while(|line| !line.starts_with("..."));
        self.write(HALFWAY, String::from_iter(ir).as_bytes())?;
        let rest = ["-start-after=sink", "-filetype=obj", HALFWAY, "-o", INDEXED];
        if level == 2 {
            return llc(&rest);
        }
        // LLVM does not test those options together, so it may crash with them.
        llc(&[&FOR_SCALAR_REGISTERS[..], &rest].concat())
            .or_else(|failure| if failure.message.contains(QUADS_PASS) { Err(failure) } else { llc(&rest) })
    }
}
