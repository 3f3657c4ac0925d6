//! The report as clients read it and as the database stores it. Fields are only ever added.

use serde::{Deserialize, Serialize};

use super::causes::{Callee, ScratchUse, Tuning};
use super::text::{printable, shorten};
use super::{
    Doubt, Finding, FindingCode, FunctionMix, KernelId, LoopKind, LoopReport, Occupancy, Rules,
    Shape,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Report {
    /// The version of wavegauge that made the report.
    pub analyzer: String,
    pub rules: Rules,
    /// The compiler that made the module, where a file says so.
    pub compiler: Option<String>,
    pub functions: Vec<FunctionReport>,
    /// Device code that the files hold or name and that was not read, a sentence for each piece.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct FunctionReport {
    /// The symbol.
    pub name: String,
    /// The symbol demangled, without its parameters.
    pub display_name: String,
    pub kind: FunctionKind,
    pub target: TargetReport,
    /// Null without MIR.
    pub stage: Option<Stage>,
    pub basis: Basis,
    /// The figures are a floor, and a finding says why.
    pub lower_bound: bool,
    /// A hash of the function's code that leaves out its name and debug information.
    pub fingerprint: Option<String>,
    /// A hash of the device functions in a binary, for a kernel that may call them without showing what they take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callees_fingerprint: Option<String>,
    /// The peak of the MIR as posted. Null without MIR.
    pub pressure: Option<Pressure>,
    pub limits: Option<PressureLimits>,
    pub resources: Resources,
    #[serde(default, skip_serializing_if = "Tuning::is_unknown")]
    pub tuning: Tuning,
    /// Present if it is a callee that sets the VGPRs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<Callee>,
    /// What its scratch holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scratch: Vec<ScratchUse>,
    /// Null at the `generic` stage.
    pub occupancy: Option<Occupancy>,
    /// Where the compiled figures are likely to lie. Null when they are measured.
    #[serde(default)]
    pub range: Option<Range>,
    /// Null if the instructions could not be read.
    #[serde(default)]
    pub mix: Option<FunctionMix>,
    /// In the order of the code. Null if the instructions could not be read, or a jump could not be followed.
    #[serde(default)]
    pub loops: Option<Vec<LoopReport>>,
    /// Every path through it traps, as in an instance that its target does not support.
    #[serde(default)]
    pub stub: bool,
    /// How many kernels of this name have this code and descriptor, as static kernels of a library may. Absent if 1.
    #[serde(default = "one", skip_serializing_if = "is_one")]
    pub copies: u32,
    /// How many LDS pointers the kernel takes, where they are all of its dynamic LDS. The host gives their sizes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lds_arguments: Option<u32>,
    /// What the lowest-pressure schedule would give. Present on request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within_reach: Option<WithinReach>,
    /// Of the GPU time in a profile. Present where `analyze` was given one in which the kernel ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share_percent: Option<f64>,
    pub passes: Vec<PassReport>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn without_functions(&self) -> Self {
        Self {
            analyzer: self.analyzer.clone(),
            rules: self.rules,
            compiler: self.compiler.clone(),
            functions: Vec::new(),
            unread: self.unread.clone(),
        }
    }
}

impl FunctionReport {
    /// A measured kernel of which nothing is known yet.
    pub fn new(name: &str, target: TargetReport) -> Self {
        let id = KernelId::parse(name);
        Self {
            name: name.to_owned(),
            display_name: KernelId { symbol: &super::display_name(id.symbol), ..id }.to_string(),
            kind: FunctionKind::Kernel,
            target,
            stage: None,
            basis: Basis::Measured,
            lower_bound: false,
            fingerprint: None,
            callees_fingerprint: None,
            pressure: None,
            limits: None,
            resources: Resources::default(),
            tuning: Tuning::default(),
            callee: None,
            scratch: Vec::new(),
            occupancy: None,
            range: None,
            mix: None,
            loops: None,
            stub: false,
            copies: 1,
            share_percent: None,
            lds_arguments: None,
            within_reach: None,
            passes: Vec::new(),
            findings: Vec::new(),
        }
    }

    pub fn set_shape(&mut self, Shape { mix, loops, is_stub, slow_code }: Shape) {
        self.mix = Some(mix);
        self.loops = loops;
        self.stub = is_stub;
        // A binary's take the place of those in its MIR.
        self.findings.retain(|finding| finding.code.cure().is_none());
        self.findings.extend(slow_code.into_iter().map(Finding::from));
    }

    /// The loop that is likely to take the most time.
    pub fn hot_loop(&self) -> Option<&LoopReport> {
        self.loops.iter().flatten().find(|each| each.weight == LoopReport::HOTTEST)
    }

    /// A count of each outermost loop, summed. None unless its loops were looked into.
    pub fn in_loops(&self, count: fn(&LoopReport) -> u32) -> Option<u32> {
        self.mix?.accesses?;
        Some(self.loops.as_ref()?.iter().filter(|each| each.depth == 1).map(count).sum())
    }

    pub fn loops_of_kind(&self, kind: LoopKind) -> Option<u32> {
        self.mix?.accesses?;
        Some(self.loops.as_ref()?.iter().filter(|each| each.kind == Some(kind)).count() as u32)
    }

    pub fn id(&self) -> KernelId<'_> {
        KernelId::parse(&self.name)
    }

    pub fn symbol(&self) -> &str {
        self.id().symbol
    }

    pub fn finding(&self, code: &FindingCode) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.code == *code)
    }

    /// What its findings say of how far its figures can be trusted.
    pub fn doubts(&self) -> impl Iterator<Item = (Doubt, &Finding)> {
        // A binary's figures owe nothing to the forecast from the MIR beside it.
        let bears = |finding: &&Finding| {
            self.basis == Basis::Predicted || !finding.code.is_about_the_forecast()
        };
        self.findings.iter().filter(bears).filter_map(|each| Some((each.code.doubt()?, each)))
    }
}

fn one() -> u32 {
    1
}

fn is_one(number: &u32) -> bool {
    *number == 1
}

/// The least and the most that a forecast allows for each figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = ForecastRange)]
pub struct Range {
    pub total_vgprs: [u32; 2],
    pub waves: [u32; 2],
    pub vgpr_spills: [u32; 2],
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FunctionKind {
    Kernel,
    Shader,
    Function,
}

impl FunctionKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How far through the compiler a function is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Generic,
    Ssa,
    PreRa,
    PostRa,
}

impl Stage {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Live 32-bit registers. AV classes count as `vgpr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Pressure {
    pub sgpr: u32,
    pub vgpr: u32,
    pub agpr: u32,
}

impl Pressure {
    pub fn max(self, other: Self) -> Self {
        Self {
            sgpr: self.sgpr.max(other.sgpr),
            vgpr: self.vgpr.max(other.vgpr),
            agpr: self.agpr.max(other.agpr),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TargetReport {
    pub cpu: String,
    pub wave_size: u32,
    /// Workgroups are confined to one CU rather than a WGP. Always so before RDNA.
    pub cu_mode: bool,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    /// Exact: from a binary or from allocated MIR.
    Measured,
    /// Forecast from earlier MIR.
    Predicted,
}

/// What the compiler's scheduler works to. It sees static LDS only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct PressureLimits {
    pub starting_occupancy: u32,
    pub sgpr: u32,
    pub vgpr: u32,
    pub sgpr_critical: u32,
    pub vgpr_critical: u32,
}

/// What is not known is null, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Resources {
    /// With VCC and the other extras.
    pub sgprs: Option<u32>,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    /// VGPRs and AGPRs, combined as the target does.
    pub total_vgprs: Option<u32>,
    pub lds_bytes: Option<u32>,
    /// LDS sized at launch: 0 if the kernel uses none, null if it does and no size was given.
    pub dynamic_lds_bytes: Option<u32>,
    pub scratch_bytes: Option<u32>,
    pub sgpr_spills: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub instructions: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct WithinReach {
    pub waves: u32,
    pub total_vgprs: u32,
    pub vgpr_spills: u32,
    pub note: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct PassReport {
    pub name: String,
    pub changes: u32,
    /// The peak after the pass.
    pub pressure: Pressure,
}

impl Basis {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A line of a source file.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema,
)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

/// `gemm.hip:40`, safe to print.
impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        write!(f, "{}:{}", shorten(&printable(name), 40), self.line)
    }
}
