//! The files that a build leaves: MIR, assembly, code objects, bundles, archives, caches, launch files, logs and traces.

mod assembly;
mod bitcode;
pub mod code;
mod code_object;
pub mod container;
mod disassembly;
mod expression;
mod kind;
mod launch;
mod log;
mod metadata;
pub mod mir;
mod namesakes;
mod offload;
mod profile;
mod scratch;
mod signature;
mod sqlite;
#[cfg(test)]
mod tests;

pub use assembly::{has_macros, stated_target};
pub use code::{CodeListing, Surveys};
pub use code_object::{NO_PROCESSOR, target_id};
pub use kind::{
    FileKind, describe, host_data, is_relocatable, is_text, kind, lacks_only_its_first_byte, sealed,
};
pub use launch::Launch;
pub use offload::{Piece, bundle_header, is_holder, pieces, spelled_out};
pub use profile::{read_csv_profile, read_profile};
pub use scratch::name_arrays;
pub use signature::{Signature, signatures};

use model::text::decode;
use model::{Allowance, Callee, Error, Finding, Limits, Result, ScratchUse, Shape};
use target::{RegisterCounts, Target};

use code_object::CodeObject;

/// The kernels that a file holds for one target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// The processor with any stated features, such as `gfx90a:xnack-`.
    pub target_id: String,
    pub compiler: Option<String>,
    pub kernels: Vec<Kernel>,
    /// Other device code in the file, which could not be read.
    pub unread: Vec<String>,
}

/// A compiled kernel. Hand-written assembly need not have metadata, so some figures can be absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kernel {
    pub name: String,
    /// With the descriptor's wave size and WGP mode, and the default rules. None for a processor that we do not know.
    pub target: Option<Target>,
    pub wave_size: u32,
    /// How many code objects of the file have it.
    pub copies: u32,
    /// Extras included.
    pub sgprs: u32,
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub total_vgprs: u32,
    /// What the descriptor has the hardware set aside, which can be far more than is used.
    pub reserved: RegisterCounts,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub sgpr_spills: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub max_workgroup_size: Option<u32>,
    pub required_workgroup_size: Option<u32>,
    pub uses_dynamic_lds: bool,
    /// Its LDS pointer arguments, where they are all of its dynamic LDS.
    pub lds_arguments: Option<u32>,
    /// It recurses, makes indirect or external calls, or sizes its stack at run time.
    pub uses_dynamic_stack: bool,
    pub instructions: Option<u32>,
    /// A hash of its code.
    pub fingerprint: Option<u64>,
    /// A hash of the device functions beside it, if it has a dynamic stack.
    pub callees_fingerprint: Option<u64>,
    pub shape: Option<Shape>,
    pub callee: Option<Callee>,
    pub scratch: Vec<ScratchUse>,
    pub findings: Vec<Finding>,
}

impl Binary {
    fn new(target_id: &str) -> Self {
        Self {
            target_id: target_id.to_owned(),
            compiler: None,
            kernels: Vec::new(),
            unread: Vec::new(),
        }
    }
}

impl Kernel {
    fn new(name: &str, target: Option<Target>) -> Self {
        let wave_size = target.map_or(0, |target| target.wave_size);
        Self { name: name.to_owned(), target, wave_size, copies: 1, ..Self::default() }
    }
}

/// A file of compiled kernels: assembly, a code object, a bundle, a host binary or a log.
#[derive(Clone, Copy)]
pub struct BinaryFile<'a> {
    pub bytes: &'a [u8],
    pub kind: FileKind,
    /// The target of text that names none.
    pub fallback: Option<&'a str>,
}

impl BinaryFile<'_> {
    /// The ids of the targets that it has code for: at least one.
    pub fn targets(self, limits: &Limits) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        let mut add = |id: String| ids.extend((!ids.contains(&id)).then_some(id));
        let mut unread = None;
        match self.read_text(None, limits)? {
            Some(parts) => parts.into_iter().for_each(|part| add(part.target_id)),
            None => self.each_object(
                limits,
                |why| unread = Some(why),
                |id, _| {
                    add(id);
                    Ok(())
                },
            )?,
        }
        let none =
            || Error::unsupported(unread.unwrap_or_else(|| "it has no AMDGPU code".to_owned()));
        if ids.is_empty() { Err(none()) } else { Ok(ids) }
    }

    /// Its kernels for one of [`Self::targets`]. Their instructions are decoded only if there are `surveys`.
    pub fn read(
        self,
        target_id: &str,
        surveys: Option<&Surveys>,
        limits: &Limits,
    ) -> Result<Binary> {
        let mut binary = Binary::new(target_id);
        let mut parts = Vec::new();
        match self.read_text(surveys, limits)? {
            Some(all) => parts.extend(all.into_iter().filter(|part| part.target_id == target_id)),
            None => self.each_object(
                limits,
                |why| binary.unread.push(why),
                |id, bytes| {
                    parts.extend(
                        (id == target_id)
                            .then(|| CodeObject::open(bytes, &id, limits)?.read(surveys, limits))
                            .transpose()?,
                    );
                    Ok(())
                },
            )?,
        }
        binary.compiler = newest_compiler(parts.iter().filter_map(|part| part.compiler.as_deref()));
        binary.unread.extend(parts.iter_mut().flat_map(|part| part.unread.drain(..)));
        binary.unread.sort_unstable();
        binary.unread.dedup();
        binary.kernels = namesakes::join(parts.into_iter().map(|part| part.kernels).collect());
        check_kernel_count(binary.kernels.len(), limits)?;
        binary.kernels.iter().try_for_each(|kernel| check_name(&kernel.name, limits))?;
        Ok(binary)
    }

    /// The instructions of a kernel, or of a `callee` of it. None if they cannot be read.
    ///
    /// The fingerprint tells the kernel from others of its symbol.
    pub fn listing(
        self,
        target_id: &str,
        kernel: &str,
        fingerprint: Option<u64>,
        callee: Option<&str>,
        limits: &Limits,
    ) -> Result<Option<CodeListing>> {
        if self.kind == FileKind::Assembly {
            return assembly::listing(&decode(self.bytes), target_id, kernel, callee, limits);
        }
        let mut found = None;
        self.each_object_for(target_id, limits, |object| {
            if found.is_none() {
                found = object.listing(kernel, fingerprint, callee, limits)?;
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// Gives `print` the text of each function, or of `kernel` and those that it calls. Returns how many there were.
    pub fn disassemble(
        self,
        target_id: &str,
        kernel: Option<&str>,
        limits: &Limits,
        print: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<usize> {
        if matches!(self.kind, FileKind::Assembly | FileKind::Log) {
            return Err(Error::bad_input("it is text, and has no machine code"));
        }
        let mut count = 0;
        self.each_object_for(target_id, limits, |object| {
            object.disassemble(kernel, print).map(|more| count += more)
        })?;
        Ok(count)
    }

    fn each_object_for(
        self,
        target_id: &str,
        limits: &Limits,
        mut visit: impl FnMut(CodeObject<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.kind == FileKind::Log {
            return Ok(());
        }
        self.each_object(limits, drop, |id, bytes| {
            if id == target_id { visit(CodeObject::open(bytes, &id, limits)?) } else { Ok(()) }
        })
    }

    fn read_text(self, surveys: Option<&Surveys>, limits: &Limits) -> Result<Option<Vec<Binary>>> {
        match self.kind {
            FileKind::Assembly => {
                assembly::read(&decode(self.bytes), self.fallback, surveys, limits).map(Some)
            }
            FileKind::Log => log::read(&decode(self.bytes), self.fallback, limits).map(Some),
            _ => Ok(None),
        }
    }

    fn each_object(
        self,
        limits: &Limits,
        mut unread: impl FnMut(String),
        mut visit: impl FnMut(String, &[u8]) -> Result<()>,
    ) -> Result<()> {
        pieces(self.bytes, limits, &Allowance::for_file(self.bytes.len()), &mut |piece| {
            match piece {
                Piece::CodeObject { target, bytes } => match target_id(bytes, target, limits) {
                    Ok(id) => visit(id, bytes)?,
                    Err(error) if error.kind == model::ErrorKind::Unsupported => unread(error.message),
                    Err(error) => return Err(error),
                },
                Piece::Bitcode { .. } => unread(
                    "it has bitcode, as -fgpu-rdc leaves; post the linked library, or use the command line, which runs llc".to_owned(),
                ),
                Piece::Unread(why) => unread(why),
            }
            Ok(())
        })
    }
}

fn check_kernel_count(count: usize, limits: &Limits) -> Result<()> {
    if count > limits.functions {
        return Err(Error::too_large(format!("the file has over {} kernels", limits.functions)));
    }
    Ok(())
}

fn check_name(name: &str, limits: &Limits) -> Result<()> {
    if name.len() > limits.name_length {
        let limit = limits.name_length;
        return Err(Error::too_large(format!("the name '{name:.40}…' is over {limit} bytes long")));
    }
    Ok(())
}

/// The newest of the compilers that a file names. Device libraries bring in older ones.
fn newest_compiler<'a>(idents: impl Iterator<Item = &'a str>) -> Option<String> {
    let version = |ident: &str| -> Vec<u32> {
        let numbers = ident.split_once("version ").map_or("", |(_, rest)| rest);
        numbers.split(|c: char| !c.is_ascii_digit()).map_while(|part| part.parse().ok()).collect()
    };
    idents
        .filter(|ident| !ident.is_empty() && !ident.starts_with("Linker:"))
        .max_by_key(|ident| (version(ident), *ident))
        .map(label)
}

/// A compiler's or a processor's name as a line of bounded length.
fn label(name: &str) -> String {
    format!("{:.200}", model::text::printable(name))
}

fn not_hsa() -> Error {
    Error::unsupported(
        "only binaries for amdhsa are read: for PAL or Mesa shaders, post allocated MIR \
         (llc -stop-after=stack-frame-layout)",
    )
}
