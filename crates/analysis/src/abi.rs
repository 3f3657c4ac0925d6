//! What a function's signature, attributes and function info fix before any instruction is looked at.

use ir::{Function, IrModule};
use model::{FunctionKind, Result};
use target::isa::{Bank, PhysReg};
use target::{Budget, FunctionFacts, RegisterCounts, TargetSources};

/// Built for each function and shared with no other: PR 219396 fixed a limit that leaked from one to the next.
#[derive(Clone, Debug)]
pub struct Abi {
    pub kind: FunctionKind,
    pub budget: Budget,
    pub lds_bytes: u32,
    /// The function's own code names LDS that is sized at launch.
    pub uses_dynamic_lds: bool,
    /// A kernel's LDS pointers, such as OpenCL's `__local` arguments, which are sized at launch too.
    pub lds_arguments: u32,
    /// The registers that the allocator must leave alone, apart from those past the budget.
    pub reserved: Vec<PhysReg>,
    /// A shader's inputs and preloaded kernel arguments, which count whether or not they are used.
    pub dispatched: RegisterCounts,

    /// `amdgpu-agpr-alloc` is stated.
    pub has_agpr_bound: bool,
    /// `amdgpu-sched-strategy`, as it is written.
    pub sched_strategy: Option<String>,
    /// The fewest waves that `amdgpu-waves-per-eu` asks for, or 0.
    pub waves_per_eu: u32,
}

impl Abi {
    /// `sources` has what the request and the file as a whole say of the target.
    pub fn new(func: &Function<'_>, ir: &IrModule<'_>, sources: TargetSources<'_>) -> Result<Self> {
        Self::with_attribute(func, ir, sources, None)
    }

    /// As if the function had `changed`, a key and a value, in place of its own.
    pub fn with_attribute(
        func: &Function<'_>,
        ir: &IrModule<'_>,
        sources: TargetSources<'_>,
        changed: Option<&[String; 2]>,
    ) -> Result<Self> {
        let signature = ir.function(&func.name);
        let attributes = signature.map(|signature| ir.attributes(signature)).unwrap_or_default();
        let attribute = |name: &str| match changed {
            Some([key, value]) if key == name => Some(value.as_str()),
            _ => attributes.get(name).copied(),
        };
        let sources = TargetSources {
            cpu: attribute("target-cpu"),
            features: attribute("target-features"),
            ..sources
        };
        let target = sources.resolve()?;

        let calling_convention = signature.map_or("", |signature| signature.calling_convention);
        let kind = match calling_convention {
            "amdgpu_kernel" | "spir_kernel" => FunctionKind::Kernel,
            "" if func.info.is_entry_function => FunctionKind::Kernel,
            "" | "amdgpu_gfx" | "amdgpu_gfx_whole_wave" => FunctionKind::Function,
            _ => FunctionKind::Shader,
        };
        let declared_lds =
            attribute("amdgpu-lds-size").and_then(|sizes| sizes.split(',').next()?.parse().ok());
        let lds_bytes = func.info.lds_bytes.or(declared_lds).unwrap_or(0);
        let uses_dynamic_lds = func.info.dynamic_lds_alignment > 1
            || signature.is_some_and(|signature| ir.names_dynamic_lds(signature));
        let parameters = signature
            .filter(|_| kind == FunctionKind::Kernel)
            .map_or("", |signature| signature.parameters);

        let reserved: Vec<PhysReg> = func.info.reserved().collect();
        let argument_sgprs = func
            .info
            .arguments
            .registers
            .iter()
            .filter(|reg| reg.bank() == Bank::Sgpr)
            .filter_map(|reg| Some(reg.numbered()?.1 + reg.dwords()));

        let sizes = signature.and_then(|signature| ir.required_workgroup_size(signature));
        let mut facts = FunctionFacts {
            calling_convention,
            lds_bytes,
            required_workgroup_size: sizes
                .and_then(|sizes| sizes.into_iter().try_fold(1, u32::checked_mul))
                .filter(|&size| size > 0),
            preloaded_sgprs: argument_sgprs.max().unwrap_or(0),
            fixed_sgprs: 0,
            uses_flat_scratch: func.info.arguments.has_flat_scratch_init,
        };
        let allowed = Budget::new(target, &facts, attribute).sgprs;
        let is_allowed_sgpr = |reg: &&PhysReg| {
            reg.numbered().is_some_and(|(bank, first)| bank == Bank::Sgpr && first < allowed)
        };
        facts.fixed_sgprs = reserved.iter().filter(is_allowed_sgpr).map(|reg| reg.dwords()).sum();
        Ok(Self {
            kind,
            budget: Budget::new(target, &facts, attribute),
            lds_bytes,
            uses_dynamic_lds,
            lds_arguments: parameters.matches("addrspace(3)").count() as u32,
            reserved,
            dispatched: RegisterCounts {
                sgprs: func.info.wave_dispatch_sgprs.min(256),
                vgprs: func.info.wave_dispatch_vgprs.min(256),
            },
            has_agpr_bound: attribute("amdgpu-agpr-alloc").is_some(),
            sched_strategy: attribute("amdgpu-sched-strategy").map(str::to_owned),
            waves_per_eu: attribute("amdgpu-waves-per-eu")
                .and_then(|waves| waves.split(',').next()?.trim().parse().ok())
                .unwrap_or(0),
        })
    }
}
