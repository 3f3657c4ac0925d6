//! Archives and compressed files: wheels and other zips, tarballs, static libraries, `.deb`, `.conda` and kernel caches.
//!
//! A member's name is only ever text to us. Nothing is written under it.

mod aks2;
mod database;

use std::borrow::Cow;
use std::cell::Cell;
use std::io::{self, Cursor, Read};

use memchr::memmem;
use model::{Allowance, Error, Launch, Result};
use object::read::archive::ArchiveFile;
use zip::read::ZipFileEntry;
use zip::unstable::read::ZipIterable;

pub use aks2::aks2_members;
pub use database::{database_members, is_write_ahead_log};

const TAR_BLOCK: usize = 512;
/// What the headers of one member of a tar may take, with its long name and its attributes.
const MAX_TAR_HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Zip,
    /// A static library, or a Debian package.
    Archive,
    Tar,
    /// AOTriton's kernel images.
    Aks2,
    Sqlite,
    Compressed(Compression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zlib,
    Zstd,
    Xz,
    Lzma,
    Bzip2,
}

/// A member that can be opened at any time, on any thread.
pub struct Member<'a> {
    pub name: String,
    pub contents: Contents<'a>,
    /// How its kernels are launched, if the archive says.
    pub launch: Launch,
}

pub enum Contents<'a> {
    Bytes(Cow<'a, [u8]>),
    Zipped(Zipped<'a>),
    /// A link, a kernel that did not compile, or a table that was searched and has no code.
    Nothing,
    /// A thin archive only names its files.
    Elsewhere,
    /// The other members can still be read.
    Unreadable(Error),
}

pub struct Zipped<'a> {
    zip: &'a [u8],
    entry: Box<ZipFileEntry<'static>>,
}

pub type Visit<'v, 'a> = &'v mut dyn FnMut(Member<'a>) -> Result<()>;

/// A tar's members can only be read in turn. A link or a device has no contents.
type VisitTar<'v> = &'v mut dyn FnMut(&str, Option<&mut dyn Read>) -> Result<()>;

impl<'a> Member<'a> {
    fn new(name: impl Into<String>, contents: Contents<'a>) -> Self {
        Self { name: name.into(), contents, launch: Launch::default() }
    }

    /// As far as the archive says.
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::Bytes(bytes) => bytes.len() as u64,
            Contents::Zipped(zipped) => zipped.entry.size(),
            _ => 0,
        }
    }
}

impl Zipped<'_> {
    pub fn open<T>(self, take: impl FnOnce(Result<&mut dyn Read>) -> T) -> T {
        match self.entry.with_reader(&mut Cursor::new(self.zip), Default::default()) {
            Ok(mut contents) => take(Ok(&mut contents)),
            Err(cause) => take(Err(damaged(cause))),
        }
    }
}

/// Charges what is read to the allowance.
pub struct Metered<'a>(pub &'a mut dyn Read, pub &'a Allowance);

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.spend(length as u64).map(|()| length).map_err(io::Error::other)
    }
}

/// What tells apart members of one name.
fn tag(bytes: &[u8]) -> String {
    format!("{:012x}", xxhash_rust::xxh3::xxh3_64(bytes) >> 16)
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the archive is damaged or cut short: {cause}"))
}

impl Container {
    /// What a file's first bytes say. A zip may also [follow](ends_with_zip) something else.
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            // A tar starts with a name, which may look like anything.
            _ if has_tar_checksum(head) => Self::Tar,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => Self::Archive,
            [b'A', b'K', b'S', b'2', ..] => Self::Aks2,
            _ if head.starts_with(crate::sqlite::MAGIC) => Self::Sqlite,
            _ if let Some(compression) = Compression::of(head) => Self::Compressed(compression),
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => return None,
        })
    }
}

impl Compression {
    fn of(head: &[u8]) -> Option<Self> {
        Some(match *head {
            [0x1f, 0x8b, 8, ..] => Self::Gzip,
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Self::Bzip2,
            // These two have no magic number to speak of, so they must also start to unpack.
            [0x5d, 0, 0, low, high, _, _, _, _, _, 0 | 0xff, 0 | 0xff, 0 | 0xff, 0, ..]
                if (1..=2).contains(&u16::from_le_bytes([low, high]).count_ones())
                    && Self::Lzma.starts_well(head) =>
            {
                Self::Lzma
            }
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] if Self::Zlib.starts_well(head) => Self::Zlib,
            _ => return None,
        })
    }

    fn starts_well(self, head: &[u8]) -> bool {
        self.decoder(head).and_then(|mut decoder| decoder.read_exact(&mut [0; 64])).is_ok()
    }

    pub fn decoder<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        use liblzma::stream::{CONCATENATED, Stream};
        // `xz -9` needs 65 MiB. zstd has a like limit of its own.
        const XZ_MEMORY: u64 = 256 << 20;
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zlib => Box::new(flate2::read::ZlibDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
            Self::Xz | Self::Lzma => {
                let stream = Stream::new_auto_decoder(XZ_MEMORY, CONCATENATED)?;
                Box::new(liblzma::read::XzDecoder::new_stream(packed, stream))
            }
        })
    }
}

/// Tars from before POSIX have nothing else to show for themselves.
fn has_tar_checksum(head: &[u8]) -> bool {
    let Some(block) = head.get(..TAR_BLOCK) else { return false };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let Ok(stated) = header.cksum() else { return false };
    header.set_cksum();
    header.cksum().is_ok_and(|sum| sum == stated)
}

/// The tar reader keeps a member's headers in memory whatever their size, so it is given only so much at a time.
struct Rationed<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        let refusal = || io::Error::other("a member's name and attributes take over 1 MiB");
        self.1.set(self.1.get().checked_sub(length as u64).ok_or_else(refusal)?);
        Ok(length)
    }
}

/// Tars that were joined end to end are all read.
pub fn tar_members(stream: &mut dyn Read, visit: VisitTar<'_>) -> Result<()> {
    let mut block = Vec::new();
    loop {
        one_tar(block.as_slice().chain(&mut *stream), visit)?;
        // The reader has taken the first of the two empty blocks that close a tar.
        for empty_blocks in 0_u64.. {
            block.clear();
            stream.take(TAR_BLOCK as u64).read_to_end(&mut block).map_err(damaged)?;
            if block.is_empty() {
                return if empty_blocks > 0 {
                    Ok(())
                } else {
                    Err(damaged("it has no end marker"))
                };
            } else if block.iter().any(|&byte| byte != 0) {
                break;
            }
        }
    }
}

fn one_tar(stream: impl Read, visit: VisitTar<'_>) -> Result<()> {
    let ration = Cell::new(MAX_TAR_HEADER_BYTES);
    let mut archive = tar::Archive::new(Rationed(stream, &ration));
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        let stored = match kind.is_gnu_sparse() {
            true => entry.header().entry_size().map_err(damaged)?,
            false => entry.size(),
        };
        ration.set(stored.saturating_add(MAX_TAR_HEADER_BYTES));
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if stored == 0 && !kind.is_file() && !kind.is_dir() {
            visit(&name, None)?;
        } else if !kind.is_pax_global_extensions() && (stored > 0 || !kind.is_dir()) {
            visit(&name, Some(&mut entry))?;
        }
    }
    Ok(())
}

/// Whether a zip's directory closes a file that starts as something else, as in a program that unpacks itself.
pub fn ends_with_zip(bytes: &[u8]) -> bool {
    const END_RECORD_AND_COMMENT: usize = 22 + 0xffff;
    let tail = &bytes[bytes.len().saturating_sub(END_RECORD_AND_COMMENT)..];
    memmem::find(tail, b"PK\x05\x06").is_some()
        && ZipIterable::try_new(Cursor::new(bytes), Default::default())
            .is_ok_and(|zip| !zip.is_empty())
}

/// Members of one name are all read. Gives what stands before the first member.
pub fn zip_members<'a>(bytes: &'a [u8], visit: Visit<'_, 'a>) -> Result<&'a [u8]> {
    let mut zip = ZipIterable::try_new(Cursor::new(bytes), Default::default()).map_err(damaged)?;
    let mut start = None;
    for entry in zip.files().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        start = Some(entry.header_start().min(start.unwrap_or(u64::MAX)));
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if entry.is_symlink() {
            visit(Member::new(name, Contents::Nothing))?;
        } else if !entry.is_dir() || entry.size() > 0 {
            let zipped = Zipped { zip: bytes, entry: Box::new(entry) };
            visit(Member::new(name, Contents::Zipped(zipped)))?;
        }
    }
    // With no member, only the record that ends the directory is the zip's.
    let start = start.map_or(memmem::rfind(bytes, b"PK\x05\x06"), |start| start.try_into().ok());
    start.and_then(|start| bytes.get(..start)).ok_or_else(|| damaged("a member is past its end"))
}

pub fn archive_members<'a>(bytes: &'a [u8], visit: Visit<'_, 'a>) -> Result<()> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let contents = match member.is_thin() {
            true => Contents::Elsewhere,
            false => Contents::Bytes(member.data(bytes).map_err(damaged)?.into()),
        };
        visit(Member::new(String::from_utf8_lossy(member.name()), contents))?;
    }
    Ok(())
}
