//! Which rows a request wants, as query parameters give it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use strum::VariantArray;

use super::policy::{Pattern, Selector};
use super::{Comparison, KernelStatus, Length};

#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// List only kernels with these statuses, with commas between, such as regressed,improved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "join_statuses", deserialize_with = "split_statuses")]
    #[param(value_type = Option<String>)]
    pub status: Vec<KernelStatus>,
    /// List only modules that match. * stands for any text and ? for one character.
    pub module: Option<String>,
    /// List only kernels whose symbol or demangled name matches.
    pub kernel: Option<String>,
    /// List only targets that match.
    pub target: Option<String>,
    /// List only variants that match.
    pub variant: Option<String>,
    /// List at most this many kernels, worst first.
    pub limit: Option<usize>,
    /// Compare and gate device functions as well as kernels and shaders.
    #[serde(default)]
    pub functions: bool,
    /// Sum up the instances of each template: in place of the kernels in text and Markdown, and beside them in JSON.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub group: bool,
    /// In text and Markdown, list every kernel that changed and every reason, however many there are.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
}

impl Filter {
    /// In the order of a [`Selector`].
    pub(super) fn patterns(&self) -> [Option<Pattern>; 4] {
        [&self.kernel, &self.module, &self.target, &self.variant]
            .map(|text| text.clone().map(Pattern::from))
    }

    pub(super) fn apply(&self, comparison: &mut Comparison) {
        let patterns = self.patterns();
        let selector = Selector(patterns.each_ref());
        comparison.kernels.retain(|row| {
            (self.status.is_empty() || self.status.contains(&row.status)) && selector.matches(row)
        });
        if self.all {
            comparison.length = Length::All;
        } else if self.limit.is_some() || !self.status.is_empty() || self.group {
            comparison.length = Length::Rows;
        }
        comparison.groups = self.group.then(|| super::groups::groups(&comparison.kernels));
        let limit = self.limit.unwrap_or(usize::MAX);
        if let Some(groups) = &mut comparison.groups {
            groups.truncate(limit);
        }
        comparison.kernels.truncate(limit);
    }
}

fn join_statuses<S: Serializer>(list: &[KernelStatus], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&list.iter().map(|s| s.name()).collect::<Vec<_>>().join(","))
}

fn split_statuses<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<KernelStatus>, D::Error> {
    let parse = |name: &str| {
        let all = KernelStatus::VARIANTS;
        all.iter().copied().find(|status| status.name() == name).ok_or_else(|| {
            let known: Vec<_> = all.iter().map(|status| status.name()).collect();
            de::Error::custom(format!("'{name}' is not one of {}", known.join(", ")))
        })
    };
    String::deserialize(input)?.split(',').filter(|name| !name.is_empty()).map(parse).collect()
}
