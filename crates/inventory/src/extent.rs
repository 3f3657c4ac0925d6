//! Where a file's bytes are kept until they are wanted, so that a build is never in memory whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use tempfile::NamedTempFile;

/// A smaller file is read faster than it is mapped.
const MAPPED_FROM_BYTES: usize = 128 << 10;

/// A stretch of a file of the build, or of a temporary file that is deleted with its last extent.
#[derive(Clone)]
pub struct Extent {
    file: Arc<dyn AsRef<Path> + Send + Sync>,
    range: Range<u64>,
}

impl Extent {
    pub fn of_file(path: PathBuf) -> io::Result<Self> {
        Ok(Self { range: 0..path.metadata()?.len(), file: Arc::new(path) })
    }

    /// Copies to a temporary file, whose name is ours.
    pub fn spool(contents: &mut dyn Read) -> io::Result<Self> {
        let mut file = NamedTempFile::with_prefix("wavegauge-")?;
        let length = io::copy(contents, &mut io::BufWriter::with_capacity(1 << 16, &mut file))?;
        if file.as_file().metadata()?.len() != length {
            return Err(io::Error::other("the folder for temporary files is full"));
        }
        Ok(Self { file: Arc::new(file.into_temp_path()), range: 0..length })
    }

    /// The extent of `part`. It is a copy unless `part` lies in `whole`, which is this extent's contents.
    pub fn of_part(&self, whole: &[u8], mut part: &[u8]) -> io::Result<Self> {
        if !whole.as_ptr_range().contains(&part.as_ptr()) {
            return Self::spool(&mut part);
        }
        let start = self.range.start + (part.as_ptr().addr() - whole.as_ptr().addr()) as u64;
        Ok(Self { file: Arc::clone(&self.file), range: start..start + part.len() as u64 })
    }

    pub fn size(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    pub fn append_to(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut file = File::open((*self.file).as_ref())?;
        file.seek(SeekFrom::Start(self.range.start))?;
        bytes.reserve(self.size());
        match file.take(self.size() as u64).read_to_end(bytes)? == self.size() {
            true => Ok(()),
            false => Err(io::Error::other("the file changed while it was being read")),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.append_to(&mut bytes).map(|()| bytes)
    }

    /// Of a large file, only the pages that are looked at are read.
    pub fn view(&self) -> io::Result<Box<dyn Deref<Target = [u8]>>> {
        Ok(match self.map()? {
            Some(map) => Box::new(map),
            None => Box::new(self.read()?),
        })
    }

    /// None if it is better read.
    #[allow(unsafe_code)]
    pub fn map(&self) -> io::Result<Option<Mmap>> {
        if self.size() < MAPPED_FROM_BYTES {
            return Ok(None);
        }
        let file = File::open((*self.file).as_ref())?;
        // SAFETY: we never write to the file, and like a linker, we take it that the build has finished with it.
        let map: Mmap = unsafe {
            memmap2::MmapOptions::new().offset(self.range.start).len(self.size()).map(&file)?
        };
        Ok(Some(map))
    }
}
