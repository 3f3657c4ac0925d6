//! A policy's `[[waiver]]`, and how long it lasts.
//!
//! A waiver of a regression covers the change that adds it. Once the base's policy has it too it is spent, or it would
//! hide the next regression. What is no change, such as a broken budget, needs its waiver commit after commit.

use std::collections::BTreeMap;

use model::FunctionReport;
use model::figures::{COMPARED, Figure, STORED};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use strum::VariantArray;

use super::Cause;
use super::policy::{Pattern, Selector};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    kernel: Option<Pattern>,
    module: Option<Pattern>,
    target: Option<Pattern>,
    variant: Option<Pattern>,
    #[serde(default = "Waivable::by_default")]
    pub causes: Vec<Waivable>,
    /// The worst that each figure, by name, may be.
    #[serde(default)]
    up_to: BTreeMap<String, u32>,
    /// It goes on waiving once it is in the base's policy too.
    #[serde(default)]
    pub standing: bool,
    pub reason: String,
}

/// The causes of a regression, and the reasons that a deliberate change can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waivable {
    CannotLaunch,
    Spills,
    Occupancy,
    Budget,
    MatrixLost,
    Waterfall,
    AtomicLoop,
    LoopScratch,
    PipeliningLost,
    NarrowerLoads,
    LoopCycles,
    LoopSgprSpills,
    FlatAccess,
    AccumulatorCopies,
    BecameStub,
    MissingModule,
    UnpairedKernels,
    UnreadFile,
}

impl Waiver {
    pub fn selector(&self) -> Selector<'_> {
        Selector([&self.kernel, &self.module, &self.target, &self.variant])
    }

    /// Whether the kernel is known to be no worse than `up_to` allows.
    pub fn allows(&self, kernel: &FunctionReport) -> bool {
        self.up_to.iter().all(|(name, &worst)| {
            figure_named(name).is_some_and(|figure| {
                (figure.of)(kernel).is_some_and(|value| !figure.is_worse(value, worst))
            })
        })
    }

    /// Whether it waives anything that `earlier` does not.
    pub fn goes_beyond(&self, earlier: &Self) -> bool {
        self.selector() != earlier.selector()
            || (self.standing && !earlier.standing)
            || self.causes.iter().any(|cause| !earlier.causes.contains(cause))
    }

    pub fn fault(&self) -> Option<&'static str> {
        let is_of_a_module = self.causes.iter().any(|cause| cause.is_of_a_module());
        if self.reason.trim().is_empty() {
            Some("a waiver needs a reason")
        } else if self.selector().0.iter().all(|pattern| pattern.is_none()) {
            Some("a waiver needs a kernel, module, target or variant pattern")
        } else if self.causes.is_empty() {
            Some("this waiver's list of causes is empty")
        } else if is_of_a_module && (self.kernel.is_some() || !self.up_to.is_empty()) {
            Some("missing-module, unpaired-kernels and unread-file are waived by module")
        } else if self.up_to.keys().any(|name| figure_named(name).is_none()) {
            Some("up_to takes the names of figures, such as waves, vgpr_spills or scratch_bytes")
        } else {
            None
        }
    }
}

fn figure_named(name: &str) -> Option<&'static Figure> {
    COMPARED.iter().chain(STORED).find(|figure| figure.name == name)
}

/// For each of the head's waivers, the one of the base's that it carries on, if any.
///
/// They pair one to one, the most alike first. So a waiver that was moved, reworded or widened is still the same, and a
/// second one for a kernel is new.
pub fn predecessors<'a>(base: &'a [Waiver], head: &[Waiver]) -> Vec<Option<&'a Waiver>> {
    let likenesses: [fn(&Waiver) -> String; 4] = [
        |it| format!("{:?}", (it.selector().describe(), &it.causes, &it.reason)),
        |it| format!("{:?}", (it.selector().describe(), &it.causes)),
        |it| it.selector().describe(),
        |it| it.reason.clone(),
    ];
    let mut found = vec![None; head.len()];
    let mut spare = Vec::from_iter(base);
    for likeness in likenesses {
        let key = |waiver: &Waiver| (likeness(waiver), waiver.up_to.clone());
        let mut by_key: FxHashMap<_, Vec<&Waiver>> = FxHashMap::default();
        for waiver in spare {
            by_key.entry(key(waiver)).or_default().push(waiver);
        }
        for (waiver, predecessor) in head.iter().zip(&mut found) {
            if predecessor.is_none() {
                *predecessor = by_key.get_mut(&key(waiver)).and_then(Vec::pop);
            }
        }
        spare = by_key.into_values().flatten().collect();
    }
    found
}

impl Waivable {
    /// Accepting a slower kernel is not accepting one that cannot run, so that must be named.
    fn by_default() -> Vec<Self> {
        let is_slower = |cause: &&Cause| !matches!(cause, Cause::CannotLaunch | Cause::BecameStub);
        Cause::VARIANTS.iter().filter(is_slower).map(|&cause| cause.into()).collect()
    }

    fn is_of_a_module(self) -> bool {
        matches!(self, Self::MissingModule | Self::UnpairedKernels | Self::UnreadFile)
    }

    /// Whether it holds of the head whatever the base is, and so comes back in every comparison.
    pub fn recurs(self) -> bool {
        matches!(self, Self::Budget | Self::UnreadFile)
    }
}

impl From<Cause> for Waivable {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::CannotLaunch => Self::CannotLaunch,
            Cause::Spills => Self::Spills,
            Cause::Occupancy => Self::Occupancy,
            Cause::Budget => Self::Budget,
            Cause::MatrixLost => Self::MatrixLost,
            Cause::LoopScratch => Self::LoopScratch,
            Cause::NarrowerLoads => Self::NarrowerLoads,
            Cause::BecameStub => Self::BecameStub,
            Cause::Waterfall => Self::Waterfall,
            Cause::AtomicLoop => Self::AtomicLoop,
            Cause::PipeliningLost => Self::PipeliningLost,
            Cause::LoopCycles => Self::LoopCycles,
            Cause::LoopSgprSpills => Self::LoopSgprSpills,
            Cause::FlatAccess => Self::FlatAccess,
            Cause::AccumulatorCopies => Self::AccumulatorCopies,
        }
    }
}
