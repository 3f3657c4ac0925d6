//! What gives a kernel more waves with the registers that it has: less LDS, or another workgroup size or mode.

use model::{AdviceOption, Change, FunctionReport, Rules, figures};
use target::{Bounds, Footprint, Target};

use super::wording::{self, Language};

pub fn options(kernel: &FunctionReport, rules: Rules, language: Language) -> Vec<AdviceOption> {
    let is_whole =
        !kernel.lower_bound && !kernel.stub && kernel.resources.dynamic_lds_bytes.is_some();
    let Some((footprint, occupancy)) =
        Footprint::of(kernel, rules).zip(kernel.occupancy.as_ref()).filter(|_| is_whole)
    else {
        return Vec::new();
    };
    // Each must hold even at the worse end of a forecast's range.
    let [worst, _] = footprint.extremes(kernel);
    let (target, sizes, waves) = (footprint.target, footprint.sizes, occupancy.waves);
    let worded = |change, waves| AdviceOption {
        waves: Some(waves),
        attribute: None,
        ..wording::option(change, language).with_figures_of(kernel)
    };
    let helps = |after: Footprint| {
        // A WGP has twice the SIMDs of a CU, so its workgroups can split a wave count that a CU's cannot.
        let whole = |side: Footprint| side.waves_per_cu(sizes.max) * 4 / side.target.simds_per_cu();
        after.waves(sizes) > waves && (sizes.min < sizes.max || whole(after) > whole(footprint))
    };
    let mut options = Vec::new();

    if let Some(level) = occupancy.next_level.filter(|level| level.sgprs.is_none())
        && let Some((bytes, [_, most])) = level.lds_bytes.zip(figures::VGPRS.range(kernel))
    {
        // The compiler pads the registers to the waves that LDS allows, so it would pad them less.
        let register_waves = target.waves_with_vgprs(most).min(level.waves.unwrap_or(0));
        let gets = Footprint { lds_bytes: bytes, register_waves, ..worst }.waves(sizes);
        options.extend(
            (gets >= target.next_waves(waves, sizes))
                .then(|| worded(Change::LdsBytes(bytes), gets)),
        );
    }

    // Triton compiles a kernel for one size.
    if let Some((size, [min, max])) = occupancy
        .workgroup_size
        .zip(occupancy.workgroup_sizes)
        .filter(|_| language != Language::Triton)
    {
        let packs_better = |&other: &u32| {
            worst.waves(Bounds::exactly(other)) > waves
                && worst.waves_per_cu(other) > footprint.waves_per_cu(size)
        };
        let others = (min..=max)
            .filter(|other| other.is_power_of_two() && *other >= target.wave_size)
            .filter(packs_better);
        options.extend(others.min_by_key(|other| other.abs_diff(size)).map(|other| {
            let costs = vec!["the kernel must work at that size with no more LDS".to_owned()];
            let source = format!("launch it with {other} work-items in a workgroup");
            AdviceOption {
                costs,
                source,
                ..worded(Change::WorkgroupSize(other), worst.waves(Bounds::exactly(other)))
            }
        }));
    }

    if target.processor.has_wgp_mode()
        && (figures::LDS.of)(kernel) <= Some(Target { cu_mode: true, ..target }.max_lds_bytes())
    {
        let after = Footprint { target: Target { cu_mode: !target.cu_mode, ..target }, ..worst };
        let change = Change::CuMode(!target.cu_mode);
        options.extend(helps(after).then(|| worded(change, after.waves(sizes))));
    }

    // Twice the waves of half the width are no gain, so more work-items have to be in flight too.
    let uses_matrices = kernel.mix.is_none_or(|mix| mix.all.matrix > 0);
    if target.processor.has_wgp_mode()
        && target.wave_size == 64
        && !uses_matrices
        && let Some([_, most]) = figures::VGPRS.range(kernel)
    {
        let narrow = Target { wave_size: 32, ..target };
        let gets = narrow
            .waves_with_workgroups((figures::LDS.of)(kernel).unwrap_or(0), sizes)
            .max
            .min(narrow.waves_with_vgprs(most));
        options.extend(
            (gets >= narrow.next_waves(2 * waves, sizes))
                .then(|| worded(Change::WaveSize(32), gets)),
        );
    }
    options
}
