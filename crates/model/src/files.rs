//! What became of a build's files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// What the search of a build found. All zero where modules were posted one by one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Files {
    /// Files that went into a module.
    pub read: u32,
    /// Files that hold no AMDGPU code, were excluded, or repeat code that was read.
    pub skipped: u32,
    /// Those of `skipped` whose kernels are in a file that was read.
    pub duplicates: u32,
    /// Those of `skipped` that were read to their end, and hold no AMDGPU code.
    pub without_device_code: u32,
    /// Files that hold or may hold AMDGPU code, and were not read.
    pub unread: Vec<Unread>,
    /// Files that hold or may hold AMDGPU code, all or part of which a rule left out.
    pub excluded: Vec<Excluded>,
    /// For a module, the binaries that only repeat its kernels. Each has the name that its own module would have, with
    /// its extension.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub repeats: BTreeMap<String, BTreeSet<String>>,
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
pub struct Unread {
    /// From the build's root.
    pub path: String,
    /// The name of its module, whose result replaces it.
    #[serde(default)]
    pub module: String,
    pub why: String,
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
pub struct Excluded {
    /// From the build's root.
    pub path: String,
    /// The name that its module would have.
    pub module: String,
    /// The pattern or the flag that matched.
    pub rule: String,
}

impl Files {
    pub fn add(&mut self, more: Self) {
        self.read = self.read.saturating_add(more.read);
        self.skipped = self.skipped.saturating_add(more.skipped);
        self.duplicates = self.duplicates.saturating_add(more.duplicates);
        self.without_device_code =
            self.without_device_code.saturating_add(more.without_device_code);
        self.unread.extend(more.unread);
        self.excluded.extend(more.excluded);
        for (module, names) in more.repeats {
            self.repeats.entry(module).or_default().extend(names);
        }
    }
}
