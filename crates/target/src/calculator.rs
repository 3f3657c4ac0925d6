//! Occupancy from figures that a user types in, and the list of targets to choose from.

use model::text::count;
use model::{Error, Occupancy, Result, Rules};
use serde::{Deserialize, Serialize};

use super::occupancy::Dispatch;
use super::processor::PROCESSORS;
use super::resolve::{FEATURES, features};
use super::{Bounds, MAX_WORKGROUP_SIZE, Os, Target, TargetSources, Usage};

#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct OccupancyQuery {
    /// The processor, such as gfx942, fiji or gfx90a:xnack-.
    pub target: String,
    /// Target features, such as +wavefrontsize64 or -trap-handler.
    pub features: Option<String>,
    /// 32 or 64. By default, the compiler's choice for the processor.
    pub wave_size: Option<u32>,
    /// On RDNA, confine workgroups to one CU rather than a WGP.
    pub cu_mode: Option<bool>,
    /// Whether a trap handler takes its 16 SGPRs. By default it does, as under amdhsa.
    pub trap_handler: Option<bool>,
    /// VGPRs, without the AGPRs.
    pub vgprs: Option<u32>,
    /// AGPRs, on processors with matrix instructions.
    pub agprs: Option<u32>,
    /// SGPRs, with VCC and the other extras.
    pub sgprs: Option<u32>,
    /// A workgroup's LDS, static and dynamic together.
    pub lds_bytes: Option<u32>,
    /// Work-items in a workgroup. By default, any number from 1 to 1024.
    pub workgroup_size: Option<u32>,
    /// Which LLVM's rules to follow. By default, current.
    pub rules: Option<Rules>,
}

impl OccupancyQuery {
    pub fn resolve_target(&self) -> Result<Target> {
        if self.target.trim().is_empty() {
            return Err(Error::bad_option("the target is empty: name a processor, such as gfx942"));
        }
        let sources = TargetSources {
            requested: Some(&self.target),
            requested_features: self.features.as_deref(),
            rules: self.rules.unwrap_or_default(),
            ..TargetSources::default()
        };
        let mut target = sources.resolve()?;
        // A file has all of LLVM's features. One that is typed here is meant to change the answer.
        let mut requested = features(self.features.as_deref().unwrap_or_default()).flatten();
        if let Some((name, _)) = requested.find(|(name, _)| !FEATURES.contains(name)) {
            return Err(Error::bad_option(format!(
                "the calculator has no feature '{name:.80}': it knows {}",
                FEATURES.join(", ")
            )));
        }
        if let Some(size) = self.wave_size {
            target.set_wave_size(size)?;
        }
        for (feature, on) in [("cumode", self.cu_mode), ("trap-handler", self.trap_handler)] {
            if let Some(on) = on {
                target.set_feature(feature, on);
            }
        }
        Ok(target)
    }
}

/// The occupancy of a kernel with these figures. Figures that no kernel can have are an error.
pub fn calculate_occupancy(query: &OccupancyQuery) -> Result<Occupancy> {
    let target = query.resolve_target()?;
    let at_most = |what: &str, count: Option<u32>, most: u32| match count.unwrap_or(0) {
        count if count <= most => Ok(count),
        _ if most == 0 => Err(Error::bad_option(format!("{} has no {what}", target.name()))),
        count => Err(Error::bad_option(format!(
            "a wave on {} has at most {most} {what}, not {count}",
            target.name()
        ))),
    };
    // Metadata and profilers give only the combined count, so that is taken as VGPRs too.
    let agprs = at_most("AGPRs", query.agprs, 256 * u32::from(target.has_matrix_instructions()))?;
    let most_vgprs =
        if agprs == 0 { target.addressable_total_vgprs() } else { target.addressable_vgprs() };
    let usage = Usage {
        sgprs: at_most("SGPRs", query.sgprs, 128)?,
        total_vgprs: target.total_vgprs(at_most("VGPRs", query.vgprs, most_vgprs)?, agprs),
        lds_bytes: query.lds_bytes.unwrap_or(0),
        ..Usage::default()
    };
    let any_size = Bounds { min: 1, max: MAX_WORKGROUP_SIZE };
    if let Some(size) = query.workgroup_size.filter(|&size| !any_size.contains(size)) {
        return Err(Error::bad_option(format!(
            "a workgroup has 1 to {MAX_WORKGROUP_SIZE} work-items, not {size}"
        )));
    }
    let sizes = query.workgroup_size.map_or(any_size, Bounds::exactly);
    Ok(Dispatch::new(target, sizes, &usage).occupancy_at(None))
}

/// What the waves of `occupancy` take for granted, and where fewer run, a sentence for each.
pub fn occupancy_caveats(target: Target, occupancy: &Occupancy) -> Vec<String> {
    let waves = occupancy.waves;
    let mut caveats = Vec::new();
    if occupancy.workgroup_size.is_none() && waves > 0 {
        let worst = match occupancy.min_waves {
            fewest if fewest < waves => format!(" The worst gives {fewest}."),
            _ => String::new(),
        };
        caveats.push(format!("No workgroup size was given, so this is at the best one.{worst}"));
    }
    let simds = target.simds_per_cu();
    if let Some((workgroups, in_all)) = occupancy.workgroups_per_cu.zip(occupancy.waves_per_cu)
        && in_all < waves * simds
    {
        caveats.push(format!(
            "LLVM counts {}, the most that a SIMD has room for. Only whole workgroups run, and a {} \
             holds {workgroups}, so its {simds} SIMDs have {} each on average.",
            count(waves as usize, "wave"),
            if target.cu_mode { "CU" } else { "WGP" },
            f64::from(in_all) / f64::from(simds),
        ));
    }
    caveats
}

/// A processor as `GET /v1/targets` lists it, in its default modes under `current` rules.
#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct TargetDescription {
    pub name: &'static str,
    pub aliases: Vec<&'static str>,
    /// The default comes first.
    pub wave_sizes: Vec<u32>,
    /// The most waves that a SIMD holds.
    pub hardware_waves: u32,
    /// VGPRs in a SIMD.
    pub vgpr_file: u32,
    pub vgpr_granule: u32,
    pub has_agprs: bool,
    pub has_wgp_mode: bool,
    /// The most LDS that a workgroup can have.
    pub max_lds_bytes: u32,
    pub lds_granule: u32,
}

pub fn targets() -> Vec<TargetDescription> {
    let describe = |processor| {
        let target = Target::new(processor, Os::Hsa, Rules::Current);
        let (vgpr_file, vgpr_granule) = target.vgpr_file();
        TargetDescription {
            name: target.name(),
            aliases: target.processor.aliases.to_vec(),
            wave_sizes: target.processor.wave_sizes().to_vec(),
            hardware_waves: target.max_waves(),
            vgpr_file,
            vgpr_granule,
            has_agprs: target.has_matrix_instructions(),
            has_wgp_mode: target.processor.has_wgp_mode(),
            max_lds_bytes: target.max_lds_bytes(),
            lds_granule: target.lds_granule(),
        }
    };
    PROCESSORS.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(vgprs: u32, workgroup_size: Option<u32>) -> OccupancyQuery {
        let target = "gfx942".to_owned();
        OccupancyQuery { target, vgprs: Some(vgprs), workgroup_size, ..OccupancyQuery::default() }
    }

    #[test]
    fn an_answer_says_what_it_assumed_and_where_whole_workgroups_give_less() {
        let caveats = |query: OccupancyQuery| {
            let occupancy = calculate_occupancy(&query).unwrap();
            occupancy_caveats(query.resolve_target().unwrap(), &occupancy).join(" ")
        };
        assert!(caveats(query(96, None)).starts_with("No workgroup size was given"));
        assert_eq!(caveats(query(96, Some(256))), "");
        let large = caveats(query(96, Some(512)));
        assert!(large.starts_with("LLVM counts 5 waves"), "{large}");
        assert!(large.ends_with("holds 2, so its 4 SIMDs have 4 each on average."), "{large}");
    }

    #[test]
    fn a_feature_that_would_be_passed_over_is_refused() {
        let with = |list: &str| {
            calculate_occupancy(&OccupancyQuery { features: Some(list.into()), ..query(8, None) })
        };
        assert_eq!(with("+xnack,-trap-handler").unwrap().waves, 8);
        assert!(with("+xnack,+turbo").unwrap_err().message.contains("no feature 'turbo'"));
    }
}
