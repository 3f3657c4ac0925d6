//! Source lines and variables from a code object's DWARF.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use gimli::{AttributeValue, DwarfSections, EndianSlice, LittleEndian};
use model::{Error, Limits, Result, ScratchKind, ScratchUse, SourceLine};
use object::read::elf::ElfFile64;
use object::{
    CompressedData, CompressionFormat, Object, ObjectKind, ObjectSection, ObjectSymbol,
    RelocationFlags, RelocationTarget, SectionIndex,
};
use rustc_hash::FxHashMap;

use crate::container::Compression;

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;
type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// From "Relocation Records" in LLVM's AMDGPU user guide.
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_ABS32: u32 = 6;
const MAX_INLINED: usize = 64;
const MAX_VARIABLES: usize = 8;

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

    /// The first few variables that each function keeps in its frame, by the function's address.
    pub fn stack_variables(&self) -> gimli::Result<FxHashMap<u64, Vec<ScratchUse>>> {
        let dwarf = self.0.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        let mut variables: FxHashMap<u64, Vec<_>> = FxHashMap::default();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let unit = unit.unit_ref(&dwarf);
            let mut entries = unit.entries();
            let mut function = None;
            while let Some(entry) = entries.next_dfs()? {
                if entry.tag() == gimli::DW_TAG_subprogram {
                    let start = entry.attr_value(gimli::DW_AT_low_pc);
                    function = start.map(|start| unit.attr_address(start)).transpose()?.flatten();
                } else if let Some(start) = function
                    && let Some(variable) = stack_variable(unit, entry)
                {
                    let own = variables.entry(start).or_default();
                    if own.len() < MAX_VARIABLES && !own.contains(&variable) {
                        own.push(variable);
                    }
                }
            }
        }
        Ok(variables)
    }

    pub fn source_lines(&self) -> Result<SourceLines<'_>> {
        let dwarf = self.0.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
        Ok(SourceLines {
            context: addr2line::Context::from_dwarf(dwarf).map_err(damaged)?,
            last: Arc::default(),
        })
    }
}

fn stack_variable<'a>(
    unit: gimli::UnitRef<'_, Reader<'a>>,
    entry: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Option<ScratchUse> {
    let location = entry.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
    if location.0.first() != Some(&gimli::DW_OP_fbreg.0) {
        return None;
    }
    // A variable of an inlined function is declared apart from its copies.
    let declaration = match entry.attr_value(gimli::DW_AT_abstract_origin) {
        Some(AttributeValue::UnitRef(offset)) => &unit.entry(offset).ok()?,
        _ => entry,
    };
    let text = |value| Some(format!("{:.1000}", unit.attr_string(value).ok()?.to_string_lossy()));
    let source = || {
        let AttributeValue::FileIndex(file) = declaration.attr_value(gimli::DW_AT_decl_file)?
        else {
            return None;
        };
        let file = text(unit.line_program.as_ref()?.header().file(file)?.path_name())?;
        let line = declaration.attr_value(gimli::DW_AT_decl_line)?.udata_value()?;
        Some(SourceLine { file, line: line.try_into().ok()? })
    };
    Some(ScratchUse {
        name: declaration.attr_value(gimli::DW_AT_name).and_then(text),
        source: source(),
        ..ScratchUse::new(ScratchKind::PrivateArray, None)
    })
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
