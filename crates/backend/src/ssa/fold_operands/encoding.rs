//! What the hardware's encodings allow an operand to be: classes, inline constants, literals and the constant bus.

use ir::{Function, Inst, Operand, RegFlags, RegOperand};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use target::isa::{Bank, Op, Opcode, PhysReg, RegClass, Role, SubReg};
use target::{Generation, Target};

use super::sources::shape;

/// An instruction being tried out: an opcode and its explicit operands.
#[derive(Clone)]
pub struct FoldCandidate {
    opcode: Opcode,
    operands: SmallVec<[Operand; 10]>,
}

impl FoldCandidate {
    pub fn new(opcode: Opcode, operands: &[Operand]) -> Self {
        Self { opcode, operands: operands.into() }
    }

    /// None if the instruction has other operands than its opcode describes.
    pub fn of(func: &Function<'_>, inst: Inst) -> Option<Self> {
        let opcode = func.opcode(inst);
        let (explicit, implicit) = func.operands(inst).split_at_checked(opcode.operands().len())?;
        let is_implicit = |operand: &Operand| operand.reg().is_some_and(RegOperand::is_implicit);
        let described = opcode.implicit_defs().len() + opcode.implicit_uses().len();
        (implicit.len() == described
            && implicit.iter().all(is_implicit)
            && !explicit.iter().any(is_implicit))
        .then(|| Self::new(opcode, explicit))
    }

    pub fn commit(mut self, func: &mut Function<'_>, inst: Inst) {
        for (operand, info) in self.operands.iter_mut().zip(self.opcode.operands()) {
            if let Operand::Reg(reg) = operand {
                reg.tie_to(info.tied_to);
                reg.flags.set(RegFlags::EXPLICIT_TIE, false);
                reg.flags.set(RegFlags::EARLY_CLOBBER, info.early_clobber);
            }
        }
        if self.opcode == func.opcode(inst) {
            return func.operands_mut(inst)[..self.operands.len()].copy_from_slice(&self.operands);
        }
        self.operands
            .extend(self.opcode.implicit_defs().iter().map(|&reg| Operand::implicit_def(reg)));
        self.operands
            .extend(self.opcode.implicit_uses().iter().map(|&reg| Operand::implicit_use(reg)));
        func.insts[inst].opcode = self.opcode;
        func.set_operands(inst, &self.operands);
    }

    fn named(&self, role: Role) -> Option<Operand> {
        self.operands.get(self.opcode.operand_index(role)?).copied()
    }
}

/// What decides which sources an opcode takes.
#[derive(Clone, Copy)]
struct Traits {
    /// It takes constants and, if it is a vector instruction, SGPRs.
    is_plain: bool,
    /// Some operand has 16 bits or fewer, and so inline constants of its own.
    is_narrow: bool,
    is_packed: bool,
    is_double: bool,
    bus_slots: usize,
    untied: Option<Opcode>,
    short: Option<Opcode>,
}

impl Traits {
    fn new(opcode: Opcode, target: Target) -> Self {
        let is_scalar = opcode.is_sop() && !opcode.has_side_effects();
        let is_vector = opcode.is_vop() && !opcode.is_convergent();
        let is_special = opcode.is_sdwa()
            || opcode.is_mai()
            || opcode.is_wmma()
            || opcode.is_dpp()
            || opcode.restricts_sources();
        let is_wide_shift = opcode.is_wide_shift();
        Self {
            is_plain: (is_scalar || is_vector) && !is_special,
            is_narrow: opcode.has_16_bit_operand(),
            is_packed: opcode.is_packed() || opcode.is_dot(),
            is_double: is_vector && opcode.has_double_operand(),
            bus_slots: 1 + usize::from(target.generation() >= Generation::Gfx10 && !is_wide_shift),
            untied: opcode
                .three_address_form()
                .filter(|form| form.operands().len() == opcode.operands().len()),
            // The short forms of true 16-bit instructions reach only half of the VGPRs.
            short: opcode.e32_form().filter(|_| !opcode.is_true16()),
        }
    }
}

/// The constants that every encoding has room for: small integers, and ±0.5, ±1, ±2, ±4 and from gfx8 on 1/2π.
fn is_inline(value: i64, lanes: u32, target: Target) -> bool {
    let (number, is_inverse_two_pi) = match lanes {
        2 => (f32::from_bits(value as u32).into(), value == 0x3e22_f983),
        _ => (f64::from_bits(value as u64), value == 0x3fc4_5f30_6dc9_c882),
    };
    (-16..=64).contains(&value)
        || [0.5, 1.0, 2.0, 4.0].contains(&number.abs())
        || (is_inverse_two_pi && target.generation() >= Generation::Gfx8)
}

/// Those whose short form is in every processor that has the long one.
fn may_shorten(opcode: Opcode) -> bool {
    !opcode.is_compare() && !opcode.is_vop3_only_since_gfx8()
}

pub struct Encodings {
    target: Target,
    traits: FxHashMap<Opcode, Traits>,
    fitting: FxHashMap<(RegClass, SubReg, RegClass), bool>,
}

impl Encodings {
    pub fn new(target: Target) -> Self {
        Self { target, traits: FxHashMap::default(), fitting: FxHashMap::default() }
    }

    fn traits(&mut self, opcode: Opcode) -> Traits {
        *self.traits.entry(opcode).or_insert_with(|| Traits::new(opcode, self.target))
    }

    fn class(&self, opcode: Opcode, index: usize) -> Option<RegClass> {
        let info = opcode.operands().get(index)?;
        info.class(self.target.needs_aligned_vgprs(), self.target.wave_size == 32)
    }

    /// Whether the operand is in `class` whichever register it gets.
    fn fits(&mut self, func: &Function<'_>, reg: RegOperand, class: RegClass) -> bool {
        let Some(own) = reg.vreg().and_then(|vreg| func.vregs[vreg].class) else {
            return reg.phys().is_some_and(|reg| class.contains(reg));
        };
        *self
            .fitting
            .entry((own, reg.sub, class))
            .or_insert_with(|| own.matching_superclass(class, reg.sub) == Some(own))
    }

    /// The move that puts a constant in a register.
    pub fn move_into(
        &mut self,
        func: &Function<'_>,
        to: RegOperand,
        constant: Operand,
    ) -> Option<Opcode> {
        let (bank, lanes) = shape(func, to)?;
        let is_inline =
            constant.imm().is_some_and(|value| is_inline(value, lanes.into(), self.target));
        let is_short = constant.imm().is_some_and(|value| (0..1 << 31).contains(&value));
        let opcode = Op::opcode(match (bank, lanes) {
            (Bank::Sgpr, 2) => Op::S_MOV_B32,
            (Bank::Sgpr, 4) if is_inline || is_short => Op::S_MOV_B64,
            (Bank::Vgpr, 2) => Op::V_MOV_B32_e32,
            (Bank::Vgpr, 4) => Op::V_MOV_B64_PSEUDO,
            (Bank::Agpr, 2) if is_inline => Op::V_ACCVGPR_WRITE_B32_e64,
            (Bank::Av, 2) if is_inline => Op::AV_MOV_B32_IMM_PSEUDO,
            _ => return None,
        });
        self.fits(func, to, self.class(opcode, 0)?).then_some(opcode)
    }

    /// The candidate with `new` wherever it reads `old`, if that can be encoded.
    pub fn fold(
        &mut self,
        func: &Function<'_>,
        candidate: &FoldCandidate,
        old: RegOperand,
        new: Operand,
    ) -> Option<FoldCandidate> {
        let mut folded = candidate.clone();
        let is_vector =
            new.reg().and_then(|reg| shape(func, reg)).is_some_and(|(bank, _)| bank != Bank::Sgpr);
        let mut positions: SmallVec<[usize; 3]> = SmallVec::new();
        for (index, operand) in folded.operands.iter_mut().enumerate() {
            if let Some(reg) = operand.reg().filter(|&reg| reads_same(reg, old)) {
                if reg.tied_to().is_some() && !is_vector {
                    folded.opcode = self.traits(candidate.opcode).untied?;
                }
                *operand = new;
                positions.push(index);
            }
        }
        positions.first()?;
        let was_scalar = shape(func, old)?.0 == Bank::Sgpr;
        let is_like_for_like = new.reg().is_some() && is_vector != was_scalar;
        (positions.iter().all(|&index| self.accepts(func, &folded, index))
            && (is_like_for_like || self.has_room(func, &folded)))
        .then_some(folded)
    }

    /// The same in the 32-bit encoding, which has a literal on every processor, but only as its first source.
    /// Also returns the register that must then be copied from VCC.
    pub fn fold_into_short_form(
        &mut self,
        func: &Function<'_>,
        candidate: &FoldCandidate,
        old: RegOperand,
        constant: Operand,
        vcc_is_live: bool,
    ) -> Option<(FoldCandidate, Option<RegOperand>)> {
        let is_old = |role| {
            candidate
                .named(role)
                .and_then(|each| each.reg())
                .is_some_and(|reg| reads_same(reg, old))
        };
        let (opcode, other) = match [Role::Src0, Role::Src1].map(is_old) {
            [true, false] => (candidate.opcode, candidate.named(Role::Src1)),
            [false, true] => (candidate.opcode.commuted()?, candidate.named(Role::Src0)),
            _ => return None,
        };
        // The shifts that commute have no such twin since gfx8.
        let is_shift = opcode != candidate.opcode && opcode.is_shift();
        let short = self.traits(opcode).short.filter(|_| may_shorten(opcode) && !is_shift)?;
        let carry = candidate.named(Role::Sdst).and_then(|carry| carry.reg());
        let addend = candidate.named(Role::Src2);
        let operands = [candidate.named(Role::Vdst), Some(constant), other, addend];
        let folded =
            FoldCandidate { opcode: short, operands: operands.into_iter().flatten().collect() };

        let named = [Role::Vdst, Role::Sdst, Role::Src0, Role::Src1, Role::Src2]
            .map(|role| candidate.opcode.operand_index(role));
        let mut modifiers =
            (0..candidate.operands.len()).filter(|&index| !named.contains(&Some(index)));
        let can_carry = !vcc_is_live && self.target.generation() < Generation::Gfx10;
        (modifiers.all(|index| candidate.operands[index] == Operand::Imm(0))
            && folded.operands.len() == short.operands().len()
            && (carry.is_none() || can_carry)
            && (1..folded.operands.len()).all(|index| self.accepts(func, &folded, index))
            && self.has_room(func, &folded))
        .then_some((folded, carry))
    }

    /// Whether the operand at `index` is of a kind that can be there.
    fn accepts(&mut self, func: &Function<'_>, candidate: &FoldCandidate, index: usize) -> bool {
        let (opcode, traits) = (candidate.opcode, self.traits(candidate.opcode));
        let Some(class) = self.class(opcode, index) else { return false };
        let is_source = [Role::Src0, Role::Src1, Role::Src2]
            .iter()
            .any(|&role| opcode.operand_index(role) == Some(index))
            && opcode.operands()[index].tied_to.is_none();
        let takes_constants =
            traits.is_plain && is_source && (opcode.is_salu() || class.name().starts_with("vs_"));
        match candidate.operands[index] {
            Operand::Reg(reg) => {
                let is_scalar = shape(func, reg).is_some_and(|(bank, _)| bank == Bank::Sgpr);
                self.fits(func, reg, class)
                    && (traits.is_plain || !is_scalar || class.bank() == Bank::Sgpr)
            }
            Operand::Imm(value) if takes_constants => match class.lanes() {
                _ if traits.is_packed => value == 0,
                2 => !traits.is_narrow || (0..=0xffff).contains(&value),
                // A literal is the high half of a double, and the low half of an integer.
                4 if traits.is_double => is_inline(value, 4, self.target) || value as u32 == 0,
                4 => is_inline(value, 4, self.target) || (0..1 << 31).contains(&value),
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether the candidate has no more literals and SGPRs than its encoding allows.
    fn has_room(&mut self, func: &Function<'_>, candidate: &FoldCandidate) -> bool {
        let (opcode, traits) = (candidate.opcode, self.traits(candidate.opcode));
        let mut on_bus: SmallVec<[Operand; 4]> = SmallVec::new();
        let mut literals = 0;
        for (index, &operand) in candidate.operands.iter().enumerate().skip(opcode.explicit_defs())
        {
            let class = self.class(opcode, index);
            let taken = match (operand, class) {
                (Operand::Reg(reg), _) => shape(func, reg)
                    .filter(|&(bank, _)| bank == Bank::Sgpr)
                    .map(|_| RegOperand::new(reg.reg, RegFlags::empty()).with_sub(reg.sub).into()),
                (Operand::Imm(value), Some(class)) => {
                    Some(operand).filter(|_| !is_inline(value, class.lanes().max(2), self.target))
                }
                // FMAAK and its kind have a literal of their own.
                (Operand::Imm(_), None) => {
                    Some(operand).filter(|_| !opcode.is_vop3() && opcode.is_valu())
                }
                _ => Some(operand),
            };
            if let Some(taken) =
                taken.filter(|taken| taken.reg().is_none() || !on_bus.contains(taken))
            {
                literals += usize::from(taken.reg().is_none());
                on_bus.push(taken);
            }
        }
        let is_on_bus = |reg: &&PhysReg| reg.overlaps(PhysReg::VCC) || **reg == PhysReg::M0;
        let implicit = opcode.implicit_uses().iter().filter(is_on_bus).count();
        let is_short = !opcode.is_vop3() && !traits.is_packed && !opcode.is_mixed_precision();
        let has_literal =
            opcode.is_salu() || is_short || self.target.generation() >= Generation::Gfx10;
        literals <= usize::from(has_literal)
            && (!opcode.is_valu() || on_bus.len() + implicit <= traits.bus_slots)
    }
}

pub fn reads_same(first: RegOperand, second: RegOperand) -> bool {
    first.reads() && (first.reg, first.sub) == (second.reg, second.sub)
}
