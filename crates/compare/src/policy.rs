//! A project's `wavegauge.toml`: tolerances, launches, renames, budgets and waivers.

use model::text::decode;
use model::{Error, FunctionReport, Launch, Result};
use serde::Deserialize;
use target::TargetId;
use toml::Spanned;
use wildmatch::WildMatch;

use super::budget::Budget;
use super::pairing::{Kernel, Rename};
use super::{Cause, Row};

/// Every rule is tried on every kernel, so their number and size are bounded.
const MAX_RULES: usize = 1000;
const MAX_RENAMES: usize = 64;
const MAX_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub(super) predicted: OnPredicted,
    pub(super) unknown: OnUnknown,
    pub(super) tolerance: Tolerance,
    pub(super) gate: GateRules,
    pub baseline: BaselineRules,
    /// Patterns for the files that a search of a build leaves out.
    pub exclude: Vec<String>,
    #[serde(rename = "launch")]
    pub(super) launches: Vec<Spanned<LaunchRule>>,
    #[serde(rename = "rename")]
    renames: Vec<Spanned<Rename>>,
    #[serde(rename = "budget")]
    pub(super) budgets: Vec<Spanned<Budget>>,
    #[serde(rename = "waiver")]
    pub(super) waivers: Vec<Spanned<Waiver>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnPredicted {
    #[default]
    Gate,
    Warn,
    Inconclusive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnUnknown {
    #[default]
    Inconclusive,
    Warn,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GateRules {
    also: Vec<Noted>,
    /// Of the profile's GPU time. A kernel with less may regress.
    pub min_share_percent: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BaselineRules {
    /// Patterns for the paths that kernels are built from. A skipped commit that touches none stands for its parent.
    pub sources: Vec<String>,
}

/// The changes that gate only on request.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Noted {
    LoopScratch,
    MatrixLost,
    NarrowerLoads,
}

impl GateRules {
    pub fn also(&self) -> impl Iterator<Item = Cause> {
        self.also.iter().map(|noted| match noted {
            Noted::LoopScratch => Cause::LoopScratch,
            Noted::MatrixLost => Cause::MatrixLost,
            Noted::NarrowerLoads => Cause::NarrowerLoads,
        })
    }
}

/// How much worse a kernel may get in one comparison.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    pub occupancy_percent: u32,
    pub vgpr_spills: u32,
    pub scratch_bytes: u32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    kernel: Option<Pattern>,
    module: Option<Pattern>,
    target: Option<Pattern>,
    variant: Option<Pattern>,
    #[serde(default = "Waivable::by_default")]
    pub causes: Vec<Waivable>,
    pub reason: String,
}

/// How kernels are launched, where their files do not say.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchRule {
    kernel: Option<Pattern>,
    module: Option<Pattern>,
    target: Option<Pattern>,
    variant: Option<Pattern>,
    workgroup_size: Option<u32>,
    dynamic_lds: Option<u32>,
}

/// The causes of a regression, and the reasons that a deliberate change can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waivable {
    CannotLaunch,
    Spills,
    Occupancy,
    Budget,
    MatrixLost,
    LoopScratch,
    NarrowerLoads,
    MissingModule,
    UnpairedKernels,
    UnreadFile,
}

/// `*` stands for any text and `?` for one character. Brackets are plain, as C++ names have them.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(WildMatch);

/// Patterns for the kernel, module, target and variant. One left out matches everything.
#[derive(Clone, Copy)]
pub struct Selector<'a>(pub [&'a Option<Pattern>; 4]);

impl Policy {
    /// Reads a policy file. An empty one is the default policy.
    pub fn parse(file: &[u8]) -> Result<Self> {
        if file.len() > MAX_BYTES {
            return Err(Error::too_large(format!("a policy may have {MAX_BYTES} bytes at most")));
        }
        let text = decode(file);
        let invalid = |message: &str, offset: usize| {
            Error::bad_input(format!("invalid policy: {message}")).at(&text, offset)
        };
        let policy: Self = toml::from_str(&text)
            .map_err(|error| invalid(error.message(), error.span().map_or(0, |span| span.start)))?;

        let rules = policy.budgets.len() + policy.waivers.len() + policy.launches.len();
        if rules > MAX_RULES || policy.renames.len() > MAX_RENAMES {
            let message = format!(
                "a policy may have {MAX_RULES} budgets, waivers and launches, and {MAX_RENAMES} \
                 renames, at most"
            );
            return Err(Error::too_large(message));
        }
        if policy.tolerance.occupancy_percent > 100 {
            return Err(Error::bad_input("invalid policy: occupancy_percent is over 100"));
        }
        if !(0.0..=100.0).contains(&policy.gate.min_share_percent) {
            return Err(Error::bad_input("invalid policy: min_share_percent is not 0 to 100"));
        }
        for budget in &policy.budgets {
            if budget.get_ref().bounds().next().is_none() {
                return Err(invalid("this budget sets no bound", budget.span().start));
            }
        }
        let waivers = policy.waivers.iter().map(|rule| (rule.get_ref().fault(), rule.span()));
        let launches =
            policy.launches.iter().map(|rule| (rule.get_ref().launch().fault(), rule.span()));
        let renames = policy.renames.iter().map(|rule| (rule.get_ref().fault(), rule.span()));
        match waivers.chain(launches).chain(renames).find_map(|(fault, span)| Some((fault?, span)))
        {
            Some((fault, span)) => Err(invalid(fault, span.start)),
            None => Ok(policy),
        }
    }

    pub(super) fn renames(&self) -> Vec<Rename> {
        self.renames.iter().map(|rename| rename.get_ref().clone()).collect()
    }
}

impl LaunchRule {
    pub fn selector(&self) -> Selector<'_> {
        Selector([&self.kernel, &self.module, &self.target, &self.variant])
    }

    pub fn launch(&self) -> Launch {
        Launch { workgroup_size: self.workgroup_size, dynamic_lds: self.dynamic_lds }
    }
}

impl Waiver {
    pub fn selector(&self) -> Selector<'_> {
        Selector([&self.kernel, &self.module, &self.target, &self.variant])
    }

    fn fault(&self) -> Option<&'static str> {
        let of_module = |cause| {
            matches!(
                cause,
                Waivable::MissingModule | Waivable::UnpairedKernels | Waivable::UnreadFile
            )
        };
        if self.reason.trim().is_empty() {
            Some("a waiver needs a reason")
        } else if self.selector().0.iter().all(|pattern| pattern.is_none()) {
            Some("a waiver needs a kernel, module, target or variant pattern")
        } else if self.causes.is_empty() {
            Some("this waiver's list of causes is empty")
        } else if self.kernel.is_some() && self.causes.iter().copied().any(of_module) {
            Some("missing-module, unpaired-kernels and unread-file are waived by module")
        } else {
            None
        }
    }
}

impl Waivable {
    /// Accepting a slower kernel is not accepting one that cannot run, so that must be named.
    fn by_default() -> Vec<Self> {
        vec![
            Self::Spills,
            Self::Occupancy,
            Self::Budget,
            Self::MatrixLost,
            Self::LoopScratch,
            Self::NarrowerLoads,
        ]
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
        }
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(WildMatch::new(&text))
    }
}

impl Selector<'_> {
    pub const KEYS: [&'static str; 4] = ["kernel", "module", "target", "variant"];

    pub fn matches(self, row: &Row) -> bool {
        self.matches_key((&row.module, &row.target, row.variant.as_deref()))
            && self.matches_name(row.latest())
    }

    pub fn matches_kernel(self, kernel: &Kernel<'_>) -> bool {
        let (module, target, variant) = kernel.slot.key();
        let target = if target.is_empty() { &kernel.entry.target.cpu } else { target };
        self.matches_key((module, target, variant)) && self.matches_name(&kernel.entry)
    }

    fn matches_name(self, function: &FunctionReport) -> bool {
        let names = [&function.name, function.symbol(), &function.display_name];
        names.into_iter().any(|name| fits(self.0[0], name))
    }

    pub fn matches_key(self, (module, target, variant): (&str, &str, Option<&str>)) -> bool {
        // `gfx90a` also selects the target id `gfx90a:xnack-`.
        let processor = TargetId::new(target).processor_name();
        fits(self.0[1], module)
            && (fits(self.0[2], target) || fits(self.0[2], processor))
            && fits(self.0[3], variant.unwrap_or(""))
    }

    /// The selector in words: `kernel gemm*, target gfx942`.
    pub fn describe(self) -> String {
        let parts: Vec<String> = std::iter::zip(Self::KEYS, self.0)
            .filter_map(|(key, pattern)| Some(format!("{key} {}", pattern.as_ref()?.0)))
            .collect();
        if parts.is_empty() { "every kernel".to_owned() } else { parts.join(", ") }
    }
}

fn fits(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.0.matches(text))
}
