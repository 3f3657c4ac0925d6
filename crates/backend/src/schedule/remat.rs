//! The scheduler's last resort: computing a cheap value at its one use, in another region, to win a wave or save a spill.

use std::ops::Range;

use analysis::{LiveLanes, Liveness};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::{Block, Function, Inst, RegFlags, VReg};
use model::{Result, Rules};
use rustc_hash::FxHashMap;
use target::Budget;
use target::isa::{Bank, LaneMask, PhysReg};

use super::region::Region;
use super::region_pressure::RegPressure;
use crate::Context;

/// A region's block, its stretch of that block, and its peak.
pub type RegionSummary = (Block, Range<usize>, RegPressure);

#[derive(Clone, Copy)]
struct Move {
    vreg: VReg,
    def: Inst,
    user: Inst,
    region: usize,
}

pub struct Sinking {
    /// The waves that it should reach. None if it is to reduce spills.
    pub waves: Option<u32>,
    moves: Vec<Move>,
    /// The instructions of the regions where a moved value was live, and of those where it was defined or used.
    crossed: EntitySet<Inst>,
    ends: EntitySet<Inst>,
}

impl Sinking {
    pub fn apply(&self, func: &mut Function<'_>) -> u32 {
        let (mut before, mut moved): (FxHashMap<Inst, Vec<Inst>>, _) =
            (FxHashMap::default(), EntitySet::new());
        for each in &self.moves {
            before.entry(each.user).or_default().push(each.def);
            moved.insert(each.def);
            func.regs_mut(each.def).for_each(|reg| reg.flags.set(RegFlags::KILLED, false));
        }
        for &block in &func.layout {
            let insts = &mut func.blocks[block].insts;
            let kept = insts.iter().filter(|&&inst| !moved.contains(inst));
            *insts = kept
                .flat_map(|inst| before.get(inst).into_iter().flatten().chain([inst]))
                .copied()
                .collect();
        }
        self.moves.len() as u32
    }

    pub fn affects(&self, region: &Region<'_>) -> bool {
        self.has_an_end_in(region)
            || region.units.iter().any(|unit| self.crossed.contains(unit.inst))
    }

    pub fn has_an_end_in(&self, region: &Region<'_>) -> bool {
        region.units.iter().any(|unit| self.ends.contains(unit.inst))
    }
}

/// The registers that a region must get down to.
#[derive(Clone, Copy)]
struct PressureTarget {
    sgprs: u32,
    total_vgprs: u32,
}

impl PressureTarget {
    fn is_over(self, pressure: &RegPressure, bank: Bank, budget: &Budget) -> bool {
        let per_file = self.total_vgprs.min(budget.target.addressable_vgprs());
        let in_own_file = match bank {
            Bank::Sgpr => return pressure.sgprs() > self.sgprs,
            Bank::Agpr => pressure.agprs(),
            Bank::Vgpr | Bank::Av => pressure.arch_vgprs(),
        };
        in_own_file > per_file
            || (budget.target.has_shared_vgpr_file()
                && pressure.total_vgprs(budget) > self.total_vgprs)
    }

    fn is_met(self, pressure: &RegPressure, budget: &Budget) -> bool {
        [Bank::Sgpr, Bank::Vgpr, Bank::Agpr]
            .into_iter()
            .all(|bank| !self.is_over(pressure, bank, budget))
    }
}

/// Picks values in program order until every region would meet the goal. `waves` is what the function has now.
pub fn plan(
    func: &Function<'_>,
    context: &Context<'_>,
    liveness: &Liveness,
    regions: &[RegionSummary],
    waves: u32,
) -> Result<Option<Sinking>> {
    let (budget, target) = (&context.abi.budget, context.target);
    let no_spills = PressureTarget { sgprs: budget.sgprs, total_vgprs: budget.total_vgprs };
    let wanted = (waves < budget.waves_per_eu.max
        && regions.iter().all(|(.., pressure)| no_spills.is_met(pressure, budget)))
    .then_some(waves + 1);
    let goal = wanted.map_or(no_spills, |waves| PressureTarget {
        sgprs: target.max_sgprs(waves).min(target.addressable_sgprs()),
        total_vgprs: target.max_vgprs(waves),
    });
    let mut pressures: Vec<RegPressure> = regions.iter().map(|(.., pressure)| *pressure).collect();
    let mut unmet = pressures.iter().filter(|pressure| !goal.is_met(pressure, budget)).count();
    if regions.len() < 2 || unmet == 0 {
        return Ok(None);
    }
    let candidates = candidates(func, target.rules, regions);
    // A wave is only won if every region meets the goal, which they seldom would even with all of these gone.
    let mut most_freed = [0; 4];
    for data in candidates.iter().map(|each| &func.vregs[each.vreg]) {
        most_freed[data.bank as usize] += data.lanes.dwords();
    }
    let could_meet = |&pressure: &RegPressure| {
        let mut least = pressure;
        least.dwords =
            std::array::from_fn(|bank| pressure.dwords[bank].saturating_sub(most_freed[bank]));
        goal.is_met(&least, budget)
    };
    if candidates.is_empty() || (wanted.is_some() && !pressures.iter().all(could_meet)) {
        return Ok(None);
    }
    let reach = Reach::new(func, context, liveness, regions, &candidates)?;
    let mut sinking = Sinking {
        waves: wanted,
        moves: Vec::new(),
        crossed: EntitySet::new(),
        ends: EntitySet::new(),
    };
    let (mut involved, mut touched) = (EntitySet::new(), vec![(false, false); regions.len()]);
    for (index, each) in candidates.iter().enumerate() {
        // A value that feeds, or is fed by, one that moves would have to move with it.
        let is_chained = func
            .vreg_operands(each.def)
            .any(|(vreg, _, reg)| reg.is_use() && involved.contains(vreg))
            || func
                .vreg_operands(each.user)
                .any(|(vreg, _, reg)| reg.is_def() && involved.contains(vreg));
        if is_chained || !reach.has_operands[index] || unmet == 0 {
            continue;
        }
        let (bank, lanes, mut helps) =
            (func.vregs[each.vreg].bank, func.vregs[each.vreg].lanes, false);
        for &region in std::iter::once(&each.region).chain(&reach.live_into[index]) {
            if goal.is_over(&pressures[region], bank, budget) {
                let dwords = &mut pressures[region].dwords[bank as usize];
                *dwords = dwords.saturating_sub(lanes.dwords());
                unmet -= usize::from(goal.is_met(&pressures[region], budget));
                helps = true;
            }
        }
        if helps {
            involved.insert(each.vreg);
            sinking.moves.push(*each);
            sinking.ends.insert(each.user);
            touched[each.region].1 = true;
            reach.live_into[index].iter().for_each(|&region| touched[region].0 = true);
        }
    }
    for ((block, span, _), (is_crossed, has_def)) in
        regions.iter().zip(touched).filter(|(_, touched)| *touched != (false, false))
    {
        for &inst in &func.blocks[*block].insts[span.clone()] {
            if has_def {
                sinking.ends.insert(inst);
            } else if is_crossed {
                sinking.crossed.insert(inst);
            }
        }
    }
    Ok((!sinking.moves.is_empty() && (unmet == 0 || wanted.is_none())).then_some(sinking))
}

/// The one register that an instruction computes from virtual registers alone, if it may be computed anywhere.
pub fn cheap_result(func: &Function<'_>, inst: Inst, rules: Rules) -> Option<VReg> {
    let opcode = func.opcode(inst);
    let is_pure = opcode.is_rematerializable(rules)
        && !(func.has_side_effects(inst)
            || func.may_store(inst)
            || func.may_raise_fp_exception(inst)
            || func.is_convergent(inst))
        && (!func.may_load(inst)
            || (opcode.is_scalar_memory()
                && func.mem_operands(inst).next().is_some_and(|load| load.invariant)));
    let mut regs = func.regs(inst);
    let result = regs.next().filter(|def| is_pure && def.is_def() && def.sub.is_whole())?.vreg()?;
    // A vector instruction gives its result to the lanes that are on where it runs, which are those that will read it.
    let is_ambient = |reg: PhysReg| {
        (opcode.is_valu() && PhysReg::EXEC.contains(reg) && func.vregs[result].bank != Bank::Sgpr)
            || reg == PhysReg::MODE
    };
    regs.all(|reg| reg.is_use() && reg.vreg() != Some(result) && reg.phys().is_none_or(is_ambient))
        .then_some(result)
}

fn candidates(func: &Function<'_>, rules: Rules, regions: &[RegionSummary]) -> Vec<Move> {
    let mut region_of = vec![u32::MAX; func.insts.len()];
    for (index, (block, span, _)) in (0..).zip(regions) {
        let insts = &func.blocks[*block].insts[span.clone()];
        insts.iter().for_each(|&inst| region_of[inst.index()] = index);
    }
    // For each register: its definitions, its users, and the last of those.
    let mut counts: Vec<(u32, u32, PackedOption<Inst>)> =
        vec![Default::default(); func.vregs.len()];
    let mut writes_mode = false;
    func.all_insts().filter(|&inst| !func.opcode(inst).is_debug()).for_each(|inst| {
        for reg in func.regs(inst) {
            let Some(vreg) = reg.vreg() else {
                writes_mode |= reg.is_def() && reg.phys() == Some(PhysReg::MODE);
                continue;
            };
            let (defs, users, last) = &mut counts[vreg.index()];
            if reg.is_def() {
                *defs += 1;
            } else {
                *users += u32::from(std::mem::replace(last, inst.into()) != inst.into());
            }
        }
    });
    let insts = regions.iter().enumerate().flat_map(|(region, (block, span, _))| {
        func.blocks[*block].insts[span.clone()].iter().map(move |&def| (region, def))
    });
    let candidate = |(region, def): (usize, Inst)| {
        let vreg = cheap_result(func, def, rules)?;
        let (1, 1, user) = counts[vreg.index()] else { return None };
        let user = user.expand().filter(|user| region_of[user.index()] as usize != region)?;
        // A source that has one definition holds the same value wherever it is live.
        let is_stable = func.vreg_operands(def).all(|(source, ..)| counts[source.index()].0 == 1)
            && !(writes_mode && func.reads_phys(def, PhysReg::MODE));
        let can_precede = !(func.opcode(user).is_phi()
            || func.is_bundled(user)
            || func.opcode(user).is_terminator());
        (is_stable && can_precede).then_some(Move { vreg, def, user, region })
    };
    insts.filter_map(candidate).collect()
}

/// For each candidate: the regions that it is live into, and whether its sources are live at its use anyway.
struct Reach {
    live_into: Vec<Vec<usize>>,
    has_operands: Vec<bool>,
}

impl Reach {
    fn new(
        func: &Function<'_>,
        context: &Context<'_>,
        liveness: &Liveness,
        regions: &[RegionSummary],
        candidates: &[Move],
    ) -> Result<Self> {
        let mut by_vreg: SecondaryMap<VReg, Option<u32>> = SecondaryMap::new();
        candidates.iter().zip(0..).for_each(|(each, index)| by_vreg[each.vreg] = Some(index));
        let index_of = |vreg: VReg| by_vreg[vreg].map(|index| index as usize);
        let mut reach = Self {
            live_into: vec![Vec::new(); candidates.len()],
            has_operands: vec![false; candidates.len()],
        };
        let (mut live, mut regions) = (LiveLanes::new(func), regions.iter().enumerate().peekable());
        for &block in &func.layout {
            live.reset(func, liveness.live_out(block));
            for (position, &inst) in func.blocks[block].insts.iter().enumerate().rev() {
                live.step_back(func, liveness, inst);
                for index in func
                    .vreg_operands(inst)
                    .filter_map(|(vreg, ..)| index_of(vreg))
                    .filter(|&index| candidates[index].user == inst)
                {
                    let is_live =
                        |(vreg, lanes, _): (VReg, LaneMask, _)| live.get(vreg).covers(lanes);
                    reach.has_operands[index] = func.vreg_reads(candidates[index].def).all(is_live);
                }
                if let Some((region, _)) =
                    regions.next_if(|(_, (home, span, _))| *home == block && span.start == position)
                {
                    context.deadline.check()?;
                    live.live()
                        .iter()
                        .filter_map(|&(vreg, _)| index_of(vreg))
                        .for_each(|index| reach.live_into[index].push(region));
                }
            }
        }
        Ok(reach)
    }
}
