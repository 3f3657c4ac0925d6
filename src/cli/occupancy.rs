//! `wavegauge occupancy`: the calculator, with no file and no server.

use std::io::Write;

use comfy_table::{Table, presets};
use model::{Levels, Occupancy, Rules};
use target::{OccupancyQuery, TargetDescription};

use super::flags::{Format, one_of};
use super::{Failure, Outcome, Status};

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.required(false).required_unless_present("list_targets")))]
pub struct Arguments {
    #[command(flatten)]
    query: Option<QueryFlags>,
    /// List the processors instead.
    #[arg(long, conflicts_with = "QueryFlags")]
    list_targets: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(clap::Args)]
struct QueryFlags {
    /// The processor, such as gfx942, fiji or gfx90a:xnack-.
    #[arg(long, value_name = "CPU")]
    target: String,
    /// Target features, such as +wavefrontsize64 or -trap-handler.
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,
    /// 32 or 64. By default, the compiler's choice for the processor.
    #[arg(long, value_name = "N")]
    wave_size: Option<u32>,
    /// On RDNA, confine workgroups to one CU rather than a WGP.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    cu_mode: Option<bool>,
    /// Whether a trap handler takes its 16 SGPRs. By default it does, as under amdhsa.
    #[arg(long, value_name = "BOOL")]
    trap_handler: Option<bool>,
    /// VGPRs, without the AGPRs.
    #[arg(long, value_name = "N")]
    vgprs: Option<u32>,
    /// AGPRs, on processors with matrix instructions.
    #[arg(long, value_name = "N")]
    agprs: Option<u32>,
    /// SGPRs, with VCC and the other extras.
    #[arg(long, value_name = "N")]
    sgprs: Option<u32>,
    /// A workgroup's LDS, static and dynamic together.
    #[arg(long, value_name = "BYTES")]
    lds_bytes: Option<u32>,
    /// Work-items in a workgroup. By default, any number from 1 to 1024.
    #[arg(long, value_name = "N")]
    workgroup_size: Option<u32>,
    /// Which LLVM's rules to follow. By default, current.
    #[arg(long, value_parser = one_of::<Rules>())]
    rules: Option<Rules>,
}

impl From<QueryFlags> for OccupancyQuery {
    fn from(flags: QueryFlags) -> Self {
        Self {
            target: flags.target,
            features: flags.features,
            wave_size: flags.wave_size,
            cu_mode: flags.cu_mode,
            trap_handler: flags.trap_handler,
            vgprs: flags.vgprs,
            agprs: flags.agprs,
            sgprs: flags.sgprs,
            lds_bytes: flags.lds_bytes,
            workgroup_size: flags.workgroup_size,
            rules: flags.rules,
        }
    }
}

pub fn run(arguments: Arguments) -> Outcome {
    let text = match (&arguments.query.map(OccupancyQuery::from), arguments.format) {
        (None, Format::Json) => serde_json::json!(target::targets()).to_string(),
        (None, Format::Text) => target_table(&target::targets()),
        (Some(query), format) => {
            let occupancy = target::calculate_occupancy(query).map_err(Failure::bad_input)?;
            match format {
                Format::Json => serde_json::to_string(&occupancy).map_err(Failure::bad_input)?,
                Format::Text => describe(query, &occupancy).map_err(Failure::bad_input)?,
            }
        }
    };
    // A reader that has closed the pipe has seen all that it wants.
    let _ = writeln!(std::io::stdout(), "{text}");
    Ok(Status::Success)
}

fn describe(query: &OccupancyQuery, occupancy: &Occupancy) -> model::Result<String> {
    let target = query.resolve_target()?;
    let unit = if target.cu_mode { "CU" } else { "WGP" };
    let waves = match occupancy.waves {
        0 => "0: cannot launch".to_owned(),
        waves => format!("{waves} of {}", occupancy.hardware_waves),
    };
    let mut rows = vec![
        ("Target", format!("{}, wave{}, {unit} mode", target.name(), target.wave_size)),
        ("Rules", target.rules.name().to_owned()),
        ("Waves per SIMD", waves),
        ("Limited by", occupancy.limited_by.join(", ")),
    ];
    if let (Some(groups), Some(waves)) = (occupancy.workgroups_per_cu, occupancy.waves_per_cu) {
        rows.push(("Workgroups", format!("{groups} per {unit}, {waves} waves in all")));
    }
    if let Some(level @ Levels { waves: Some(waves), .. }) = occupancy.next_level {
        rows.push(("Next level", format!("{waves} per SIMD, with at most {}", amounts(level))));
    }
    rows.extend(occupancy.headroom.map(|headroom| ("Headroom", amounts(headroom))));
    rows.extend(target::occupancy_caveats(target, occupancy).into_iter().map(|it| ("Note", it)));
    let lines: Vec<String> = rows.iter().map(|(name, value)| format!("{name:16}{value}")).collect();
    Ok(lines.join("\n"))
}

fn amounts(levels: Levels) -> String {
    let all =
        [(levels.total_vgprs, "VGPRs"), (levels.sgprs, "SGPRs"), (levels.lds_bytes, "B of LDS")];
    let stated: Vec<String> =
        all.iter().filter_map(|&(amount, unit)| Some(format!("{} {unit}", amount?))).collect();
    stated.join(", ")
}

fn target_table(targets: &[TargetDescription]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["Target", "Wave size", "Waves", "VGPRs", "AGPRs", "LDS", "Aliases"]);
    for target in targets {
        let sizes: Vec<String> = target.wave_sizes.iter().map(u32::to_string).collect();
        table.add_row([
            target.name.to_owned(),
            sizes.join(", "),
            target.hardware_waves.to_string(),
            target.vgpr_file.to_string(),
            if target.has_agprs { "yes" } else { "no" }.to_owned(),
            format!("{} KiB", target.max_lds_bytes / 1024),
            target.aliases.join(", "),
        ]);
    }
    table.trim_fmt()
}
