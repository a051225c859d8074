//! The one way from a [`Program`] to an output: its units are encoded on all threads, and added in their order.

mod driver;
mod paging;
mod phases;

use std::borrow::Cow;
use std::ops::Range;

pub use self::driver::{Driver, Pass, Progress};
#[cfg(feature = "basic-cli")]
pub use self::paging::RELEASE_FREE_MEMORY;
pub use self::phases::Phase;
use crate::Report;
use crate::model::Unit;
use crate::program::{Needs, Program};

/// The work of a writer that any thread can do, on units in any order.
pub trait Encoder<'p>: Sync {
    type Part: Send;

    /// How many units make a part. The last may have fewer.
    fn units_per_part(&self) -> usize {
        1
    }

    fn encode(&self, program: &'p Program, units: Range<usize>, report: &mut Report) -> Self::Part;

    /// About how many bytes a part holds, if that can be much.
    fn size_of(_part: &Self::Part) -> usize {
        0
    }
}

/// Writes a format. One thread at a time calls it.
pub trait Writer<'p>: Send {
    type Encoder: Encoder<'p>;
    type Output;
    type Error: Send;

    /// Writes all that comes before the first unit.
    fn start(&mut self, program: &'p Program, report: &mut Report) -> Result<Self::Encoder, Self::Error>;

    /// Parts come in the order of their units.
    fn add(&mut self, part: <Self::Encoder as Encoder<'p>>::Part, report: &mut Report) -> Result<(), Self::Error>;

    fn finish(self, encoder: Self::Encoder, report: &mut Report) -> Result<Self::Output, Self::Error>;
}

/// Only reads each unit, for a writer whose units depend on those before them. A damaged one is `None`.
pub struct WholeUnits(pub Needs);

impl<'p> Encoder<'p> for WholeUnits {
    type Part = Option<Cow<'p, Unit>>;

    fn encode(&self, program: &'p Program, units: Range<usize>, report: &mut Report) -> Self::Part {
        program.source.unit(units.start, self.0, report)
    }
}
