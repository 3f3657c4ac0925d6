//! Finds the device code in a file: clang's offload bundles and offload binaries, alone or in a host binary, and code
//! objects that a program keeps as plain data. Each piece is handed over by itself, so a library is never unpacked whole.

use std::io::Read;

use md5::{Digest, Md5};
use memchr::memmem;
use model::{Allowance, Error, Limits, Result};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

use super::kind::{is_bitcode, is_code_object};

pub const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const OFFLOAD_BINARY_MAGIC: &[u8] = b"\x10\xff\x10\xad";
/// A little-endian ELF64 file for amdhsa.
pub const CODE_OBJECT_MAGIC: &[u8] = b"\x7fELF\x02\x01\x01\x40";
/// The same in a string of LLVM IR or MLIR.
pub const SPELLED_CODE_OBJECT: &[u8] = br"\7FELF\02\01\01@";
const BUNDLE_SECTIONS: [&str; 2] = [".hip_fatbin", ".llvm.offloading"];
const KPACK_SECTION: &str = ".rocm_kpack_ref";
/// Several times the number of targets that exist.
const MAX_ENTRIES: usize = 1024;

/// `target` is the id that the bundle gives, if it gives one.
#[derive(Debug)]
pub enum Piece<'a> {
    CodeObject {
        target: &'a str,
        bytes: &'a [u8],
    },
    /// Relocatable device code, which the linker has yet to compile.
    Bitcode {
        target: &'a str,
        bytes: &'a [u8],
    },
    /// What is there, or is known to be elsewhere, and cannot be read.
    Unread(String),
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the offload bundle is damaged: {cause}"))
}

fn starts_a_bundle(bytes: &[u8]) -> bool {
    [BUNDLE_MAGIC, COMPRESSED_MAGIC, OFFLOAD_BINARY_MAGIC]
        .iter()
        .any(|magic| bytes.starts_with(magic))
}

/// A file that only keeps another's debug information has all its sections, and the contents of few.
pub fn is_split_debug_file(elf: &ElfFile64<'_, Endianness>) -> bool {
    elf.section_by_name(".text").is_some_and(|text| text.size() > 0 && text.file_range().is_none())
}

/// Whether [`pieces`] has anything to look at.
pub fn is_holder(bytes: &[u8]) -> bool {
    match ElfFile64::<Endianness>::parse(bytes) {
        Ok(host) if is_split_debug_file(&host) => false,
        Ok(host) if host.sections().any(|section| holds_code(&section)) => true,
        // What names such a section and does not parse is a host binary that is damaged.
        Err(_)
            if bytes.starts_with(b"\x7fELF\x02")
                && memmem::find(bytes, b"__hipRegisterFatBinary").is_some() =>
        {
            true
        }
        _ => starts_a_bundle(bytes) || embedded(bytes).next().is_some() || has_metadata(bytes),
    }
}

fn holds_code<'a>(section: &impl ObjectSection<'a>) -> bool {
    section.name().is_ok_and(|name| {
        BUNDLE_SECTIONS.contains(&name)
            || name == KPACK_SECTION
            || name.as_bytes().starts_with(BUNDLE_MAGIC)
    })
}

/// Where code objects and bundles start in data of no known layout. A compiler or a runtime has their magic numbers
/// too, so what follows one must also be right.
fn embedded(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let find = |magic: &'static [u8], goes_on: fn(&[u8]) -> bool| {
        memmem::find_iter(bytes, magic).filter(move |&at| goes_on(&bytes[at..]))
    };
    find(CODE_OBJECT_MAGIC, is_code_object)
        .chain(find(COMPRESSED_MAGIC, |it| matches!(it[4..], [1..=9, 0, 0 | 1, 0, ..])))
        .chain(find(BUNDLE_MAGIC, |it| matches!(it[24..], [1..=255, 0, 0, 0, 0, 0, 0, 0, ..])))
        .chain(find(OFFLOAD_BINARY_MAGIC, |it| {
            matches!(it[4..], [1 | 2, 0, 0, 0, _, _, _, _, 0, 0, 0, 0, 32, 0, 0, 0, ..])
        }))
}

/// Whether there is a list of kernels in MessagePack, which is all that shows of a code object whose header is lost.
fn has_metadata(bytes: &[u8]) -> bool {
    const KEY: &[u8] = b"\xaeamdhsa.kernels";
    memmem::find_iter(bytes, KEY).any(|at| {
        matches!(
            bytes[at + KEY.len()..],
            [0x91..=0x9f, 0x80..=0x8f | 0xde, ..] | [0xdc, _, _, 0x80..=0x8f | 0xde, ..]
        )
    })
}

/// The code object that `bytes` starts with. Linkers put the section headers last.
fn first_object(bytes: &[u8]) -> Result<&[u8]> {
    let offset = Fields::at(bytes, 40)?.number(8)?;
    let count = Fields::at(bytes, 60)?.number(2)?;
    Fields(bytes).take(offset.saturating_add(64 * count).max(64))
}

/// Whether other device code follows the code object that `bytes` starts with.
pub fn has_more_after_it(bytes: &[u8]) -> bool {
    first_object(bytes).is_ok_and(|first| embedded(&bytes[first.len()..]).next().is_some())
}

/// The bundles and code objects that LLVM IR or MLIR has in its strings, end to end.
pub fn spelled_out(text: &[u8]) -> Vec<u8> {
    const STARTS: [&[u8]; 4] = [SPELLED_CODE_OBJECT, BUNDLE_MAGIC, br"CCOB\0", br"\10\FF\10\AD"];
    let mut bytes = Vec::new();
    for quote in memchr::memchr_iter(b'"', text) {
        let mut rest = &text[quote + 1..];
        if !STARTS.iter().any(|start| rest.starts_with(start)) {
            continue;
        }
        let digit = |byte: u8| char::from(byte).to_digit(16);
        loop {
            let (byte, length) = match *rest {
                [] | [b'"', ..] => break,
                [b'\\', high, low, ..]
                    if let (Some(high), Some(low)) = (digit(high), digit(low)) =>
                {
                    ((high * 16 + low) as u8, 3)
                }
                [b'\\', b'\\', ..] => (b'\\', 2),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }
    bytes
}

type Visit<'v> = &'v mut dyn FnMut(Piece<'_>) -> Result<()>;

pub fn pieces(
    bytes: &[u8],
    limits: &Limits,
    allowance: &Allowance,
    visit: Visit<'_>,
) -> Result<()> {
    let mut reader = Reader { limits, allowance, visit };
    if is_code_object(bytes) && !has_more_after_it(bytes) {
        return reader.entry("", bytes);
    } else if starts_a_bundle(bytes) {
        return reader.sequence(bytes);
    } else if !bytes.starts_with(b"\x7fELF\x02") {
        return reader.carve(bytes);
    }
    let host = ElfFile64::<Endianness>::parse(bytes).map_err(|cause| {
        Error::bad_input(format!("the host binary is damaged or cut short: {cause}"))
    })?;
    if host.section_by_name(KPACK_SECTION).is_some() {
        let why =
            "its device code was moved out to a kpack file; post the library from before that step";
        (reader.visit)(Piece::Unread(why.to_owned()))?;
        return reader.carve(bytes);
    }
    let mut covered = Vec::new();
    for section in host.sections().filter(holds_code) {
        let name = section.name_bytes().map_err(damaged)?;
        let data = section.data().map_err(damaged)?;
        // With -fgpu-rdc, the old driver gives each entry a section that is named for it.
        match name.strip_prefix(BUNDLE_MAGIC) {
            Some(id) => reader.entry(&String::from_utf8_lossy(id), data)?,
            None if section.size() > 0 && data.iter().all(|&byte| byte == 0) => {
                return Err(damaged("it is blank"));
            }
            None => reader.sequence(data)?,
        }
        covered.extend(section.file_range().filter(|&(_, size)| size > 0));
    }
    // A program may keep more code objects anywhere else, and load them by itself.
    covered.sort_unstable();
    let mut end = 0;
    for (start, size) in covered {
        reader.carve(bytes.get(end..start as usize).unwrap_or_default())?;
        end = end.max((start + size) as usize);
    }
    reader.carve(&bytes[end..])
}

/// The header of a plain bundle whose one entry, of `size` bytes, follows it.
pub fn bundle_header(target: &str, size: usize) -> Vec<u8> {
    let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
    let numbers = [1, BUNDLE_MAGIC.len() + 4 * 8 + id.len(), size, id.len()];
    [
        BUNDLE_MAGIC,
        numbers.map(|number| (number as u64).to_le_bytes()).as_flattened(),
        id.as_bytes(),
    ]
    .concat()
}

struct Reader<'a, 'v> {
    limits: &'a Limits,
    allowance: &'a Allowance,
    visit: Visit<'v>,
}

impl Reader<'_, '_> {
    /// The linker lays the bundles of a program's source files end to end, with zeros between.
    fn sequence(&mut self, mut rest: &[u8]) -> Result<()> {
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start + self.bundle(&rest[start..])?..];
        }
        Ok(())
    }

    /// Reads the bundle at the start of `bytes`, and gives its length.
    fn bundle(&mut self, bytes: &[u8]) -> Result<usize> {
        match bytes.starts_with(COMPRESSED_MAGIC) {
            true => self.compressed(bytes),
            false => self.uncompressed(bytes),
        }
    }

    /// Reads all that lies in data of no known layout.
    fn carve(&mut self, bytes: &[u8]) -> Result<()> {
        let mut starts = Vec::from_iter(embedded(bytes));
        starts.sort_unstable();
        let mut end = 0;
        let mut has_remains = false;
        for start in starts {
            if start < end {
                continue;
            }
            has_remains |= has_metadata(&bytes[end..start]);
            let rest = &bytes[start..];
            end = start;
            if is_code_object(rest) {
                let object = first_object(rest)?;
                self.entry("", object)?;
                end += object.len();
            } else {
                end += self.bundle(rest)?;
            }
        }
        if has_remains || has_metadata(&bytes[end..]) {
            let why = "it has part of a code object, whose header is damaged or missing";
            (self.visit)(Piece::Unread(why.to_owned()))?;
        }
        Ok(())
    }

    /// `id` is such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`. Entries for hosts and other GPUs are passed over.
    fn entry(&mut self, id: &str, bytes: &[u8]) -> Result<()> {
        self.allowance.spend(bytes.len() as u64)?;
        self.limits.deadline.check()?;
        let target = id.find("-gfx").map_or("", |at| &id[at + 1..]);
        if is_code_object(bytes) {
            (self.visit)(Piece::CodeObject { target, bytes })
        } else if id.contains("spirv64-amd") {
            (self.visit)(Piece::Unread(
                "it has SPIR-V, which is compiled only when it is loaded".to_owned(),
            ))
        } else if !id.contains("amdgcn") && !id.contains("amdgpu") || bytes.is_empty() {
            Ok(())
        } else if is_bitcode(bytes) {
            (self.visit)(Piece::Bitcode { target, bytes })
        } else {
            (self.visit)(Piece::Unread(format!(
                "its entry {id:.100} is neither a code object nor bitcode"
            )))
        }
    }

    fn uncompressed(&mut self, bytes: &[u8]) -> Result<usize> {
        if bytes.starts_with(OFFLOAD_BINARY_MAGIC) {
            return self.offload_binary(bytes);
        }
        let header = bytes.strip_prefix(BUNDLE_MAGIC);
        let mut header = Fields(header.ok_or_else(|| damaged("its magic string is missing"))?);
        let mut end = 0;
        for _ in 0..bounded(header.number(8)?)? {
            let offset = header.number(8)?;
            let size = header.number(8)?;
            let id_length = header.number(8)?;
            let id = String::from_utf8_lossy(header.take(id_length)?);
            self.entry(&id, Fields::at(bytes, offset)?.take(size)?)?;
            end = end.max(offset + size);
        }
        Ok(end.max(bytes.len() - header.0.len()))
    }

    /// The layout is that of LLVM's `OffloadBinary.h`. Version 2 has several entries, and sizes for its strings.
    fn offload_binary(&mut self, bytes: &[u8]) -> Result<usize> {
        let mut header = Fields::at(bytes, OFFLOAD_BINARY_MAGIC.len())?;
        let (version, size, first) = (header.number(4)?, header.number(8)?, header.number(8)?);
        let count = match version {
            1 => 1,
            2 => bounded(header.number(8)?)?,
            _ => {
                return Err(Error::unsupported(format!(
                    "offload binaries of version {version} are not known"
                )));
            }
        };
        let bytes = Fields(bytes).take(size)?;
        let string = |offset| {
            Ok(Fields::at(bytes, offset)?.0.iter().take(200).take_while(|&&byte| byte != 0))
        };
        // A size that covers the header is also a step forward.
        let mut entries = Fields::at(bytes, first.max(32))?;
        for _ in 0..count {
            entries.take(8)?;
            let mut strings = Fields::at(bytes, entries.number(8)?)?;
            let mut id = [String::new(), String::new()];
            for _ in 0..bounded(entries.number(8)?)? {
                let [key, value]: [Result<_>; 2] =
                    [strings.number(8)?, strings.number(8)?].map(string);
                strings.take(8 * (version - 1))?;
                let key = key?;
                if let Some(at) =
                    ["triple", "arch"].iter().position(|name| key.clone().eq(name.as_bytes()))
                {
                    id[at] = value?.map(|&byte| char::from(byte)).collect();
                }
            }
            let image = Fields::at(bytes, entries.number(8)?)?.take(entries.number(8)?)?;
            self.entry(&id.join("-"), image)?;
        }
        Ok(size)
    }

    fn compressed(&mut self, bytes: &[u8]) -> Result<usize> {
        const HASH_BYTES: usize = 8;
        let mut header = Fields::at(bytes, COMPRESSED_MAGIC.len())?;
        let (version, method) = (header.number(2)?, header.number(2)?);
        let (length, size) = match version {
            1 => (None, header.number(4)?),
            2 => (Some(header.number(4)?), header.number(4)?),
            3 => (Some(header.number(8)?), header.number(8)?),
            _ => {
                return Err(Error::unsupported(format!(
                    "compressed bundles of version {version} are not known"
                )));
            }
        };
        let hash = header.take(HASH_BYTES)?;
        if size > self.limits.unpacked_bytes {
            let limit = self.limits.unpacked_bytes;
            return Err(Error::too_large(format!("a bundle unpacks to over {limit} bytes")));
        }
        self.allowance.spend(size as u64)?;

        // Version 1 does not say where it ends, so the decoder must stop with its stream.
        let mut rest = header.0;
        let decoder: Box<dyn Read> = match method {
            0 => Box::new(flate2::bufread::ZlibDecoder::new(&mut rest)),
            1 => {
                let mut decoder = zstd::Decoder::with_buffer(&mut rest).map_err(damaged)?;
                // clang turns long-distance matching on, with a window as large as the bundle.
                decoder
                    .window_log_max(size.next_power_of_two().ilog2().clamp(27, 31))
                    .map_err(damaged)?;
                Box::new(decoder.single_frame())
            }
            _ => return Err(damaged("its compression method is unknown")),
        };
        let mut plain = Vec::new();
        decoder.take(size as u64 + 1).read_to_end(&mut plain).map_err(damaged)?;
        let used = bytes.len() - rest.len();
        if plain.len() != size
            || length.is_some_and(|length| !(used..=bytes.len()).contains(&length))
        {
            return Err(damaged("its length is wrong"));
        }
        // zstd is written with no checksum of its own. Packers other than LLVM's may leave the hash blank.
        if hash != [0; HASH_BYTES] && !Md5::digest(&plain).starts_with(hash) {
            return Err(damaged("what it unpacks to does not have its hash"));
        }
        let mut inner = &plain[..];
        while let Some(start) = inner.iter().position(|&byte| byte != 0) {
            inner = &inner[start + self.uncompressed(&inner[start..])?..];
        }
        Ok(length.unwrap_or(used))
    }
}

fn bounded(count: usize) -> Result<usize> {
    let refusal = || Error::too_large(format!("the bundle has over {MAX_ENTRIES} entries"));
    (count <= MAX_ENTRIES).then_some(count).ok_or_else(refusal)
}

/// The unread part of a header.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn at(bytes: &'a [u8], offset: usize) -> Result<Self> {
        let mut fields = Self(bytes);
        fields.take(offset)?;
        Ok(fields)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(|| damaged("it is cut short"))
    }

    /// A little-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<usize> {
        let value =
            self.take(width)?.iter().rfold(0_u64, |value, &byte| value << 8 | u64::from(byte));
        Ok(value.try_into().unwrap_or(usize::MAX))
    }
}
