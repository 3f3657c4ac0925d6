use model::{Occupancy, Rules};

use super::processor::PROCESSORS;
use super::*;

fn target(id: &str) -> Target {
    Target::from_id(id, Os::Hsa, Rules::Current).unwrap()
}

/// Every processor in every mode that bears on occupancy.
fn all_targets(rules: Rules) -> Vec<Target> {
    let mut targets = Vec::new();
    for processor in PROCESSORS {
        for &wave_size in processor.wave_sizes() {
            for (os, cu_mode) in [(Os::Hsa, false), (Os::None, true)] {
                let mut target = Target { wave_size, ..Target::new(processor, os, rules) };
                target.set_feature("cumode", cu_mode);
                targets.push(target);
            }
        }
    }
    targets
}

/// `flags` is a target, then the calculator's flags.
fn calculate(flags: &str) -> model::Result<Occupancy> {
    let mut flags = flags.split(" --");
    let mut query = serde_json::json!({"target": flags.next()});
    for flag in flags {
        let (name, value) = flag.split_once([' ', '=']).unwrap_or((flag, "true"));
        query[name.replace('-', "_")] = serde_json::from_str(value).unwrap_or(value.into());
    }
    calculate_occupancy(&serde_json::from_value(query).unwrap())
}

fn occupancy(flags: &str) -> Occupancy {
    calculate(flags).unwrap()
}

fn budget(id: &str, lds_bytes: u32, attributes: &[(&str, &'static str)]) -> Budget {
    let facts =
        FunctionFacts { calling_convention: "amdgpu_kernel", lds_bytes, ..Default::default() };
    Budget::new(target(id), &facts, |name| {
        let found = attributes.iter().find(|(key, _)| name.strip_prefix("amdgpu-") == Some(key));
        found.map(|&(_, value)| value)
    })
}

#[test]
fn sgpr_occupancy_is_the_exact_inverse_of_the_budget() {
    for target in all_targets(Rules::Current) {
        for waves in 1..=target.max_waves() {
            for sgprs in 1..=target.max_sgprs(1) {
                let fits = sgprs <= target.max_sgprs(waves);
                assert_eq!(target.waves_with_sgprs(sgprs) >= waves, fits, "{target:?} {sgprs}");
            }
            let fewest = target.min_sgprs(waves);
            if fewest > 0 && fewest < target.addressable_sgprs() {
                assert!(target.waves_with_sgprs(fewest) <= waves, "{target:?} {waves}");
                assert!(target.waves_with_sgprs(fewest - 1) > waves, "{target:?} {waves}");
            }
        }
    }
}

#[test]
fn vgpr_occupancy_is_the_exact_inverse_of_the_budget() {
    for target in all_targets(Rules::Current) {
        for waves in 1..=target.max_waves() {
            for vgprs in 1..=target.addressable_total_vgprs() {
                let fits = vgprs <= target.max_vgprs(waves);
                assert_eq!(target.waves_with_vgprs(vgprs) >= waves, fits, "{target:?} {vgprs}");
            }
        }
    }
}

#[test]
fn the_rule_sets_put_the_sgpr_cliffs_in_different_places() {
    let waves = |rules, os| {
        let target = Target::from_id("gfx900", os, rules).unwrap();
        [64, 65, 80, 81, 89, 97, 101].map(|sgprs| target.waves_with_sgprs(sgprs))
    };
    assert_eq!(waves(Rules::Llvm22, Os::Hsa), [10, 10, 10, 9, 8, 8, 7]);
    assert_eq!(waves(Rules::Current, Os::None), [10, 10, 10, 8, 8, 7, 7]);
    assert_eq!(waves(Rules::Current, Os::Hsa), [10, 8, 8, 7, 7, 6, 6]);
}

#[test]
fn the_next_level_and_the_headroom_are_tight() {
    let mut random = fastrand::Rng::with_seed(7);
    for target in [Rules::Current, Rules::Llvm22].into_iter().flat_map(all_targets) {
        let budget = Budget::new(target, &FunctionFacts::default(), |_| None);
        let waves = |usage: Usage| budget.occupancy(&usage).waves;
        let workgroups = |usage: Usage| budget.occupancy(&usage).workgroups_per_cu;
        for _ in 0..40 {
            let usage = Usage {
                sgprs: random.u32(1..=96),
                total_vgprs: random.u32(1..=256) >> random.u32(0..3),
                dynamic_lds_bytes: random.u32(0..80_000) >> random.u32(0..8),
                workgroup_size: Some(random.u32(1..=16) * 64),
                lds_bytes: 0,
            };
            let found = budget.occupancy(&usage);
            let context = format!("{target:?} {usage:?} {found:?}");
            assert!(!found.limited_by.is_empty(), "{context}");
            if let Some(level) = found.next_level {
                let lowered = Usage {
                    sgprs: level.sgprs.unwrap_or(usage.sgprs),
                    total_vgprs: level.total_vgprs.unwrap_or(usage.total_vgprs),
                    dynamic_lds_bytes: level.lds_bytes.unwrap_or(usage.dynamic_lds_bytes),
                    ..usage
                };
                assert_eq!(Some(waves(lowered)), level.waves, "{context}");
                assert!(waves(lowered) > found.waves, "{context}");
                assert!(workgroups(lowered) > found.workgroups_per_cu, "{context}");
            }
            let Some(room) = found.headroom else { continue };
            let with_lds = |lds_bytes| {
                let dynamic_lds_bytes = usage.dynamic_lds_bytes + lds_bytes;
                workgroups(Usage { dynamic_lds_bytes, ..usage })
            };
            let held = found.workgroups_per_cu;
            assert_eq!(with_lds(room.lds_bytes.unwrap()), held, "{context}");
            assert!(with_lds(room.lds_bytes.unwrap() + 1) < held, "{context}");
            let total_vgprs = usage.total_vgprs + room.total_vgprs.unwrap();
            assert_eq!(workgroups(Usage { total_vgprs, ..usage }), held, "{context}");
            if total_vgprs < target.addressable_total_vgprs() {
                let over = Usage { total_vgprs: total_vgprs + 1, ..usage };
                assert!(workgroups(over) < held, "{context}");
            }
        }
    }
}

#[test]
fn a_launch_bound_sets_the_steps_of_the_levels() {
    let next = |bound| {
        let budget = budget("gfx942", 0, &[("flat-work-group-size", bound)]);
        let level = budget.occupancy(&Usage { total_vgprs: 128, ..Usage::default() }).next_level;
        level.and_then(|level| level.waves.zip(level.total_vgprs))
    };
    assert_eq!(["1,256", "1,512", "1024,1024"].map(next), [(5, 96), (6, 80), (8, 64)].map(Some));
}

#[test]
fn the_trap_handler_takes_sixteen_sgprs() {
    let found = occupancy("gfx942 --sgprs 92");
    assert_eq!((found.waves, found.limited_by), (7, vec!["sgpr".to_owned()]));
    assert_eq!(occupancy("gfx942 --sgprs 92 --trap-handler false").waves, 8);
}

#[test]
fn rdna_has_no_sgpr_limit() {
    assert_eq!(occupancy("gfx1100 --sgprs 66").waves, 16);
}

#[test]
fn agprs_share_the_file_from_gfx90a_on() {
    assert_eq!(target("gfx942").total_vgprs(5, 128), 136);
    assert_eq!(occupancy("gfx942 --vgprs 5 --agprs 128").waves, 3);
    assert_eq!(target("gfx942").total_vgprs(256, 29), 285);
    assert_eq!(target("gfx908").total_vgprs(256, 29), 256);
}

#[test]
fn only_whole_workgroups_run() {
    let found = occupancy("gfx942 --workgroup-size 320");
    assert_eq!((found.waves, found.workgroups_per_cu, found.waves_per_cu), (8, Some(6), Some(30)));
}

#[test]
fn lds_comes_in_granules() {
    let flags = "gfx950 --lds-bytes 13000 --workgroup-size 64";
    assert_eq!(occupancy(flags).workgroups_per_cu, Some(11));
    assert_eq!(occupancy(&format!("{flags} --rules llvm-22")).workgroups_per_cu, Some(12));
}

#[test]
fn a_wgp_pools_the_lds_of_two_cus() {
    let flags = "gfx1100 --wave-size 32 --lds-bytes 40960 --workgroup-size 256";
    assert_eq!(occupancy(flags).waves, 6);
    assert_eq!(occupancy(&format!("{flags} --cu-mode")).waves, 4);
}

#[test]
fn lds_set_at_launch_counts() {
    let budget = budget("gfx942", 0, &[("flat-work-group-size", "1,256")]);
    let compiled = Usage { total_vgprs: 64, ..Usage::default() };
    let launched = Usage { dynamic_lds_bytes: 32768, workgroup_size: Some(256), ..compiled };
    assert_eq!((budget.occupancy(&compiled).waves, budget.occupancy(&launched).waves), (8, 2));
}

#[test]
fn a_range_of_workgroup_sizes_has_two_ends() {
    let budget = budget("gfx900", 16384, &[("flat-work-group-size", "64,256")]);
    let found = budget.occupancy(&Usage { lds_bytes: 16384, ..Usage::default() });
    assert_eq!((found.min_waves, found.waves, found.waves_per_cu), (1, 4, None));
}

#[test]
fn every_limit_is_named_with_the_way_out() {
    let found = occupancy("gfx942 --vgprs 202 --sgprs 42 --lds-bytes 32768 --workgroup-size 256");
    let expected = serde_json::json!({
        "waves": 2, "min_waves": 2, "hardware_waves": 8, "workgroup_size": 256,
        "workgroups_per_cu": 2, "waves_per_cu": 8, "limited_by": ["vgpr", "lds"],
        "register_waves": 2, "workgroup_sizes": [256, 256],
        "next_level": {"waves": 3, "total_vgprs": 168, "lds_bytes": 21504},
        "headroom": {"total_vgprs": 54, "lds_bytes": 0},
    });
    assert_eq!(serde_json::json!(found), expected);
    assert_eq!(occupancy("gfx900 --workgroup-size 1024").limited_by, ["workgroup-size"]);
}

#[test]
fn a_kernel_that_does_not_fit_cannot_launch() {
    for (flags, cause) in [
        ("gfx942 --lds-bytes 65537", "lds"),
        ("gfx1100 --lds-bytes 65537", "lds"),
        ("gfx942 --vgprs 129 --workgroup-size 1024", "vgpr"),
    ] {
        let found = occupancy(flags);
        assert_eq!((found.waves, found.limited_by), (0, vec![cause.to_owned()]), "{flags}");
        assert!(found.next_level.is_some(), "{flags}");
    }
    let too_large = Usage { workgroup_size: Some(512), ..Usage::default() };
    let found = budget("gfx942", 0, &[("flat-work-group-size", "1,256")]).occupancy(&too_large);
    assert_eq!((found.waves, found.waves_per_cu), (0, Some(0)));
}

#[test]
fn impossible_figures_are_refused() {
    for (flags, message) in [
        ("gfx900 --agprs 4", "has no AGPRs"),
        ("gfx900 --vgprs 257", "at most 256 VGPRs"),
        ("gfx942 --wave-size 32", "wave size of 64"),
        ("gfx942 --workgroup-size 0", "1 to 1024"),
        ("gfx943", "unknown target 'gfx943'"),
        ("gfx90a:xnak-", "'xnak-'"),
        ("gfx1100 --features +wavefrontsize46", "did you mean"),
        ("gfx1100 --features cumode", "needs a + or -"),
    ] {
        let error = calculate(flags).unwrap_err();
        assert!(error.message.contains(message), "{flags}: {error}");
    }
}

#[test]
fn waves_per_eu_pads_the_registers() {
    let small = Usage { sgprs: 8, total_vgprs: 2, ..Usage::default() };
    let with =
        |id, waves| budget(id, 0, &[("flat-work-group-size", "1,256"), ("waves-per-eu", waves)]);
    assert_eq!(with("gfx942", "2,2").padding.vgprs, 169);
    let found = with("gfx942", "2,2").occupancy(&small);
    assert_eq!((found.waves, found.next_level), (2, None));
    assert_eq!(found.limited_by, ["waves-per-eu"]);
    assert_eq!(with("gfx900", "2,3").occupancy(&small).waves, 3);
    assert_eq!(with("gfx1100", "2,3").occupancy(&small).waves, 5);
    assert_eq!(with("gfx942", "2,9").occupancy(&small).waves, 8);
}

#[test]
fn limits_follow_the_functions_own_lds() {
    let with = |lds| budget("gfx90a", lds, &[("flat-work-group-size", "64,64")]);
    let (small, large) = (with(64), with(65536));
    assert_eq!((small.starting_occupancy, large.starting_occupancy), (8, 1));
    assert_eq!(small.pressure_limit, RegisterCounts { sgprs: 80, vgprs: 64 });
    assert_eq!(small.critical_limit, RegisterCounts { sgprs: 77, vgprs: 61 });
    assert_eq!(large.critical_limit.vgprs, 253);
}

#[test]
fn attributes_shape_the_register_budget() {
    let vector = |id, attributes: &[_]| {
        let budget = budget(id, 0, attributes);
        (budget.vgprs, budget.agprs)
    };
    assert_eq!(vector("gfx942", &[]), (64, 64));
    assert_eq!(vector("gfx942", &[("agpr-alloc", "0")]), (128, 0));
    assert_eq!(vector("gfx942", &[("agpr-alloc", "5,8")]), (120, 8));
    assert_eq!(
        vector("gfx942", &[("agpr-alloc", "0"), ("flat-work-group-size", "1,64")]),
        (256, 256)
    );
    assert_eq!(vector("gfx942", &[("agpr-alloc", "0"), ("num-vgpr", "40")]), (80, 0));
    assert_eq!(vector("gfx908", &[]), (64, 64));
    assert_eq!(vector("gfx900", &[("num-vgpr", "4294967295")]), (64, 0));
    assert_eq!(vector("gfx1200", &[("dynamic-vgpr-block-size", "16")]), (128, 0));

    let sgprs = |id, attributes: &[_]| budget(id, 0, attributes).sgprs;
    assert_eq!(
        ["gfx600", "tonga", "gfx942", "gfx1100"].map(|id| sgprs(id, &[])),
        [102, 94, 102, 106]
    );
    assert_eq!(sgprs("gfx900", &[("num-sgpr", "40")]), 36);
    assert_eq!(sgprs("gfx900:xnack-", &[("num-sgpr", "40")]), 38);
}

#[test]
fn the_request_beats_the_function_beats_the_triple_beats_a_comment() {
    let mut sources = TargetSources {
        requested: Some("fiji"),
        cpu: Some("gfx906"),
        triple: Some("amdgpu9.0a-amd-amdpal"),
        comments: "# A test.\n# RUN: llc -mcpu=gfx1100 -mattr='+wavefrontsize64' %s\n",
        ..TargetSources::default()
    };
    assert_eq!(sources.resolve().unwrap().name(), "gfx803");
    sources.requested = None;
    assert_eq!(sources.resolve().unwrap().name(), "gfx906");
    sources.cpu = None;
    assert_eq!(sources.resolve().map(|t| (t.name(), t.trap_handler)), Ok(("gfx90a", false)));
    sources.triple = Some("amdgcn-amd-amdhsa");
    assert_eq!(sources.resolve().map(|t| (t.name(), t.wave_size)), Ok(("gfx1100", 64)));
    sources.requested_features = Some(" wavefrontsize32,+cumode,+dpp");
    assert_eq!(sources.resolve().map(|t| (t.wave_size, t.cu_mode)), Ok((32, true)));
    sources.comments = "";
    assert!(sources.resolve().unwrap_err().message.contains("--target"));
    sources.triple = Some("x86_64-unknown-linux-gnu");
    assert!(sources.resolve().unwrap_err().message.contains("not for an AMD GPU"));
}

#[test]
fn a_triple_names_a_chip_or_a_family() {
    let names = ["8.03", "10.30", "10.3", "10", "9.5", "9", "8", "12.5", "13.10"]
        .map(|version| Processor::with_version(version).unwrap().name);
    let expected = "gfx803 gfx1030 gfx10-3-generic gfx10-1-generic gfx9-4-generic gfx9-generic \
                    gfx801 gfx12-5-generic gfx1310";
    assert_eq!(names.join(" "), expected);
}
