//! What a user may ask of an analysis, as query parameters give it.

use serde::{Deserialize, Serialize};

use super::{Launches, Rules};

/// Part of a stored result's key, so an unset option must not appear in its serialised form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Options {
    /// The processor, such as gfx942, fiji or gfx90a:xnack-. By default, the file's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Target features, such as +wavefrontsize64,+cumode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub features: Option<String>,
    /// Which LLVM's rules to follow. By default, current.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
    /// default, none, or pass names with commas between.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passes: Option<String>,
    /// LDS that the launch adds to each workgroup.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_lds: Option<u32>,
    /// Work-items in a workgroup at launch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workgroup_size: Option<u32>,
    /// Workgroup sizes and dynamic LDS by kernel, where nothing else gives them, such as
    /// gemm*=256:16384;reduce=64.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[param(value_type = Option<String>)]
    pub launches: Option<Launches>,
    /// Also report the occupancy that the lowest-pressure schedule would give.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reach: bool,
}

impl Options {
    /// The passes that it asks for, with the default spelled out.
    pub fn pipeline(&self) -> &str {
        self.passes.as_deref().unwrap_or("default")
    }
}
