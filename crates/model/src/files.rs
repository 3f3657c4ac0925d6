//! What became of a build's files.

use serde::{Deserialize, Serialize};

/// What the search of a build found. All zero where modules were posted one by one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Files {
    /// Files that went into a module.
    pub read: u32,
    /// Files that hold no AMDGPU code, were excluded, or repeat code that was read.
    pub skipped: u32,
    /// Files that hold or may hold AMDGPU code, and were not read.
    pub unread: Vec<Unread>,
    /// Those of `skipped` that hold or may hold AMDGPU code, and that a rule left out.
    pub excluded: Vec<Excluded>,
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
    /// For a file that was counted as read.
    pub fn add_unread(&mut self, file: Unread) {
        if self.unread.iter().all(|known| known.path != file.path) {
            self.read = self.read.saturating_sub(1);
        }
        self.unread.push(file);
    }

    pub fn add(&mut self, more: Self) {
        self.read = self.read.saturating_add(more.read);
        self.skipped = self.skipped.saturating_add(more.skipped);
        self.unread.extend(more.unread);
        self.excluded.extend(more.excluded);
    }
}
