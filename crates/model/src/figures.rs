//! The table of figures: what each is called, which way is worse, and where a report has it.
//!
//! Reports, comparisons, trends, CSV, budgets and pages all read this file.

use super::{Cycles, FunctionReport, LoopKind};

#[derive(Clone, Copy, Debug)]
pub struct Figure {
    /// As JSON, CSV and SQL spell it.
    pub name: &'static str,
    /// As a sentence has it, with its unit.
    pub label: &'static str,
    /// Over a table's column.
    pub heading: &'static str,
    pub unit: Unit,
    pub more_is_better: bool,
    /// None where the figure is not known.
    pub of: fn(&FunctionReport) -> Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Bytes,
}

macro_rules! figures {
    (|$f:ident| $($(#[$doc:meta])* $id:ident: $name:literal, $label:literal, $heading:literal, $unit:ident, $better:ident, $of:expr;)*) => {
        $($(#[$doc])* pub const $id: Figure = Figure {
            name: $name,
            label: $label,
            heading: $heading,
            unit: Unit::$unit,
            more_is_better: $better,
            of: |$f| $of,
        };)*
    };
}

/// The scratch that a spilled VGPR takes in each lane.
const SPILL_BYTES: u32 = 4;

const MORE: bool = true;
const FEWER: bool = false;

figures! { |f|
    WAVES: "waves", "waves per SIMD", "Waves", Count, MORE, Some(f.occupancy.as_ref()?.waves);
    WAVES_PER_CU: "waves_per_cu", "waves per CU", "Waves/CU", Count, MORE, f.occupancy.as_ref()?.waves_per_cu;
    SGPRS: "sgprs", "SGPRs", "SGPRs", Count, FEWER, f.resources.sgprs;
    ARCH_VGPRS: "vgprs", "VGPRs without AGPRs", "Arch VGPRs", Count, FEWER, f.resources.vgprs;
    AGPRS: "agprs", "AGPRs", "AGPRs", Count, FEWER, f.resources.agprs;
    /// VGPRs and AGPRs as one figure, so that a change to a shared file is counted once.
    VGPRS: "total_vgprs", "VGPRs", "VGPRs", Count, FEWER, f.resources.total_vgprs;
    STATIC_LDS: "lds_bytes", "static LDS bytes", "Static LDS", Bytes, FEWER, f.resources.lds_bytes;
    DYNAMIC_LDS: "dynamic_lds_bytes", "dynamic LDS bytes", "Dynamic LDS", Bytes, FEWER, f.resources.dynamic_lds_bytes;
    /// Static LDS plus as much of the dynamic as is known.
    LDS: "total_lds_bytes", "LDS bytes", "LDS", Bytes, FEWER,
        Some(f.resources.lds_bytes?.saturating_add(f.resources.dynamic_lds_bytes.unwrap_or(0)));
    SCRATCH: "scratch_bytes", "scratch bytes", "Scratch", Bytes, FEWER, f.resources.scratch_bytes;
    SGPR_SPILLS: "sgpr_spills", "SGPR spills", "SGPR spills", Count, FEWER, f.resources.sgpr_spills;
    VGPR_SPILLS: "vgpr_spills", "VGPR spills", "Spills", Count, FEWER, f.resources.vgpr_spills;
    INSTRUCTIONS: "instructions", "instructions", "Instrs", Count, FEWER, f.resources.instructions;
    SGPR_PRESSURE: "sgpr_pressure", "live SGPRs", "Live SGPRs", Count, FEWER, Some(f.pressure?.sgpr);
    VGPR_PRESSURE: "vgpr_pressure", "live VGPRs", "Live VGPRs", Count, FEWER, Some(f.pressure?.vgpr);
    AGPR_PRESSURE: "agpr_pressure", "live AGPRs", "Live AGPRs", Count, FEWER, Some(f.pressure?.agpr);
    LOOPS: "loops", "loops", "Loops", Count, FEWER, Some(f.loops.as_ref()?.len() as u32);
    MATRIX: "matrix_instructions", "matrix instructions", "Matrix", Count, MORE, Some(f.mix.as_ref()?.all.matrix);
    LDS_INSTRUCTIONS: "lds_instructions", "LDS instructions", "LDS instrs", Count, FEWER, Some(f.mix.as_ref()?.all.lds);
    SCRATCH_INSTRUCTIONS: "scratch_instructions", "scratch instructions", "Scratch instrs", Count, FEWER, Some(f.mix.as_ref()?.all.scratch);
    LOADS: "loads", "loads", "Loads", Count, FEWER, Some(f.mix.as_ref()?.all.loads);
    LOAD_BYTES: "load_bytes", "bytes loaded", "Loaded", Bytes, FEWER, Some(f.mix.as_ref()?.all.load_bytes);
    STORES: "stores", "stores", "Stores", Count, FEWER, Some(f.mix.as_ref()?.all.stores);
    STORE_BYTES: "store_bytes", "bytes stored", "Stored", Bytes, FEWER, Some(f.mix.as_ref()?.all.store_bytes);
    LOOP_INSTRUCTIONS: "loop_instructions", "instructions in loops", "In loops", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.instructions);
    LOOP_MATRIX: "loop_matrix", "matrix instructions in loops", "Loop matrix", Count, MORE, Some(f.mix.as_ref()?.in_loops?.matrix);
    LOOP_SCRATCH: "loop_scratch", "scratch instructions in loops", "Loop scratch", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.scratch);
    LOOP_LOADS: "loop_loads", "loads in loops", "Loop loads", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.loads);
    LOOP_LOAD_BYTES: "loop_load_bytes", "bytes loaded in loops", "Loop loaded", Bytes, FEWER, Some(f.mix.as_ref()?.in_loops?.load_bytes);
    STUB: "stub", "stubs", "Stub", Count, FEWER, f.loops.as_ref().map(|_| f.stub.into());
    LOOP_LDS: "loop_lds", "LDS instructions in loops", "Loop LDS", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.lds);
    LOOP_WAITS: "loop_waits", "waits in loops", "Loop waits", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.waits);
    LOOP_BARRIERS: "loop_barriers", "barriers in loops", "Loop barriers", Count, FEWER, Some(f.mix.as_ref()?.in_loops?.barriers);
    LOOP_SGPR_SPILLS: "loop_sgpr_spills", "SGPR spill instructions in loops", "Loop SGPR spills", Count, FEWER, f.in_loops(|it| it.sgpr_spills);
    LOOP_ACCUMULATOR_COPIES: "loop_accumulator_copies", "AGPR moves in loops", "Loop AGPR moves", Count, FEWER, f.in_loops(|it| it.accumulator_copies);
    LOOP_FLAT: "loop_flat", "flat accesses in loops", "Loop flat", Count, FEWER, f.in_loops(|it| it.accesses.flat);
    WATERFALL_LOOPS: "waterfall_loops", "waterfall loops", "Waterfalls", Count, FEWER, f.loops_of_kind(LoopKind::Waterfall);
    ATOMIC_LOOPS: "atomic_loops", "compare-and-swap loops", "Atomic loops", Count, FEWER, f.loops_of_kind(LoopKind::CompareAndSwap);
    LOOP_CYCLES: "loop_cycles", "cycles of the hot loop", "Loop cycles", Count, FEWER, hot_cycles(f, Cycles::floor);
    LOOP_MATRIX_CYCLES: "loop_matrix_cycles", "matrix cycles of the hot loop", "Matrix cycles", Count, FEWER, hot_cycles(f, |it| it.units.matrix);
    LOOP_VALU_CYCLES: "loop_valu_cycles", "VALU cycles of the hot loop", "VALU cycles", Count, FEWER, hot_cycles(f, |it| it.units.valu);
    LOOP_LDS_CYCLES: "loop_lds_cycles", "LDS cycles of the hot loop", "LDS cycles", Count, FEWER, hot_cycles(f, |it| it.units.lds);
    LOOP_VMEM_CYCLES: "loop_vmem_cycles", "vector memory cycles of the hot loop", "Memory cycles", Count, FEWER, hot_cycles(f, |it| it.units.vmem);
    LOOP_SALU_CYCLES: "loop_salu_cycles", "SALU cycles of the hot loop", "SALU cycles", Count, FEWER, hot_cycles(f, |it| it.units.salu);
    LOOP_COVER: "loop_cover_percent", "percent of the hot loop's work with its loads in flight", "Load cover", Count, MORE,
        Some(f.hot_loop()?.load_waits.as_ref()?.cover_percent);
}

/// 0 for a function with no loop.
fn hot_cycles(function: &FunctionReport, of: fn(Cycles) -> u32) -> Option<u32> {
    function.mix?.accesses?;
    function.loops.as_ref()?;
    Some(function.hot_loop().and_then(|hot| hot.cycles).map_or(0, of))
}

/// What a comparison sums and shows. Its CSV has them in this order, so add at the end.
pub const COMPARED: &[Figure] = &[
    WAVES,
    WAVES_PER_CU,
    VGPRS,
    SGPRS,
    LDS,
    VGPR_SPILLS,
    SGPR_SPILLS,
    SCRATCH,
    INSTRUCTIONS,
    LOOP_SCRATCH,
    LOOP_MATRIX,
    LOOP_LOADS,
    LOOP_INSTRUCTIONS,
    LOOP_LDS,
    LOOP_WAITS,
    LOOP_BARRIERS,
    LOOP_CYCLES,
];

/// Those of [`COMPARED`] that unrolling multiplies, so that more or fewer neither help nor hurt.
pub const PER_ITERATION: &[Figure] = COMPARED.split_at(10).1;

/// The columns of the `kernels` table, and so the figures of a trend. Add at the end, with a migration.
pub const STORED: &[Figure] = &[
    WAVES,
    WAVES_PER_CU,
    SGPRS,
    ARCH_VGPRS,
    AGPRS,
    VGPRS,
    STATIC_LDS,
    DYNAMIC_LDS,
    SCRATCH,
    SGPR_SPILLS,
    VGPR_SPILLS,
    INSTRUCTIONS,
    SGPR_PRESSURE,
    VGPR_PRESSURE,
    AGPR_PRESSURE,
    LOOPS,
    MATRIX,
    LDS_INSTRUCTIONS,
    SCRATCH_INSTRUCTIONS,
    LOADS,
    LOAD_BYTES,
    STORES,
    STORE_BYTES,
    LOOP_INSTRUCTIONS,
    LOOP_MATRIX,
    LOOP_SCRATCH,
    LOOP_LOADS,
    LOOP_LOAD_BYTES,
    STUB,
    LOOP_LDS,
    LOOP_WAITS,
    LOOP_BARRIERS,
    LOOP_SGPR_SPILLS,
    LOOP_ACCUMULATOR_COPIES,
    LOOP_FLAT,
    WATERFALL_LOOPS,
    ATOMIC_LOOPS,
    LOOP_CYCLES,
    LOOP_MATRIX_CYCLES,
    LOOP_VALU_CYCLES,
    LOOP_LDS_CYCLES,
    LOOP_VMEM_CYCLES,
    LOOP_SALU_CYCLES,
    LOOP_COVER,
];

/// Those of [`STORED`] that come from the instruction mix, which older results lack.
pub const OF_THE_MIX: &[Figure] = STORED.split_at(15).1;

/// What a policy's budget can bound, each with its key there.
pub const BUDGETED: &[(&str, Figure)] = &[
    ("min_waves", WAVES),
    ("max_vgprs", VGPRS),
    ("max_vgpr_spills", VGPR_SPILLS),
    ("max_scratch_bytes", SCRATCH),
    ("max_lds_bytes", LDS),
    ("max_scratch_instructions", SCRATCH_INSTRUCTIONS),
    ("max_loop_instructions", LOOP_INSTRUCTIONS),
    ("max_loop_scratch", LOOP_SCRATCH),
    ("min_loop_matrix", LOOP_MATRIX),
    ("max_sgpr_spills", SGPR_SPILLS),
    ("max_loop_sgpr_spills", LOOP_SGPR_SPILLS),
    ("max_loop_cycles", LOOP_CYCLES),
    ("min_loop_cover_percent", LOOP_COVER),
    ("max_waterfall_loops", WATERFALL_LOOPS),
    ("max_atomic_loops", ATOMIC_LOOPS),
];

impl Figure {
    /// The figure before and after, if both are known.
    pub fn both(&self, base: &FunctionReport, head: &FunctionReport) -> Option<(u32, u32)> {
        (self.of)(base).zip((self.of)(head))
    }

    /// The least and the most that the figure is likely to be. They differ only in a forecast.
    pub fn range(&self, function: &FunctionReport) -> Option<[u32; 2]> {
        let value = (self.of)(function)?;
        let Some(range) = function.range else { return Some([value; 2]) };
        Some(match *self {
            figure if figure == WAVES => range.waves,
            figure if figure == VGPRS => range.total_vgprs,
            figure if figure == VGPR_SPILLS => range.vgpr_spills,
            figure if figure == SCRATCH => {
                let bytes = |spills: u32| spills.saturating_mul(SPILL_BYTES);
                let own = bytes(function.resources.vgpr_spills.unwrap_or(0));
                let [low, high] = range.vgpr_spills.map(bytes);
                // Slots are shared and aligned, so with no spill left, none of the scratch may be.
                let least = if low == 0 && own > 0 {
                    0
                } else {
                    value.saturating_sub(own.saturating_sub(low))
                };
                [least, value.saturating_add(high.saturating_sub(own))]
            }
            _ => [value; 2],
        })
    }

    /// Whether its range leaves open how many waves the function has, or whether it spills.
    pub fn spans_levels(&self, function: &FunctionReport) -> bool {
        function.range.is_some_and(|range| match *self {
            figure if figure == VGPR_SPILLS => {
                range.vgpr_spills[0] == 0 && range.vgpr_spills[1] > 0
            }
            figure => [WAVES, VGPRS].contains(&figure) && range.waves[0] < range.waves[1],
        })
    }

    /// `8`, `?` if unknown, `≥40` for a floor, or `4 (3–4)` for a forecast that spans two levels.
    pub fn text(&self, function: &FunctionReport) -> String {
        let Some(value) = (self.of)(function) else { return "?".to_owned() };
        let bound = match function.lower_bound {
            true if [WAVES, WAVES_PER_CU].contains(self) => "≤",
            true if [SGPRS, ARCH_VGPRS, AGPRS, VGPRS, SCRATCH].contains(self) => "≥",
            _ => "",
        };
        match self.range(function) {
            Some([low, high]) if self.spans_levels(function) => {
                format!("{bound}{value} ({low}–{high})")
            }
            _ if *self == LDS && function.resources.dynamic_lds_bytes.is_none() => {
                format!("{value} + ?")
            }
            _ => format!("{bound}{value}"),
        }
    }

    pub fn is_worse<T: Ord>(&self, value: T, than: T) -> bool {
        if self.more_is_better { value < than } else { value > than }
    }
}

impl PartialEq for Figure {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
