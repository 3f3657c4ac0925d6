//! A kernel's metadata, which is MessagePack in a code object and YAML in assembly, and how it
//! combines with the kernel descriptor.

use granit_parser::{Event, Parser};
use model::{Callee, Error, Finding, FindingCode, Limits, Result, display_name};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use target::{Family, RegisterCounts, Target};

use super::Kernel;
use super::code::{Registers, Survey};

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KernelMetadata {
    /// The descriptor's symbol: the kernel's with `.kd` after it.
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".sgpr_count")]
    sgprs: Option<u32>,
    #[serde(rename = ".vgpr_count")]
    total_vgprs: Option<u32>,
    #[serde(rename = ".agpr_count")]
    agprs: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: Option<u32>,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup_size: Option<[u32; 3]>,
    #[serde(rename = ".uses_dynamic_stack")]
    uses_dynamic_stack: bool,
    #[serde(rename = ".args")]
    arguments: Option<Vec<Argument>>,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".value_kind", default)]
    kind: String,
}

/// The metadata of a file's kernels, by name.
#[derive(Default)]
pub struct Metadata {
    kernels: FxHashMap<String, KernelMetadata>,
    target: Option<String>,
}

impl Metadata {
    pub fn add_message_pack(&mut self, bytes: &[u8], limits: &Limits) -> Result<()> {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
        deserializer.set_max_depth(limits.nesting);
        self.add(Document::deserialize(&mut deserializer).map_err(damaged)?);
        Ok(())
    }

    pub fn add_yaml(&mut self, text: &str, limits: &Limits) -> Result<()> {
        self.add(Document::deserialize(yaml_value(text, limits)?).map_err(damaged)?);
        Ok(())
    }

    fn add(&mut self, document: Document) {
        self.target = document.target;
        for kernel in document.kernels {
            let name = kernel.symbol.strip_suffix(".kd").unwrap_or(&kernel.symbol);
            self.kernels.insert(name.to_owned(), kernel);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty()
    }

    pub fn target_id(&self) -> Option<String> {
        self.target.as_deref().map(super::assembly::target_id)
    }

    pub fn take(&mut self, name: &str) -> KernelMetadata {
        self.kernels.remove(name).unwrap_or_default()
    }

    /// A kernel that was never taken has lost its descriptor, and would silently go unreported.
    pub fn finish(self) -> Result<()> {
        self.kernels.into_keys().min().map_or(Ok(()), |name| {
            Err(Error::bad_input(format!(
                "the metadata names '{name:.200}', which has no descriptor"
            )))
        })
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::bad_input(format!("the kernel metadata is damaged: {:.300}", cause.to_string()))
}

fn yaml_value(text: &str, limits: &Limits) -> Result<Value> {
    // The items of each open collection; a mapping's keys and values alternate.
    let mut open: Vec<Vec<Value>> = Vec::new();
    for (count, event) in Parser::new_from_str(text).enumerate() {
        if count % 4096 == 0 {
            limits.deadline.check()?;
        }
        let value = match event.map_err(damaged)?.0 {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                if open.len() >= limits.nesting {
                    return Err(Error::too_large("the kernel metadata is nested too deeply"));
                }
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd { .. } => Value::Array(open.pop().unwrap_or_default()),
            Event::MappingEnd { .. } => {
                let mut items = open.pop().unwrap_or_default().into_iter();
                let entries = std::iter::from_fn(|| {
                    Some((items.next()?.as_str().unwrap_or_default().to_owned(), items.next()?))
                });
                Value::Object(entries.collect())
            }
            Event::Scalar { value, .. } => match (value.parse(), super::expression::number(&value))
            {
                _ if value.is_empty() || value == "~" => Value::Null,
                (Ok(flag), _) => Value::Bool(flag),
                (_, Some(number)) => number.into(),
                _ => value.into(),
            },
            Event::Alias { .. } => Value::Null,
            _ => continue,
        };
        match open.last_mut() {
            Some(items) => items.push(value),
            None => return Ok(value),
        }
    }
    Err(damaged("it is empty"))
}

/// What the hardware is told of a kernel.
pub struct Descriptor {
    pub target: Option<Target>,
    pub wave_size: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// A code object keeps only whole blocks of registers: these are then the fewest that fill them.
    pub reserved: RegisterCounts,
    /// The most VGPRs and AGPRs that the kernel may use.
    pub granted_vgprs: u32,
    /// Where the AGPRs start in a shared file.
    pub accum_offset: Option<u32>,
    pub uses_dynamic_stack: bool,
    /// The compiler's `num_vgpr` symbol. The metadata has only the total.
    pub vgprs: Option<u32>,
}

impl Descriptor {
    /// Whether scratch may go through buffer instructions.
    pub fn has_scratch_buffer(&self) -> bool {
        let is_used = self.scratch_bytes > 0 || self.uses_dynamic_stack;
        is_used && self.target.is_some_and(|target| !target.has_architected_flat_scratch())
    }

    /// How the registers that the code names go beyond those that the hardware gives it.
    fn shortfall(&self, named: Registers) -> Option<String> {
        let granted = self
            .granted_vgprs
            .max(1)
            .checked_next_multiple_of(vgpr_block(self.target, self.wave_size))?;
        let (vgprs, agprs) = self
            .accum_offset
            .map_or((granted, granted), |offset| (offset, granted.saturating_sub(offset)));
        // With no AGPR in use, the whole of a shared file can be named as VGPRs.
        let vgprs = if named.agprs == 0 { granted } else { vgprs };
        let (file, used, given) = [("VGPRs", named.vgprs, vgprs), ("AGPRs", named.agprs, agprs)]
            .into_iter()
            .find(|(_, used, given)| used > given)?;
        Some(format!(
            "its code uses {used} {file}, but its descriptor has the hardware give it {given}"
        ))
    }
}

/// How many VGPRs a descriptor counts as one.
pub fn vgpr_block(target: Option<Target>, wave_size: u32) -> u32 {
    match target {
        Some(target) if target.family() == Family::Gfx125 => 16,
        _ if wave_size == 32 || target.is_some_and(Target::has_shared_vgpr_file) => 8,
        _ => 4,
    }
}

/// What a kernel's instructions show.
#[derive(Clone, Default)]
pub struct Code {
    pub instructions: Option<u32>,
    /// It is seen to access LDS beyond any static part.
    pub accesses_dynamic_lds: bool,
    pub fingerprint: Option<u64>,
    pub survey: Survey,
}

impl KernelMetadata {
    /// A compiler always states these, and reserves more registers than it counts only to cap the waves.
    fn is_a_compilers(&self, target: Target) -> bool {
        self.vgpr_spills.is_some() && (self.agprs.is_some() || !target.has_matrix_instructions())
    }

    /// The descriptor is what the hardware obeys, so it wins where the metadata cannot be right.
    fn count_registers(&self, kernel: &mut Kernel, descriptor: &Descriptor, target: Target) {
        let reserved = descriptor.reserved;
        let granted = descriptor.granted_vgprs;
        let least = if self.is_a_compilers(target) { 0 } else { reserved.vgprs };
        let stated = self.total_vgprs.filter(|total| (least..=granted).contains(total));
        let total = stated.unwrap_or(granted);
        if let Some(claimed) = self.total_vgprs.filter(|_| stated.is_none()) {
            let message = format!(
                "its metadata counts {claimed} VGPRs, but its descriptor has the hardware give it {granted}"
            );
            kernel.findings.push(Finding::new(FindingCode::MetadataDisagrees, message));
        }
        let agprs = match self.agprs.filter(|_| stated.is_some()) {
            _ if !target.has_matrix_instructions() => Some(0),
            None => descriptor.accum_offset.map(|offset| total.saturating_sub(offset)),
            counted => counted,
        };
        kernel.vgprs = descriptor.vgprs.or(agprs.and_then(|agprs| match agprs {
            _ if target.has_shared_vgpr_file() => total.checked_sub(agprs),
            0 => Some(total),
            // With a file each, the total is the larger count, which can hide the other.
            _ => (agprs < total).then_some(total),
        }));
        kernel.agprs = agprs;
        kernel.total_vgprs = total;
        kernel.reserved = reserved;
        if !self.is_a_compilers(target) && target.sgprs_limit_waves() {
            kernel.sgprs = kernel.sgprs.max(reserved.sgprs);
        }
    }

    fn count_arguments(&self, kind: &str) -> u32 {
        self.arguments.iter().flatten().filter(|it| it.kind == kind).count() as u32
    }

    /// Only the hidden arguments of code object version 5 do, and a kernel that reads none of them has none.
    pub fn tells_of_dynamic_lds(&self) -> bool {
        self.count_arguments("hidden_block_count_x") > 0
    }

    pub fn into_kernel(self, name: &str, descriptor: &Descriptor, code: Code) -> Kernel {
        let pointers = self.count_arguments("dynamic_shared_pointer");
        let hidden = self.count_arguments("hidden_dynamic_lds_size");
        let size =
            self.required_workgroup_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
        let uses_dynamic_stack = self.uses_dynamic_stack || descriptor.uses_dynamic_stack;
        let no_spills = (descriptor.scratch_bytes == 0 && !uses_dynamic_stack).then_some(0);
        let mut kernel = Kernel {
            wave_size: descriptor.wave_size,
            sgprs: self.sgprs.unwrap_or(descriptor.reserved.sgprs),
            agprs: self.agprs,
            total_vgprs: self.total_vgprs.unwrap_or(descriptor.granted_vgprs),
            lds_bytes: descriptor.lds_bytes,
            scratch_bytes: descriptor.scratch_bytes,
            sgpr_spills: self.sgpr_spills,
            vgpr_spills: self.vgpr_spills.or(no_spills),
            max_workgroup_size: self.max_workgroup_size,
            required_workgroup_size: size.filter(|&size| size > 0),
            uses_dynamic_lds: pointers + hidden > 0 || code.accesses_dynamic_lds,
            // The pointers alone bring the hidden argument, and OpenCL has no other dynamic LDS.
            lds_arguments: Some(pointers).filter(|&pointers| pointers > 0),
            uses_dynamic_stack,
            instructions: code.instructions,
            fingerprint: code.fingerprint,
            ..Kernel::new(name, descriptor.target)
        };
        if let Some(target) = descriptor.target {
            self.count_registers(&mut kernel, descriptor, target);
        }
        kernel.scratch = super::scratch::uses(&kernel, &code.survey);
        add_survey(&mut kernel, descriptor, code.survey);
        kernel
    }
}

fn add_survey(kernel: &mut Kernel, descriptor: &Descriptor, survey: Survey) {
    if survey.undecoded > 0 {
        let message = format!(
            "{} of its words or lines are no instruction that we know, so its mix and loops are not known",
            survey.undecoded
        );
        kernel.findings.push(Finding::new(FindingCode::Undecoded, message));
    }
    kernel.instructions =
        kernel.instructions.or(survey.shape.as_ref().map(|shape| shape.mix.all.instructions));
    kernel.shape = survey.shape;
    if let Some(((callee, own), target)) = survey.heaviest.zip(descriptor.target)
        && callee.registers.total(target) > own.total(target)
    {
        kernel.callee = Some(Callee {
            display_name: display_name(&callee.name).to_string(),
            total_vgprs: callee.registers.total(target),
            caller_vgprs: own.total(target),
            name: callee.name,
        });
    }
    let Some(named) = survey.registers else { return };
    kernel.findings.extend(
        descriptor
            .shortfall(named)
            .map(|message| Finding::new(FindingCode::RegistersNotGranted, message)),
    );
    // Beside AGPRs, the metadata shows the VGPRs only rounded up, or not at all.
    if descriptor.vgprs.is_none()
        && survey.is_complete
        && kernel.agprs != Some(0)
        && named.vgprs <= kernel.total_vgprs
    {
        kernel.agprs = kernel.agprs.or(Some(named.agprs));
        if kernel.vgprs.is_none_or(|rounded| rounded == named.vgprs.next_multiple_of(4)) {
            kernel.vgprs = Some(named.vgprs);
        }
    }
}
