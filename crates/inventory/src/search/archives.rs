//! Gives the members of archives and caches to the search: a tar's in turn, and the others' on all cores.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};

use formats::container::{self, Container, Contents, Member, Metered, Visit};
use model::{Error, Limits, Result};
use rayon::prelude::*;

use super::{Found, Keep, Search, Seen, Source, unreadable};
use crate::extent::Extent;
use crate::place::Place;
use crate::{Fate, names};

/// A conda package has a static library four levels down.
const MAX_NESTING: usize = 8;

/// The members that had to be copied to be listed are searched whenever they take this much.
const BATCH_BYTES: usize = 32 << 20;

/// A member, with its number in the archive.
struct Listed<'a> {
    number: usize,
    place: Place,
    member: Member<'a>,
}

impl Search<'_> {
    pub(super) fn open_stream(
        &mut self,
        place: &Place,
        kind: Container,
        contents: &mut dyn Read,
    ) -> Result<Seen> {
        check_depth(place)?;
        let Container::Compressed(compression) = kind else { return self.tar(place, contents) };
        let mut decoder = compression.decoder(contents).map_err(container::damaged)?;
        self.stream(&place.unpacked(), &mut Metered(&mut decoder, self.allowance))
    }

    fn tar(&mut self, archive: &Place, stream: &mut dyn Read) -> Result<Seen> {
        let mut seen = Seen::Settled(Fate::NoDeviceCode);
        container::tar_members(stream, &mut |name, contents| {
            seen = Seen::Opened;
            let place = self.admit(archive, name)?;
            let mut contents = contents.map(|it| Metered(it, self.allowance));
            self.member(archive, name, place, contents.as_mut().map(|it| Source::Stream(it)))
        })?;
        Ok(seen)
    }

    /// What stands before a zip is searched too. It may be a program, or another zip.
    pub(super) fn zip(&mut self, place: &Place, bytes: &[u8], keep: Keep<'_>) -> Result<Seen> {
        let mut prefix = &bytes[..0];
        let seen = self.members(place, |visit| {
            prefix = container::zip_members(bytes, visit)?;
            Ok(())
        })?;
        // The extension is the zip's, and promises nothing of a script before it.
        let stable = names::module(&place.stable) + ".bin";
        let before = Place { stable, is_named: false, depth: place.depth + 1, ..place.clone() };
        let rest = if prefix.is_empty() {
            return Ok(seen);
        } else if bytes.starts_with(b"\x7fELF") {
            // The zip may lie inside it.
            self.plain(&before, bytes, keep)?
        } else {
            self.bytes(&before, prefix, &|| keep()?.of_part(bytes, prefix))?
        };
        Ok(if matches!(rest, Seen::Settled(Fate::NoDeviceCode)) { seen } else { rest })
    }

    pub(super) fn aks2(&mut self, place: &Place, bytes: &[u8]) -> Result<Seen> {
        let allowance = self.allowance;
        self.members(place, |visit| {
            container::aks2_members(bytes, &Limits::default(), allowance, visit)
        })
    }

    /// The newest rows may be in a log beside it.
    pub(super) fn database(&mut self, place: &Place, bytes: &[u8]) -> Result<Seen> {
        let mut path = place.real_path.clone().into_os_string();
        path.push("-wal");
        let log = self.beside(place, Path::new(&path)).map(|log| log.view());
        let log = log.transpose().map_err(unreadable)?;
        let log: &[u8] = log.as_ref().map_or(&[], |log| log);
        let allowance = self.allowance;
        self.members(place, |visit| container::database_members(bytes, log, allowance, visit))
    }

    /// The database with which a write-ahead log is read.
    pub(super) fn database_of_log(&self, place: &Place, bytes: &[u8]) -> Option<PathBuf> {
        if !container::is_write_ahead_log(bytes) {
            return None;
        }
        let path = Path::new(place.real_path.to_str()?.strip_suffix("-wal")?);
        let kind = Container::of(&self.beside(place, path)?.view().ok()?);
        // A file that was named is read alone.
        (kind == Some(Container::Sqlite) && !place.is_named)
            .then(|| place.path.with_file_name(path.file_name().unwrap_or_default()))
    }

    /// Another file of the build, unless `place` is in an archive.
    fn beside(&self, place: &Place, path: &Path) -> Option<Extent> {
        if place.depth > 0 {
            return None;
        }
        self.bounds.resolve(path).and_then(Extent::of_file).ok()
    }

    pub(super) fn members<'a>(
        &mut self,
        archive: &Place,
        list: impl FnOnce(Visit<'_, 'a>) -> Result<()>,
    ) -> Result<Seen> {
        check_depth(archive)?;
        let mut seen = Seen::Settled(Fate::NoDeviceCode);
        let mut batch = Vec::new();
        let mut copied = 0;
        let listing = list(&mut |member| {
            seen = Seen::Opened;
            if let Contents::Bytes(Cow::Owned(bytes)) = &member.contents {
                copied += bytes.len();
            }
            let place = self.admit(archive, &member.name)?;
            batch.push(Listed { number: batch.len(), place, member });
            if copied >= BATCH_BYTES {
                copied = 0;
                self.in_parallel(archive, std::mem::take(&mut batch))?;
            }
            Ok(())
        });
        // What was listed before a fault is still read.
        self.in_parallel(archive, batch)?;
        listing.map(|()| seen)
    }

    /// Finds what a search of each in turn would, in the same order.
    fn in_parallel(&mut self, archive: &Place, mut batch: Vec<Listed<'_>>) -> Result<()> {
        // Members are numbered among those of their path, so those whose own or whose members' paths can meet take turns.
        batch.sort_by(|a, b| a.place.path.cmp(&b.place.path));
        let mut turns: Vec<Vec<Listed<'_>>> = Vec::new();
        for listed in batch {
            match turns.last_mut() {
                Some(turn) if listed.place.path.starts_with(&turn[0].place.path) => {
                    turn.push(listed)
                }
                _ => turns.push(vec![listed]),
            }
        }
        // The largest go first, so that no core is left with one at the end.
        turns.sort_by_key(|turn| Reverse(turn[0].member.size()));
        let each = turns.into_iter().par_bridge().flat_map_iter(|mut turn| {
            turn.sort_by_key(|listed| listed.number);
            turn.into_iter().map(|listed| (listed.number, self.listed(archive, listed)))
        });
        let mut results: Vec<_> = each.collect();
        results.sort_unstable_by_key(|&(number, _)| number);
        for (_, found) in results {
            self.found.add(found?);
        }
        Ok(())
    }

    fn listed(&self, archive: &Place, listed: Listed<'_>) -> Result<Found> {
        let Member { name, contents, launch } = listed.member;
        let mut search = Search { found: Found::default(), ..*self };
        let visit =
            |source: Option<Source<'_>>| search.member(archive, &name, listed.place, source);
        match contents {
            Contents::Bytes(bytes) => visit(Some(Source::Stream(&mut &*bytes))),
            Contents::Zipped(zipped) => zipped.open(|contents| match contents {
                Ok(it) => visit(Some(Source::Stream(&mut Metered(it, self.allowance)))),
                Err(error) => visit(Some(Source::Unreadable(error))),
            }),
            Contents::Elsewhere => {
                let source = self.thin_member(archive, &name);
                visit(Some(source.map_or_else(Source::Unreadable, Source::File)))
            }
            Contents::Unreadable(error) => visit(Some(Source::Unreadable(error))),
            Contents::Nothing => visit(None),
        }?;
        for options in search.found.files.iter_mut().map(|file| &mut file.options) {
            options.workgroup_size = options.workgroup_size.or(launch.workgroup_size);
            options.dynamic_lds = options.dynamic_lds.or(launch.dynamic_lds);
        }
        Ok(search.found)
    }

    /// What is kept of a member costs too, so that millions of empty ones are a bomb like any other.
    fn admit(&self, archive: &Place, name: &str) -> Result<Place> {
        let place = archive.member(name)?;
        self.allowance.spend(4096 + 64 * place.relative.len() as u64)?;
        Ok(place)
    }

    /// `first` is its place, unless an earlier member with code had that.
    fn member(
        &mut self,
        archive: &Place,
        name: &str,
        first: Place,
        source: Option<Source<'_>>,
    ) -> Result<()> {
        let namesakes = self.namesakes;
        let namesakes = || namesakes.lock().expect("nothing panics while it is held");
        let earlier = namesakes().get(&first.path).copied().unwrap_or(0);
        let place = match earlier {
            0 => first.clone(),
            _ => archive.member(&format!("{}/{name}", earlier + 1))?,
        };
        let Some(source) = source else {
            self.found.settle(&place, Fate::NoDeviceCode);
            return Ok(());
        };
        if self.visit(&place, source)? {
            namesakes().insert(first.path, earlier + 1);
        }
        Ok(())
    }

    fn thin_member(&self, archive: &Place, name: &str) -> Result<Extent> {
        if archive.depth > 0 {
            return Err(Error::unsupported(
                "a thin archive inside another archive has no contents",
            ));
        }
        let path = self.bounds.resolve(&archive.real_path.with_file_name(name));
        path.and_then(Extent::of_file).map_err(|_| {
            Error::bad_input("the thin archive names this file, and it is not inside the build")
        })
    }
}

fn check_depth(place: &Place) -> Result<()> {
    if place.depth >= MAX_NESTING {
        return Err(Error::too_large(format!("it has archives that nest over {MAX_NESTING} deep")));
    }
    Ok(())
}
