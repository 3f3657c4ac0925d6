//! Walks folders and archives, and tells the compilers' files from the rest. Every file is kept, counted as skipped,
//! or named as unread.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use formats::container::{self, Container, Member};
use formats::{BinaryFile, FileKind, Launch, Piece};
use model::text::decode;
use model::{Allowance, Error, ErrorKind, Limits, Options};
use model::{Files, Unread};
use rayon::prelude::*;
use walkdir::WalkDir;
use wildmatch::WildMatch;

use super::extent::Extent;
use super::{Result, fault, manifest, names};

/// A larger member of an archive goes to a temporary file.
const SMALL_BYTES: u64 = 4 << 20;

/// A conda package has a static library four levels down.
const MAX_NESTING: usize = 8;

/// How far a binary is along the way to running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finish {
    Text,
    Object,
    LinkedObject,
    Bundle,
    HostObject,
    Library,
}

/// A file that belongs to some module.
#[derive(Clone)]
pub struct File {
    /// For a member of an archive, that goes on from the archive's path.
    pub path: PathBuf,
    /// The path with links resolved, which tells when two paths are one file.
    pub real_path: PathBuf,
    pub kind: FileKind,
    pub finish: Finish,
    pub contents: Extent,
    /// A binary's code objects, each with its target.
    pub objects: Vec<(String, Extent)>,
    /// The processors that the file itself says it is for.
    pub targets: Vec<String>,
    /// Its path below the folder given.
    pub relative: String,
    /// The module's name. At first it is made from `relative`.
    pub name: String,
    pub variant: Option<String>,
    pub options: Options,
    pub in_manifest: bool,
    /// The user gave its own path.
    pub is_named: bool,
    /// It was named, or its name promises device code, so a fault in it is an error and not only a doubt.
    pub is_expected: bool,
    /// It is bitcode from a host object, which linking may still change.
    pub is_relocatable: bool,
}

#[derive(Default)]
pub struct Found {
    pub files: Vec<File>,
    pub manifests: Vec<PathBuf>,
    /// Triton's own IR, by path. It tells a kernel's configurations apart.
    pub triton_ir: BTreeMap<PathBuf, Extent>,
    pub tally: Files,
    /// Host bitcode that wraps device code, which is no loss where the library that it went into is read.
    pub wrapped: Vec<Unread>,
}

impl Found {
    pub fn add(&mut self, more: Self) {
        self.files.extend(more.files);
        self.manifests.extend(more.manifests);
        self.triton_ir.extend(more.triton_ir);
        self.tally.add(more.tally);
        self.wrapped.extend(more.wrapped);
    }
}

/// The compilers' files at or below `root`, and the manifests there.
pub fn walk(root: &Path, exclude: &[WildMatch]) -> Result<Found> {
    // libtool keeps what it builds in `.libs`.
    let is_hidden = |entry: &walkdir::DirEntry| {
        let name = entry.file_name();
        entry.depth() > 0 && name.as_encoded_bytes().starts_with(b".") && name != ".libs"
    };
    let (mut paths, mut found) = (Vec::new(), Found::default());
    let tree = WalkDir::new(root).follow_links(true).sort_by_file_name();
    for entry in tree.into_iter().filter_entry(|entry| !is_hidden(entry)) {
        match entry {
            Ok(entry) if entry.file_name() == manifest::FILE_NAME => {
                found.manifests.push(entry.into_path())
            }
            Ok(entry) if entry.file_type().is_file() => paths.push(entry.into_path()),
            Ok(_) => {}
            // Build trees have links that loop or dangle. Any other error could hide a module.
            Err(error) => match error.io_error() {
                None => {}
                Some(cause) if cause.kind() == io::ErrorKind::NotFound && error.depth() > 0 => {}
                Some(cause) => return Err(fault(error.path().unwrap_or(root), cause)),
            },
        }
    }
    let each: Vec<Result<Found>> =
        paths.par_iter().map(|path| inspect(path, root, exclude)).collect();
    each.into_iter().try_for_each(|more| more.map(|more| found.add(more)))?;
    Ok(found)
}

fn inspect(path: &Path, root: &Path, exclude: &[WildMatch]) -> Result<Found> {
    let folder = if path == root { root.parent().unwrap_or(root) } else { root };
    let parts = path.strip_prefix(folder).unwrap_or(path).iter().map(|part| part.to_string_lossy());
    let relative = Vec::from_iter(parts).join("/");
    let contents = Extent::of_file(path.to_owned()).map_err(|error| fault(path, error))?;
    let place = Place {
        path: path.to_owned(),
        real_path: path.canonicalize().map_err(|error| fault(path, error))?,
        stable: relative.clone(),
        relative,
        is_named: path == root,
        is_expected: path == root || promises_code(path),
        depth: 0,
    };
    let allowance = Allowance::for_file(contents.size());
    let mut search = Search { exclude, allowance: &allowance, found: Found::default() };
    search
        .visit(&place, |search| search.file(&place, contents))
        .map_err(|error| fault(path, error))?;
    Ok(search.found)
}

/// A compiler that crashed leaves an empty output, which must not pass for no module.
fn promises_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "mir" || extension == "hsaco")
}

#[derive(Clone)]
struct Place {
    path: PathBuf,
    real_path: PathBuf,
    relative: String,
    /// `relative`, without the versions in the names of archives and their folders.
    stable: String,
    is_named: bool,
    is_expected: bool,
    depth: usize,
}

impl Place {
    fn member(&self, name: &str) -> Self {
        // The names that an archive gives are shown, and never opened.
        let name =
            Vec::from_iter(name.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)))
                .join("/");
        Self {
            path: self.path.join(&name),
            real_path: self.real_path.join(&name),
            relative: format!("{}/{name}", self.relative),
            stable: names::in_archive(&self.stable, &name),
            is_named: false,
            is_expected: false,
            depth: self.depth + 1,
        }
    }

    fn unpacked(&self) -> Self {
        Self { stable: names::unpacked(&self.stable), depth: self.depth + 1, ..self.clone() }
    }

    fn file(&self, kind: FileKind, finish: Finish, contents: Extent) -> File {
        File {
            path: self.path.clone(),
            real_path: self.real_path.clone(),
            kind,
            finish,
            contents,
            objects: Vec::new(),
            targets: Vec::new(),
            relative: self.relative.clone(),
            name: names::module(&self.stable),
            variant: None,
            options: Options::default(),
            in_manifest: false,
            is_named: self.is_named,
            is_expected: self.is_expected,
            is_relocatable: false,
        }
    }
}

/// The search of one file on disk, and of all that it holds.
struct Search<'a> {
    exclude: &'a [WildMatch],
    allowance: &'a Allowance,
    found: Found,
}

/// Charges what is read to the allowance.
struct Metered<'a>(&'a mut dyn Read, &'a Allowance);

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.spend(length as u64).map(|()| length).map_err(io::Error::other)
    }
}

impl Search<'_> {
    /// Looks at one file, unless it is excluded. A fault in it becomes a doubt, where it need not stop the run.
    fn visit(
        &mut self,
        place: &Place,
        look: impl FnOnce(&mut Self) -> model::Result<()>,
    ) -> model::Result<()> {
        if self.exclude.iter().any(|pattern| names::is_excluded(pattern, &place.relative)) {
            self.found.tally.skipped += 1;
            return Ok(());
        }
        match look(self) {
            Err(_) if self.allowance.is_spent() => self.allowance.spend(1),
            Err(error) if !place.is_expected && error.kind != ErrorKind::TooLarge => {
                self.unread(place, error.to_string());
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn unread(&mut self, place: &Place, why: String) {
        self.found.tally.unread.push(Unread {
            path: place.relative.clone(),
            module: names::module(&place.stable),
            why,
        });
    }

    fn file(&mut self, place: &Place, contents: Extent) -> model::Result<()> {
        let view = contents.view().map_err(unreadable)?;
        self.bytes(place, &view, &mut || Ok(contents.clone()))
    }

    /// A member of an archive, or what a compressed file unpacks to. It is only copied out if it has to be.
    fn stream(&mut self, place: &Place, contents: &mut dyn Read) -> model::Result<()> {
        let mut head = Vec::new();
        contents.take(SMALL_BYTES).read_to_end(&mut head).map_err(container::damaged)?;
        if (head.len() as u64) < SMALL_BYTES {
            return self.bytes(place, &head, &mut || Extent::spool(&mut &head[..]));
        }
        let mut whole = head.as_slice().chain(contents);
        match Container::of(&head) {
            Some(kind @ (Container::Tar | Container::Compressed(_))) => {
                self.open_stream(place, kind, &mut whole)
            }
            _ => self.file(place, Extent::spool(&mut whole).map_err(container::damaged)?),
        }
    }

    fn open_stream(
        &mut self,
        place: &Place,
        kind: Container,
        contents: &mut dyn Read,
    ) -> model::Result<()> {
        check_depth(place)?;
        let Container::Compressed(compression) = kind else {
            return container::tar_members(contents, &mut |name, member| {
                self.member(place, name, member)
            });
        };
        let mut decoder = compression.decoder(contents).map_err(container::damaged)?;
        self.stream(&place.unpacked(), &mut Metered(&mut decoder, self.allowance))
    }

    fn member(&mut self, archive: &Place, name: &str, member: Member<'_>) -> model::Result<()> {
        /// What a member costs besides its bytes, so that millions of empty ones are a bomb too.
        const OVERHEAD: u64 = 4096;
        let mut place = archive.member(name);
        // A static library may have several members of one name.
        let earlier =
            self.found.files.iter().rev().take(10_000).filter(|it| it.path == place.path).count();
        if earlier > 0 {
            place = archive.member(&format!("{}/{name}", earlier + 1));
        }
        self.allowance.spend(OVERHEAD)?;
        self.visit(&place, |search| match member {
            Member::Contents(contents) => {
                search.stream(&place, &mut Metered(contents, search.allowance))
            }
            Member::Elsewhere if archive.depth == 0 => {
                let path = archive.real_path.with_file_name(name);
                if !path.is_file() {
                    return Err(Error::bad_input(
                        "the thin archive names this file, and it is not there",
                    ));
                }
                search.file(&place, Extent::of_file(path).map_err(unreadable)?)
            }
            Member::Elsewhere => {
                Err(Error::unsupported("a thin archive inside another archive has no contents"))
            }
        })
    }

    /// `keep` gives the extent of `bytes`.
    fn bytes(
        &mut self,
        place: &Place,
        bytes: &[u8],
        keep: &mut dyn FnMut() -> io::Result<Extent>,
    ) -> model::Result<()> {
        let (kind, limits) = (formats::kind(bytes), Limits::default());
        let targets = match kind {
            FileKind::Container => return self.open(place, bytes),
            FileKind::CodeObject | FileKind::OffloadBundle => {
                return self.binary(place, kind, bytes, keep().map_err(unreadable)?);
            }
            FileKind::Unknown => return self.other(place, bytes, keep),
            FileKind::LlvmIr | FileKind::Bitcode
                if !place.is_expected && formats::is_for_a_host(bytes) =>
            {
                if memchr::memmem::find(bytes, b"__hip_fatbin").is_some() {
                    let why = "it is host bitcode with device code inside; post the linked library"
                        .to_owned();
                    self.found.wrapped.push(Unread {
                        path: place.relative.clone(),
                        module: names::module(&place.stable),
                        why,
                    });
                }
                self.found.tally.skipped += 1;
                return Ok(());
            }
            FileKind::LaunchFile => match Launch::read(bytes) {
                Err(error) if error.kind == ErrorKind::Unsupported && !place.is_expected => {
                    self.found.tally.skipped += 1;
                    return Ok(());
                }
                launch => vec![launch?.target],
            },
            // What is wrong with these is said when they are read with the request's target, or an assembler.
            FileKind::Assembly | FileKind::Log => {
                let stated = || Vec::from_iter(formats::stated_target(&decode(bytes)));
                BinaryFile { bytes, kind, fallback: None }
                    .targets(&limits)
                    .unwrap_or_else(|_| stated())
            }
            _ => Vec::from_iter(analyzer::module_target(&[bytes], &Options::default())),
        };
        self.found
            .files
            .push(File { targets, ..place.file(kind, Finish::Text, keep().map_err(unreadable)?) });
        Ok(())
    }

    fn open(&mut self, place: &Place, mut bytes: &[u8]) -> model::Result<()> {
        check_depth(place)?;
        let visit = &mut |name: &str, member: Member<'_>| self.member(place, name, member);
        match Container::of(bytes) {
            Some(Container::Zip) => container::zip_members(bytes, visit),
            Some(Container::Archive) => container::archive_members(bytes, visit),
            Some(kind) => self.open_stream(place, kind, &mut bytes),
            None => Ok(()),
        }
    }

    fn other(
        &mut self,
        place: &Place,
        bytes: &[u8],
        keep: &mut dyn FnMut() -> io::Result<Extent>,
    ) -> model::Result<()> {
        if place.is_expected
            || promises_code(Path::new(&place.stable))
            || formats::sealed(bytes).is_some()
        {
            let other =
                || "not MIR, LLVM IR, AMDGPU assembly, a code object or a launch file".to_owned();
            return Err(Error::unsupported(formats::describe(bytes).unwrap_or_else(other)));
        }
        if place.stable.ends_with(".ttir") {
            self.found.triton_ir.insert(place.path.clone(), keep().map_err(unreadable)?);
        }
        self.found.tally.skipped += 1;
        Ok(())
    }

    fn binary(
        &mut self,
        place: &Place,
        kind: FileKind,
        bytes: &[u8],
        contents: Extent,
    ) -> model::Result<()> {
        const RELOCATABLE: u8 = 1;
        let finish =
            match (kind, bytes.starts_with(b"\x7fELF"), bytes.get(16) == Some(&RELOCATABLE)) {
                (FileKind::CodeObject, _, true) => Finish::Object,
                (FileKind::CodeObject, ..) => Finish::LinkedObject,
                (_, true, true) => Finish::HostObject,
                (_, true, false) => Finish::Library,
                _ => Finish::Bundle,
            };
        let (mut file, limits) = (place.file(kind, finish, contents.clone()), Limits::default());
        let (mut bitcode, mut unread) = (Vec::new(), Vec::new());
        formats::pieces(bytes, &limits, self.allowance, &mut |piece| {
            let extent = |part| contents.of_part(bytes, part).map_err(unreadable);
            match piece {
                Piece::CodeObject { target, bytes } => {
                    match formats::target_id(bytes, target, &limits) {
                        Err(error)
                            if error.kind == ErrorKind::Unsupported
                                && kind != FileKind::CodeObject =>
                        {
                            unread.push(error.message)
                        }
                        id => file.objects.push((id?, extent(bytes)?)),
                    }
                }
                Piece::Bitcode { target, bytes } => {
                    bitcode.push((target.to_owned(), extent(bytes)?))
                }
                Piece::Unread(why) => unread.push(why),
            }
            Ok(())
        })?;
        for (target, _) in &file.objects {
            file.targets.extend((!file.targets.contains(target)).then(|| target.clone()));
        }
        unread.sort_unstable();
        unread.dedup();
        self.found.tally.skipped +=
            u32::from(file.objects.is_empty() && bitcode.is_empty() && unread.is_empty());
        unread.into_iter().for_each(|why| self.unread(place, why));

        let mut counts: BTreeMap<String, usize> =
            file.targets.iter().map(|target| (target.clone(), 1)).collect();
        for (target, contents) in bitcode {
            let mut part = place.file(FileKind::Bitcode, finish, contents);
            let count = counts.entry(target.clone()).and_modify(|count| *count += 1).or_insert(1);
            part.name += &if *count > 1 { format!("/{count}") } else { String::new() };
            part.options.target = Some(target).filter(|target| !target.is_empty());
            part.targets.extend(part.options.target.clone());
            self.found.files.push(File { is_relocatable: true, ..part });
        }
        self.found.files.extend((!file.objects.is_empty()).then_some(file));
        Ok(())
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::bad_input(error.to_string())
}

fn check_depth(place: &Place) -> model::Result<()> {
    let refusal = || Error::too_large(format!("it has archives that nest over {MAX_NESTING} deep"));
    (place.depth < MAX_NESTING).then_some(()).ok_or_else(refusal)
}

impl File {
    pub fn has_code(&self) -> bool {
        self.kind != FileKind::LaunchFile
    }

    pub fn is_llvm_ir(&self) -> bool {
        matches!(self.kind, FileKind::LlvmIr | FileKind::Bitcode)
    }

    /// The bytes of its device code.
    pub fn size(&self) -> usize {
        self.objects
            .iter()
            .map(|(_, object)| object.size())
            .reduce(|a, b| a + b)
            .unwrap_or(self.contents.size())
    }

    /// Of a bundle or a host binary, only the code objects for one target, as a bundle of their own.
    pub fn read(&self, wanted: Option<&str>) -> Result<Vec<u8>> {
        if self.kind != FileKind::OffloadBundle {
            return self.contents.read().map_err(|error| fault(&self.path, error));
        }
        let target = analyzer::choose_target(self.targets.clone(), wanted)
            .map_err(|error| fault(&self.path, error))?;
        let objects =
            || self.objects.iter().filter(|(own, _)| *own == target).map(|(_, object)| object);
        let header = |object: &Extent| formats::bundle_header(&target, object.size());
        let mut bundle =
            Vec::with_capacity(objects().map(|object| header(object).len() + object.size()).sum());
        for object in objects() {
            bundle.extend(header(object));
            object.append_to(&mut bundle).map_err(|error| fault(&self.path, error))?;
        }
        Ok(bundle)
    }
}
