//! The explanation as clients read it. Fields are only ever added.

use serde::{Deserialize, Serialize};

pub use model::SourceLine;
use model::{FunctionReport, LoopReport, Pressure};

/// Without instructions that can be read there is no pressure: `peak` and `at` are null, and the lists that need them are empty.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Explanation {
    /// The function's entry in its module's report.
    pub function: FunctionReport,
    /// All the module's functions.
    pub functions: Vec<FunctionName>,
    /// Device code that the files hold or name and that was not read, a sentence for each piece.
    pub unread: Vec<String>,
    /// The processor that the files name, where the options named another.
    pub overridden_target: Option<String>,
    /// The registers whose peak this is about.
    pub file: RegisterFile,
    /// The instructions are a binary's, not the MIR's.
    pub of_code: bool,
    /// Why the live registers and loops may be wrong.
    pub doubt: Option<String>,
    /// The most of them that the allocator may use before it spills. Null without MIR.
    pub budget: Option<u32>,
    /// The most of them that each occupancy allows, fewest first.
    pub thresholds: Vec<Step>,
    pub peak: Option<Instruction>,
    /// The instruction that `live` is about: the peak, unless another was asked for.
    pub at: Option<Instruction>,
    /// Largest first.
    pub live: Vec<LiveValue>,
    /// Those that define the most of `live` first.
    pub source_lines: Vec<SourceLinePressure>,
    /// The passes that moved the peak, in order.
    pub passes: Vec<PeakMove>,
    /// How many fewer live VGPRs would end the spills. Null if there are none.
    pub to_stop_spilling: Option<u32>,
    /// With the VGPRs that are spilled. Null if no more waves can be had.
    pub shed: Option<Shed>,
    /// Null at the `generic` stage.
    pub curves: Option<OccupancyCurves>,
    /// Null if no base was given.
    pub base: Option<PeakDifference>,
    /// Null unless a callee sets the function's VGPRs, and its instructions can be read.
    pub callee: Option<CalleePeak>,
    /// Those of `instructions`, in the order of the code. MIR from before allocation has no spills in them yet.
    pub loops: Vec<LoopPressure>,
    /// The loops that a comparison judges, measured or predicted as `function` is, each beside the base's.
    pub compiled_loops: Vec<CompiledLoop>,
    /// Those that are used in the deepest loops first.
    pub spills: Vec<SpillSlot>,
    pub blocks: Vec<BlockPressure>,
    /// The `registers` of every instruction, whatever page of them was asked for.
    pub profile: Vec<u32>,
    /// In layout order, without debug instructions and bundle headers.
    pub instructions: Vec<Instruction>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct LoopPressure {
    #[serde(flatten)]
    pub report: LoopReport,
    /// The highest pressure from its first instruction to its last.
    pub registers: u32,
    /// That of the loop's own statement, in the function that has it.
    pub source: Option<SourceLine>,
}

/// A side is null for a loop that only the other has, and `base` also if no base was given.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct CompiledLoop {
    pub base: Option<LoopReport>,
    pub head: Option<LoopReport>,
    /// The place among `loops` of the one that became `head`.
    pub listed: Option<usize>,
}

/// The peak of the function that `function.callee` names. Its lines are that function's.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct CalleePeak {
    pub peak: Instruction,
    /// Largest first.
    pub live: Vec<LiveValue>,
    /// Its peak in the base, if that has the function.
    pub base_registers: Option<u32>,
}

/// A place in scratch.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct SpillSlot {
    /// `%stack.2`, `offset 16`, or `indexed` for all accesses whose address is in a VGPR, as a private array's is.
    pub name: String,
    /// That of its deepest access.
    pub loop_depth: u32,
    pub stores: Vec<Instruction>,
    pub reloads: Vec<Instruction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ScratchAccess {
    Store,
    Reload,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct FunctionName {
    pub name: String,
    pub display_name: String,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::VariantArray,
    utoipa::ToSchema,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RegisterFile {
    /// VGPRs and AGPRs, combined as the target does.
    Vector,
    /// SGPRs.
    Scalar,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Instruction {
    /// Its place in `instructions`, from 0.
    pub index: usize,
    /// Its line in the MIR or the assembly. In machine code, its place from 1.
    pub line: u32,
    /// In machine code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// The N of `bb.N`.
    pub block: u32,
    pub loop_depth: u32,
    /// As written, without its debug location, and cut short if it is long.
    pub text: String,
    /// In the innermost inlined function.
    pub source: Option<SourceLine>,
    /// The calls that it was inlined at, innermost first. Assembly does not show them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined_at: Vec<SourceLine>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scratch: Option<ScratchAccess>,
    pub pressure: Pressure,
    /// The pressure in the explanation's register file.
    pub registers: u32,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct LiveValue {
    /// Such as `%12` or `$vgpr4_vgpr5`.
    pub name: String,
    /// The register class, or after allocation, `vgpr`, `agpr` or `sgpr`.
    pub class: String,
    /// Its live 32-bit registers. In a difference, those that the other side has no match for.
    pub registers: u32,
    /// The opcode that defines it.
    pub opcode: Option<String>,
    /// Null for a value that the function is entered with.
    pub definition: Option<Instruction>,
    pub last_use: Option<Instruction>,
    /// It is live in a loop that neither reads nor writes it.
    pub idle_in_loop: bool,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct SourceLinePressure {
    pub source: SourceLine,
    /// The registers of `live` that the line defines.
    pub live: u32,
    /// The highest pressure at one of its instructions, and that instruction's index.
    pub registers: u32,
    pub index: usize,
    pub instructions: u32,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct BlockPressure {
    /// The N of `bb.N`.
    pub block: u32,
    pub loop_depth: u32,
    /// The index of its first instruction.
    pub first: usize,
    pub instructions: usize,
    /// Each bank's highest figure.
    pub pressure: Pressure,
    pub registers: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct PeakMove {
    pub name: String,
    pub from: u32,
    pub to: u32,
}

/// How much of each resource to give up, all together, for more waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Shed {
    pub waves: u32,
    pub total_vgprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
}

/// Occupancy as one resource varies and the others stay.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct OccupancyCurves {
    pub total_vgprs: OccupancyCurve,
    pub sgprs: OccupancyCurve,
    pub lds_bytes: OccupancyCurve,
    pub workgroup_size: OccupancyCurve,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct OccupancyCurve {
    /// The kernel's own amount. Null for a workgroup size that is only known as a range.
    pub amount: Option<u32>,
    pub steps: Vec<Step>,
}

/// The waves for any amount above the step before, and up to this one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(as = OccupancyStep)]
pub struct Step {
    pub up_to: u32,
    pub waves: u32,
}

/// One kernel's peak against that of an earlier version.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct PeakDifference {
    /// The base's entry in its report.
    pub function: FunctionReport,
    /// Its instructions are a binary's, not the MIR's.
    pub of_code: bool,
    /// Null if its instructions cannot be read. The lists are empty unless both peaks are of MIR, or both of binaries.
    pub peak: Option<Instruction>,
    /// Live at the head's peak and not at the base's, largest first.
    pub added: Vec<LiveValue>,
    /// Live at the base's peak and not at the head's, largest first.
    pub removed: Vec<LiveValue>,
}

impl FunctionName {
    pub(super) fn of(function: &FunctionReport) -> Self {
        Self { name: function.name.clone(), display_name: function.display_name.clone() }
    }
}

impl LiveValue {
    pub fn source(&self) -> Option<&SourceLine> {
        self.definition.as_ref()?.source.as_ref()
    }
}
