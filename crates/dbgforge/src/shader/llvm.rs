//! Runs `opt` and `llc`, with the options that keep lines.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::fs;

use object::{Object, ObjectSection, SectionKind};

use super::markers::{keep_those_held_in_place, marked, restate_in_each_block, without_changing};
use super::{Failure, Family, IR, Job, OBJECT, OPTIMISED_IR, Options};
use crate::support::tools::Tool;

const LLC: Tool = Tool { name: "llc", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --llc." };
const OPT: Tool = Tool { name: "opt", advice: "Install LLVM 22, as with `apt install llvm-22`, or pass --opt." };

const HALFWAY: &str = "halfway.ll";
/// How often `llc` is run to find the variables that upset it.
const MAX_TRIALS: usize = 24;

/// For each level, those that put variables in registers, and the rest.
/// Passes that move or merge instructions lose their lines, so the default has few of those.
const PASSES: [[&str; 2]; 3] = [
    ["verify", "verify"],
    ["sroa<preserve-cfg>", "function(instsimplify,early-cse,adce,simplifycfg,adce,loop-rotate)"],
    ["sroa<preserve-cfg>", "default<O2>"],
];
const AT_EVERY_LEVEL: [&str; 4] = [
    // Otherwise an instruction without a line gets that of the one before it.
    "-use-unknown-locations=Enable",
    // The schedulers mix the instructions of different lines, and in another order if variables are marked.
    "-enable-misched=0",
    "-enable-post-misched=0",
    // They bundle or pair instructions. All of a bundle get the first one's line, and the markers inside it are lost.
    "-opt-disable=si-post-ra-bundler,si-insert-hard-clauses,gcn-create-vopd",
];
/// These passes, too, move or merge instructions, or add some without a line.
const BELOW_LEVEL_2: [&str; 7] = [
    "-disable-lsr",
    "-enable-tail-merge=0",
    "-disable-block-placement",
    "-disable-machine-sink",
    "-disable-machine-licm",
    "-amdgpu-enable-delay-alu=0",
    "-amdgpu-atomic-optimizer-strategy=None",
];

impl Job<'_> {
    /// Returns a warning, if there is one.
    pub fn run_llvm(&self) -> Result<Option<String>, Failure> {
        let Options { gpu, optimization, .. } = self.options;
        let target = match gpu.family {
            Family::Host => ["-mtriple=".to_owned(), "-relocation-model=pic".into()],
            _ => ["-mtriple=amdgcn--amdpal".into(), format!("-mcpu={}", gpu.name)],
        };
        let optimised = |input, passes| {
            self.run(&OPT, &self.options.opt, |command| {
                command.args(&target).args([&format!("-passes={passes}"), "-S", input, "-o", OPTIMISED_IR]);
            })?;
            fs::read_to_string(self.folder.join(OPTIMISED_IR)).map_err(|error| self.fail(error))
        };
        let [first, second] = PASSES[usize::from(*optimization)];
        self.write(OPTIMISED_IR, restate_in_each_block(&optimised(IR, first)?).as_bytes())?;
        let ir = optimised(OPTIMISED_IR, second)?;
        // Unrolling and merging mix the values of different moments.
        let ir = if *optimization < 2 { keep_those_held_in_place(&ir) } else { without_changing(&ir) };
        let code_with = |kept: &BTreeSet<&str>| {
            let lines = ir.split_inclusive('\n').filter(|line| marked(line).is_none_or(|it| kept.contains(it)));
            self.write(OPTIMISED_IR, String::from_iter(lines).as_bytes()).and_then(|()| self.run_llc(&target))
        };
        // LLVM 22 may order copies differently around a variable's marker, and crashes at one where whole quads end.
        let plain = code_with(&BTreeSet::new())?;
        let all = BTreeSet::from_iter(ir.lines().filter_map(marked));
        let is_harmless = |kept: &BTreeSet<&str>| code_with(kept).is_ok_and(|code| code == plain);
        if all.is_empty() || is_harmless(&all) {
            return Ok(None);
        }
        let kept = accepted(&Vec::from_iter(all.iter().copied()), is_harmless);
        code_with(&kept)?;
        let lost = all.len() - kept.len();
        let all = all.len();
        Ok(Some(format!("left out the places of {lost} of {all} variables, with which llc fails or makes other code")))
    }

    /// Returns the machine code.
    fn run_llc(&self, target: &[String]) -> Result<Vec<u8>, Failure> {
        let level = self.options.optimization;
        let llc = |arguments: &[&str]| {
            self.run(&LLC, &self.options.llc, |command| {
                command.args(target).arg(format!("-O{level}")).args(AT_EVERY_LEVEL);
                command.args(if level < 2 { &BELOW_LEVEL_2[..] } else { &[] }).args(arguments);
            })
        };
        if level == 0 || self.options.gpu.family == Family::Host {
            llc(&["-filetype=obj", OPTIMISED_IR, "-o", OBJECT])?;
        } else {
            // No option turns this pass off. It moves values behind their markers, which then name registers too early.
            llc(&["-stop-before=sink", OPTIMISED_IR, "-o", HALFWAY])?;
            let yaml = fs::read_to_string(self.folder.join(HALFWAY)).map_err(|error| self.fail(error))?;
            let ir = yaml.split_inclusive('\n').skip(1).take_while(|line| !line.starts_with("..."));
            self.write(HALFWAY, String::from_iter(ir).as_bytes())?;
            llc(&["-start-after=sink", "-filetype=obj", HALFWAY, "-o", OBJECT])?;
        }
        let no_object = |cause: &dyn Display| self.fail(format_args!("llc wrote no object: {cause}"));
        let bytes = fs::read(self.folder.join(OBJECT)).map_err(|error| no_object(&error))?;
        let object = object::File::parse(&*bytes).map_err(|error| no_object(&error))?;
        let code = object.sections().filter(|section| section.kind() == SectionKind::Text);
        Ok(code.flat_map(|section| section.data().unwrap_or_default()).copied().collect())
    }
}

/// Variables that are accepted together. They are found by halving, since all of them are not.
fn accepted<'a>(all: &[&'a str], accepts: impl Fn(&BTreeSet<&'a str>) -> bool) -> BTreeSet<&'a str> {
    let halves = |group: &'_ [&'a str]| Vec::from_iter(group.chunks(group.len().div_ceil(2).max(1)).map(<[_]>::to_vec));
    let mut kept = BTreeSet::new();
    let mut groups = VecDeque::from(halves(all));
    for _ in 0..MAX_TRIALS {
        let Some(group) = groups.pop_front() else { break };
        let more = kept.iter().chain(&group).copied().collect();
        if accepts(&more) {
            kept = more;
        } else if group.len() > 1 {
            groups.extend(halves(&group));
        }
    }
    kept
}
