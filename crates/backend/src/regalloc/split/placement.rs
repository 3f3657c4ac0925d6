//! Decides on which edges of the CFG a value should be in a register, as LLVM's `SpillPlacement` does.
//!
//! Edges that share a block's entry or exit form a bundle, and must agree. Each bundle is a node of a Hopfield
//! network: blocks that use the value bias it, and blocks that the value could pass through link it to another.

use smallvec::SmallVec;

use super::super::program::Program;

/// A bundle changes sides only for a gain of this share of the entry's frequency.
const THRESHOLD: f64 = 1.0 / 8192.0;
/// A bundle of more blocks than this, as from a large switch, starts with a bias against the register.
const LARGE_BUNDLE: usize = 100;
const LARGE_BUNDLE_BIAS: f64 = 1.0 / 16.0;

/// What a block wants at its entry or exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BorderConstraint {
    DontCare,
    PrefReg,
    PrefSpill,
    MustSpill,
}

#[derive(Clone, Default)]
struct Bundle {
    blocks: SmallVec<[u32; 4]>,
    is_active: bool,
    is_pending: bool,
    for_register: f64,
    against: f64,
    /// 1 for the register, -1 against it, and 0 when undecided.
    side: i8,
    links: SmallVec<[(u32, f64); 2]>,
}

#[derive(Default)]
pub struct SpillPlacement {
    /// By block: the bundle of its entry, and of its exit.
    ends: Vec<[u32; 2]>,
    bundles: Vec<Bundle>,
    active: Vec<u32>,
    pending: Vec<u32>,
    /// The bundles that have just come to favour the register.
    won: Vec<u32>,
}

impl SpillPlacement {
    pub fn new(program: &Program) -> Self {
        let mut placement =
            Self { ends: vec![[u32::MAX; 2]; program.blocks.len()], ..Self::default() };
        for first in (0..program.blocks.len() as u32).flat_map(|block| [(block, 0), (block, 1)]) {
            let (number, mut blocks) =
                (placement.bundles.len() as u32, SmallVec::<[u32; 4]>::new());
            let mut pending = vec![first];
            while let Some((block, end)) = pending.pop() {
                if placement.ends[block as usize][end] == u32::MAX {
                    placement.ends[block as usize][end] = number;
                    blocks.push(block);
                    let info = program.block(block);
                    let across = if end == 0 { &info.predecessors } else { &info.successors };
                    pending.extend(across.iter().map(|&other| (other, 1 - end)));
                }
            }
            if !blocks.is_empty() {
                blocks.sort_unstable();
                blocks.dedup();
                placement.bundles.push(Bundle { blocks, ..Bundle::default() });
            }
        }
        placement
    }

    pub fn ends(&self, block: u32) -> [u32; 2] {
        self.ends[block as usize]
    }

    pub fn reset(&mut self) {
        for bundle in self.active.drain(..) {
            let bundle = &mut self.bundles[bundle as usize];
            (bundle.is_active, bundle.is_pending, bundle.side) = (false, false, 0);
        }
        self.pending.clear();
        self.won.clear();
    }

    fn revisit(&mut self, number: u32) {
        if !std::mem::replace(&mut self.bundles[number as usize].is_pending, true) {
            self.pending.push(number);
        }
    }

    fn activate(&mut self, number: u32) -> &mut Bundle {
        self.revisit(number);
        let bundle = &mut self.bundles[number as usize];
        if !std::mem::replace(&mut bundle.is_active, true) {
            self.active.push(number);
            bundle.for_register = 0.0;
            bundle.against =
                if bundle.blocks.len() > LARGE_BUNDLE { LARGE_BUNDLE_BIAS } else { 0.0 };
            bundle.links.clear();
        }
        bundle
    }

    pub fn constrain(&mut self, block: u32, constraints: [BorderConstraint; 2], frequency: f64) {
        for (bundle, constraint) in self.ends(block).into_iter().zip(constraints) {
            match constraint {
                BorderConstraint::DontCare => {}
                BorderConstraint::PrefReg => self.activate(bundle).for_register += frequency,
                BorderConstraint::PrefSpill => self.activate(bundle).against += frequency,
                BorderConstraint::MustSpill => self.activate(bundle).against = f64::INFINITY,
            }
        }
    }

    /// The value can stay in the register through this block.
    pub fn link(&mut self, block: u32, frequency: f64) {
        let [entry, exit] = self.ends(block);
        if entry != exit {
            self.activate(entry).links.push((exit, frequency));
            self.activate(exit).links.push((entry, frequency));
        }
    }

    /// Returns whether the bundle has changed its mind about the register.
    fn update(&mut self, number: u32) -> bool {
        let bundle = &self.bundles[number as usize];
        let pull = |side: i8| -> f64 {
            let agreeing =
                bundle.links.iter().filter(|link| self.bundles[link.0 as usize].side == side);
            agreeing.map(|link| link.1).sum()
        };
        let (pro, contra) = (bundle.for_register + pull(1), bundle.against + pull(-1));
        let side = i8::from(pro >= contra + THRESHOLD) - i8::from(contra >= pro + THRESHOLD);
        let was = std::mem::replace(&mut self.bundles[number as usize].side, side);
        if (was > 0) == (side > 0) {
            return false;
        }
        for at in 0..self.bundles[number as usize].links.len() {
            let other = self.bundles[number as usize].links[at].0;
            if self.bundles[other as usize].side != side {
                self.revisit(other);
            }
        }
        if side > 0 {
            self.won.push(number);
        }
        true
    }

    /// Sets each bundle by its bias alone. Returns whether any favours the register.
    pub fn start(&mut self) -> bool {
        self.active.sort_unstable();
        (0..self.active.len()).for_each(|at| _ = self.update(self.active[at]));
        !self.won.is_empty()
    }

    /// Lets the network settle after more blocks were added.
    pub fn settle(&mut self) {
        for _ in 0..10 * self.bundles.len() {
            let Some(number) = self.pending.pop() else { break };
            self.bundles[number as usize].is_pending = false;
            self.update(number);
        }
    }

    /// The blocks around the bundles that have come to favour the register since the last call.
    pub fn frontier(&mut self) -> impl Iterator<Item = u32> + '_ {
        self.won.drain(..).flat_map(|number| self.bundles[number as usize].blocks.iter().copied())
    }

    /// In order.
    pub fn in_register(&self) -> Vec<u32> {
        let mut bundles = self.active.clone();
        bundles.retain(|&number| self.bundles[number as usize].side > 0);
        bundles.sort_unstable();
        bundles
    }
}
