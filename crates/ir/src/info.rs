//! What is known of a function besides its instructions: LLVM's properties, frame info and machine function info.
//!
//! Only what an analysis or a pass uses is here. The defaults suit a function of which nothing more is known.

use smallvec::SmallVec;
use target::isa::PhysReg;

use super::Span;

/// Of LLVM's `MachineFunctionProperties`. The names are MIR's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum Property {
    /// Each block lists the physical registers that are live into it.
    #[strum(serialize = "tracksRegLiveness")]
    TracksLiveness,
    #[strum(serialize = "noPhis")]
    NoPhis,
    #[strum(serialize = "isSSA")]
    IsSsa,
    #[strum(serialize = "noVRegs")]
    NoVRegs,
}

/// The properties that are stated, in the order in which they were. Older releases of LLVM state fewer.
#[derive(Clone, Debug, Default)]
pub struct Properties(SmallVec<[(Property, bool); 4]>);

impl Properties {
    pub fn get(&self, property: Property) -> Option<bool> {
        self.iter().find(|&(each, _)| each == property).map(|(_, holds)| holds)
    }

    pub fn set(&mut self, property: Property, holds: bool) {
        match self.0.iter_mut().find(|(each, _)| *each == property) {
            Some(stated) => stated.1 = holds,
            None => self.0.push((property, holds)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Property, bool)> + '_ {
        self.0.iter().copied()
    }
}

/// Of LLVM's `MachineFrameInfo`.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameInfo {
    /// 0 until the frame is laid out.
    pub stack_size: u32,
    pub max_alignment: u32,
    /// The function says that the pass that lays out its frame has not run.
    pub awaits_layout: bool,
}

/// Of LLVM's `SIMachineFunctionInfo`.
#[derive(Clone, Debug, Default)]
pub struct FunctionInfo {
    pub is_entry_function: bool,
    pub lds_bytes: Option<u32>,
    /// Over 1 only if the function has LDS that is sized at launch.
    pub dynamic_lds_alignment: u32,
    /// `memoryBound` or `waveLimiter`: the compiler may then give up waves for a better schedule.
    pub is_memory_bound: bool,
    /// The waves that the passes so far have settled on.
    pub occupancy: Option<u32>,
    pub max_memory_cluster_dwords: Option<u32>,
    /// A shader's inputs and preloaded kernel arguments.
    pub wave_dispatch_sgprs: u32,
    pub wave_dispatch_vgprs: u32,
    pub scratch_descriptor: Option<PhysReg>,
    pub frame_pointer: Option<PhysReg>,
    pub stack_pointer: Option<PhysReg>,
    pub exec_copy: Option<PhysReg>,
    pub long_branch: Option<PhysReg>,
    /// The VGPR that gfx908 keeps free for copies between AGPRs.
    pub agpr_copy: Option<PhysReg>,
    /// VGPRs that are used in whole-wave mode, as those that hold spilled SGPRs are.
    pub wwm_reserved: Vec<PhysReg>,
    pub arguments: ArgumentInfo,
}

/// The values that the hardware or a caller passes besides a function's own arguments.
#[derive(Clone, Debug, Default)]
pub struct ArgumentInfo {
    pub registers: Vec<PhysReg>,
    pub has_flat_scratch_init: bool,
    pub scratch_wave_offset: Option<PhysReg>,
}

impl FunctionInfo {
    /// The SGPRs and VGPRs that are set aside, without the placeholders for those that are not chosen yet.
    pub fn reserved(&self) -> impl Iterator<Item = PhysReg> + '_ {
        let single = [
            self.scratch_descriptor,
            self.frame_pointer,
            self.stack_pointer,
            self.exec_copy,
            self.long_branch,
            self.agpr_copy,
        ];
        let all = single.into_iter().flatten().chain(self.wwm_reserved.iter().copied());
        all.filter(|reg| reg.numbered().is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum StackObjectKind {
    Default,
    SpillSlot,
    VariableSized,
}

#[derive(Clone, Copy, Debug)]
pub struct StackObject {
    pub id: u32,
    /// An incoming argument or the like, at an offset that the caller chose.
    pub fixed: bool,
    pub kind: StackObjectKind,
    pub size: u32,
    /// At least 1.
    pub alignment: u32,
    /// The object stands for lanes of a VGPR and takes no scratch.
    pub is_sgpr_spill: bool,
    /// How to print one that was read. Empty for one that a pass made.
    pub spelling: Span,
    /// That of its `alloca`, where the compiler kept names.
    pub name: Span,
    /// Its node of debug information, such as `!26`.
    pub variable: Span,
}

impl StackObject {
    pub fn spill_slot(id: u32, size: u32) -> Self {
        let kind = StackObjectKind::SpillSlot;
        Self {
            id,
            fixed: false,
            kind,
            size,
            alignment: 4,
            is_sgpr_spill: false,
            spelling: Span::EMPTY,
            name: Span::EMPTY,
            variable: Span::EMPTY,
        }
    }

    pub fn is_spill_slot(&self) -> bool {
        self.kind == StackObjectKind::SpillSlot
    }
}
