//! What one compiler has made, kept under the contents of its program, of its libraries and of its plugins.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use model::Result;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use super::tool::{self, Tool};
use crate::client::cache::{self, Cache, Key};

const MOST_BYTES: u64 = 2 << 30;

#[derive(Debug)]
pub struct Builds {
    cache: Option<Cache>,
    /// None if we cannot see all that the compiler is made of. Nothing is kept then.
    identity: Option<Key>,
    parts: Vec<Part>,
}

/// A file that the compiler's output depends on.
#[derive(Debug)]
struct Part {
    path: PathBuf,
    /// What any write to it changes.
    stamp: String,
}

impl Builds {
    pub fn of(llc: &Tool) -> Self {
        let cache = Cache::open("llc", MOST_BYTES);
        let parts = parts(llc).unwrap_or_default();
        let digests = parts.par_iter().map(|part| part.digest(cache.as_ref()).ok());
        let digests: Option<Vec<_>> = digests.collect();
        let identity = digests.filter(|all| !all.is_empty()).map(|digests| {
            cache::key(
                digests.iter().map(Vec::as_slice).chain(llc.flags.iter().map(String::as_bytes)),
            )
        });
        Self { cache, identity, parts }
    }

    pub fn identity(&self) -> Option<Key> {
        self.identity
    }

    pub fn get_or_make(
        &self,
        flags: &[String],
        input: &[u8],
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some((cache, identity)) = self.cache.as_ref().zip(self.identity) else { return make() };
        let ours = env!("CARGO_PKG_VERSION").as_bytes();
        let key = cache::key(
            [ours, &identity, input].into_iter().chain(flags.iter().map(String::as_bytes)),
        );
        if let Some(known) = cache.get(&key) {
            return Ok(known);
        }
        let made = make()?;
        // A compiler that was rebuilt meanwhile is not the one that the key names.
        if self.parts.iter().all(|part| stamp(&part.path).is_ok_and(|now| now == part.stamp)) {
            cache.put(&key, &made);
        }
        Ok(made)
    }
}

/// The program, the files that its flags name, and the libraries of each. A script or a file of flags may lead to any other.
fn parts(llc: &Tool) -> Option<Vec<Part>> {
    let program = which::which(&llc.program).ok()?;
    if !is_elf(&program) || llc.flags.iter().any(|flag| flag.starts_with('@')) {
        return None;
    }
    let named = llc.flags.iter().flat_map(|flag| flag.split(['=', ','])).map(PathBuf::from);
    let mut paths = Vec::new();
    for path in [program].into_iter().chain(named.filter(|path| path.is_file())) {
        if is_elf(&path) {
            // Its libraries are looked for from where it really is.
            paths.extend(tool::libraries(&path.canonicalize().ok()?).ok()?);
        }
        paths.push(path);
    }
    paths.into_iter().map(|path| Some(Part { stamp: stamp(&path).ok()?, path })).collect()
}

fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

fn stamp(path: &Path) -> io::Result<String> {
    let file = fs::metadata(path)?;
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Ok(format!("{} {} {} {times:?}", file.dev(), file.ino(), file.len()))
}

impl Part {
    /// libLLVM takes a while to read, so its digest is kept under its stamp.
    fn digest(&self, cache: Option<&Cache>) -> io::Result<Vec<u8>> {
        /// A second write within one tick of the file system's clock would leave the stamp as it is.
        const SETTLED: Duration = Duration::from_secs(3);
        let key = cache::key([self.path.as_os_str().as_encoded_bytes(), self.stamp.as_bytes()]);
        if let Some(known) = cache.and_then(|cache| cache.get(&key)) {
            return Ok(known);
        }
        let mut file = File::open(&self.path)?;
        let changed = Duration::from_secs(file.metadata()?.ctime().unsigned_abs());
        let is_settled = SystemTime::UNIX_EPOCH + changed + SETTLED < SystemTime::now();
        let mut hasher = Xxh3::new();
        let mut buffer = vec![0; 1 << 20];
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        let digest = hasher.digest128().to_le_bytes().to_vec();
        if let Some(cache) = cache.filter(|_| is_settled) {
            cache.put(&key, &digest);
        }
        Ok(digest)
    }
}
