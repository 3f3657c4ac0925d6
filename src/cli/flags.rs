//! The flags that several commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use model::{Launches, Options, Rules};
use strum::VariantArray;

/// Parses an enum of a crate that knows nothing of flags.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + Into<&'static str> + Copy + Send + Sync,
{
    let names = T::VARIANTS.iter().map(|&variant| variant.into());
    PossibleValuesParser::new(names).map(|name| {
        let found = T::VARIANTS.iter().find(|&&variant| variant.into() == name);
        *found.expect("clap has checked the name")
    })
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct AnalysisFlags {
    /// The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own. compare and submit take a list,
    /// with commas between.
    #[arg(long, value_name = "CPU")]
    target: Option<String>,
    /// Target features, such as +wavefrontsize64,+cumode.
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,
    /// Which LLVM's rules to follow. By default, current.
    #[arg(long, value_parser = one_of::<Rules>())]
    rules: Option<Rules>,
    /// default, none, or pass names with commas between.
    #[arg(long, value_name = "LIST")]
    passes: Option<String>,
    /// LDS that the launch adds to each workgroup.
    #[arg(long, value_name = "BYTES")]
    dynamic_lds: Option<u32>,
    /// Work-items in a workgroup at launch.
    #[arg(long, value_name = "N")]
    workgroup_size: Option<u32>,
    /// Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
    /// gemm*=256:16384;reduce=64.
    #[arg(long, value_name = "LIST")]
    launches: Option<Launches>,
    /// Also report the occupancy that the lowest-pressure schedule would give.
    #[arg(long)]
    reach: bool,
}

impl AnalysisFlags {
    pub fn options(&self) -> Options {
        Options {
            target: self.target.clone(),
            features: self.features.clone(),
            rules: self.rules,
            passes: self.passes.clone(),
            dynamic_lds: self.dynamic_lds,
            workgroup_size: self.workgroup_size,
            launches: self.launches.clone(),
            reach: self.reach,
        }
    }
}
