//! A stored commit's results, as the service sends them to a client that compares a build of its own with them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Files, Options, Profile, Report};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredBuild {
    pub commit: String,
    /// That of the analyzer. Reports of another cannot be held against these.
    pub revision: i32,
    /// Why modules may be missing.
    pub incomplete: Option<String>,
    /// The text of the commit's `wavegauge.toml`.
    pub policy: Option<String>,
    /// The project's.
    pub profile: Option<Profile>,
    pub files: Files,
    pub modules: Vec<StoredModule>,
}

/// One with neither a report nor an error is still being analysed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StoredModule {
    pub name: String,
    pub target: Option<String>,
    pub variant: Option<String>,
    pub compiler: Option<String>,
    #[schema(value_type = Object)]
    pub options: Options,
    /// Two shards posted different files to it.
    pub contested: bool,
    pub report: Option<Report>,
    pub error: Option<String>,
}
