//! The user's own store of what is slow to make, such as a compiler's output.
//!
//! Runs share it with no lock: an entry appears whole, by a rename, and one that is gone or damaged is made again. So
//! no fault of the cache fails a command.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

const ZSTD_LEVEL: i32 = 1;

/// The digest of everything that an entry depends on.
pub type Key = [u8; 32];

pub fn key<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Key {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.as_ref().len() as u64).to_le_bytes());
        digest.update(part);
    }
    digest.finalize().into()
}

#[derive(Debug)]
pub struct Cache {
    folder: PathBuf,
    most_bytes: u64,
    /// How much may be written before the next pruning.
    allowance: AtomicU64,
}

impl Cache {
    /// The folder `name` in `WAVEGAUGE_CACHE`, or else in the user's cache folder. None if that variable is `off`.
    pub fn open(name: &str, most_bytes: u64) -> Option<Self> {
        let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let root = match variable("WAVEGAUGE_CACHE") {
            Some(root) if root == *"off" => return None,
            Some(root) => root,
            None => variable("XDG_CACHE_HOME")
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
                .join("wavegauge"),
        };
        Some(Self::in_folder(root.join(name), most_bytes))
    }

    pub fn in_folder(folder: PathBuf, most_bytes: u64) -> Self {
        Self { folder, most_bytes, allowance: AtomicU64::new(0) }
    }

    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let file = File::open(self.folder.join(hex::encode(key))).ok()?;
        // Pruning goes by this time.
        let _ = file.set_modified(SystemTime::now());
        zstd::decode_all(file).ok()
    }

    pub fn put(&self, key: &Key, bytes: &[u8]) {
        let Ok(size) = self.write(key, bytes) else { return };
        let spend = |left: u64| left.checked_sub(size);
        if self.allowance.try_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            self.allowance.store(self.most_bytes / 8, Ordering::Relaxed);
            let _ = self.prune();
        }
    }

    fn write(&self, key: &Key, bytes: &[u8]) -> io::Result<u64> {
        fs::create_dir_all(&self.folder)?;
        let mut encoder =
            zstd::Encoder::new(tempfile::NamedTempFile::new_in(&self.folder)?, ZSTD_LEVEL)?;
        encoder.include_checksum(true)?;
        io::Write::write_all(&mut encoder, bytes)?;
        let file = encoder.finish()?.persist(self.folder.join(hex::encode(key)))?;
        Ok(file.metadata()?.len())
    }

    /// Deletes the entries that were used longest ago, until the allowance fits beside the rest.
    fn prune(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_ours =
                name.starts_with(".tmp") || hex::decode(name).is_ok_and(|it| it.len() == 32);
            if let Some(facts) = entry.metadata().ok().filter(|_| is_ours) {
                entries.push((facts.modified()?, facts.len(), entry.path()));
            }
        }
        entries.sort_unstable();
        let mut total = self.most_bytes / 8;
        for (_, size, path) in entries.iter().rev() {
            total += size;
            if total > self.most_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(seed: u8) -> Vec<u8> {
        let mut bytes = vec![0; 1000];
        fastrand::Rng::with_seed(seed.into()).fill(&mut bytes);
        bytes
    }

    #[test]
    fn where_one_part_ends_is_part_of_the_key() {
        assert_ne!(key(["ab", "c"]), key(["a", "bc"]));
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_folder(folder.path().into(), 1 << 20);
        cache.put(&key(["k"]), &noise(0));
        assert_eq!(cache.get(&key(["k"])), Some(noise(0)));

        let path = folder.path().join(hex::encode(key(["k"])));
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[500] ^= 1;
        for damaged in [&flipped[..], &whole[..500], &[]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get(&key(["k"])), None);
        }
    }

    #[test]
    fn it_stays_within_its_size_and_keeps_what_is_used_and_what_is_not_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_folder(folder.path().into(), 20_000);
        fs::write(folder.path().join("notes"), "").unwrap();
        for seed in 0..100 {
            cache.put(&key([[seed]]), &noise(seed));
            assert_eq!(cache.get(&key([[0]])), Some(noise(0)));
            let files = fs::read_dir(folder.path()).unwrap();
            assert!(files.map(|it| it.unwrap().metadata().unwrap().len()).sum::<u64>() <= 20_000);
        }
        assert!(folder.path().join("notes").exists());
    }
}
