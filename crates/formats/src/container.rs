//! Archives and compressed files: wheels and other zips, tarballs, static libraries, `.deb` and `.conda`.
//!
//! A member's name is only ever text to us. Nothing is written under it.

use std::io::{self, Cursor, Read};

use model::{Error, Result};
use object::read::archive::ArchiveFile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Zip,
    /// A static library, or a Debian package.
    Archive,
    Tar,
    Compressed(Compression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

pub enum Member<'a> {
    Contents(&'a mut dyn Read),
    /// A thin archive only names its files.
    Elsewhere,
}

type Visit<'v> = &'v mut dyn FnMut(&str, Member<'_>) -> Result<()>;

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the archive is damaged or cut short: {cause}"))
}

impl Container {
    pub fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            [b'P', b'K', 3, 4, ..] => Self::Zip,
            _ if head.starts_with(b"!<arch>\n") || head.starts_with(b"!<thin>\n") => Self::Archive,
            [0x1f, 0x8b, 8, ..] => Self::Compressed(Compression::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Compressed(Compression::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Compression::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => {
                Self::Compressed(Compression::Bzip2)
            }
            _ if head.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => return None,
        })
    }
}

impl Compression {
    pub fn decoder<'a>(self, packed: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        // `xz -9` needs 65 MiB. zstd has a like limit of its own.
        const XZ_MEMORY: u64 = 256 << 20;
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
            Self::Xz => {
                let stream = liblzma::stream::Stream::new_stream_decoder(
                    XZ_MEMORY,
                    liblzma::stream::CONCATENATED,
                )?;
                Box::new(liblzma::read::XzDecoder::new_stream(packed, stream))
            }
        })
    }
}

/// Links are left out, as what they lead to is a member too.
pub fn tar_members(tar: &mut dyn Read, visit: Visit<'_>) -> Result<()> {
    let mut archive = tar::Archive::new(tar);
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        if kind.is_file() || kind.is_gnu_sparse() || kind.is_contiguous() {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(&name, Member::Contents(&mut entry))?;
        }
    }
    // A tar that is cut between two members only lacks the second of its two closing blocks.
    let rest = io::copy(archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    if rest == 0 { Err(damaged("it has no end marker")) } else { Ok(()) }
}

pub fn zip_members(bytes: &[u8], visit: Visit<'_>) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(damaged)?;
        if entry.is_file() {
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            visit(&name, Member::Contents(&mut entry))?;
        }
    }
    Ok(())
}

pub fn archive_members(bytes: &[u8], visit: Visit<'_>) -> Result<()> {
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let name = String::from_utf8_lossy(member.name());
        match member.is_thin() {
            true => visit(&name, Member::Elsewhere)?,
            false => visit(&name, Member::Contents(&mut member.data(bytes).map_err(damaged)?))?,
        }
    }
    Ok(())
}
