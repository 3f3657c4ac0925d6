//! What shows that two files hold the same kernel, at one stage of its compilation or at two.

use model::text::decode;
use model::{Error, Limits, Result};
use target::{TargetId, TargetSources};

use super::bitcode::Bitcode;
use super::code_object::CodeObject;
use super::metadata::vgpr_block;
use super::{Binary, FileKind, Kernel, assembly, log, mir};

/// What a file's stage does not settle is `None`.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub symbol: String,
    pub target: Option<String>,
    /// Blocks of VGPRs, bytes of LDS and of scratch, and the largest workgroup.
    resources: Option<[u32; 4]>,
    /// Of machine code. Linking does not change their number.
    instructions: Option<u32>,
    /// Of linked machine code.
    fingerprint: Option<u64>,
}

impl Signature {
    /// Whether the two agree in all that both know.
    pub fn matches(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
            one.zip(other).is_none_or(|(one, other)| one == other)
        }
        let targets = self.target.as_deref().zip(other.target.as_deref());
        self.symbol == other.symbol
            && targets
                .is_none_or(|(one, other)| TargetId::new(one).agrees_with(TargetId::new(other)))
            && agree(self.resources, other.resources)
            && agree(self.instructions, other.instructions)
            && agree(self.fingerprint, other.fingerprint)
    }

    fn named(symbol: &str, target: Option<&str>) -> Self {
        Self { symbol: symbol.to_owned(), target: target.map(str::to_owned), ..Self::default() }
    }

    fn compiled(kernel: &Kernel, target: &str) -> Self {
        let blocks =
            kernel.reserved.vgprs.max(1).div_ceil(vgpr_block(kernel.target, kernel.wave_size));
        let largest = kernel.max_workgroup_size.unwrap_or(0);
        let resources = Some([blocks, kernel.lds_bytes, kernel.scratch_bytes, largest]);
        Self { resources, ..Self::named(&kernel.name, Some(target)) }
    }
}

/// Every kernel of one file or code object. `target` is a code object's own, or that of text that names none.
pub fn signatures(bytes: &[u8], kind: FileKind, target: Option<&str>) -> Result<Vec<Signature>> {
    let limits = &Limits::default();
    match kind {
        FileKind::CodeObject | FileKind::OffloadBundle => {
            let target = target.unwrap_or_default();
            let binary = CodeObject::open(bytes, target, limits)?.read(None, limits)?;
            let is_linked = !super::is_relocatable(bytes);
            let signature = |kernel: &Kernel| Signature {
                instructions: kernel.instructions,
                fingerprint: kernel.fingerprint.filter(|_| is_linked),
                ..Signature::compiled(kernel, target)
            };
            Ok(binary.kernels.iter().map(signature).collect())
        }
        FileKind::Assembly => {
            let text = decode(bytes);
            match assembly::read(&text, target, None, limits) {
                Ok(parts) => Ok(each_kernel(&parts, Signature::compiled)),
                Err(error) => unassembled(&text, target).ok_or(error),
            }
        }
        // A log tells of kernels and holds none, so its figures have no say against a binary's.
        FileKind::Log => {
            let text = decode(bytes);
            match log::read(&text, target, limits) {
                Ok(parts) if parts.iter().all(|part| part.unread.is_empty()) => {
                    Ok(each_kernel(&parts, |kernel, id| Signature::named(&kernel.name, Some(id))))
                }
                _ => {
                    let names = log::kernel_names(&text, limits)?;
                    Ok(names.iter().map(|name| Signature::named(name, None)).collect())
                }
            }
        }
        FileKind::Mir => {
            let text = decode(bytes);
            let module = mir::Module::split(&text, limits)?;
            let names = module.documents.iter().filter_map(|document| document.name());
            Ok(names.map(|name| Signature::named(&name, target)).collect())
        }
        FileKind::LlvmIr => Ok(of_ir(&decode(bytes))),
        FileKind::Bitcode => {
            let Bitcode { kernels, processor, .. } = Bitcode::read(bytes)?;
            Ok(kernels.iter().map(|name| Signature::named(name, processor.as_deref())).collect())
        }
        _ => Err(Error::internal("the file has no code")),
    }
}

fn each_kernel(parts: &[Binary], signature: fn(&Kernel, &str) -> Signature) -> Vec<Signature> {
    let mut signatures = Vec::new();
    for part in parts {
        signatures.extend(part.kernels.iter().map(|kernel| signature(kernel, &part.target_id)));
    }
    signatures
}

/// Assembly that needs an assembler is source, and shows at most its kernels' names.
fn unassembled(text: &str, target: Option<&str>) -> Option<Vec<Signature>> {
    let names = text.lines().filter_map(|line| {
        line.trim_start().strip_prefix(".amdhsa_kernel ")?.split_whitespace().next()
    });
    let signatures = Vec::from_iter(names.map(|name| Signature::named(name, target)));
    (!signatures.is_empty()).then_some(signatures)
}

fn of_ir(text: &str) -> Vec<Signature> {
    let module = ir::IrModule::parse(text);
    let comments =
        Vec::from_iter(text.lines().take_while(|it| it.is_empty() || it.starts_with(';')));
    let comments = &comments.join("\n");
    let signature = |name: &str| {
        let attributes = module.function(name).map(|function| module.attributes(function));
        let cpu = attributes.and_then(|attributes| attributes.get("target-cpu").copied());
        let sources = TargetSources { cpu, triple: module.triple, comments, ..Default::default() };
        Signature::named(name, sources.resolve().ok().map(|target| target.name()).or(cpu))
    };
    // Shaders count as kernels here.
    let entries = text.lines().filter_map(|line| {
        let (head, named) = line.trim_start().strip_prefix("define ")?.split_once('@')?;
        let is_entry = head.contains("amdgpu_") && !head.contains("amdgpu_gfx")
            || head.contains("spir_kernel");
        let name = match named.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => named.split(['(', ' ']).next(),
        };
        name.filter(|_| is_entry)
    });
    entries.map(signature).collect()
}
