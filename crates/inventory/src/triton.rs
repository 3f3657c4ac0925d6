//! Names for Triton's modules, whose own paths change with every edit.
//!
//! A cache entry is a folder named by a hash, holding `<kernel>.hsaco`, `.json`, `.llir` and `.ttir`.
//! `wavegauge.triton.record` writes such entries too, and adds to the `.json` what Triton does not keep.
//! An MIR dump lies elsewhere, as `<kernel>_<SHA-256 of the .llir>.txt`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use formats::{FileKind, Launch};
use model::text::decode;
use model::{Result, without_inductors_number};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::extent::Extent;
use super::fault;
use super::file::File;
use super::place::{Bounds, Place};

/// What a launch file has that differs from build to build, or is a result and no part of the configuration.
const NOT_CONFIGURATION: [&str; 5] = ["extern_libs", "hash", "name", "shared", "triton_version"];

type TritonIr = BTreeMap<PathBuf, Extent>;

pub fn name_modules(files: &mut [File], triton_ir: &TritonIr) -> Result<()> {
    name_cache_entries(files, triton_ir)?;
    name_dumps(files)
}

/// The launch file that lies beside a code object, if it is for one of its kernels.
pub fn launch_file_beside(path: &Path, code: &[u8]) -> Option<(PathBuf, Vec<u8>)> {
    let real_path =
        Bounds::of(&[path.to_owned()]).ok()?.resolve(&path.with_extension("json")).ok()?;
    let bytes = Extent::of_file(real_path.clone()).ok()?.read().ok()?;
    let descriptor = format!("{}.kd", Launch::read(&bytes).ok()?.kernel);
    memchr::memmem::find(code, descriptor.as_bytes()).map(|_| (real_path, bytes))
}

/// A code object that the user named takes its launch file along.
pub fn add_launch_files(files: &mut Vec<File>) -> Result<()> {
    let known = BTreeSet::from_iter(files.iter().map(|file| &file.place.real_path));
    let mut launches = Vec::new();
    for file in files.iter().filter(|it| it.kind == FileKind::CodeObject && it.place.is_named) {
        if file.in_manifest || file.place.depth > 0 {
            continue;
        }
        let beside = launch_file_beside(file.path(), &file.read()?);
        let Some((real_path, _)) = beside.filter(|(path, _)| !known.contains(path)) else {
            continue;
        };
        let path = file.path().with_extension("json");
        let contents = Extent::of_file(real_path.clone()).map_err(|error| fault(&path, error))?;
        let relative = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let launch = File::new(
            &Place::on_disk(path, real_path, relative),
            FileKind::LaunchFile,
            None,
            contents,
        );
        launches.push(File { name: file.name.clone(), target: file.target.clone(), ..launch });
    }
    files.extend(launches);
    Ok(())
}

/// What our recorder saw of a kernel's source. The cache only hints at it, in Triton's IR.
#[derive(Deserialize)]
struct Recorded {
    /// Such as `ops.norm.softmax`.
    function: String,
    /// Such as `rows=*fp32:16` and `BLOCK=1024`.
    arguments: Vec<String>,
}

/// How an entry was compiled.
struct CacheEntry {
    stem: PathBuf,
    launch: Map<String, Value>,
    recorded: Option<Recorded>,
    /// Empty with `TRITON_STORE_BINARY_ONLY`.
    ttir: String,
    /// What orders entries that nothing else tells apart: Inductor's number, and the size of the code.
    rank: (u64, usize, usize),
}

/// An entry is named for its kernel, and if that has several, for what tells it from the others.
fn name_cache_entries(files: &mut [File], triton_ir: &TritonIr) -> Result<()> {
    let binaries = files.iter().filter(|file| file.kind == FileKind::CodeObject);
    let sizes: BTreeMap<_, _> =
        binaries.map(|file| (file.path().with_extension(""), file.contents.size())).collect();
    let mut kernels: BTreeMap<_, Vec<CacheEntry>> = BTreeMap::new();
    for file in files.iter().filter(|f| f.kind == FileKind::LaunchFile && !f.in_manifest) {
        if !file
            .path()
            .parent()
            .and_then(|folder| folder.file_name()?.to_str())
            .is_some_and(is_cache_key)
        {
            continue;
        }
        let mut parts = Vec::from_iter(file.name.split('/').filter(|part| !is_cache_key(part)));
        let kernel = parts.pop().unwrap_or_default();
        parts.push(without_inductors_number(kernel));
        let text = |extent: &Extent| -> Result<String> {
            let bytes = extent.read().map_err(|error| fault(file.path(), error))?;
            Ok(decode(&bytes).into_owned())
        };
        let stem = file.path().with_extension("");
        let ttir: String = triton_ir
            .get(&file.path().with_extension("ttir"))
            .map(text)
            .transpose()?
            .unwrap_or_default();
        let number = kernel[without_inductors_number(kernel).len()..]
            .trim_start_matches('_')
            .parse()
            .unwrap_or(0);
        let operations = ttir.lines().filter(|line| !line.starts_with('#')).count();
        let rank = (number, operations, sizes.get(&stem).copied().unwrap_or(0));
        let mut launch: Map<_, _> = serde_json::from_str(&text(&file.contents)?)
            .map_err(|error| fault(file.path(), error))?;
        // Whether Inductor compiles a kernel where the recorder sees it is down to chance.
        let recorded =
            launch.remove("wavegauge").filter(|_| without_inductors_number(kernel) == kernel);
        let recorded = recorded.and_then(|it| serde_json::from_value(it).ok());
        kernels.entry((parts.join("/"), &file.target)).or_default().push(CacheEntry {
            stem,
            launch,
            recorded,
            ttir,
            rank,
        });
    }
    let mut names = BTreeMap::new();
    for ((kernel, _), mut entries) in kernels {
        if entries.iter().any(|entry| entry.recorded.is_none()) {
            for entry in &mut entries {
                entry.recorded = None;
            }
        }
        let mut groups = vec![(kernel, entries)];
        let steps: [(char, Describe); 6] = [
            ('/', CacheEntry::tiling),
            ('-', CacheEntry::options),
            ('-', CacheEntry::arguments),
            ('-', CacheEntry::function),
            ('-', CacheEntry::lists),
            ('-', CacheEntry::operations),
        ];
        for (separator, describe) in steps {
            groups = groups
                .into_iter()
                .flat_map(|(name, entries)| split(&name, entries, separator, describe))
                .collect();
        }
        for (name, mut entries) in groups {
            entries.sort_by(|a, b| (a.rank, &a.stem).cmp(&(b.rank, &b.stem)));
            for (index, entry) in entries.into_iter().enumerate() {
                names.insert(
                    entry.stem,
                    if index == 0 { name.clone() } else { format!("{name}#{}", index + 1) },
                );
            }
        }
    }
    for file in files.iter_mut().filter(|file| !file.in_manifest) {
        if let Some(name) = names.get(&file.path().with_extension("")) {
            file.name.clone_from(name);
        }
    }
    Ok(())
}

type Describe = fn(&CacheEntry) -> BTreeSet<String>;

/// Adds to each entry's name the words of its description that not all the entries have.
fn split(
    name: &str,
    entries: Vec<CacheEntry>,
    separator: char,
    describe: Describe,
) -> BTreeMap<String, Vec<CacheEntry>> {
    const LONGEST: usize = 80;
    let words = Vec::from_iter(entries.iter().map(describe));
    let mut counts: BTreeMap<&String, usize> = BTreeMap::new();
    for word in words.iter().flatten() {
        *counts.entry(word).or_default() += 1;
    }
    // Several entries always show their tiling.
    let is_telling =
        |word: &&String| (separator == '/' && words.len() > 1) || counts[word] < words.len();
    let mut groups: BTreeMap<String, Vec<CacheEntry>> = BTreeMap::new();
    for (entry, own) in entries.into_iter().zip(&words) {
        let mut label = Vec::from_iter(own.iter().filter(is_telling).map(String::as_str)).join("-");
        if label.len() > LONGEST {
            label =
                format!("{label:.60}-{:08x}", xxhash_rust::xxh3::xxh3_64(label.as_bytes()) as u32);
        }
        let name =
            if label.is_empty() { name.to_owned() } else { format!("{name}{separator}{label}") };
        groups.entry(name).or_default().push(entry);
    }
    groups
}

impl CacheEntry {
    /// `w4-s2-32x64-64x64`: warps, stages, any waves per EU, and the shapes of the tiles, which stand in for block
    /// sizes that were not recorded.
    fn tiling(&self) -> BTreeSet<String> {
        let number = |key: &str| self.launch.get(key).and_then(Value::as_u64).unwrap_or(0);
        let mut parts = vec![format!("w{}-s{}", number("num_warps"), number("num_stages"))];
        parts.extend(
            Some(number("waves_per_eu"))
                .filter(|&waves| waves > 0)
                .map(|waves| format!("e{waves}")),
        );
        if self.recorded.is_none() {
            parts.extend(tile_shapes(&self.ttir));
        }
        [parts.join("-")].into()
    }

    /// Such as `kpack=2`.
    fn options(&self) -> BTreeSet<String> {
        let options = self.configuration().filter(|(_, it)| !it.is_array() && !it.is_object());
        options
            .map(|(key, value)| format!("{key}={}", value.to_string().replace(['"', '/'], "")))
            .collect()
    }

    /// Such as `llvm_fn_attrs=amdgpu-sched-strategy,iterative-ilp`.
    fn lists(&self) -> BTreeSet<String> {
        let lists =
            self.configuration().filter(|(_, it)| it.as_array().is_some_and(|it| !it.is_empty()));
        let spell = |list: &Value| list.to_string().replace(['"', '/', '[', ']'], "");
        lists.map(|(key, list)| format!("{key}={}", spell(list))).collect()
    }

    /// Keys in capitals are variables of the environment, and hold paths.
    fn configuration(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.launch.iter().filter(|(key, _)| {
            !NOT_CONFIGURATION.contains(&key.as_str())
                && !key.contains("scratch")
                && !key.starts_with(char::is_uppercase)
        })
    }

    fn function(&self) -> BTreeSet<String> {
        self.recorded.iter().map(|it| it.function.clone()).collect()
    }

    /// As they were recorded. Else such as `arg0=f16`, and `arg3%16` for one that the kernel was specialised on.
    fn arguments(&self) -> BTreeSet<String> {
        if let Some(recorded) = &self.recorded {
            return recorded.arguments.iter().cloned().collect();
        }
        let signature =
            self.ttir.lines().find(|line| line.contains("tt.func public")).unwrap_or_default();
        let mut words = BTreeSet::new();
        for (index, argument) in signature.split('%').skip(1).enumerate() {
            let ty =
                argument.split_once(": ").map_or("", |(_, ty)| ty.trim_start_matches("!tt.ptr<"));
            let ty = ty.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
            words.insert(format!("arg{index}={ty}"));
            words.extend(argument.contains("tt.divisibility").then(|| format!("arg{index}%16")));
        }
        words
    }

    /// Such as `select` or `exp`, in which a flag shows.
    fn operations(&self) -> BTreeSet<String> {
        let words = self.ttir.lines().filter_map(|line| {
            line.split_once(" = ").map_or(line, |it| it.1).split_whitespace().next()
        });
        let names = words.filter_map(|word| {
            ["tt.", "arith.", "math.", "scf."]
                .iter()
                .find_map(|it| word.trim_matches('"').strip_prefix(it))
        });
        names
            .map(|name| {
                name.chars().take_while(|&c| c.is_ascii_alphanumeric() || c == '_').collect()
            })
            .collect()
    }
}

/// A dump joins the entry whose LLVM IR it came from. Without one, it is named for its kernel.
fn name_dumps(files: &mut [File]) -> Result<()> {
    if !files.iter().any(|file| split_dump_name(file).is_some()) {
        return Ok(());
    }
    let mut entries = BTreeMap::new();
    for file in files.iter().filter(|f| f.path().extension().is_some_and(|e| e == "llir")) {
        entries.insert(hex::encode(Sha256::digest(file.read()?)), file.clone());
    }
    for file in files {
        let Some((kernel, hash)) = split_dump_name(file) else { continue };
        match entries.get(hash).cloned() {
            Some(File { name, variant, options, .. }) => {
                file.name = name;
                file.variant = variant;
                file.options = options;
            }
            None => file.name = kernel.to_owned(),
        }
    }
    Ok(())
}

fn split_dump_name(file: &File) -> Option<(&str, &str)> {
    let is_dump = file.kind == FileKind::Mir && !file.in_manifest;
    file.name.rsplit_once('_').filter(|(_, hash)| is_dump && is_sha256(hash))
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// A SHA-256 in hex, in URL-safe base 64 or in base 32, as one release after another has written it.
fn is_cache_key(text: &str) -> bool {
    let is_base64 = || {
        let is_mixed = text.contains(char::is_uppercase) && text.contains(char::is_lowercase);
        is_mixed
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
    };
    match text.len() {
        43 => is_base64() && text.ends_with(|last| "AEIMQUYcgkosw048".contains(last)),
        52 => text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'2'..=b'7')),
        _ => is_sha256(text),
    }
}

/// The tensor shapes of the highest rank, leaving out those that are only there to be broadcast.
fn tile_shapes(ttir: &str) -> Vec<String> {
    let dimensions = |rest: &str| rest.split('x').map_while(|size| size.parse().ok()).collect();
    let shapes: BTreeSet<Vec<u32>> = (ttir.split("tensor<").skip(1).map(dimensions))
        .filter(|shape: &Vec<u32>| !shape.contains(&1))
        .collect();
    let rank = shapes.iter().map(Vec::len).max();
    let spell = |shape: &Vec<u32>| shape.iter().map(u32::to_string).collect::<Vec<_>>().join("x");
    shapes.iter().filter(|shape| Some(shape.len()) == rank).map(spell).collect()
}
