//! Reads an AMDHSA code object, linked or not, of version 3 or later.

use std::cell::LazyCell;

use model::{Error, Limits, Result, Rules};
use object::elf::SHT_NOTE;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolSection};
use rustc_hash::FxHashMap;
use target::isa::Dialect;
use target::{Os, Processor, RegisterCounts, Target, TargetId};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::code::decode::Decoder;
use super::code::{DynamicLdsSearch, MachineCode, Memo, Surveyor, Surveys, dwarf, lengths};
use super::disassembly::{Bodies, Body};
use super::metadata::{Code, Descriptor, Metadata, vgpr_block};
use super::{Binary, Kernel, check_kernel_count, check_name, newest_compiler, not_hsa};

pub type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// The target id of an object that was built with no `-mcpu`, whose machine number is 0.
pub const NO_PROCESSOR: &str = "unknown-0x00";
const OS_ABI_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the code object is damaged or cut short: {cause}"))
}

#[derive(Clone, Copy)]
struct Symbol {
    section: SymbolSection,
    address: u64,
}

pub struct CodeObject<'a> {
    pub elf: Elf<'a>,
    pub target_id: &'a str,
    pub target: Option<Target>,
    pub bodies: Bodies<'a>,
    symbols: FxHashMap<&'a str, Symbol>,
}

impl<'a> CodeObject<'a> {
    /// `target_id` is the object's own.
    pub fn open(bytes: &'a [u8], target_id: &'a str, limits: &Limits) -> Result<Self> {
        let elf = Elf::parse(bytes).map_err(damaged)?;
        // A stripped object keeps only its dynamic symbols, and one that is not linked has none.
        let mut symbols = FxHashMap::default();
        for symbol in elf.dynamic_symbols().chain(elf.symbols()).filter(|s| !s.is_undefined()) {
            limits.deadline.check()?;
            symbols.insert(
                symbol.name().map_err(damaged)?,
                Symbol { section: symbol.section(), address: symbol.address() },
            );
        }
        let target = Target::from_id(target_id, Os::Hsa, Rules::default()).ok();
        Ok(Self { bodies: Bodies::of(&elf), elf, target_id, target, symbols })
    }

    pub fn body(&self, name: &str) -> Option<Body<'a>> {
        let symbol = self.symbols.get(name)?;
        self.bodies.at(symbol.section.index()?, symbol.address as u32)
    }

    pub fn descriptor(&self, kernel: &str) -> Option<Descriptor> {
        let symbol = |suffix| self.symbols.get([kernel, suffix].concat().as_str());
        let Symbol { section, address } = *symbol(".kd")?;
        let fields =
            self.elf.section_by_index(section.index()?).ok()?.data_range(address, 64).ok()??;
        let count = symbol(".num_vgpr").filter(|count| count.section == SymbolSection::Absolute);
        let vgprs = count.and_then(|count| count.address.try_into().ok());
        Some(Descriptor { vgprs, ..descriptor(fields.first_chunk()?, self.target) })
    }

    pub fn read(&self, surveys: Option<&Surveys>, limits: &Limits) -> Result<Binary> {
        let mut metadata = metadata(&self.elf, limits)?;
        let comment = self.elf.section_by_name(".comment").and_then(|section| section.data().ok());
        let compiler =
            newest_compiler(String::from_utf8_lossy(comment.unwrap_or_default()).split('\0'));
        let descriptors = self
            .symbols
            .iter()
            .filter_map(|(name, symbol)| Some((symbol.address, name.strip_suffix(".kd")?)));
        let mut descriptors = Vec::from_iter(descriptors);
        descriptors.sort_unstable();
        check_kernel_count(descriptors.len(), limits)?;
        if metadata.is_empty()
            && !descriptors.is_empty()
            && (compiler.is_some() || self.target.is_none())
        {
            return Err(damaged("its kernels have no metadata"));
        }

        let mut kernels = Vec::new();
        let mut surveyor = surveys.map(Surveyor::new);
        let text = self.elf.section_by_name(".text").map_or(0, |section| section.size());
        let mut memo = Memo::new(text as usize);
        // No figure rests on debug information, so what is damaged only costs the lines.
        let sections = LazyCell::new(|| {
            self.elf.section_by_name(".debug_line")?;
            dwarf::Sections::load(&self.elf, limits).ok()
        });
        let mut lines = LazyCell::new(|| sections.as_ref()?.source_lines().ok());
        let arrays = LazyCell::new(|| sections.as_ref()?.stack_variables().ok());
        for (_, name) in descriptors {
            limits.deadline.check()?;
            check_name(name, limits)?;
            let descriptor = self
                .descriptor(name)
                .ok_or_else(|| damaged("its descriptor is missing").in_function(name))?;
            let described = metadata.take(name);
            let mut code = Code::default();
            let mut declared = None;
            if let Some(body) = self.body(name) {
                code = self.code(body, &descriptor, surveyor.as_mut(), &mut memo);
                let start = dwarf::section_base(&self.elf, body.section).wrapping_add(body.address);
                code.survey.locate(|offset| {
                    dwarf::own_line(&lines.as_mut()?.at(start.wrapping_add(offset.into())).ok()?)
                });
                code.survey.name_callees(|at| Some(self.bodies.at(body.section, at)?.name));
                if descriptor.scratch_bytes > 0 {
                    declared = arrays.as_ref().and_then(|arrays| arrays.get(&start));
                }
                if descriptor.lds_bytes > 0 && !described.tells_of_dynamic_lds() {
                    code.accesses_dynamic_lds = passes_static_lds(body, &descriptor);
                }
            }
            let mut kernel = described.into_kernel(name, &descriptor, code);
            super::name_arrays(&mut kernel.scratch, declared.map_or(&[], Vec::as_slice));
            kernels.push(kernel);
        }
        metadata.finish()?;
        if kernels.iter().any(|kernel| kernel.uses_dynamic_stack) {
            let fingerprint = self.fingerprint_outside(&kernels);
            for kernel in kernels.iter_mut().filter(|kernel| kernel.uses_dynamic_stack) {
                kernel.callees_fingerprint = Some(fingerprint);
            }
        }
        Ok(Binary { compiler, kernels, ..Binary::new(self.target_id) })
    }

    /// A hash of all the code that is no kernel's. A stripped object has no symbol for a device function.
    fn fingerprint_outside(&self, kernels: &[Kernel]) -> u64 {
        /// Zeros, `s_nop` and `s_code_end`, of which there are more or fewer as kernels change.
        const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];
        let bodies = kernels.iter().filter_map(|kernel| self.body(&kernel.name));
        let lengths = FxHashMap::from_iter(
            bodies.map(|body| ((body.section, body.address), body.bytes.len())),
        );
        let mut hash = Xxh3::new();
        for section in self.elf.sections().filter(|section| section.kind() == SectionKind::Text) {
            let bytes = section.data().unwrap_or_default();
            let mut offset = 0;
            while let Some(&word) = bytes.get(offset..).and_then(<[u8]>::first_chunk) {
                let address = section.address().wrapping_add(offset as u64);
                let kernel_length = lengths.get(&(section.index(), address));
                if kernel_length.is_none() && !PADDING.contains(&u32::from_le_bytes(word)) {
                    hash.update(&word);
                }
                offset += kernel_length.unwrap_or(&word.len());
            }
        }
        hash.digest()
    }

    fn code(
        &self,
        body: Body<'_>,
        descriptor: &Descriptor,
        surveyor: Option<&mut Surveyor<'_>>,
        memo: &mut Memo,
    ) -> Code {
        let fingerprint = xxh3_64(body.bytes);
        let mut code = Code { fingerprint: Some(fingerprint), ..Code::default() };
        if let Some((surveyor, target)) = surveyor.zip(descriptor.target)
            && let Some(dialect) = Dialect::of(target)
        {
            let place = (body.section.0, body.address as u32);
            let key = MachineCode {
                fingerprint,
                bytes: body.bytes.len(),
                processor: target.name(),
                wave_size: target.wave_size,
                has_scratch_buffer: descriptor.has_scratch_buffer(),
            };
            code.survey = surveyor.machine_code(key, target, place, |address, walker| {
                self.bodies
                    .at(body.section, address)
                    .map(|body| memo.walk(dialect, body.bytes, body.address, walker))
                    .is_some()
            });
        }
        // The lengths are only stepped through for what the survey leaves open.
        if let Some(target) = self.target {
            let mix = code.survey.shape.as_ref().map(|shape| shape.mix.all);
            if mix.is_none() {
                code.instructions = lengths::count_instructions(body.bytes, target);
            }
            code.accesses_dynamic_lds = descriptor.lds_bytes == 0
                && mix.is_none_or(|mix| mix.lds > 0)
                && lengths::accesses_lds(body.bytes, target);
        }
        code
    }
}

/// Whether the kernel is seen to access LDS past its static part.
fn passes_static_lds(body: Body<'_>, descriptor: &Descriptor) -> bool {
    let mut search = DynamicLdsSearch::new(descriptor.lds_bytes);
    let dialect = descriptor.target.and_then(Dialect::of);
    let Some(dialect) = dialect.filter(|_| search.may_find_in(body.bytes)) else { return false };
    let mut decoder = Decoder::new(dialect, body.bytes, body.address);
    while decoder.advance() {
        if search.step(&decoder.statement) {
            return true;
        }
    }
    false
}

/// A processor that we do not know is named as the bundle has `stated` it, or else as the metadata does.
pub fn target_id(bytes: &[u8], stated: &str, limits: &Limits) -> Result<String> {
    let elf = Elf::parse(bytes).map_err(damaged)?;
    let header = elf.elf_header();
    if header.e_ident.os_abi.0 != OS_ABI_HSA {
        return Err(not_hsa());
    }
    let flags = header.e_flags.get(LittleEndian).0;
    // Each feature is unsupported (0), any (1), off (2) or on (3). Version 3 has a bit for each.
    let settings = match header.e_ident.abi_version {
        0 => {
            return Err(Error::unsupported(
                "code object version 2 is not read: build version 4 or later",
            ));
        }
        1 => [0, if flags & 0x100 != 0 { 3 } else { 0 }],
        _ => [(flags >> 10) & 3, (flags >> 8) & 3],
    };
    let Some(processor) = Processor::with_elf_machine(flags as u8) else {
        let named =
            [Some(stated.to_owned()), metadata(&elf, limits)?.target_id()].into_iter().flatten();
        let mut unknown = named
            .map(|id| super::label(&id))
            .filter(|id| !id.is_empty() && TargetId::new(id).processor().is_err());
        return Ok(unknown.next().unwrap_or_else(|| format!("unknown-{:#04x}", flags as u8)));
    };
    let mut id = processor.name.to_owned();
    for (feature, setting) in
        ["sramecc", "xnack"].into_iter().zip(settings).filter(|(_, s)| *s >= 2)
    {
        id += &format!(":{feature}{}", if setting == 3 { '+' } else { '-' });
    }
    Ok(id)
}

fn metadata(elf: &Elf<'_>, limits: &Limits) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    let sections = elf.elf_section_table();
    if sections.is_empty() {
        return Err(damaged("it has no sections"));
    }
    for section in sections.iter().filter(|section| section.sh_type(LittleEndian) == SHT_NOTE) {
        let Some(mut notes) = section.notes(LittleEndian, elf.data()).map_err(damaged)? else {
            continue;
        };
        // Linking keeps a note for each object.
        while let Some(note) = notes.next().map_err(damaged)? {
            limits.deadline.check()?;
            if note.n_type(LittleEndian).0 == NT_AMDGPU_METADATA {
                if note.name() != b"AMDGPU" {
                    return Err(damaged("its metadata has the wrong owner"));
                }
                metadata.add_message_pack(note.desc(), limits)?;
            }
        }
    }
    Ok(metadata)
}

/// The layout is that of "Kernel Descriptor" in LLVM's AMDGPU user guide.
fn descriptor(bytes: &[u8; 64], mut target: Option<Target>) -> Descriptor {
    let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
    let (rsrc3, rsrc1, properties) = (word(44), word(48), word(56));
    let wave32 = properties & (1 << 10) != 0;
    if let Some(target) = &mut target {
        target.set_feature(if wave32 { "wavefrontsize32" } else { "wavefrontsize64" }, true);
        target.set_feature("cumode", rsrc1 & (1 << 29) == 0);
    }
    let is_shared = target.is_some_and(Target::has_shared_vgpr_file);
    let wave_size = if wave32 { 32 } else { 64 };
    let vgpr_block = vgpr_block(target, wave_size);
    let blocks = rsrc1 & 0x3f;
    Descriptor {
        target,
        wave_size,
        lds_bytes: word(0),
        scratch_bytes: word(4),
        reserved: RegisterCounts {
            sgprs: ((rsrc1 >> 6) & 0xf) * 8 + 1,
            vgprs: blocks * vgpr_block + 1,
        },
        granted_vgprs: (blocks + 1) * vgpr_block,
        accum_offset: is_shared.then_some(((rsrc3 & 0x3f) + 1) * 4),
        uses_dynamic_stack: properties & (1 << 11) != 0,
        vgprs: None,
    }
}
