//! The state of the interpreted machine: one thread's view of the registers and of memory, 16 bits at a time.

use cranelift_entity::SecondaryMap;
use ir::{Function, Operand, Reg, RegOperand, VReg};
use rustc_hash::FxHashMap;
use target::isa::{PhysReg, RegSet};

use super::value::{Lane, Value, arbitrary, hash_of};

/// Few enough that unrelated addresses often meet.
pub const MEMORY_LANES: usize = 32;

pub struct Machine<'a> {
    pub func: &'a Function<'a>,
    seed: u64,
    virtuals: SecondaryMap<VReg, Value>,
    /// The units that no longer hold what they held on entry.
    units: FxHashMap<usize, Lane>,
    /// What the last call left of the units that are not in `units`.
    surviving: Option<RegSet>,
    /// Global memory, then LDS.
    pub memory: Value,
    /// Spill slots by frame index.
    pub slots: FxHashMap<u32, Value>,
}

impl<'a> Machine<'a> {
    pub fn new(func: &'a Function<'a>, seed: u64) -> Self {
        let mut machine = Self {
            func,
            seed,
            virtuals: SecondaryMap::new(),
            units: FxHashMap::default(),
            surviving: None,
            memory: arbitrary(Some(seed), 2 * MEMORY_LANES),
            slots: FxHashMap::default(),
        };
        machine.set_phys(PhysReg::EXEC, &[Some(u16::MAX); 4]);
        machine.set_phys(PhysReg::MODE, &[Some(0); 2]);
        machine
    }

    pub fn phys(&self, reg: PhysReg) -> Value {
        let on_entry = |unit: usize| {
            let unit = PhysReg { first: unit as u16, count: 1 };
            let survives = self.surviving.as_ref().is_none_or(|kept| kept.contains(unit));
            survives.then(|| hash_of((self.seed, unit)) as u16)
        };
        reg.units()
            .map(|unit| self.units.get(&unit).copied().unwrap_or_else(|| on_entry(unit)))
            .collect()
    }

    pub fn set_phys(&mut self, reg: PhysReg, value: &[Lane]) {
        self.units.extend(reg.units().zip(value.iter().copied().chain(std::iter::repeat(None))));
    }

    /// A callee hands EXEC and MODE back as it found them, though no mask says so.
    pub fn clobber(&mut self, preserved: &RegSet) {
        let mut kept = preserved.clone();
        [PhysReg::EXEC, PhysReg::MODE].into_iter().for_each(|reg| kept.insert(reg));
        for (&unit, lane) in &mut self.units {
            *lane = lane.filter(|_| kept.contains(PhysReg { first: unit as u16, count: 1 }));
        }
        self.surviving.get_or_insert_with(|| kept.clone()).intersect_with(&kept);
    }

    /// The lanes of its register that an operand names.
    fn span(&self, operand: RegOperand) -> std::ops::Range<usize> {
        let (offset, count) = (usize::from(operand.sub.offset), usize::from(operand.sub.count));
        match operand.reg {
            _ if !operand.sub.is_whole() => offset..offset + count,
            Reg::Virt(vreg) => 0..self.func.vregs[vreg].lanes.0.count_ones() as usize,
            Reg::Phys(reg) => 0..reg.count.into(),
            Reg::None => 0..0,
        }
    }

    pub fn width(&self, operand: RegOperand) -> usize {
        self.span(operand).len()
    }

    pub fn read(&self, operand: RegOperand) -> Value {
        match operand.reg {
            Reg::Phys(reg) if !operand.is_undef() => self.phys(reg.sub(operand.sub)),
            Reg::Virt(vreg) if !operand.is_undef() => self
                .span(operand)
                .map(|lane| self.virtuals[vreg].get(lane).copied().flatten())
                .collect(),
            _ => vec![None; self.width(operand)],
        }
    }

    /// Anything but a register is `lanes` wide.
    pub fn value(&self, operand: Operand, lanes: usize) -> Value {
        match operand {
            Operand::Reg(reg) => self.read(reg),
            Operand::Imm(value) => {
                (0..lanes).map(|lane| Some((value >> (16 * lane).min(63)) as u16)).collect()
            }
            Operand::Global(symbol) | Operand::Other(symbol) => {
                arbitrary(Some(hash_of(self.func.symbol(symbol))), lanes)
            }
            Operand::FrameIndex(index) => {
                arbitrary(Some(hash_of(self.func.stack[index as usize].id)), lanes)
            }
            _ => Vec::new(),
        }
    }

    /// Lanes that `value` lacks become undefined.
    pub fn write(&mut self, operand: RegOperand, value: &[Lane]) {
        let span = self.span(operand);
        match operand.reg {
            Reg::Phys(reg) => self.set_phys(reg.sub(operand.sub), value),
            Reg::Virt(vreg) => {
                let lanes = &mut self.virtuals[vreg];
                if operand.is_undef() {
                    lanes.clear();
                }
                lanes.resize(lanes.len().max(span.end), None);
                span.enumerate()
                    .for_each(|(from, to)| lanes[to] = value.get(from).copied().flatten());
            }
            Reg::None => {}
        }
    }

    /// Holds code to its `killed` and `dead` flags. They say nothing of EXEC and MODE, which are always live.
    pub fn discard(&mut self, operand: RegOperand) {
        match operand.reg {
            Reg::Phys(reg) if reg.overlaps(PhysReg::EXEC) || reg == PhysReg::MODE => {}
            Reg::Virt(vreg) if operand.is_use() => self.virtuals[vreg].clear(),
            _ => self.write(operand, &[]),
        }
    }
}
