//! Where a file is in a build, and where the build ends.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use model::{Error, Result};

use super::{Fate, Record, fault, names};

#[derive(Clone)]
pub struct Place {
    /// For a member of an archive, that goes on from the archive's path.
    pub path: PathBuf,
    /// The path with links resolved, which tells when two paths are one file.
    pub real_path: PathBuf,
    /// Its path below the folder given.
    pub relative: String,
    /// `relative`, without the versions in the names of archives and their folders.
    pub stable: String,
    /// The user or a manifest gave its own path.
    pub is_named: bool,
    /// How many archives and compressed files it is in.
    pub depth: usize,
}

impl Place {
    pub fn on_disk(path: PathBuf, real_path: PathBuf, relative: String) -> Self {
        Self { path, real_path, stable: relative.clone(), relative, is_named: false, depth: 0 }
    }

    pub fn member(&self, name: &str) -> Result<Self> {
        const MOST_BYTES: usize = 4096;
        const MOST_FOLDERS: usize = 128;
        // The names that an archive gives are shown, and never opened.
        let parts = name.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part));
        let name = Vec::from_iter(parts).join("/");
        let relative = format!("{}/{name}", self.relative);
        if relative.len() > MOST_BYTES || relative.matches('/').count() > MOST_FOLDERS {
            return Err(Error::too_large(format!(
                "a member's path has over {MOST_BYTES} bytes or {MOST_FOLDERS} folders"
            )));
        }
        Ok(Self {
            path: self.path.join(&name),
            real_path: self.real_path.join(&name),
            relative,
            stable: names::in_archive(&self.stable, &name),
            is_named: false,
            depth: self.depth + 1,
        })
    }

    pub fn unpacked(&self) -> Self {
        Self { stable: names::unpacked(&self.stable), depth: self.depth + 1, ..self.clone() }
    }

    pub fn extension(&self) -> &str {
        let name = self.stable.rsplit('/').next().unwrap_or_default();
        // macOS keeps the attributes of `k.hsaco` in `._k.hsaco`.
        name.rsplit_once('.').filter(|_| !name.starts_with("._")).map_or("", |(_, it)| it)
    }

    /// A compiler that crashed leaves an empty output, so damage to such a file is an error and not only a doubt.
    pub fn is_expected(&self) -> bool {
        self.is_named || (self.depth == 0 && ["mir", "hsaco"].contains(&self.extension()))
    }

    pub fn record(&self, fate: Fate) -> Record {
        Record { path: self.path.clone(), relative: self.relative.clone(), target: None, fate }
    }

    pub fn unread(&self, why: impl ToString) -> Fate {
        Fate::Unread { why: why.to_string(), module: names::module_or_folder(&self.stable) }
    }

    pub fn excluded(&self, rule: &str, may_hold_code: bool) -> Fate {
        let module = may_hold_code.then(|| names::module_or_folder(&self.stable));
        Fate::Excluded { rule: rule.to_owned(), module }
    }
}

/// These folders are no part of a build, and may hold credentials.
pub fn is_version_control(name: &OsStr) -> bool {
    [".git", ".hg", ".svn", ".bzr", ".jj", ".sl"].iter().any(|it| name == *it)
}

/// The folders that the user gave, and those of the files that they gave. A build is untrusted: whatever its files
/// name, nothing outside these is read.
pub struct Bounds(Vec<PathBuf>);

impl Bounds {
    pub fn of(paths: &[PathBuf]) -> Result<Self> {
        let folder = |path: &PathBuf| {
            let parent = path.parent().filter(|it| *it != "").unwrap_or(Path::new("."));
            let is_folder = path.metadata().map_err(|error| fault(path, error))?.is_dir();
            if is_folder { path } else { parent }.canonicalize().map_err(|error| fault(path, error))
        };
        paths.iter().map(folder).collect::<Result<_>>().map(Self)
    }

    pub fn contain(&self, real_path: &Path) -> bool {
        let mut below = self.0.iter().filter_map(|folder| real_path.strip_prefix(folder).ok());
        below.any(|path| !path.iter().any(is_version_control))
    }

    /// The real path of what a file of the build names. The error does not tell what there is outside.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let real_path = path.canonicalize().ok().filter(|it| self.contain(it));
        real_path.ok_or_else(|| io::Error::other("No such file inside the build"))
    }
}
