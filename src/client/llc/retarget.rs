//! Settles which target llc compiles a module of LLVM IR for.

use model::{Options, Result};
use target::{Os, Processor, Target, TargetId, TargetSources};

const CPU: &str = "\"target-cpu\"=\"";
const FEATURES: &str = "\"target-features\"=\"";

pub struct Retargeted {
    pub text: String,
    pub target: Target,
    pub flags: Vec<String>,
}

impl Retargeted {
    /// `fallback` is the processor of the module's other files.
    pub fn new(text: &str, options: &Options, fallback: Option<&str>) -> Result<Self> {
        let comments =
            text.lines().take_while(|line| line.trim().is_empty() || line.starts_with(';'));
        let sources = TargetSources {
            requested: options.target.as_deref(),
            requested_features: options.features.as_deref(),
            cpu: attribute_values(text, CPU).next().or(fallback),
            triple: text.lines().find_map(|line| {
                line.trim_start().strip_prefix("target triple")?.split('"').nth(1)
            }),
            comments: &comments.collect::<Vec<_>>().join("\n"),
            ..TargetSources::default()
        };
        let target = sources.resolve()?;

        // Every release takes this spelling of the triple; llc 22 rejects `amdgpu9.42`.
        let os = match target.os {
            Os::Hsa => "amd-amdhsa",
            Os::Pal => "amd-amdpal",
            Os::Mesa => "mesa-mesa3d",
            Os::None => "-",
        };
        let mut flags = vec![format!("-mtriple=amdgcn-{os}"), format!("-mcpu={}", target.name())];
        let id = TargetId::new(sources.requested.unwrap_or_default());
        let id_features =
            id.settings().into_iter().map(|each| format!("{}{}", each.sign(), each.feature));
        let features = sources.comment_features(target).map(str::to_owned).into_iter();
        let features = features.chain(id_features).chain(options.features.clone());
        flags.extend(features.map(|list| format!("-mattr={list}")));

        // A function's own processor beats -mcpu, so one that the request overrules has to go.
        let is_other = |cpu| Processor::named(cpu).ok() != Some(target.processor);
        let text = if sources.requested.is_some() && attribute_values(text, CPU).any(is_other) {
            // Renamed rather than removed, as an attribute group may not be empty.
            text.replace(CPU, "\"replaced-cpu\"=\"").replace(FEATURES, "\"replaced-features\"=\"")
        } else {
            text.to_owned()
        };
        Ok(Self { text, target, flags })
    }

    pub fn is_hsa(&self) -> bool {
        self.target.os == Os::Hsa
    }
}

fn attribute_values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(key).skip(1).filter_map(|rest| rest.split('"').next())
}
