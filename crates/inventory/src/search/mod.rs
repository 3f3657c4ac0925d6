//! Opens one file of a build, and all that it holds. Whatever is looked at comes out as a fate or as code.

mod archives;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Mutex;

use formats::container::{self, Container};
use formats::{BinaryFile, FileKind, Launch, Piece};
use model::text::decode;
use model::{Allowance, Error, ErrorKind, Limits, Options, Result};

use super::extent::{Extent, SMALL_BYTES};
use super::file::{File, Stage};
use super::names::{self, Exclusions};
use super::place::{Bounds, Place};
use super::{Fate, Record, fault, includes, manifest};

#[derive(Clone, Default)]
pub struct Found {
    pub files: Vec<File>,
    /// Each with its real path.
    pub settled: Vec<(PathBuf, Record)>,
    pub manifests: Vec<(Place, Extent)>,
    /// Triton's own IR, by path. It tells a kernel's configurations apart.
    pub triton_ir: BTreeMap<PathBuf, Extent>,
}

impl Found {
    pub fn add(&mut self, more: Self) {
        self.files.extend(more.files);
        self.settled.extend(more.settled);
        self.manifests.extend(more.manifests);
        self.triton_ir.extend(more.triton_ir);
    }

    pub fn settle(&mut self, place: &Place, fate: Fate) {
        self.settled.push((place.real_path.clone(), place.record(fate)));
    }
}

pub fn file(place: &Place, bounds: &Bounds, exclude: &Exclusions) -> Result<Found> {
    let contents = Extent::of_file(place.real_path.clone()).map_err(|it| fault(&place.path, it))?;
    let allowance = &Allowance::for_file(contents.size());
    let namesakes = &Mutex::default();
    let mut search = Search { bounds, exclude, allowance, namesakes, found: Found::default() };
    search.visit(place, Source::File(contents)).map_err(|error| error.in_file(&place.path))?;
    Ok(search.found)
}

/// What a look at a file shows.
enum Seen {
    Settled(Fate),
    Code(Vec<File>),
    /// Its members or its parts have fates of their own.
    Opened,
}

enum Source<'a> {
    File(Extent),
    Stream(&'a mut dyn Read),
    Unreadable(Error),
}

/// Gives the extent of the bytes that are being looked at. A member is only copied out if this is called.
type Keep<'a> = &'a dyn Fn() -> io::Result<Extent>;

struct Search<'a> {
    bounds: &'a Bounds,
    exclude: &'a Exclusions,
    allowance: &'a Allowance,
    /// How many members with code have had each path. An archive may have several of one name.
    namesakes: &'a Mutex<BTreeMap<PathBuf, usize>>,
    found: Found,
}

impl Search<'_> {
    /// A fault in a file makes it unread, where it need not stop the run. Returns whether it has code.
    fn visit(&mut self, place: &Place, source: Source<'_>) -> Result<bool> {
        let is_manifest = place.path.file_name().is_some_and(|name| name == manifest::FILE_NAME);
        let rule = self.exclude.matching(&place.relative).filter(|_| !is_manifest);
        let seen = match (rule, source) {
            (Some(rule), source) => {
                Ok(Seen::Settled(place.excluded(rule, may_hold_code(place, source))))
            }
            (None, Source::File(contents)) => self.file(place, &contents),
            (None, Source::Stream(contents)) => self.stream(place, contents),
            (None, Source::Unreadable(error)) => Err(error),
        };
        match seen {
            Ok(Seen::Code(files)) => {
                self.found.files.extend(files);
                return Ok(true);
            }
            Ok(Seen::Settled(fate)) => self.found.settle(place, fate),
            Ok(Seen::Opened) => {}
            Err(_) if self.allowance.is_spent() => self.allowance.spend(1)?,
            Err(error) if stops_the_run(place, &error) => return Err(error),
            Err(error) => self.found.settle(place, place.unread(error)),
        }
        Ok(false)
    }

    fn file(&mut self, place: &Place, contents: &Extent) -> Result<Seen> {
        self.bytes(place, &contents.view().map_err(unreadable)?, &|| Ok(contents.clone()))
    }

    /// A member of an archive, or what a compressed file unpacks to.
    fn stream(&mut self, place: &Place, contents: &mut dyn Read) -> Result<Seen> {
        let mut head = Vec::new();
        contents.take(SMALL_BYTES as u64).read_to_end(&mut head).map_err(container::damaged)?;
        if head.len() < SMALL_BYTES {
            return self.bytes(place, &head, &|| Extent::spool(&mut &head[..]));
        }
        let mut whole = head.as_slice().chain(contents);
        match Container::of(&head) {
            Some(kind @ (Container::Tar | Container::Compressed(_))) => {
                self.open_stream(place, kind, &mut whole)
            }
            _ => self.file(place, &Extent::spool(&mut whole).map_err(container::damaged)?),
        }
    }

    fn bytes(&mut self, place: &Place, bytes: &[u8], keep: Keep<'_>) -> Result<Seen> {
        if place.path.file_name().is_some_and(|name| name == manifest::FILE_NAME) {
            self.found.manifests.push((place.clone(), keep().map_err(unreadable)?));
            return Ok(Seen::Settled(Fate::NoDeviceCode));
        }
        match Container::of(bytes) {
            Some(Container::Zip) => self.zip(place, bytes, keep),
            Some(Container::Archive) => {
                self.members(place, |visit| container::archive_members(bytes, visit))
            }
            Some(Container::Aks2) => self.aks2(place, bytes),
            Some(Container::Sqlite) => self.database(place, bytes),
            Some(kind) => self.open_stream(place, kind, &mut &*bytes),
            None if let Some(of) = self.database_of_log(place, bytes) => {
                Ok(Seen::Settled(Fate::Duplicate { of }))
            }
            None if container::ends_with_zip(bytes) => self.zip(place, bytes, keep),
            None => self.plain(place, bytes, keep),
        }
    }

    /// A file that is no archive.
    fn plain(&mut self, place: &Place, bytes: &[u8], keep: Keep<'_>) -> Result<Seen> {
        let kind = formats::kind(bytes);
        let may_include = kind == FileKind::Assembly
            || (kind == FileKind::Unknown && names::ASSEMBLY.contains(&place.extension()));
        if may_include && includes::has_any(bytes) {
            return self.assembly_with_includes(place, kind, bytes);
        }
        let host_data = || formats::host_data(bytes).filter(|_| !place.is_named);
        match kind {
            FileKind::CodeObject | FileKind::OffloadBundle => {
                self.binary(place, kind, binary_stage(kind, bytes), bytes, keep)
            }
            FileKind::LlvmIr | FileKind::Bitcode if let Some(data) = host_data() => {
                self.host_constants(place, &data)
            }
            FileKind::Unknown | FileKind::Container => self.other(place, bytes, keep),
            _ => text(place, kind, bytes, keep),
        }
    }

    /// Its includes may be what shows that it is for a GPU.
    fn assembly_with_includes(
        &mut self,
        place: &Place,
        kind: FileKind,
        bytes: &[u8],
    ) -> Result<Seen> {
        let expanded = match place.depth {
            0 => includes::expand(&place.real_path, bytes, self.bounds),
            _ => Err(Error::unsupported(
                "it includes other files, which is not followed inside an archive; unpack it",
            )),
        };
        match expanded {
            Ok((source, included)) if formats::kind(source.as_bytes()) == FileKind::Assembly => {
                self.allowance.spend(source.len() as u64)?;
                let keep = || Extent::spool(&mut source.as_bytes());
                let mut seen = text(place, FileKind::Assembly, source.as_bytes(), &keep)?;
                if let Seen::Code(files) = &mut seen {
                    files[0].included = included;
                }
                Ok(seen)
            }
            Err(error) if kind == FileKind::Assembly => Err(error),
            _ => self.other(place, bytes, &|| Extent::spool(&mut &*bytes)),
        }
    }

    fn host_constants(&mut self, place: &Place, data: &[u8]) -> Result<Seen> {
        if !formats::is_holder(data) {
            return Ok(Seen::Settled(Fate::NoDeviceCode));
        }
        // The zeros keep the data from being taken for whatever its first constant is.
        let data = [&[0; 8], data].concat();
        self.binary(place, FileKind::OffloadBundle, Stage::HostIr, &data, &|| {
            Extent::spool(&mut &data[..])
        })
    }

    /// A file of no kind that we read.
    fn other(&mut self, place: &Place, bytes: &[u8], keep: Keep<'_>) -> Result<Seen> {
        if let Some(what) = formats::sealed(bytes) {
            return Err(Error::unsupported(what));
        }
        if place.stable.ends_with(".ttir") {
            self.found.triton_ir.insert(place.path.clone(), keep().map_err(unreadable)?);
        }
        let spelled =
            if formats::is_text(bytes) { formats::spelled_out(bytes) } else { Vec::new() };
        match self.host_constants(place, &spelled)? {
            Seen::Settled(_)
                if place.is_named || names::promises_code(place.extension(), bytes) =>
            {
                let what = match place.is_expected() {
                    true => formats::describe(bytes),
                    false => {
                        Some("it looks like code or an archive, and may be damaged".to_owned())
                    }
                };
                let other = "not MIR, LLVM IR, AMDGPU assembly, a code object or a launch file";
                Err(Error::bad_input(what.unwrap_or_else(|| other.to_owned())))
            }
            seen => Ok(seen),
        }
    }

    fn binary(
        &mut self,
        place: &Place,
        kind: FileKind,
        stage: Stage,
        bytes: &[u8],
        keep: Keep<'_>,
    ) -> Result<Seen> {
        let contents = keep().map_err(unreadable)?;
        let limits = Limits::default();
        let mut objects: BTreeMap<String, Vec<Extent>> = BTreeMap::new();
        let mut bitcode = Vec::new();
        let mut unread = Vec::new();
        formats::pieces(bytes, &limits, self.allowance, &mut |piece| {
            let extent = |part| contents.of_part(bytes, part).map_err(unreadable);
            match piece {
                Piece::CodeObject { target, bytes } => {
                    match formats::target_id(bytes, target, &limits) {
                        Ok(id) => objects.entry(id).or_default().push(extent(bytes)?),
                        Err(error)
                            if error.kind == ErrorKind::Unsupported
                                && kind != FileKind::CodeObject =>
                        {
                            unread.push(error.message);
                        }
                        Err(error) => return Err(error),
                    }
                }
                Piece::Bitcode { target, bytes } => {
                    bitcode.push((target.to_owned(), extent(bytes)?))
                }
                Piece::Unread(why) => unread.push(why),
            }
            Ok(())
        })?;

        let mut files = Vec::new();
        let mut counts = BTreeMap::new();
        let has_other_targets = objects.len() > 1;
        for (target, objects) in objects {
            counts.insert(target.clone(), 1);
            let file = File::new(place, kind, Some(stage), contents.clone());
            files.push(File { objects, target: Some(target), has_other_targets, ..file });
        }
        for (target, contents) in bitcode {
            let mut file = File::new(place, FileKind::Bitcode, Some(Stage::Bitcode), contents);
            let count = counts.entry(target.clone()).or_insert(0);
            *count += 1;
            if *count > 1 {
                file.name += &format!("/{count}");
            }
            file.target = Some(target).filter(|target| !target.is_empty());
            files.push(File { is_relocatable: true, has_other_targets: counts.len() > 1, ..file });
        }
        for why in &unread {
            self.found.settle(place, place.unread(why));
        }
        Ok(match (files.is_empty(), unread.is_empty()) {
            (false, _) => Seen::Code(files),
            (true, false) => Seen::Opened,
            (true, true) => Seen::Settled(Fate::NoDeviceCode),
        })
    }
}

/// MIR, IR, assembly, a log or a launch file.
fn text(place: &Place, kind: FileKind, bytes: &[u8], keep: Keep<'_>) -> Result<Seen> {
    let mut is_fragment = false;
    let targets = match kind {
        FileKind::LaunchFile => match Launch::read(bytes) {
            Err(error) if error.kind == ErrorKind::Unsupported && !place.is_named => {
                return Ok(Seen::Settled(Fate::NoDeviceCode));
            }
            launch => vec![launch?.target],
        },
        // What is wrong with these is said when they are read with the request's target, or an assembler.
        FileKind::Assembly | FileKind::Log => {
            let targets = BinaryFile { bytes, kind, fallback: None }.targets(&Limits::default());
            is_fragment = targets.is_err()
                && kind == FileKind::Assembly
                && !names::ASSEMBLY.contains(&place.extension());
            targets.unwrap_or_else(|_| Vec::from_iter(formats::stated_target(&decode(bytes))))
        }
        _ => Vec::from_iter(analyzer::module_target(&[bytes], &Options::default())),
    };
    let stage = match kind {
        FileKind::Bitcode => Some(Stage::Bitcode),
        FileKind::LlvmIr => Some(Stage::LlvmIr),
        FileKind::Mir => Some(Stage::Mir),
        FileKind::Log => Some(Stage::Log),
        FileKind::Assembly => Some(Stage::Assembly),
        _ => None,
    };
    let file = File {
        is_fragment,
        has_other_targets: targets.len() > 1,
        ..File::new(place, kind, stage, keep().map_err(unreadable)?)
    };
    if targets.is_empty() {
        return Ok(Seen::Code(vec![file]));
    }
    Ok(Seen::Code(
        targets.into_iter().map(|id| File { target: Some(id), ..file.clone() }).collect(),
    ))
}

fn binary_stage(kind: FileKind, bytes: &[u8]) -> Stage {
    match (kind, formats::is_relocatable(bytes)) {
        (FileKind::CodeObject, true) => Stage::Object,
        (FileKind::CodeObject, false) => Stage::LinkedObject,
        _ if !bytes.starts_with(b"\x7fELF") => Stage::Bundle,
        (_, true) => Stage::HostObject,
        (_, false) => Stage::Library,
    }
}

/// A file is often excluded to save the time that it takes, so an archive or a large file is not looked into.
fn may_hold_code(place: &Place, source: Source<'_>) -> bool {
    let mut bytes = Vec::new();
    let is_whole = match source {
        Source::File(contents) => {
            contents.size() < SMALL_BYTES && contents.append_to(&mut bytes).is_ok()
        }
        Source::Stream(contents) => contents
            .take(SMALL_BYTES as u64)
            .read_to_end(&mut bytes)
            .is_ok_and(|it| it < SMALL_BYTES),
        Source::Unreadable(_) => false,
    };
    !is_whole
        || !matches!(formats::kind(&bytes), FileKind::Unknown | FileKind::LaunchFile)
        || formats::sealed(&bytes).is_some()
        || container::ends_with_zip(&bytes)
        || !formats::spelled_out(&bytes).is_empty()
        || names::promises_code(place.extension(), &bytes)
}

/// A sound file that we cannot read, such as an old code object, stops nothing unless it was asked for.
fn stops_the_run(place: &Place, error: &Error) -> bool {
    match error.kind {
        ErrorKind::TooLarge => true,
        ErrorKind::Unsupported => place.is_named,
        _ => place.is_expected(),
    }
}

fn unreadable(error: io::Error) -> Error {
    Error::bad_input(error.to_string())
}
