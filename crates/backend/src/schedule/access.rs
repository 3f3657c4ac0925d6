//! What an instruction does to memory: enough to order it against others, and to cluster it with its neighbours.

use analysis::{AliasAnalysis, Location, overlap};
use ir::{Function, Inst, Operand, Reg};
use smallvec::SmallVec;
use target::isa::{Role, SubReg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Path {
    Ds,
    Buffer,
    Scalar,
    Flat,
    Global,
    Scratch,
    /// Images, transfers into LDS, and inline assembly.
    Other,
}

/// One operand that an address is made from. They sort as LLVM sorts them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Physical(u16),
    Virtual(u32),
    Frame(u32),
}

/// An address as the instruction spells it: registers and a constant.
pub struct Addressing {
    pub bases: SmallVec<[Base; 3]>,
    parts: SmallVec<[SubReg; 3]>,
    pub offset: i64,
    /// The size of the data registers.
    pub bytes: u32,
}

pub struct Access<'f> {
    path: Path,
    pub addressing: Option<Addressing>,
    locations: Vec<Location<'f>>,
}

impl<'f> Access<'f> {
    pub fn new(func: &'f Function<'f>, inst: Inst) -> Self {
        let opcode = func.opcode(inst);
        let path = match () {
            () if opcode.is_ds() => Path::Ds,
            () if opcode.is_valu() => Path::Other,
            () if opcode.is_buffer() => Path::Buffer,
            () if opcode.is_scalar_memory() => Path::Scalar,
            () if opcode.is_flat_global() => Path::Global,
            () if opcode.is_flat_scratch() => Path::Scratch,
            () if opcode.is_flat() => Path::Flat,
            () => Path::Other,
        };
        Self {
            path,
            addressing: Addressing::new(func, inst),
            locations: func.mem_operands(inst).map(Location::from).collect(),
        }
    }

    pub fn is_ordered(&self) -> bool {
        self.locations.is_empty() || self.locations.iter().any(|location| location.operand.ordered)
    }

    pub fn is_invariant(&self) -> bool {
        self.locations.iter().all(|location| location.operand.is_constant_load())
    }

    /// `self` is the earlier of the two, and at least one stores.
    pub fn may_alias(&self, later: &Self, aliases: &AliasAnalysis<'f>) -> bool {
        // LLVM compares this many pairs of memory operands at most.
        const MOST_PAIRS: usize = 16;
        !self.is_plainly_apart_from(later)
            && (self.locations.len() * later.locations.len() > MOST_PAIRS
                || self
                    .locations
                    .iter()
                    .any(|a| later.locations.iter().any(|b| aliases.may_alias(a, b))))
    }

    fn is_plainly_apart_from(&self, later: &Self) -> bool {
        use Path::*;
        match (self.path, later.path) {
            (Ds, Buffer | Scalar | Global | Scratch)
            | (Buffer | Scalar, Ds | Scratch)
            | (Global, Scratch)
            | (Scratch, Global) => true,
            (Ds, Ds)
            | (Buffer, Buffer)
            | (Scalar, Scalar)
            | (Flat | Global | Scratch, Flat | Global | Scratch) => {
                let (Some(a), Some(b), [x], [y]) = (
                    &self.addressing,
                    &later.addressing,
                    &self.locations[..],
                    &later.locations[..],
                ) else {
                    return false;
                };
                let sizes = x.operand.bytes.zip(y.operand.bytes);
                a.bases == b.bases
                    && a.parts == b.parts
                    && sizes.is_some_and(|sizes| !overlap(b.offset.wrapping_sub(a.offset), sizes))
            }
            _ => false,
        }
    }

    /// Whether both addresses start from one register or lie in one IR object.
    pub fn shares_base_with(&self, other: &Self, aliases: &AliasAnalysis<'f>) -> bool {
        let first_base = |access: &Self| {
            access.addressing.as_ref().and_then(|each| Some((*each.bases.first()?, each.parts[0])))
        };
        match (first_base(self), first_base(other), &self.locations[..], &other.locations[..]) {
            (a, b, ..) if a == b => true,
            (Some(_), Some(_), [x], [y]) => aliases.share_object(x, y),
            _ => false,
        }
    }
}

impl Addressing {
    fn new(func: &Function<'_>, inst: Inst) -> Option<Self> {
        let opcode = func.opcode(inst);
        let operand = |role| func.named_operand(inst, role);
        let constant = |role| operand(role).and_then(|operand| operand.imm());
        let size = |role| match operand(role)?.reg()? {
            reg if !reg.sub.is_whole() => Some(2 * u32::from(reg.sub.count)),
            reg => Some(
                2 * reg
                    .vreg()
                    .map(|vreg| func.vregs[vreg].lanes.0.count_ones())
                    .or(reg.phys().map(|phys| phys.count.into()))?,
            ),
        };
        let data = || [Role::Vdst, Role::Vdata, Role::Sdst, Role::Data0].into_iter().find_map(size);
        let mut offset = constant(Role::Offset).unwrap_or(0);
        let (operands, bytes): (SmallVec<[Option<Operand>; 4]>, u32) = if opcode.is_ds() {
            let mut bytes = data()?;
            // Two neighbouring elements count as one access.
            if let Some((first, second)) = constant(Role::Offset0).zip(constant(Role::Offset1)) {
                bytes += if size(Role::Vdst).is_some() { 0 } else { size(Role::Data1)? };
                let stride = if opcode.has_stride_64() { 64 } else { 1 };
                offset = ((first & 0xff) + 1 == second & 0xff)
                    .then_some((first & 0xff) * i64::from(bytes / 2) * stride)?;
            }
            ([Some(operand(Role::Addr)?)].into_iter().collect(), bytes)
        } else if opcode.is_buffer() {
            offset = offset.wrapping_add(constant(Role::Soffset).unwrap_or(0));
            let index = operand(Role::Vaddr).filter(|index| index.reg().is_some());
            (
                [Some(operand(Role::Srsrc)?), index, operand(Role::Soffset)].into_iter().collect(),
                data()?,
            )
        } else if opcode.is_image() {
            let resource = opcode.operand_index(Role::Srsrc).or(opcode.operand_index(Role::Rsrc))?;
            let first = opcode.operand_index(Role::Vaddr0).or(opcode.operand_index(Role::Vaddr))?;
            (
                std::iter::once(resource)
                    .chain(first..resource)
                    .map(|index| func.operands(inst).get(index).copied())
                    .collect(),
                data()?,
            )
        } else if opcode.is_scalar_memory() {
            ([Some(operand(Role::Sbase)?)].into_iter().collect(), size(Role::Sdst)?)
        } else if opcode.is_flat() {
            ([operand(Role::Vaddr), operand(Role::Saddr)].into_iter().collect(), data()?)
        } else {
            return None;
        };
        let base = |operand: Operand| match operand {
            Operand::Reg(reg) => match reg.reg {
                Reg::Virt(vreg) => Some((Base::Virtual(vreg.as_u32()), reg.sub)),
                Reg::Phys(phys) => Some((Base::Physical(phys.first), reg.sub)),
                Reg::None => None,
            },
            Operand::FrameIndex(index) => Some((Base::Frame(index), SubReg::WHOLE)),
            _ => None,
        };
        let (bases, parts) = operands.into_iter().flatten().filter_map(base).unzip();
        Some(Self { bases, parts, offset, bytes })
    }
}
