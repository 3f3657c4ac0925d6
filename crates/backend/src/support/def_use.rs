//! Each virtual register's definition and uses, and each instruction's block, kept true while a pass edits.
//!
//! Removing or moving an instruction only changes the index. `finish` then takes it out of its old block.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use target::isa::RegClass;

/// One operand, in the doubly linked list of its register's uses. Link 0 is the end of every list.
#[derive(Clone, Copy)]
struct Link {
    inst: Inst,
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy, Default)]
struct Register {
    def: PackedOption<Inst>,
    first_use: u32,
    /// Not counting debug instructions.
    uses: u32,
    phi_uses: u32,
}

#[derive(Clone, Copy, Default)]
struct Place {
    block: PackedOption<Block>,
    first_link: u32,
}

pub struct DefUse {
    registers: SecondaryMap<VReg, Register>,
    places: SecondaryMap<Inst, Place>,
    links: Vec<Link>,
    /// The registers whose live ranges grew, so that their `killed` and `dead` flags no longer hold.
    extended: EntitySet<VReg>,
}

impl DefUse {
    pub fn new(func: &Function<'_>) -> Self {
        let operands: usize = func.all_insts().map(|inst| func.operands(inst).len()).sum();
        let mut index = Self {
            registers: SecondaryMap::with_capacity(func.vregs.len()),
            places: SecondaryMap::with_capacity(func.insts.len()),
            links: Vec::with_capacity(operands + 1),
            extended: EntitySet::new(),
        };
        index.registers.resize(func.vregs.len());
        index.places.resize(func.insts.len());
        index.links.push(Link { inst: Inst::from_u32(0), previous: 0, next: 0 });
        for &block in &func.layout {
            func.blocks[block].insts.iter().for_each(|&inst| index.add(func, inst, block));
        }
        index
    }

    /// Takes note of a new instruction, which the caller puts in the block.
    pub fn add(&mut self, func: &Function<'_>, inst: Inst, block: Block) {
        let first_link = self.links.len() as u32;
        self.places[inst] = Place { block: block.into(), first_link };
        for (link, operand) in (first_link..).zip(func.operands(inst)) {
            self.links.push(Link { inst, previous: 0, next: 0 });
            match operand.reg().and_then(|reg| Some((reg.vreg()?, reg.is_def()))) {
                Some((vreg, true)) => self.registers[vreg].def = inst.into(),
                Some((vreg, false)) => self.link(func, link, vreg),
                None => {}
            }
        }
    }

    pub fn remove(&mut self, func: &Function<'_>, inst: Inst) {
        self.places[inst].block = None.into();
        for (link, operand) in (self.places[inst].first_link..).zip(func.operands(inst)) {
            if let Some(vreg) = operand.reg().filter(|reg| reg.is_use()).and_then(RegOperand::vreg)
            {
                self.unlink(func, link, vreg);
            }
        }
    }

    /// Takes note that the caller puts the instruction in another block.
    pub fn move_to(&mut self, inst: Inst, block: Block) {
        self.places[inst].block = block.into();
    }

    fn link(&mut self, func: &Function<'_>, link: u32, vreg: VReg) {
        let register = &mut self.registers[vreg];
        let next = std::mem::replace(&mut register.first_use, link);
        self.links[next as usize].previous = link;
        let this = &mut self.links[link as usize];
        (this.previous, this.next) = (0, next);
        register.uses += u32::from(!func.opcode(this.inst).is_debug());
        register.phi_uses += u32::from(func.opcode(this.inst).is_phi());
    }

    fn unlink(&mut self, func: &Function<'_>, link: u32, vreg: VReg) {
        let (Link { inst, previous, next }, register) =
            (self.links[link as usize], &mut self.registers[vreg]);
        match previous {
            0 => register.first_use = next,
            _ => self.links[previous as usize].next = next,
        }
        self.links[next as usize].previous = previous;
        register.uses -= u32::from(!func.opcode(inst).is_debug());
        register.phi_uses -= u32::from(func.opcode(inst).is_phi());
    }

    /// None once the instruction is removed.
    pub fn block(&self, inst: Inst) -> Option<Block> {
        self.places[inst].block.expand()
    }

    /// Out of SSA, one of the definitions.
    pub fn def(&self, vreg: VReg) -> Option<Inst> {
        self.registers[vreg].def.expand().filter(|&def| self.block(def).is_some())
    }

    pub fn def_block(&self, vreg: VReg) -> Option<Block> {
        self.block(self.registers[vreg].def.expand()?)
    }

    /// The operands that use the register, but for those of debug instructions.
    pub fn use_count(&self, vreg: VReg) -> u32 {
        self.registers[vreg].uses
    }

    pub fn feeds_phi(&self, vreg: VReg) -> bool {
        self.registers[vreg].phi_uses > 0
    }

    /// The instruction of each use that `use_count` counts, the latest added first.
    pub fn users<'a>(&'a self, func: &'a Function<'_>, vreg: VReg) -> impl Iterator<Item = Inst> {
        let follow = |link: u32| (link != 0).then(|| self.links[link as usize]);
        std::iter::successors(follow(self.registers[vreg].first_use), move |link| follow(link.next))
            .map(|link| link.inst)
            .filter(|&inst| !func.opcode(inst).is_debug())
    }

    /// Makes the use at `position` among the instruction's operands read `to`.
    pub fn set_use(&mut self, func: &mut Function<'_>, inst: Inst, position: usize, to: VReg) {
        let link = self.places[inst].first_link + position as u32;
        if let Operand::Reg(reg) = &mut func.operands_mut(inst)[position]
            && let Some(from) = reg.vreg()
        {
            reg.reg = to.into();
            self.unlink(func, link, from);
            self.link(func, link, to);
            self.extend(to);
        }
    }

    pub fn replace_uses(&mut self, func: &mut Function<'_>, from: VReg, to: VReg) {
        while from != to
            && let link @ 1.. = self.registers[from].first_use
        {
            let inst = self.links[link as usize].inst;
            self.set_use(func, inst, (link - self.places[inst].first_link) as usize, to);
        }
    }

    /// The class that a register needs in order to stand in for another, if there is one.
    pub fn shared_class(func: &Function<'_>, first: VReg, second: VReg) -> Option<RegClass> {
        func.vregs[first].class?.common_subclass(func.vregs[second].class?)
    }

    /// Removes `gone`, whose uses then read the results of its twin. False if their classes do not allow it.
    pub fn merge(&mut self, func: &mut Function<'_>, gone: Inst, twin: Inst) -> bool {
        let merged: Option<smallvec::SmallVec<[_; 2]>> = Self::result_pairs(func, gone, twin)
            .map(|(from, to)| Some((from, to, Self::shared_class(func, to, from)?)))
            .collect();
        let Some(merged) = merged else { return false };
        self.remove(func, gone);
        for (from, to, class) in merged {
            func.vregs[to].set_class(class);
            self.replace_uses(func, from, to);
        }
        super::intersect_flags(func, twin, gone);
        true
    }

    /// The virtual registers that two instructions of one form define, side by side.
    pub fn result_pairs(
        func: &Function<'_>,
        first: Inst,
        second: Inst,
    ) -> impl Iterator<Item = (VReg, VReg)> {
        let results = |inst| func.defs(inst).filter_map(RegOperand::vreg);
        results(first).zip(results(second))
    }

    /// Notes that the register is now live where it was not.
    pub fn extend(&mut self, vreg: VReg) {
        self.extended.insert(vreg);
    }

    pub fn is_killed(&self, reg: RegOperand) -> bool {
        reg.flags.contains(RegFlags::KILLED)
            && reg.vreg().is_some_and(|vreg| !self.extended.contains(vreg))
    }

    /// Brings the function into line with the index.
    pub fn finish(self, func: &mut Function<'_>) {
        for &block in &func.layout {
            func.blocks[block].insts.retain(|&inst| self.block(inst) == Some(block));
        }
        for vreg in self.extended.iter() {
            let mut link = self.registers[vreg].first_use;
            while link != 0 {
                let Link { inst, next, .. } = self.links[link as usize];
                let position = (link - self.places[inst].first_link) as usize;
                if let Operand::Reg(reg) = &mut func.operands_mut(inst)[position] {
                    reg.flags.set(RegFlags::KILLED, false);
                }
                link = next;
            }
            if let Some(def) = self.def(vreg).filter(|_| self.use_count(vreg) > 0) {
                func.regs_mut(def)
                    .filter(|reg| reg.vreg() == Some(vreg))
                    .for_each(|reg| reg.flags.set(RegFlags::DEAD, false));
            }
        }
    }
}
