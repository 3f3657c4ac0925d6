//! `machine-sink`: moves an instruction down the dominator tree, towards the uses of its result.
//!
//! LLVM moves it a block at a time. We go at once to where that ends. A value that only a PHI needs is sunk into a
//! new block on that PHI's edge.
//!
//! Within a loop we do not weigh pressure. Loads that a store could change stay, and so do vector instructions in a
//! function that writes EXEC directly: by any instruction but the `SI_*` pseudos.

use analysis::{Cfg, DomTree, Loops, block_frequencies};
use cranelift_entity::SecondaryMap;
use ir::{Block, Function, Inst, RegOperand, VReg};
use model::{Result, Stage};
use target::isa::{Bank, Op, PhysReg};

use crate::support::{
    DefUse, Exit, PhysFacts, ignores_exec, is_movable, is_mutable_load, phis, split_edge,
};
use crate::{Context, Pass};

pub static PASS: Pass = Pass {
    name: "machine-sink",
    summary: "Moves instructions into the later blocks that need their results",
    stages: &[Stage::Ssa],
    run,
};

/// An instruction whose uses lie beyond more loops than this stays, which keeps the work linear.
const MOST_LOOPS_BETWEEN: usize = 16;

fn run(func: &mut Function<'_>, context: &mut Context<'_>) -> Result<u32> {
    if func.layout.len() == 1 {
        return Ok(0);
    }
    let mut changes = split_edges_into_phis(func, context)?;
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut sinker = Sinker {
        func,
        frequencies: block_frequencies(func, &cfg, &loops),
        index: DefUse::new(func),
        facts: PhysFacts::new(func, context.abi),
        last_header: SecondaryMap::new(),
        landings: SecondaryMap::new(),
        is_early: SecondaryMap::new(),
        cfg: &cfg,
        dominators: &dominators,
        loops: &loops,
    };
    cfg.reverse_postorder.iter().for_each(|&block| sinker.survey(block));

    // Users go first, so that their sources can follow them.
    let mut arrivals: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    for &block in cfg.reverse_postorder.iter().rev() {
        context.deadline.check()?;
        for &inst in func.blocks[block].insts.iter().rev() {
            if let Some(destination) = sinker.destination(inst, block) {
                sinker.index.move_to(inst, destination);
                sinker.is_early[inst] = false;
                let sources = func.regs(inst).filter(|reg| reg.is_use());
                sources.filter_map(RegOperand::vreg).for_each(|vreg| sinker.index.extend(vreg));
                arrivals[destination].push(inst);
            }
        }
    }
    let Sinker { index, landings, .. } = sinker;
    for (block, insts) in arrivals.iter() {
        let landing = landings[block];
        func.blocks[block].insts.splice(landing..landing, insts.iter().rev().copied());
        changes += insts.len() as u32;
    }
    index.finish(func);
    Ok(changes)
}

/// Puts a block on each critical edge whose PHIs take a value that is worth computing only there.
fn split_edges_into_phis(func: &mut Function<'_>, context: &Context<'_>) -> Result<u32> {
    /// LLVM would rather run one move needlessly than branch round it, unless the edge is this rare.
    const RARE: u32 = (1 << 31) / 100 * 40;
    if func.layout.iter().all(|&block| phis(func, block).is_empty()) {
        return Ok(0);
    }
    let cfg = Cfg::new(func);
    let dominators = DomTree::new(&cfg);
    let (index, facts) = (DefUse::new(func), PhysFacts::new(func, context.abi));
    let mut edges = Vec::new();
    for &to in func.layout.iter().filter(|&&to| cfg.predecessors(to).len() > 1) {
        context.deadline.check()?;
        // Each value that the edge alone carries, and whether it costs more than a move.
        let mut carried: Vec<(Block, bool)> = Vec::new();
        for (value, from) in phis(func, to).iter().flat_map(|&phi| func.phi_inputs(phi)) {
            let definition = value
                .vreg()
                .filter(|&vreg| index.use_count(vreg) == 1)
                .and_then(|vreg| index.def(vreg));
            if let Some(inst) =
                definition.filter(|&inst| result(func, &index, &facts, inst).is_some())
            {
                let is_cheap = func.op(inst) == Op::COPY
                    || func.opcode(inst).is_cheap_as_move(context.target.rules);
                let feeds_on_others = func.vreg_operands(inst).any(|(vreg, _, reg)| {
                    reg.reads()
                        && index.use_count(vreg) == 1
                        && index.def_block(vreg) == index.block(inst)
                });
                carried.push((from, !is_cheap || feeds_on_others));
            }
        }
        carried.sort_unstable();
        for values in carried.chunk_by(|first, second| first.0 == second.0) {
            let from = values[0].0;
            let out = &func.blocks[from].successors;
            let is_rare = || {
                out.iter().any(|edge| {
                    edge.to == to && edge.probability.is_some_and(|share| share <= RARE)
                })
            };
            if out.len() == 2
                && out.iter().filter(|edge| edge.to == to).count() == 1
                && !dominators.dominates(to, from)
                && Exit::of(func, from).is_some_and(|exit| exit.conditional.is_some())
                && (values.len() > 1 || values[0].1 || is_rare())
            {
                edges.push((from, to));
            }
        }
    }
    let mut next: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    func.layout.windows(2).for_each(|pair| next[pair[0]] = Some(pair[1]));
    let mut added: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    for &(from, to) in &edges {
        context.deadline.check()?;
        let middle = split_edge(func, from, to, next[from]);
        added[from].push(middle);
    }
    func.layout = func
        .layout
        .iter()
        .flat_map(|&block| [block].into_iter().chain(added[block].clone()))
        .collect();
    Ok(edges.len() as u32)
}

/// The one register that the instruction is there to define, if it may run later and for fewer threads.
fn result(func: &Function<'_>, index: &DefUse, facts: &PhysFacts, inst: Inst) -> Option<VReg> {
    let mut results = func.defs(inst).filter_map(RegOperand::vreg);
    let is_used = |vreg: &VReg| index.use_count(*vreg) > 0;
    let result = results.find(is_used).filter(|_| !results.any(|other| is_used(&other)))?;
    let follows_exec = func.vregs[result].bank != Bank::Sgpr;
    let is_free = |operand: RegOperand| match operand.phys() {
        Some(reg) if operand.is_def() => operand.is_dead() && reg == PhysReg::SCC,
        Some(reg) => {
            facts.is_constant(reg)
                || (!facts.has_direct_exec_write && ignores_exec(func, index, inst, operand))
        }
        None => true,
    };
    (is_movable(func, inst)
        && !(func.is_convergent(inst) || is_mutable_load(func, inst))
        && !(follows_exec && facts.has_direct_exec_write)
        && func.regs(inst).all(is_free))
    .then_some(result)
}

struct Sinker<'a> {
    func: &'a Function<'a>,
    cfg: &'a Cfg,
    dominators: &'a DomTree,
    loops: &'a Loops,
    frequencies: SecondaryMap<Block, f64>,
    index: DefUse,
    facts: PhysFacts,
    /// The nearest loop header that dominates each block.
    last_header: SecondaryMap<Block, Option<Block>>,
    /// Where arrivals go: after the PHIs, and after the threads that waited for this block have rejoined.
    landings: SecondaryMap<Block, usize>,
    /// It comes before its block's landing.
    is_early: SecondaryMap<Inst, bool>,
}

impl Sinker<'_> {
    fn survey(&mut self, block: Block) {
        let (func, insts) = (self.func, &self.func.blocks[block].insts);
        let is_header =
            self.loops.innermost(block).is_some_and(|each| self.loops.header(each) == block);
        let above = self.dominators.parent(block).and_then(|parent| self.last_header[parent]);
        self.last_header[block] = if is_header { Some(block) } else { above };
        let opens = |&inst: &Inst| func.opcode(inst).is_phi() || func.op(inst) == Op::SI_END_CF;
        let end = func.first_terminator(block);
        self.landings[block] = insts[..end].iter().rposition(opens).map_or(0, |last| last + 1);
        insts[..self.landings[block]].iter().for_each(|&inst| self.is_early[inst] = true);
    }

    /// The lowest block whose landing comes before every use, and whether a use is in it.
    fn above_uses(&self, result: VReg, home: Block) -> Option<(Block, bool)> {
        let mut found: Option<(Block, bool)> = None;
        for user in self.index.users(self.func, result) {
            let block = self.index.block(user)?;
            let mut add = |block: Block, is_direct: bool| {
                let (old, was_direct) = found.unwrap_or((block, false));
                let common = self
                    .dominators
                    .common_dominator(old, block)
                    .filter(|&common| common != home)?;
                found =
                    Some((common, (common == old && was_direct) || (common == block && is_direct)));
                Some(())
            };
            if self.func.opcode(user).is_phi() {
                let mut inputs =
                    self.func.phi_inputs(user).filter(|(reg, _)| reg.vreg() == Some(result));
                inputs.try_for_each(|(_, from)| add(from, false))?;
            } else if self.is_early[user] && block != home {
                add(self.dominators.parent(block)?, false)?;
            } else {
                add(block, true)?;
            }
        }
        found
    }

    fn destination(&self, inst: Inst, home: Block) -> Option<Block> {
        let result = result(self.func, &self.index, &self.facts, inst)?;
        let (mut to, has_use) = self.above_uses(result, home)?;
        let parent = self.dominators.parent(to)?;
        // Outside loops, nothing is gained by a last step into a block that always runs.
        let always_follows = self.frequencies[to] >= self.frequencies[parent] * (1.0 - 1e-6);
        if has_use && always_follows && self.loops.innermost(parent).is_none() {
            to = parent;
        }
        for _ in 0..MOST_LOOPS_BETWEEN {
            if self.last_header[to] != self.last_header[home] {
                to = self.dominators.parent(self.last_header[to]?)?;
            }
        }
        let is_below = to != home && self.dominators.dominates(home, to);
        (is_below
            && self.last_header[to] == self.last_header[home]
            && self.is_sound(inst, result, to))
        .then_some(to)
    }

    fn is_sound(&self, inst: Inst, result: VReg, to: Block) -> bool {
        let func = self.func;
        // Threads leave a loop at different times, and a scalar from it only has the last one's value.
        let is_stale = |reg: RegOperand| {
            let scalar =
                reg.vreg().filter(|&vreg| reg.reads() && func.vregs[vreg].bank == Bank::Sgpr);
            let around = scalar.and_then(|vreg| self.loops.innermost(self.index.def_block(vreg)?));
            around.is_some_and(|around| !self.loops.contains(around, to))
        };
        let is_per_thread = func.vregs[result].bank != Bank::Sgpr || func.opcode(inst).is_valu();
        let clobbers_scc = func.modifies_phys(inst, PhysReg::SCC) && self.is_scc_live(to);
        !(clobbers_scc || (is_per_thread && func.regs(inst).any(is_stale)))
    }

    /// Whether SCC may be live at the block's landing.
    fn is_scc_live(&self, block: Block) -> bool {
        let func = self.func;
        let before = &func.blocks[block].insts[..self.landings[block]];
        let mut written = before.iter().rev().flat_map(|&inst| func.regs(inst));
        match written.find(|reg| reg.is_def() && reg.phys() == Some(PhysReg::SCC)) {
            Some(last) => !last.is_dead(),
            None => (self.cfg.predecessors(block).first())
                .is_some_and(|&from| self.facts.live_out(func, from).overlaps(PhysReg::SCC)),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{check_random_programs, opcodes_by_block};

    fn sink(definitions: &str, first_arm: &str, join: &str) -> String {
        let body = format!(
            "bb.0:
            %0:vgpr_32 = COPY $vgpr0
            %1:sreg_64 = COPY $sgpr0_sgpr1
            {definitions}
            %2:sreg_64 = SI_IF %1, %bb.2, implicit-def $exec, implicit-def dead $scc, implicit $exec
            bb.1:
            S_NOP 0{first_arm}
            bb.2:
            SI_END_CF %2, implicit-def $exec, implicit-def dead $scc, implicit $exec
            {join}
            S_ENDPGM 0"
        );
        opcodes_by_block(&body, "gfx90a", "machine-sink").replace("COPY COPY ", "")
    }

    const CHAIN: &str = "%3:vgpr_32 = V_NOT_B32_e32 %0, implicit $exec
        %4:vgpr_32 = V_BFREV_B32_e32 %3, implicit $exec";

    #[test]
    fn a_chain_follows_its_only_use_into_a_branch() {
        let wanted = "SI_IF | V_NOT_B32_e32 V_BFREV_B32_e32 S_NOP | SI_END_CF S_ENDPGM";
        assert_eq!(sink(CHAIN, ", implicit %4", ""), wanted);
    }

    #[test]
    fn an_instruction_lands_after_the_threads_rejoin() {
        let wanted = "V_NOT_B32_e32 SI_IF | S_NOP | SI_END_CF V_BFREV_B32_e32 | S_NOP S_ENDPGM";
        assert_eq!(sink(CHAIN, "", "bb.3:\nS_NOP 0, implicit %4"), wanted);
    }

    #[test]
    fn a_value_for_one_edge_gets_a_block_on_that_edge() {
        let body = format!(
            "bb.0:
            %0:vgpr_32 = COPY $vgpr0
            {CHAIN}
            S_CBRANCH_SCC1 %bb.2, implicit undef $scc
            bb.1:
            bb.2:
            %5:vgpr_32 = PHI %4, %bb.0, %0, %bb.1
            S_ENDPGM 0, implicit %5"
        );
        assert_eq!(
            opcodes_by_block(&body, "gfx90a", "machine-sink"),
            "COPY S_CBRANCH_SCC1 S_BRANCH | V_NOT_B32_e32 V_BFREV_B32_e32 S_BRANCH |  | PHI S_ENDPGM"
        );
    }

    #[test]
    fn what_depends_on_its_place_stays() {
        for definition in [
            "%4:sreg_32_xm0 = V_READFIRSTLANE_B32 %0, implicit $exec",
            "%4:sreg_64 = V_CMP_EQ_U32_e64 %0, 0, implicit $exec",
            "%4:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %1, 0, 0 :: (load (s32), addrspace 1)",
        ] {
            assert!(sink(definition, ", implicit %4", "").contains("| S_NOP |"), "{definition}");
        }
        let in_loop = "bb.3:\nS_NOP 0, implicit %4\nS_CBRANCH_EXECNZ %bb.3, implicit $exec\nbb.4:";
        assert!(sink(CHAIN, "", in_loop).contains("| S_NOP S_CBRANCH_EXECNZ |"));
    }

    #[test]
    fn random_programs_keep_their_meaning() {
        assert!(check_random_programs("none", "machine-sink", 200) > 50);
    }
}
