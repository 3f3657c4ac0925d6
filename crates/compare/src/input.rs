//! What a comparison is given.

use std::sync::Arc;

use model::{Files, FunctionKind, Options, Profile, Report};

use super::pairing::SlotKernel;
use super::{Baseline, Entry, Policy, Reason};

/// One commit, or one local file or folder.
#[derive(Clone, Debug)]
pub struct Side {
    /// The commit's id; what was asked for if there is no such commit; `None` if no baseline was found.
    pub commit: Option<String>,
    pub state: SideState,
    pub slots: Vec<Slot>,
    pub files: Files,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SideState {
    /// No more uploads are expected. Failed and pending slots still give their own reasons.
    Complete,
    /// Uploads are missing. The text says which, such as "1 of 4 shards has finished".
    Incomplete(String),
    /// Its results are to come from this ancestor, which is still being posted or analysed.
    AwaitsBaseline(String),
    /// Nothing is stored for the commit.
    NoData,
    /// No base was named and ancestry gave none. The text says why.
    NoBaseline(String),
    /// The true baseline has no whole results, and these are an older commit's. The text says which is missing.
    StandIn(String),
}

/// Module, target and variant.
pub type SlotKey<'a> = (&'a str, &'a str, Option<&'a str>);

#[derive(Clone, Debug)]
pub struct Slot {
    pub module: String,
    pub target: String,
    pub variant: Option<String>,
    /// The compiler as the uploader named it. The report has the one that the files name.
    pub compiler: Option<String>,
    /// Those that it was analysed with.
    pub options: Options,
    pub outcome: Outcome,
    /// A partial commit has it from an ancestor.
    pub is_inherited: bool,
    /// Another shard posted other files for it.
    pub is_contested: bool,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// Slots with one stored result should share one `Arc`: that marks their code as the same.
    Done(Arc<Report>),
    /// The analysis failed with this message.
    Failed(String),
    /// The side's compiler refused its IR, crashed or hung, with this message.
    Uncompiled(String),
    Pending,
}

/// What the caller learned while it gathered the two sides.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    /// Set when the base was found by ancestry.
    pub baseline: Option<Baseline>,
    /// Further reasons why the comparison cannot pass.
    pub reasons: Vec<Reason>,
    pub warnings: Vec<Reason>,
    pub profile: Option<Arc<Profile>>,
    /// The policy that the base was built under. None if it is not known.
    pub base_policy: Option<Arc<Policy>>,
}

impl Side {
    /// Whether a slot that this side lacks is really absent, rather than not uploaded yet.
    pub(super) fn is_whole(&self) -> bool {
        matches!(self.state, SideState::Complete | SideState::StandIn(_)) && !self.slots.is_empty()
    }

    /// A side that is all there.
    pub fn whole(commit: Option<String>, slots: Vec<Slot>) -> Self {
        Self { commit, state: SideState::Complete, slots, files: Files::default() }
    }
}

impl Slot {
    pub fn new(module: String, target: String, variant: Option<String>, outcome: Outcome) -> Self {
        Self {
            module,
            target,
            variant,
            compiler: None,
            options: Options::default(),
            outcome,
            is_inherited: false,
            is_contested: false,
        }
    }

    pub(super) fn kernels(&self, with_functions: bool) -> Vec<SlotKernel<'_>> {
        let is_wanted = |entry: &Entry| with_functions || entry.kind != FunctionKind::Function;
        Entry::all(self).filter(is_wanted).map(|entry| SlotKernel { slot: self, entry }).collect()
    }

    pub(super) fn key(&self) -> SlotKey<'_> {
        (&self.module, &self.target, self.variant.as_deref())
    }

    pub fn report(&self) -> Option<&Arc<Report>> {
        match &self.outcome {
            Outcome::Done(report) => Some(report),
            Outcome::Failed(_) | Outcome::Uncompiled(_) | Outcome::Pending => None,
        }
    }

    pub fn into_report(self) -> Option<Report> {
        if let Outcome::Done(report) = self.outcome {
            Some(Arc::unwrap_or_clone(report))
        } else {
            None
        }
    }

    /// The slot as messages name it: `gemm (gfx942, fast-math)`.
    pub(super) fn label(&self) -> String {
        let parts = [Some(self.target.as_str()), self.variant.as_deref()];
        let parts: Vec<&str> = parts.into_iter().flatten().filter(|p| !p.is_empty()).collect();
        match parts.is_empty() {
            true => self.module.clone(),
            false => format!("{} ({})", self.module, parts.join(", ")),
        }
    }
}
