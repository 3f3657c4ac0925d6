//! A project's `wavegauge.toml`: tolerances, launches, renames, budgets and waivers.

use model::text::decode;
use std::fmt;

use model::{Error, FunctionReport, Launch, Result};
use serde::Deserialize;
use strum::VariantArray;
use target::TargetId;
use toml::de::DeTable;
use wildmatch::WildMatch;

use super::budget::Budget;
use super::pairing::{Rename, SlotKernel};
use super::waiver::Waiver;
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
    pub(super) launches: Vec<LaunchRule>,
    #[serde(rename = "rename")]
    pub(super) renames: Vec<Rename>,
    #[serde(rename = "budget")]
    pub(super) budgets: Vec<Budget>,
    #[serde(rename = "waiver")]
    pub(super) waivers: Vec<Waiver>,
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
    /// Harm that gates although by default it does not, and the other way round.
    pub(super) also: Vec<Cause>,
    pub(super) ignore: Vec<Cause>,
    /// Of the profile's GPU time. A kernel with less may regress.
    pub min_share_percent: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BaselineRules {
    /// Patterns for the paths that kernels are built from. A skipped commit that touches none stands for its parent.
    pub sources: Vec<String>,
}

impl GateRules {
    /// The harms to the code that fail the gate.
    pub fn harms(&self) -> impl Iterator<Item = Cause> {
        Cause::VARIANTS.iter().copied().filter(|cause| {
            let is_optional = matches!(cause, Cause::FlatAccess | Cause::AccumulatorCopies);
            cause.is_harm()
                && !self.ignore.contains(cause)
                && (!is_optional || self.also.contains(cause))
        })
    }

    fn fault(&self) -> Option<String> {
        if let Some(cause) = self.also.iter().chain(&self.ignore).find(|cause| !cause.is_harm()) {
            return Some(format!("{} always gates: give it a tolerance or a waiver", cause.name()));
        }
        let both =
            Cause::VARIANTS.iter().find(|it| self.also.contains(it) && self.ignore.contains(it))?;
        Some(format!("{} is in both `also` and `ignore`", both.name()))
    }
}

/// How much worse a kernel may get in one comparison.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    pub occupancy_percent: u32,
    pub vgpr_spills: u32,
    pub scratch_bytes: u32,
    pub loop_cycles_percent: u32,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { occupancy_percent: 0, vgpr_spills: 0, scratch_bytes: 0, loop_cycles_percent: 25 }
    }
}

/// How kernels are launched, where their files do not say.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LaunchRule {
    kernel: Option<Pattern>,
    module: Option<Pattern>,
    target: Option<Pattern>,
    variant: Option<Pattern>,
    workgroup_size: Option<u32>,
    dynamic_lds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a pattern, or { exact = \"a name\" }")]
pub enum Pattern {
    Wildcards(Wildcards),
    Exact { exact: String },
}

/// `*` stands for any text and `?` for one character. Brackets are plain, as C++ names have them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Wildcards(WildMatch);

/// Patterns for the kernel, module, target and variant. One left out matches everything.
#[derive(Clone, Copy, PartialEq)]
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
        if let Some(fault) = policy.gate.fault() {
            return Err(Error::bad_input(format!("invalid policy: {fault}")));
        }
        match policy.faulty_rule() {
            Some((key, index, fault)) => {
                Err(invalid(fault, offset_of_rule(&text, key, index).unwrap_or(0)))
            }
            None => Ok(policy),
        }
    }

    /// The key and the index of the first rule that cannot be meant, and what is wrong with it.
    fn faulty_rule(&self) -> Option<(&'static str, usize, &'static str)> {
        let faults = [
            ("budget", Vec::from_iter(self.budgets.iter().map(Budget::fault))),
            ("waiver", Vec::from_iter(self.waivers.iter().map(Waiver::fault))),
            ("launch", Vec::from_iter(self.launches.iter().map(|rule| rule.launch().fault()))),
            ("rename", Vec::from_iter(self.renames.iter().map(Rename::fault))),
        ];
        faults.into_iter().find_map(|(key, faults)| {
            faults.into_iter().enumerate().find_map(|(index, fault)| Some((key, index, fault?)))
        })
    }
}

fn offset_of_rule(text: &str, key: &str, index: usize) -> Option<usize> {
    let table = DeTable::parse(text).ok()?;
    let rule = table.get_ref().get(key)?.get_ref().as_array()?.get(index)?;
    Some(rule.span().start)
}

impl LaunchRule {
    pub fn selector(&self) -> Selector<'_> {
        Selector([&self.kernel, &self.module, &self.target, &self.variant])
    }

    pub fn launch(&self) -> Launch {
        Launch { workgroup_size: self.workgroup_size, dynamic_lds: self.dynamic_lds }
    }
}

impl From<String> for Wildcards {
    fn from(text: String) -> Self {
        Self(WildMatch::new(&text))
    }
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::Wildcards(text.into())
    }
}

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Wildcards(pattern) => pattern.0.matches(text),
            Self::Exact { exact } => exact == text,
        }
    }

    pub fn matches_name(&self, function: &FunctionReport) -> bool {
        let symbol = function.symbol();
        let names = [&function.name, symbol, &function.display_name, &model::stem(symbol)];
        names.into_iter().any(|name| self.matches(name))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Wildcards(pattern) => pattern.0.fmt(f),
            Self::Exact { exact } => exact.fmt(f),
        }
    }
}

impl Selector<'_> {
    pub const KEYS: [&'static str; 4] = ["kernel", "module", "target", "variant"];

    pub fn matches(self, row: &Row) -> bool {
        self.matches_key((&row.module, &row.target, row.variant.as_deref()))
            && self.matches_name(row.latest())
    }

    pub fn matches_kernel(self, kernel: &SlotKernel<'_>) -> bool {
        let (module, target, variant) = kernel.slot.key();
        let is_in = |target| self.matches_key((module, target, variant));
        (is_in(target) || is_in(kernel.target())) && self.matches_name(&kernel.entry)
    }

    pub fn matches_name(self, function: &FunctionReport) -> bool {
        self.0[0].as_ref().is_none_or(|pattern| pattern.matches_name(function))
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
            .filter_map(|(key, pattern)| Some(format!("{key} {}", pattern.as_ref()?)))
            .collect();
        if parts.is_empty() { "every kernel".to_owned() } else { parts.join(", ") }
    }
}

fn fits(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_none_or(|pattern| pattern.matches(text))
}
