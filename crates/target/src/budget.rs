//! What the compiler allows one function, from that function's own attributes and LDS.

use super::{Bounds, Family, Generation, MAX_WORKGROUP_SIZE, Target};

/// The scheduler stays this far below each limit, as its pressure estimates are inexact.
const SCHEDULER_MARGIN: u32 = 3;
const ADDRESSABLE_AGPRS: u32 = 256;

/// The facts about a function that are not string attributes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionFacts<'a> {
    /// As LLVM IR spells it, such as `amdgpu_kernel` or `amdgpu_ps`; empty for a plain function.
    pub calling_convention: &'a str,
    /// Static LDS.
    pub lds_bytes: u32,
    /// The product of `reqd_work_group_size`.
    pub required_workgroup_size: Option<u32>,
    /// User and system SGPRs that arrive holding a value.
    pub preloaded_sgprs: u32,
    /// SGPRs set aside for the scratch descriptor, the stack and frame pointers and the like.
    pub fixed_sgprs: u32,
    /// The function has a `flatScratchInit` argument.
    pub uses_flat_scratch: bool,
}

/// A figure for each of the two register files that bound occupancy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterCounts {
    pub sgprs: u32,
    pub vgprs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The function's target, with its dynamic VGPR block size.
    pub target: Target,
    pub workgroup_sizes: Bounds,
    pub required_workgroup_size: Option<u32>,
    pub waves_per_eu: Bounds,
    /// The occupancy that the scheduler sets out to keep.
    pub starting_occupancy: u32,
    /// The allocator may use `s0` up to this count, but for the function's fixed SGPRs.
    pub sgprs: u32,
    /// On gfx908 the last of these is set aside for copies between AGPRs.
    pub vgprs: u32,
    pub agprs: u32,
    /// The bound on VGPRs and AGPRs combined.
    pub total_vgprs: u32,
    /// The pressure-set limits. The VGPRs' holds for AGPRs too.
    pub pressure_limit: RegisterCounts,
    /// Past these the scheduler expects spills.
    pub excess_limit: RegisterCounts,
    /// Past these the scheduler expects to lose its starting occupancy.
    pub critical_limit: RegisterCounts,
    /// A kernel reserves at least this many, which holds it to its most waves per EU.
    pub padding: RegisterCounts,
}

impl Budget {
    /// `attribute` looks up the function's string attributes. As in LLVM, a request that is
    /// malformed or cannot be met is dropped.
    pub fn new<'a>(
        mut target: Target,
        facts: &FunctionFacts<'_>,
        attribute: impl Fn(&str) -> Option<&'a str>,
    ) -> Self {
        let pair = |name: &str| attribute(name).and_then(parse_pair);
        let number = |name: &str| pair(name).map(|(first, _)| first).filter(|&first| first > 0);
        target.dynamic_vgpr_block = number("amdgpu-dynamic-vgpr-block-size")
            .filter(|block| matches!(block, 16 | 32) && target.generation() >= Generation::Gfx12);

        let sizes = workgroup_sizes(target, facts, pair("amdgpu-flat-work-group-size"));
        let declared_lds = number("amdgpu-lds-size").unwrap_or(0);
        let waves_per_eu = waves_per_eu(target, sizes, declared_lds, pair("amdgpu-waves-per-eu"));
        let with_lds = target.waves_with_workgroups(facts.lds_bytes, sizes);
        let starting_occupancy = with_lds.max.min(waves_per_eu.max);

        let sgprs = sgpr_budget(target, facts, waves_per_eu, number("amdgpu-num-sgpr"));
        let total_vgprs = vgpr_budget(target, waves_per_eu, number("amdgpu-num-vgpr"));
        let (vgprs, agprs) = split_vector_budget(target, total_vgprs, pair("amdgpu-agpr-alloc"));

        let free_sgprs = sgprs.saturating_sub(facts.fixed_sgprs);
        let free_vgprs = vgprs.saturating_sub((target.family() == Family::Gfx908).into());
        let with_margin = |sgprs: u32, vgprs: u32| RegisterCounts {
            sgprs: sgprs.saturating_sub(SCHEDULER_MARGIN),
            vgprs: vgprs.saturating_sub(SCHEDULER_MARGIN),
        };
        Self {
            target,
            workgroup_sizes: sizes,
            required_workgroup_size: facts.required_workgroup_size,
            waves_per_eu,
            starting_occupancy,
            sgprs,
            vgprs,
            agprs,
            total_vgprs,
            pressure_limit: RegisterCounts {
                sgprs: target.max_addressable_sgprs(with_lds.min).min(sgprs),
                vgprs: target.max_vgprs(with_lds.min).min(total_vgprs),
            },
            excess_limit: with_margin(free_sgprs, free_vgprs),
            critical_limit: with_margin(
                target.max_addressable_sgprs(starting_occupancy).min(free_sgprs),
                target.max_vgprs(starting_occupancy).min(free_vgprs),
            ),
            padding: RegisterCounts {
                sgprs: target.min_sgprs(waves_per_eu.max),
                vgprs: target.min_vgprs(waves_per_eu.max),
            },
        }
    }
}

/// `"a"` or `"a,b"`.
fn parse_pair(text: &str) -> Option<(u32, Option<u32>)> {
    let (first, second) = text.split_once(',').map_or((text, None), |(a, b)| (a, Some(b)));
    let parse = |number: &str| number.trim().parse::<u32>();
    Some((parse(first).ok()?, second.map(parse).transpose().ok()?))
}

fn workgroup_sizes(
    target: Target,
    facts: &FunctionFacts<'_>,
    requested: Option<(u32, Option<u32>)>,
) -> Bounds {
    let stage = facts.calling_convention.strip_prefix("amdgpu_");
    match (requested, stage) {
        (Some((min, Some(max))), _) if 1 <= min && min <= max && max <= MAX_WORKGROUP_SIZE => {
            Bounds { min, max }
        }
        (_, Some("vs" | "ls" | "hs" | "es" | "gs" | "ps")) => {
            Bounds { min: 1, max: target.wave_size }
        }
        _ => Bounds { min: 1, max: MAX_WORKGROUP_SIZE },
    }
}

fn waves_per_eu(
    target: Target,
    sizes: Bounds,
    lds_bytes: u32,
    requested: Option<(u32, Option<u32>)>,
) -> Bounds {
    let most = target.waves_with_workgroups(lds_bytes, sizes).max;
    let one_workgroup = target.waves_per_workgroup(sizes.max).div_ceil(target.simds_per_cu());
    let possible = Bounds { min: one_workgroup.min(most), max: most };
    match requested.map(|(min, max)| (min, max.unwrap_or(target.max_waves()))) {
        Some((min, max)) if possible.contains(min) && min <= max && max <= target.max_waves() => {
            Bounds { min, max: max.min(most) }
        }
        _ => possible,
    }
}

fn sgpr_budget(
    target: Target,
    facts: &FunctionFacts<'_>,
    waves: Bounds,
    requested: Option<u32>,
) -> u32 {
    let extras = target.extra_sgprs(true, facts.uses_flat_scratch);
    let possible = Bounds { min: target.min_sgprs(waves.max), max: target.max_sgprs(waves.min) };
    let total = if target.processor.has_sgpr_init_bug() {
        target.addressable_sgprs()
    } else {
        requested
            .filter(|&count| count > extras)
            .map(|count| count.max(facts.preloaded_sgprs))
            .filter(|&count| possible.contains(count))
            .unwrap_or(possible.max)
    };
    (total - extras).min(target.max_addressable_sgprs(waves.min))
}

fn vgpr_budget(target: Target, waves: Bounds, requested: Option<u32>) -> u32 {
    let most = target.max_vgprs(waves.min);
    let banks = if target.has_shared_vgpr_file() { 2 } else { 1 };
    requested.map_or(most, |count| {
        count.saturating_mul(banks).max(target.min_vgprs(waves.max)).min(most)
    })
}

/// The VGPRs and the AGPRs within a combined budget.
fn split_vector_budget(
    target: Target,
    total: u32,
    agpr_alloc: Option<(u32, Option<u32>)>,
) -> (u32, u32) {
    if !target.has_shared_vgpr_file() {
        return (total, if target.has_matrix_instructions() { total } else { 0 });
    }
    let (least, most) = agpr_alloc.map_or((total / 2, total / 2), |(least, most)| {
        (least.min(ADDRESSABLE_AGPRS).next_multiple_of(4), most.unwrap_or(u32::MAX))
    });
    let most = most.max(least).min(total);
    let vgprs = (total - least.min(most)).min(target.addressable_vgprs());
    (vgprs, (total - vgprs).min(most))
}
