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
        Self::kept_in(Cache::open("llc", MOST_BYTES), llc)
    }

    fn kept_in(cache: Option<Cache>, llc: &Tool) -> Self {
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

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A program that is a shell around a shared library, as llc is around libLLVM.
    struct Installation(tempfile::TempDir);

    impl Installation {
        fn new() -> Self {
            let this = Self(tempfile::tempdir().unwrap());
            this.link_library(1);
            this.cc(
                "int f(void); int main(void) { return f(); }",
                "-L. -lpart -Wl,-rpath,$ORIGIN -o llc",
            );
            this
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn cc(&self, source: &str, flags: &str) {
            fs::write(self.path("part.c"), source).unwrap();
            let mut cc = Command::new("cc");
            assert!(
                cc.arg("part.c")
                    .args(flags.split(' '))
                    .current_dir(&self.0)
                    .status()
                    .unwrap()
                    .success()
            );
        }

        fn link_library(&self, version: u32) {
            self.cc(&format!("int f(void) {{ return {version}; }}"), "-shared -fPIC -o libpart.so");
        }

        fn builds(&self, program: &str, flags: &[&str]) -> Builds {
            let llc =
                Tool { program: self.path(program), flags: Vec::new(), time_limit: Duration::MAX };
            Builds::kept_in(
                Some(Cache::in_folder(self.path("cache"), 1 << 20)),
                &llc.with(flags.iter().copied()),
            )
        }
    }

    fn has_to_make(builds: &Builds, target: &str, input: &str) -> bool {
        let mut is_made = false;
        let make = || {
            is_made = true;
            Ok(input.into())
        };
        assert_eq!(
            builds.get_or_make(&[target.into()], input.as_bytes(), make).unwrap(),
            input.as_bytes()
        );
        is_made
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_result_is_reused_until_anything_that_it_depends_on_changes() {
        let llvm = Installation::new();
        let plugin = format!("-load={}", llvm.path("plugin").display());
        let has_to =
            |flags: &[&str], target, input| has_to_make(&llvm.builds("llc", flags), target, input);
        assert!(has_to(&[], "gfx942", "a") && !has_to(&[], "gfx942", "a"));
        assert!(
            has_to(&[], "gfx942", "b")
                && has_to(&[], "gfx950", "a")
                && has_to(&["-O1"], "gfx942", "a")
        );

        llvm.link_library(2);
        assert!(has_to(&[], "gfx942", "a"));
        llvm.link_library(1);
        assert!(!has_to(&[], "gfx942", "a"), "it is the contents that count");
        for contents in ["one", "two"] {
            fs::write(llvm.path("plugin"), contents).unwrap();
            assert!(has_to(&[&plugin], "gfx942", "a") && !has_to(&[&plugin], "gfx942", "a"));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn nothing_is_kept_of_a_script_or_of_a_compiler_that_changed_meanwhile() {
        let llvm = Installation::new();
        fs::copy(llvm.path("llc"), llvm.path("script")).unwrap();
        fs::write(llvm.path("script"), "#!/bin/sh\nexec llc").unwrap();
        let script = llvm.builds("script", &[]);
        let stale = llvm.builds("llc", &[]);
        llvm.link_library(2);
        for builds in [script, stale] {
            assert!(has_to_make(&builds, "gfx942", "a") && has_to_make(&builds, "gfx942", "a"));
        }
    }
}
