//! Source lines from a code object's DWARF.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use gimli::{DwarfSections, EndianSlice, LittleEndian};
use model::{Error, Limits, Result, SourceLine};
use object::read::elf::ElfFile64;
use object::{
    CompressedData, CompressionFormat, Object, ObjectKind, ObjectSection, ObjectSymbol,
    RelocationFlags, RelocationTarget, SectionIndex,
};

use crate::container::Compression;

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;

/// From "Relocation Records" in LLVM's AMDGPU user guide.
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_ABS32: u32 = 6;
const MAX_INLINED: usize = 64;

pub struct Sections<'a>(DwarfSections<Cow<'a, [u8]>>);

pub struct SourceLines<'a> {
    context: addr2line::Context<EndianSlice<'a, LittleEndian>>,
    last: Arc<[SourceLine]>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the code object's debug information is damaged: {cause}"))
}

/// Until they are linked, all sections start at 0. This gives each addresses of its own.
pub fn section_base(elf: &Elf<'_>, section: SectionIndex) -> u64 {
    if elf.kind() == ObjectKind::Relocatable { (section.0 as u64) << 32 } else { 0 }
}

/// It stops at the size that the section states, whatever the stream holds.
fn unpack(packed: CompressedData<'_>) -> Result<Cow<'_, [u8]>> {
    let compression = match packed.format {
        CompressionFormat::None => return Ok(packed.data.into()),
        CompressionFormat::Zlib => Compression::Zlib,
        CompressionFormat::Zstandard => Compression::Zstd,
        _ => return Err(damaged("its compression method is unknown")),
    };
    let mut bytes = vec![0; packed.uncompressed_size as usize];
    compression
        .decoder(packed.data)
        .and_then(|mut it| it.read_exact(&mut bytes))
        .map_err(damaged)?;
    Ok(bytes.into())
}

impl<'a> Sections<'a> {
    pub fn load(elf: &Elf<'a>, limits: &Limits) -> Result<Self> {
        // Debug information packs to a tenth or so. The limit is on all the sections together.
        let most = (elf.data().len() as u64 * 64 + (16 << 20)).min(limits.unpacked_bytes as u64);
        let mut left = most;
        let load = |id: gimli::SectionId| {
            let Some(section) = elf.section_by_name(id.name()) else { return Ok(Cow::default()) };
            let packed = section.compressed_data().map_err(damaged)?;
            left = left.checked_sub(packed.uncompressed_size).ok_or_else(|| {
                Error::too_large(format!(
                    "the code object's debug information unpacks to over {most} bytes"
                ))
            })?;
            let mut bytes = unpack(packed)?;
            for (offset, relocation) in section.relocations() {
                let RelocationTarget::Symbol(symbol) = relocation.target() else { continue };
                let symbol = elf.symbol_by_index(symbol).map_err(damaged)?;
                let (size, base) = match relocation.flags() {
                    RelocationFlags::Elf { r_type } if r_type.0 == R_AMDGPU_ABS32 => (4, 0),
                    RelocationFlags::Elf { r_type } if r_type.0 == R_AMDGPU_ABS64 => {
                        (8, symbol.section_index().map_or(0, |section| section_base(elf, section)))
                    }
                    _ => continue,
                };
                let value =
                    base.wrapping_add(symbol.address()).wrapping_add_signed(relocation.addend());
                let place =
                    bytes.to_mut().get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size));
                place
                    .ok_or_else(|| damaged("a relocation is outside its section"))?
                    .copy_from_slice(&value.to_le_bytes()[..size]);
            }
            Ok(bytes)
        };
        DwarfSections::load(load).map(Self)
    }

    pub fn source_lines(&self) -> Result<SourceLines<'_>> {
        let dwarf = self.0.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        Ok(SourceLines {
            context: addr2line::Context::from_dwarf(dwarf).map_err(damaged)?,
            last: Arc::default(),
        })
    }
}

impl SourceLines<'_> {
    /// The instruction's own line, then that of each call that it was inlined at. Empty if it has none.
    pub fn at(&mut self, address: u64) -> Result<Arc<[SourceLine]>> {
        let mut frames = self.context.find_frames(address).skip_all_loads().map_err(damaged)?;
        let mut locations = Vec::new();
        while let Some(frame) =
            frames.next().map_err(damaged)?.filter(|_| locations.len() < MAX_INLINED)
        {
            let place =
                frame.location.and_then(|at| Some((at.file?, at.line.filter(|&line| line > 0)?)));
            locations.extend(
                place.map(|(file, line)| SourceLine { file: format!("{file:.1000}"), line }),
            );
        }
        if *self.last != locations {
            self.last = locations.into();
        }
        Ok(self.last.clone())
    }
}

/// Of an instruction's lines, the innermost in the kernel's own file: one in a library's header helps nobody.
pub fn own_line(locations: &[SourceLine]) -> Option<SourceLine> {
    let kernel = locations.last()?;
    locations.iter().find(|each| each.file == kernel.file).cloned()
}
