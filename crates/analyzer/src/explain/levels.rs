//! Where the steps of occupancy lie, and how far a kernel is from the next.

use model::FunctionReport;
use target::{Bounds, Budget, Footprint, MAX_WORKGROUP_SIZE, RegisterCounts, Target, Usage};

use super::{OccupancyCurve, OccupancyCurves, RegisterFile, Shed, Step};

/// How far the kernel's need of VGPRs is past those that it has. `allocated` is the need that its final code shows.
pub fn overflow(function: &FunctionReport, target: Target, allocated: Option<u32>) -> Option<u32> {
    let spills = function.resources.vgpr_spills.filter(|&spills| spills > 0)?;
    let has = function.resources.total_vgprs?;
    let before_allocation =
        function.passes.iter().take_while(|pass| pass.name != "regalloc").last();
    let forecast = before_allocation.map(|pass| RegisterFile::Vector.count(target, pass.pressure));
    // Alignment can make a kernel spill although all would fit. Its slots are then the most that it can lack.
    let slots = function.resources.scratch_bytes.map(|bytes| bytes / 4).filter(|&slots| slots > 0);
    let most = slots.map_or(spills, |slots| slots.min(spills));
    let lacks = match allocated {
        Some(needs) => needs.saturating_sub(has).max(1),
        None => forecast.filter(|&needs| needs > has).map_or(most, |needs| needs - has),
    };
    Some(if allocated.is_some() { lacks.min(most) } else { lacks })
}

pub fn shed(function: &FunctionReport, overflow: Option<u32>) -> Option<Shed> {
    let (level, usage) = (function.occupancy.as_ref()?.next_level?, usage(function)?);
    let above =
        |used: u32, allowed: Option<u32>| allowed.map_or(0, |most| used.saturating_sub(most));
    Some(Shed {
        waves: level.waves?,
        total_vgprs: above(usage.total_vgprs, level.total_vgprs)
            + overflow.filter(|_| level.total_vgprs.is_some()).unwrap_or(0),
        sgprs: above(usage.sgprs, level.sgprs),
        lds_bytes: above(usage.lds_bytes.saturating_add(usage.dynamic_lds_bytes), level.lds_bytes),
    })
}

/// Only those that hold another workgroup. Those of SGPRs include VCC and the other extras, which scalar pressure
/// leaves out.
pub fn thresholds(function: &FunctionReport, target: Target, file: RegisterFile) -> Vec<Step> {
    let mut steps = match file {
        RegisterFile::Vector => {
            steps(target.addressable_total_vgprs(), |vgprs| target.waves_with_vgprs(vgprs))
        }
        RegisterFile::Scalar => steps(target.max_sgprs(1), |sgprs| target.waves_with_sgprs(sgprs)),
    };
    if let Some(Footprint { sizes, .. }) = Footprint::of(function, target.rules) {
        steps.reverse();
        steps.dedup_by(|more, fewer| more.waves < target.next_waves(fewer.waves, sizes));
        steps.reverse();
    }
    steps
}

pub fn function_curves(budget: Budget, function: &FunctionReport) -> Option<OccupancyCurves> {
    usage(function).map(|usage| curves(budget, usage))
}

/// The curves through the figures that a user typed in.
pub fn calculator_curves(query: &target::OccupancyQuery) -> model::Result<OccupancyCurves> {
    let target = query.resolve_target()?;
    let usage = Usage {
        sgprs: query.sgprs.unwrap_or(0),
        total_vgprs: target.total_vgprs(query.vgprs.unwrap_or(0), query.agprs.unwrap_or(0)),
        lds_bytes: query.lds_bytes.unwrap_or(0),
        dynamic_lds_bytes: 0,
        workgroup_size: query.workgroup_size,
    };
    Ok(curves(Budget::new(target, &Default::default(), |_| None), usage))
}

fn usage(function: &FunctionReport) -> Option<Usage> {
    let used = &function.resources;
    Some(Usage {
        sgprs: used.sgprs?,
        total_vgprs: used.total_vgprs?,
        lds_bytes: used.lds_bytes?,
        dynamic_lds_bytes: used.dynamic_lds_bytes.unwrap_or(0),
        workgroup_size: function.occupancy.as_ref()?.workgroup_size,
    })
}

fn curves(mut budget: Budget, usage: Usage) -> OccupancyCurves {
    let target = budget.target;
    // Padding that only mirrors the LDS or the workgroup size would go away with them.
    let unpadded = target.waves_with_workgroups(usage.lds_bytes, budget.workgroup_sizes).max;
    let RegisterCounts { sgprs, vgprs } = budget.padding;
    if target.waves_with_sgprs(sgprs).min(target.waves_with_vgprs(vgprs)) >= unpadded {
        budget.padding = RegisterCounts::default();
    }
    let waves = |usage: Usage| budget.occupancy(&usage).waves;
    // A kernel that is compiled for one size is shown as if it were compiled for each.
    let largest = if budget.required_workgroup_size.is_some() {
        MAX_WORKGROUP_SIZE
    } else {
        budget.workgroup_sizes.max
    };
    let any_size = Budget {
        workgroup_sizes: Bounds { min: 1, max: largest },
        required_workgroup_size: None,
        ..budget
    };
    let sizes = (target.wave_size..=MAX_WORKGROUP_SIZE).step_by(target.wave_size as usize);
    let own = usage.workgroup_size.filter(|&size| waves(usage) == 0 && size <= MAX_WORKGROUP_SIZE);
    let by_size = sizes.map(|up_to| match own {
        Some(size) if size.next_multiple_of(target.wave_size) == up_to => Step { up_to, waves: 0 },
        _ => {
            let size = if up_to - target.wave_size < largest { up_to.min(largest) } else { up_to };
            Step {
                up_to,
                waves: any_size.occupancy(&Usage { workgroup_size: Some(size), ..usage }).waves,
            }
        }
    });
    OccupancyCurves {
        total_vgprs: OccupancyCurve {
            amount: Some(usage.total_vgprs),
            steps: steps(target.addressable_total_vgprs(), |total_vgprs| {
                waves(Usage { total_vgprs, ..usage })
            }),
        },
        sgprs: OccupancyCurve {
            amount: Some(usage.sgprs),
            steps: steps(target.max_sgprs(1).max(usage.sgprs), |sgprs| {
                waves(Usage { sgprs, ..usage })
            }),
        },
        lds_bytes: OccupancyCurve {
            amount: Some(usage.lds_bytes.saturating_add(usage.dynamic_lds_bytes)),
            steps: steps(target.max_lds_bytes(), |lds_bytes| {
                waves(Usage { lds_bytes, dynamic_lds_bytes: 0, ..usage })
            }),
        },
        workgroup_size: OccupancyCurve { amount: usage.workgroup_size, steps: by_size.collect() },
    }
}

/// The steps, from 0 to `most`, of a function that never rises. Each edge is found by bisection.
fn steps(most: u32, waves_with: impl Fn(u32) -> u32) -> Vec<Step> {
    let (mut steps, mut from) = (Vec::new(), 0);
    while from <= most {
        let (waves, mut up_to, mut past) = (waves_with(from), from, most + 1);
        while past - up_to > 1 {
            let middle = up_to.midpoint(past);
            if waves_with(middle) == waves { up_to = middle } else { past = middle }
        }
        steps.push(Step { up_to, waves });
        from = past;
    }
    steps
}
