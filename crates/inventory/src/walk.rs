//! Lists the files below a path, and has each searched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use model::Result;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::names::{self, Exclusions};
use super::place::{Bounds, Place, is_version_control};
use super::search::{self, Found};
use super::{Fate, fault};

/// All that is at or below `root`. A file that is the root has the path `relative` in the build.
pub fn search(root: &Path, relative: &str, bounds: &Bounds, exclude: &Exclusions) -> Result<Found> {
    let real_path = root.canonicalize().map_err(|error| fault(root, error))?;
    let root = Place::on_disk(root.to_owned(), real_path, relative.to_owned());
    let mut walk = Walk {
        bounds,
        exclude,
        followed: BTreeSet::new(),
        places: Vec::new(),
        found: Found::default(),
    };
    if root.path.is_dir() {
        walk.folder(&root)?;
    } else if root.path.is_file() {
        walk.places.push(Place { is_named: true, ..root });
    } else {
        return Err(fault(&root.path, "it is neither a file nor a folder"));
    }
    let each = walk.places.par_iter().map(|place| search::file(place, bounds, exclude));
    for more in each.collect::<Vec<_>>() {
        walk.found.add(more?);
    }
    Ok(walk.found)
}

struct Walk<'a> {
    bounds: &'a Bounds,
    exclude: &'a Exclusions,
    /// The folders that a link has led to. Each is followed once, as links to links could multiply without end.
    followed: BTreeSet<PathBuf>,
    /// The files that have yet to be opened.
    places: Vec<Place>,
    found: Found,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Place) -> Result<()> {
        let mut tree = WalkDir::new(&folder.path).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = tree.next() {
            let entry = entry.map_err(|error| fault(&folder.path, error))?;
            let below = entry.path().strip_prefix(&folder.path).unwrap_or(entry.path());
            let relative = Path::new(&folder.relative).join(below).to_string_lossy().into_owned();
            let place =
                Place::on_disk(entry.path().to_owned(), folder.real_path.join(below), relative);
            let kind = entry.file_type();
            if kind.is_dir() && is_version_control(entry.file_name()) {
                tree.skip_current_dir();
                self.found.settle(&place, place.excluded("version control", false));
            } else if kind.is_symlink() {
                self.link(place)?;
            } else if kind.is_file() {
                self.places.push(place);
            } else if !kind.is_dir() {
                self.found.settle(&place, Fate::NoDeviceCode);
            }
        }
        Ok(())
    }

    fn link(&mut self, link: Place) -> Result<()> {
        let Ok(real_path) = link.path.canonicalize() else {
            // Build trees have links that dangle or loop.
            self.found.settle(&link, Fate::NoDeviceCode);
            return Ok(());
        };
        let is_above = link.real_path.starts_with(&real_path);
        let place = Place { real_path, ..link };
        let fate = if !self.bounds.contain(&place.real_path) {
            self.outside(&place)
        } else if place.real_path.is_file() {
            self.places.push(place);
            return Ok(());
        } else if !place.real_path.is_dir() {
            Fate::NoDeviceCode
        } else if is_above || !self.followed.insert(place.real_path.clone()) {
            Fate::Duplicate { of: place.real_path.clone() }
        } else {
            return self.folder(&place);
        };
        self.found.settle(&place, fate);
        Ok(())
    }

    fn outside(&self, link: &Place) -> Fate {
        let name = link.real_path.file_name().unwrap_or_default().to_string_lossy();
        match self.exclude.matching(&link.relative) {
            Some(rule) => link.excluded(rule, true),
            None if names::is_source_or_interpreter(&name) && link.real_path.is_file() => {
                link.excluded("being a link to a source or a tool outside the build", true)
            }
            None => link.unread(
                "it is a link that leads outside the build; copy what it leads to into the build, or exclude it",
            ),
        }
    }
}
