//! Where a file's bytes are kept until they are wanted, so that a build is never in memory whole.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use memmap2::MmapOptions;
use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::Xxh3;

/// A smaller file is looked at in memory, and a larger one in a temporary file.
pub const SMALL_BYTES: usize = 4 << 20;

enum Store {
    /// A file of the build, with its length and its time when it was found.
    Build(PathBuf, (u64, Option<SystemTime>)),
    /// It is deleted with its last extent.
    Temporary(TempPath),
}

/// A stretch of a file.
#[derive(Clone)]
pub struct Extent {
    store: Arc<Store>,
    range: Range<u64>,
}

fn stamp(metadata: &Metadata) -> (u64, Option<SystemTime>) {
    (metadata.len(), metadata.modified().ok())
}

impl Extent {
    pub fn of_file(path: PathBuf) -> io::Result<Self> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self { range: 0..metadata.len(), store: Arc::new(Store::Build(path, stamp(&metadata))) })
    }

    /// Copies to a temporary file, whose name is ours.
    pub fn spool(contents: &mut dyn Read) -> io::Result<Self> {
        let mut file = NamedTempFile::with_prefix("wavegauge-")?;
        let mut writer = io::BufWriter::with_capacity(1 << 16, &mut file);
        let length = io::copy(contents, &mut writer)?;
        writer.flush()?;
        drop(writer);
        Ok(Self { store: Arc::new(Store::Temporary(file.into_temp_path())), range: 0..length })
    }

    /// The extent of `part`. It is a copy unless `part` lies in `whole`, which is this extent's contents.
    pub fn of_part(&self, whole: &[u8], mut part: &[u8]) -> io::Result<Self> {
        if !whole.as_ptr_range().contains(&part.as_ptr()) {
            return Self::spool(&mut part);
        }
        let start = self.range.start + (part.as_ptr().addr() - whole.as_ptr().addr()) as u64;
        Ok(Self { store: Arc::clone(&self.store), range: start..start + part.len() as u64 })
    }

    pub fn size(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    fn path(&self) -> &Path {
        match &*self.store {
            Store::Build(path, _) => path,
            Store::Temporary(path) => path,
        }
    }

    /// Hands over a reader, and then checks that the build has not rewritten the file since it was found.
    fn with_reader<T>(
        &self,
        take: impl FnOnce(&mut io::Take<&File>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut file = File::open(self.path())?;
        file.seek(SeekFrom::Start(self.range.start))?;
        let mut reader = (&file).take(self.size() as u64);
        let taken = take(&mut reader)?;
        let now = stamp(&file.metadata()?);
        if reader.limit() > 0 || matches!(&*self.store, Store::Build(_, then) if *then != now) {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        Ok(taken)
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.reserve(self.size());
        self.with_reader(|reader| reader.read_to_end(bytes).map(drop))
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes).map(|()| bytes)
    }

    pub fn hash(&self) -> io::Result<u128> {
        let mut hasher = Xxh3::new();
        let mut buffer = [0; 1 << 14];
        self.with_reader(|reader| {
            while let length @ 1.. = reader.read(&mut buffer)? {
                hasher.update(&buffer[..length]);
            }
            Ok(())
        })?;
        Ok(hasher.digest128())
    }

    /// Of a large file, only the pages that are looked at take memory. One of the build's is copied first: to touch a
    /// mapped page that has been cut off would kill us.
    #[allow(unsafe_code)]
    pub fn view(&self) -> io::Result<Box<dyn Deref<Target = [u8]>>> {
        if self.size() < SMALL_BYTES {
            return Ok(Box::new(self.read()?));
        }
        let (file, start) = match &*self.store {
            Store::Temporary(path) => (File::open(path)?, self.range.start),
            Store::Build(..) => {
                let mut copy = tempfile::tempfile()?;
                self.with_reader(|reader| io::copy(reader, &mut copy))?;
                (copy, 0)
            }
        };
        // SAFETY: the file is our own, and nothing writes to it any more.
        Ok(Box::new(unsafe { MmapOptions::new().offset(start).len(self.size()).map(&file)? }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_or_rewritten_is_seen_as_it_was_or_refused() {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![7; 2 * SMALL_BYTES]).unwrap();
        let extent = Extent::of_file(file.path().to_owned()).unwrap();
        let view = extent.view().unwrap();
        let start = extent.of_part(&view, &view[..9]).unwrap();
        std::fs::write(&file, [8; 100]).unwrap();
        assert_eq!(view.last(), Some(&7));
        assert!(extent.view().is_err());
        assert!(start.read().unwrap_err().to_string().contains("changed"));
    }
}
