//! The comparison as clients read it. Fields are only ever added.

use model::{AdviceOption, ChangedInput, Files, FunctionReport, SourceLine};
use serde::{Deserialize, Serialize};

use super::{Entry, Format, Group, Reason, ReasonCode};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Comparison {
    pub verdict: Verdict,
    /// Null if no baseline was found.
    pub base: Option<String>,
    pub head: Option<String>,
    /// How the base was found. Null if the request named it.
    pub baseline: Option<Baseline>,
    /// Null if there are no kernels.
    pub basis: Option<ComparisonBasis>,
    pub compiler_changes: Vec<CompilerChange>,
    /// The edits to their names by which kernels were paired that no rule of the policy pairs.
    pub inferred_renames: Vec<InferredRename>,
    /// Why the comparison cannot pass, whether or not a kernel regressed.
    pub reasons: Vec<Reason>,
    /// What deserves a look but does not bear on the verdict.
    pub warnings: Vec<Reason>,
    /// How the head's policy lets more through than the base's. Empty if the base's is not known.
    pub looser_policy: Vec<String>,
    pub coverage: Coverage,
    pub summary: Summary,
    pub totals: Vec<Total>,
    /// The same two for each target, the worst first. These totals have former stubs too.
    pub targets: Vec<TargetSummary>,
    /// The listed kernels by template, worst first. Present on request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub groups: Option<Vec<Group>>,
    /// Worst first.
    pub kernels: Vec<Row>,
    #[serde(skip)]
    pub length: Length,
}

/// How much text and Markdown list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Length {
    /// Many rows or reasons are summed up.
    #[default]
    Screen,
    /// The request chose rows, so they are listed as far as the format has room.
    Rows,
    All,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct TargetSummary {
    pub target: String,
    pub summary: Summary,
    pub totals: Vec<Total>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Regression,
    Inconclusive,
}

/// The ancestor that stands in for a base that the request did not name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Baseline {
    pub commit: String,
    /// The branch that it was looked for on: the one that the head is to be merged into, else the default.
    pub branch: String,
    /// Nearer ancestors on that branch that had no complete results.
    pub skipped: u32,
    /// Their ids, nearest first. What one of them has results for, the base takes from it.
    pub skipped_commits: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ComparisonBasis {
    Measured,
    Predicted,
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct CompilerChange {
    pub base: String,
    pub head: String,
    /// How many slots changed from the one compiler to the other.
    pub modules: u32,
}

/// A part of many demangled names, before and after. Either may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct InferredRename {
    pub base: String,
    pub head: String,
    /// How many it paired.
    pub kernels: u32,
}

/// What the comparison looked at, and what it could not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Coverage {
    pub base_files: Files,
    pub head_files: Files,
    /// The head's modules, once for each target and variant.
    pub modules: u32,
    /// The head's kernels that were held against the base's, with no doubt left.
    pub judged: u32,
    /// With the base's kernels of a module for which the head has no result.
    pub not_judged: u32,
    /// The rest of the head's kernels, which the base lacks.
    pub without_base: u32,
}

/// Kernels by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(as = ComparisonSummary)]
pub struct Summary {
    pub regressed: u32,
    pub improved: u32,
    pub changed: u32,
    pub unchanged: u32,
    pub added: u32,
    pub removed: u32,
    pub uncompared: u32,
    /// Those of `regressed` that the policy keeps from failing the gate.
    pub waived: u32,
}

/// One figure, summed over the kernels that have it on both sides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Total {
    pub figure: &'static str,
    pub base: u64,
    pub head: u64,
    /// The same sums over only the kernels in which this figure moved.
    pub affected_base: u64,
    pub affected_head: u64,
    pub helped: u32,
    pub hurt: u32,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = ComparisonRow)]
pub struct Row {
    pub module: String,
    pub name: String,
    pub target: String,
    pub variant: Option<String>,
    pub status: KernelStatus,
    pub causes: Vec<Cause>,
    /// What it was built with that differs, such as its launch bound.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_inputs: Vec<ChangedInput>,
    /// The compiler before and after, if the kernel changed and that did too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compilers: Option<[String; 2]>,
    /// What a failing kernel may have regressed in too, although that is not certain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub possible_causes: Vec<Cause>,
    /// Harm to its code. What the policy gates on is among the causes too.
    pub noted: Vec<Cause>,
    /// Each of `noted` in words, with its source line and its usual cure.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub harm: Vec<String>,
    /// What a kernel that got worse has gained in exchange.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gains: Vec<&'static str>,
    /// The codes of the reasons or warnings that are about this kernel.
    #[schema(value_type = Vec<String>)]
    pub doubts: Vec<ReasonCode>,
    /// What each of those leaves open.
    #[serde(skip)]
    pub open: Vec<&'static str>,
    /// The runs of workgroup sizes, first and last, at which occupancy fell, if it did not fall at all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worse_at: Vec<[u32; 2]>,
    /// The budgets that the kernel breaks, in words.
    pub over_budget: Vec<String>,
    pub renamed_from: Option<String>,
    /// The kernel's module in the base, if it was another.
    pub moved_from: Option<String>,
    /// Why this regression does not fail the gate.
    pub waived: Option<String>,
    /// Of the GPU time in the profile, if there is one and it tells this kernel from the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share_percent: Option<f64>,
    /// The best change that would undo a regression in MIR. Only the worst few rows are looked into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cure: Option<AdviceOption>,
    /// The source line of the harm that is its first cause. Or, for those rows too, where the head's pressure peaks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
    #[schema(value_type = Option<FunctionReport>)]
    pub base: Option<Entry>,
    #[schema(value_type = Option<FunctionReport>)]
    pub head: Option<Entry>,
}

/// In the order that rows are listed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::VariantArray,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum KernelStatus {
    Regressed,
    /// The other side has no result for its module.
    Uncompared,
    Changed,
    Improved,
    Added,
    Removed,
    Unchanged,
}

/// Gravest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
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
    // Last, as a library makes hundreds at once, which would bury its other regressions.
    BecameStub,
}

impl Comparison {
    /// The failing rows that are worth a look into their files, each with whether to seek its cure. That costs several
    /// analyses. Else a look finds only a source line, which only SARIF needs.
    pub fn rows_to_annotate(&mut self, format: Format) -> impl Iterator<Item = (&mut Row, bool)> {
        const CURED: usize = 5;
        let most = match format {
            Format::Sarif => 25,
            Format::Csv | Format::Junit => 0,
            _ => CURED,
        };
        let is_wanted = move |row: &&mut Row| {
            row.fails()
                && !row.causes[0].is_harm()
                && (format == Format::Sarif || row.latest().stage.is_some())
        };
        let rows = self.kernels.iter_mut().filter(is_wanted).take(most);
        rows.enumerate().map(|(rank, row)| (row, rank < CURED))
    }
}

impl Row {
    /// The head's entry, or the base's for a kernel that is gone.
    pub fn latest(&self) -> &FunctionReport {
        self.head.as_ref().or(self.base.as_ref()).expect("a row has at least one side")
    }

    pub fn was_stub(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.stub)
    }

    pub fn fails(&self) -> bool {
        self.status == KernelStatus::Regressed && self.waived.is_none()
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl ComparisonBasis {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl KernelStatus {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Cause {
    /// Whether it is harm to the code, which a policy can gate on or not.
    pub fn is_harm(self) -> bool {
        !matches!(self, Self::CannotLaunch | Self::Spills | Self::Occupancy | Self::Budget)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}
