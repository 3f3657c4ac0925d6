//! Pairs the kernels of two sides.
//!
//! Symbols pair first, within a slot and then across the modules of one target and variant. What is
//! left may have been renamed, and pairs where exactly one kernel on each side has the same key. The
//! order of a module's kernels never matters.

mod builds;
mod inference;
mod keys;
mod namesakes;
mod repeats;

use std::borrow::Cow;

use model::FunctionReport;
use rustc_hash::{FxHashMap, FxHashSet};
use target::TargetId;

use super::{Entry, InferredRename, Side, Slot, SlotKey};
pub use keys::{Rename, renamed, stem};
pub use namesakes::may_be_worse;

/// A kernel, and the slot that it is in.
#[derive(Clone)]
pub struct SlotKernel<'a> {
    pub slot: &'a Slot,
    pub entry: Entry,
}

impl<'a> SlotKernel<'a> {
    /// It is unique within a side.
    fn id(&self) -> (SlotKey<'a>, usize) {
        (self.slot.key(), self.entry.index())
    }

    /// Its slot's target id, unless an offload bundle filled that slot with code for several processors.
    pub fn target(&self) -> &str {
        let cpu = &self.entry.target.cpu;
        if TargetId::new(&self.slot.target).processor_name() == cpu {
            &self.slot.target
        } else {
            cpu
        }
    }
}

pub struct Pair<'a> {
    pub base: SlotKernel<'a>,
    pub head: SlotKernel<'a>,
    /// It is one of several namesakes, which may regress if they pair another way.
    pub is_guess: bool,
}

#[derive(Default)]
pub struct Pairing<'a> {
    pub pairs: Vec<Pair<'a>>,
    pub removed: Vec<SlotKernel<'a>>,
    pub added: Vec<SlotKernel<'a>>,
    /// What former duplicates lack of a module that they repeated, and those of `added` that they have besides.
    pub strays: Vec<[Vec<SlotKernel<'a>>; 2]>,
    /// Separate builds of the same kernels, between which nothing moves.
    pub apart: FxHashSet<SlotKey<'a>>,
    pub inferred: Vec<InferredRename>,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Slot,
    AcrossModules,
}

type Key<'k> = &'k dyn for<'f> Fn(&'f FunctionReport) -> Option<Cow<'f, str>>;

impl<'a> Pairing<'a> {
    /// Takes in the two versions of one slot. Either may be empty.
    pub fn add_slot(&mut self, base: Vec<SlotKernel<'a>>, head: Vec<SlotKernel<'a>>) {
        let is_same = |(base, head): (&SlotKernel<'_>, &SlotKernel<'_>)| {
            let (base, head) = (&base.entry, &head.entry);
            base.is(head) || (base.name == head.name && stem(base) == base.name)
        };
        if base.len() == head.len() && base.iter().zip(&head).all(is_same) {
            let pairs = base.into_iter().zip(head);
            self.pairs.extend(pairs.map(|(base, head)| Pair { base, head, is_guess: false }));
        } else {
            self.removed.extend(base);
            self.added.extend(head);
        }
    }

    pub fn finish(mut self, base: &'a Side, head: &'a Side, renames: &[Rename]) -> Self {
        let scopes = [Scope::Slot, Scope::AcrossModules];
        self.round(Scope::Slot, &|f| Some(stem(f)), true);
        let repeated = self.pair_former_duplicates(base);
        self.apart = builds::separate(base, head);
        self.round(Scope::AcrossModules, &|f| Some(stem(f)), true);
        let by_symbol: Key<'_> = &|f| keys::renamed(renames, f.symbol());
        let by_name: Key<'_> = &|f| keys::renamed(renames, &f.display_name);
        for scope in scopes {
            self.round(scope, by_symbol, false);
            self.round(scope, by_name, false);
            self.round(scope, &|f| Some(Cow::from(&f.display_name)), false);
            self.round(scope, &|f| f.fingerprint.as_ref().map(Cow::from), false);
            self.round(scope, &|f| Some(model::without_hashes(&f.display_name).into()), false);
        }
        self.infer_renames();
        self.removed.retain(|kernel| !repeated.contains(&kernel.id()));
        let added = FxHashSet::from_iter(self.added.iter().map(SlotKernel::id));
        for [_, strays] in &mut self.strays {
            strays.retain(|kernel| added.contains(&kernel.id()));
        }
        self
    }

    /// Pairs what has one key. Several on a side pair only if the key is their symbol.
    fn round(&mut self, scope: Scope, key: Key<'_>, is_symbol: bool) {
        if self.removed.is_empty() || self.added.is_empty() {
            return;
        }
        let sides = [&self.removed, &self.added];
        let mut groups: FxHashMap<_, [Vec<usize>; 2]> = FxHashMap::default();
        for (side, kernels) in sides.into_iter().enumerate() {
            for (index, SlotKernel { slot, entry }) in kernels.iter().enumerate() {
                if scope == Scope::AcrossModules && self.apart.contains(&slot.key()) {
                    continue;
                }
                let Some(key) = key(entry) else { continue };
                let module = (scope == Scope::Slot).then_some(&slot.module);
                let place = (module, &slot.target, &slot.variant, &entry.target.cpu);
                groups.entry((place, key)).or_default()[side].push(index);
            }
        }
        let mut found = Vec::new();
        for group in groups.into_values() {
            match (&group[0][..], &group[1][..]) {
                (&[base], &[head]) => found.push((base, head, false)),
                ([_, ..], [_, ..]) if is_symbol => {
                    let [base, head] = [0, 1].map(|side| {
                        Vec::from_iter(group[side].iter().map(|&at| &*sides[side][at].entry))
                    });
                    let pairs = namesakes::pair(&base, &head, scope == Scope::Slot).into_iter();
                    found.extend(pairs.map(|(b, h, guess)| (group[0][b], group[1][h], guess)));
                }
                _ => {}
            }
        }
        found.sort_unstable();
        let mut paired = sides.map(|kernels| vec![false; kernels.len()]);
        for (base, head, is_guess) in found {
            paired[0][base] = true;
            paired[1][head] = true;
            let base = self.removed[base].clone();
            let head = self.added[head].clone();
            self.pairs.push(Pair { base, head, is_guess });
        }
        for (kernels, paired) in [&mut self.removed, &mut self.added].into_iter().zip(paired) {
            let mut paired = paired.into_iter();
            kernels.retain(|_| paired.next() == Some(false));
        }
    }
}
