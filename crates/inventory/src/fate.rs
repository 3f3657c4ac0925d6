//! What became of each file, and the count of that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use model::{Excluded, Files, Unread};

/// Each has its proof.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Read {
        module: String,
    },
    /// That file holds the same kernels, or what they were compiled to.
    Duplicate {
        of: PathBuf,
    },
    /// It was read to its end.
    NoDeviceCode,
    /// There is a `module` if it holds or may hold device code.
    Excluded {
        rule: String,
        module: Option<String>,
    },
    Unread {
        why: String,
        module: String,
    },
}

/// The fate of a file, of a member of an archive, or of the code that one has for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    /// For a member of an archive, that goes on from the archive's path.
    pub path: PathBuf,
    /// From the build's root.
    pub relative: String,
    /// Where the file has code for several.
    pub target: Option<String>,
    pub fate: Fate,
}

#[derive(Clone, Debug, Default)]
pub struct Fates {
    /// In the order of their paths.
    pub records: Vec<Record>,
    /// As [`Files`] has them.
    pub repeats: BTreeMap<String, BTreeSet<String>>,
}

impl Fates {
    /// `failures` are the files of modules that turned out not to be readable.
    pub fn count(&self, failures: &[Unread]) -> Files {
        let failed = BTreeSet::from_iter(failures.iter().map(|it| &it.path));
        let mut files = Files { repeats: self.repeats.clone(), ..Files::default() };
        let mut unread = BTreeSet::from_iter(failures.iter().cloned());
        let mut excluded = BTreeSet::new();
        for parts in self.records.chunk_by(|one, other| one.path == other.path) {
            let path = &parts[0].relative;
            let mut is_read = false;
            let mut is_unread = false;
            for part in parts {
                match part.fate.clone() {
                    Fate::Read { .. } if failed.contains(path) => is_unread = true,
                    Fate::Read { .. } => is_read = true,
                    Fate::Unread { why, module } => {
                        is_unread = true;
                        unread.insert(Unread { path: path.clone(), module, why });
                    }
                    Fate::Excluded { rule, module: Some(module) } => {
                        excluded.insert(Excluded { path: path.clone(), module, rule });
                    }
                    Fate::Excluded { .. } | Fate::Duplicate { .. } | Fate::NoDeviceCode => {}
                }
            }
            if is_read {
                files.read += 1;
            } else if !is_unread {
                let is_duplicate = parts.iter().any(|it| matches!(it.fate, Fate::Duplicate { .. }));
                let has_no_code = parts.iter().all(|it| it.fate == Fate::NoDeviceCode);
                files.skipped += 1;
                files.duplicates += u32::from(is_duplicate);
                files.without_device_code += u32::from(has_no_code);
            }
        }
        Files { unread: Vec::from_iter(unread), excluded: Vec::from_iter(excluded), ..files }
    }
}
