//! A loop: its instructions, what an iteration costs each unit, and how long its loads are in flight.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Mix, SourceLine};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LoopReport {
    /// 1 for an outermost loop.
    pub depth: u32,
    /// The places of its first and last instructions among the function's, from 0.
    pub first: u32,
    pub last: u32,
    /// With the loops inside it, as are `accesses` and the counts after it.
    pub mix: Mix,
    #[serde(default, skip_serializing_if = "is_default")]
    pub accesses: Accesses,
    /// Reads and writes of the VGPR lanes that hold spilled SGPRs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sgpr_spills: u32,
    /// Between VGPRs and AGPRs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accumulator_copies: u32,
    /// The multiply-adds of its matrix instructions, for the wave.
    #[serde(default, skip_serializing_if = "is_default")]
    pub matrix_operations: u64,
    /// Present for a loop that stands for one instruction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<LoopKind>,
    /// A guess at its part in the run time, where the function's hot loop has 100. Absent if 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub weight: u32,
    /// Absent if it holds over seven levels of loops, or an earlier release stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cycles: Option<Cycles>,
    /// In a hot loop: its first vector instruction that runs below full rate, or else its last instruction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// Absent if it loads nothing from global memory, or is in MIR, which has no waits yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_waits: Option<Waits>,
    /// The same for its reads of LDS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lds_waits: Option<Waits>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoopKind {
    /// It runs an instruction once for each distinct value of a lane's operand.
    Waterfall,
    /// It repeats a compare-and-swap until that succeeds.
    CompareAndSwap,
}

/// One iteration of one wave, along the path with the most matrix and memory work, and of those the quickest.
/// An inner loop counts once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cycles {
    pub units: UnitCycles,
    /// The busiest unit. Its cycles are a floor on the iteration's time.
    pub bound: BusyUnit,
    /// What the path has.
    pub instructions: u32,
    pub matrix_operations: u64,
    /// For a lane: loaded from global memory, or if there are none, read from LDS, or else stored.
    pub bytes: u32,
}

/// The shader clocks for which each unit is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UnitCycles {
    pub matrix: u32,
    pub valu: u32,
    pub lds: u32,
    pub vmem: u32,
    pub salu: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BusyUnit {
    Matrix,
    Valu,
    Lds,
    Vmem,
    Salu,
}

/// How much matrix and VALU work lies between a loop's loads and the waits for them, round the back edge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Waits {
    /// In cycles, as a mean over the bytes, and at most an iteration's.
    pub cover: u32,
    /// The same, of an iteration's work.
    pub cover_percent: u32,
    /// The wait with the least work since its load, if that is next to none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_at: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = InstructionPlace)]
pub struct Place {
    /// Among the function's, from 0.
    pub instruction: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceLine>,
}

/// Memory instructions, other than of scratch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Accesses {
    #[serde(skip_serializing_if = "is_default")]
    pub loads: Widths,
    #[serde(skip_serializing_if = "is_default")]
    pub stores: Widths,
    #[serde(skip_serializing_if = "is_default")]
    pub lds_reads: Widths,
    #[serde(skip_serializing_if = "is_default")]
    pub lds_writes: Widths,
    /// Those that the hardware does in one instruction: any but compare-and-swap.
    #[serde(skip_serializing_if = "is_default")]
    pub atomics: u32,
    /// `flat_*`, whose address may be of any memory.
    #[serde(skip_serializing_if = "is_default")]
    pub flat: u32,
}

/// How many accesses move 1, 2, 4, 8, 12, and 16 or more bytes for a lane. `ds_read2` and `ds_write2` are two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Widths(pub [u32; 6]);

impl Widths {
    pub const BYTES: [u32; 6] = [1, 2, 4, 8, 12, 16];

    #[inline]
    pub fn record(&mut self, count: u8, bytes: u8) {
        let place = match bytes {
            0 | 1 => 0,
            2 | 3 => 1,
            _ => usize::from(bytes / 4 + 1).min(5),
        };
        self.0[place] += u32::from(count);
    }

    pub fn count(self) -> u64 {
        self.0.into_iter().map(u64::from).sum()
    }

    /// What the accesses of this width and more move.
    pub fn bytes_from(self, least: u32) -> u64 {
        let wide = Self::BYTES.into_iter().zip(self.0).filter(|&(bytes, _)| bytes >= least);
        wide.map(|(bytes, count)| u64::from(bytes) * u64::from(count)).sum()
    }
}

/// `2 × 16 and 1 × 4 bytes`.
impl std::fmt::Display for Widths {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let used = Self::BYTES.into_iter().zip(self.0).rev().filter(|&(_, count)| count > 0);
        let parts = Vec::from_iter(used.map(|(bytes, count)| format!("{count} × {bytes}")));
        write!(f, "{} bytes", parts.join(" and "))
    }
}

impl Accesses {
    pub fn by_kind(&self) -> [(&'static str, Widths); 4] {
        [
            ("loads", self.loads),
            ("stores", self.stores),
            ("LDS reads", self.lds_reads),
            ("LDS writes", self.lds_writes),
        ]
    }
}

impl AddAssign for Widths {
    fn add_assign(&mut self, other: Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count += more;
        }
    }
}

impl AddAssign for Accesses {
    fn add_assign(&mut self, other: Self) {
        self.loads += other.loads;
        self.stores += other.stores;
        self.lds_reads += other.lds_reads;
        self.lds_writes += other.lds_writes;
        self.atomics += other.atomics;
        self.flat += other.flat;
    }
}

impl UnitCycles {
    /// Of equals, the first.
    pub fn busiest(self) -> (BusyUnit, u32) {
        let all = [
            (BusyUnit::Matrix, self.matrix),
            (BusyUnit::Valu, self.valu),
            (BusyUnit::Lds, self.lds),
            (BusyUnit::Vmem, self.vmem),
            (BusyUnit::Salu, self.salu),
        ];
        all.into_iter().fold(all[0], |most, each| if each.1 > most.1 { each } else { most })
    }
}

impl Cycles {
    pub fn floor(self) -> u32 {
        self.units.busiest().1
    }
}

impl BusyUnit {
    pub fn label(self) -> &'static str {
        match self {
            Self::Matrix => "the matrix unit",
            Self::Valu => "the VALU",
            Self::Lds => "LDS",
            Self::Vmem => "vector memory",
            Self::Salu => "the SALU",
        }
    }
}

impl Place {
    pub fn at(instruction: u32) -> Self {
        Self { instruction, source: None }
    }

    /// ` at gemm.hip:40`, or nothing.
    pub fn suffix(&self) -> String {
        self.source.as_ref().map_or(String::new(), |source| format!(" at {source}"))
    }
}

impl LoopReport {
    pub const HOTTEST: u32 = 100;

    /// Whether a change to it would show in the run time.
    pub fn is_hot(&self) -> bool {
        self.weight * 5 >= Self::HOTTEST
    }

    /// Adds the instructions of a loop inside it.
    pub fn absorb(&mut self, inner: &Self) {
        self.first = self.first.min(inner.first);
        self.last = self.last.max(inner.last);
        self.mix += inner.mix;
        self.accesses += inner.accesses;
        self.sgpr_spills += inner.sgpr_spills;
        self.accumulator_copies += inner.accumulator_copies;
        self.matrix_operations += inner.matrix_operations;
    }
}
