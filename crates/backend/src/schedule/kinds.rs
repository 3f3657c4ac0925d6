//! The kinds of instruction that the masks of `sched_barrier` and `sched_group_barrier` name.

use target::isa::Opcode;

bitflags::bitflags! {
    #[derive(Clone, Copy)]
    pub struct Kinds: i64 {
        const ALU = 0x1;
        const VALU = 0x2;
        const SALU = 0x4;
        const MATRIX = 0x8;
        const VMEM = 0x10;
        const VMEM_READ = 0x20;
        const VMEM_WRITE = 0x40;
        const DS = 0x80;
        const DS_READ = 0x100;
        const DS_WRITE = 0x200;
        const TRANS = 0x400;
    }
}

impl Kinds {
    /// Its own kind and that kind's family. Copies, scalar loads and the like have none.
    pub fn of(opcode: Opcode) -> Self {
        let direction = |read, write| if opcode.may_store() { write } else { read };
        match () {
            () if opcode.is_meta() => Self::empty(),
            () if opcode.is_mai() || opcode.is_wmma() => Self::ALU | Self::MATRIX,
            () if opcode.is_ds() => Self::DS | direction(Self::DS_READ, Self::DS_WRITE),
            () if opcode.is_buffer() || opcode.is_image() || opcode.is_flat() => {
                Self::VMEM | direction(Self::VMEM_READ, Self::VMEM_WRITE)
            }
            () if opcode.is_transcendental() => Self::ALU | Self::TRANS,
            () if opcode.is_valu() => Self::ALU | Self::VALU,
            () if opcode.is_salu() => Self::ALU | Self::SALU,
            () => Self::empty(),
        }
    }
}
