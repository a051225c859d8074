//! Puts the units of split DWARF files in the place of their skeletons.

use super::abbrev::Attr;
use super::cursor::Damage;
use super::sections::Sections;
use super::understood::Leniency;
use super::units::{self, Dwarf, Unit};
use crate::model::Text;
use crate::{Omission, Report, Rule};

/// A file that holds the rest of a unit.
pub struct SplitFile {
    pub name: Text,
    /// Where the compiler ran.
    pub directory: Text,
    pub id: Option<u64>,
    skeleton: usize,
}

/// The units of a program, before any is read.
pub struct Opened<'a> {
    /// Each unit of the image, or the units of its split file.
    units: Vec<Vec<Unit<'a>>>,
    damages: Vec<Damage>,
}

impl<'a> Opened<'a> {
    pub fn new(sections: &'a Sections) -> Self {
        let mut damages = Vec::new();
        let units = units::open(sections, false, &mut damages).into_iter().map(|unit| vec![unit]).collect();
        Self { units, damages }
    }

    pub fn split_files(&self) -> Vec<SplitFile> {
        let describe = |(skeleton, units): (usize, &Vec<Unit>)| {
            let root = units[0].root_entry().ok().filter(|root| root.has(Attr::DwoName))?;
            Some(SplitFile {
                name: root.text(Attr::DwoName),
                directory: units[0].directory.clone(),
                id: units[0].id(),
                skeleton,
            })
        };
        self.units.iter().enumerate().filter_map(describe).collect()
    }

    /// Takes the units of a split file, unless it is from another build.
    pub fn join(&mut self, file: &SplitFile, sections: &'a Sections) -> bool {
        let mut split = units::open(sections, true, &mut self.damages);
        let skeleton = &self.units[file.skeleton][0];
        if !split.iter().any(|unit| !unit.is_type_unit() && unit.id() == skeleton.id()) {
            return false;
        }
        for unit in &mut split {
            unit.linked = skeleton.linked;
            unit.directory = skeleton.directory.clone();
        }
        self.units[file.skeleton] = split;
        true
    }

    /// Adds a package's type unit.
    pub fn add_types(&mut self, sections: &'a Sections) {
        let mut units = units::open(sections, true, &mut self.damages);
        units.retain(Unit::is_type_unit);
        self.units.push(units);
    }

    pub fn add_supplement(&mut self, sections: &'a Sections) {
        let mut units = units::open(sections, false, &mut self.damages);
        units.iter_mut().for_each(|unit| unit.is_supplementary = true);
        self.units.push(units);
    }

    pub(super) fn into_dwarf(self, leniency: Leniency, report: &mut Report) -> Dwarf<'a> {
        self.damages.iter().for_each(|damage| super::lose_unit("a unit", damage, report));
        let is_skeleton = |unit: &&Unit| !unit.is_split && unit.root_entry().is_ok_and(|root| root.has(Attr::DwoName));
        for root in self.units.iter().flatten().filter(is_skeleton).filter_map(|unit| unit.root_entry().ok()) {
            report.omit(Omission::MissingSplitUnit);
            report.find(Rule::MissingUnit, root.text(Attr::DwoName), "the file is missing, or is from another build");
        }
        Dwarf::new(self.units.into_iter().flatten().collect(), leniency)
    }
}
