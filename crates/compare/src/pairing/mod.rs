//! Pairs the kernels of two sides.
//!
//! Symbols pair first, within a slot and then across the modules of one target and variant. What is
//! left may have been renamed, and pairs where exactly one kernel on each side has the same key. The
//! order of a module's kernels never matters.

mod keys;
mod namesakes;

use std::borrow::Cow;

use model::FunctionReport;
use rustc_hash::FxHashMap;
use target::TargetId;

use super::{Entry, Slot};
pub use keys::{Rename, renamed, stem};
pub use namesakes::may_be_worse;

/// A kernel, and the slot that it is in.
#[derive(Clone)]
pub struct SlotKernel<'a> {
    pub slot: &'a Slot,
    pub entry: Entry,
}

impl SlotKernel<'_> {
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

    pub fn finish(mut self, renames: &[Rename]) -> Self {
        let scopes = [Scope::Slot, Scope::AcrossModules];
        for scope in scopes {
            self.round(scope, &|f| Some(stem(f)), true);
        }
        self.pair_former_duplicates();
        let by_symbol: Key<'_> = &|f| keys::renamed(renames, f.symbol());
        let by_name: Key<'_> = &|f| keys::renamed(renames, &f.display_name);
        for scope in scopes {
            self.round(scope, by_symbol, false);
            self.round(scope, by_name, false);
            self.round(scope, &|f| Some(Cow::from(&f.display_name)), false);
            self.round(scope, &|f| f.fingerprint.as_ref().map(Cow::from), false);
            self.round(scope, &|f| Some(model::without_hashes(&f.display_name).into()), false);
        }
        self
    }

    /// While `k.so` repeats the kernels of `k.hsaco`, it is no module. Once they differ it is the module `k.so`, and its
    /// kernels are held against those of the base's `k`, although these have partners already.
    fn pair_former_duplicates(&mut self) {
        if self.added.is_empty() {
            return;
        }
        let bases = self.pairs.iter().map(|pair| &pair.base);
        let bases = FxHashMap::from_iter(bases.map(|it| ((it.slot.key(), &it.entry.name), it)));
        let originals = Vec::from_iter(self.added.iter().map(|head| {
            let (module, target, variant) = head.slot.key();
            let (module, _extension) = module.rsplit_once('.')?;
            bases.get(&((module, target, variant), &head.entry.name)).map(|&base| base.clone())
        }));
        for (head, base) in std::mem::take(&mut self.added).into_iter().zip(originals) {
            match base {
                Some(base) => self.pairs.push(Pair { base, head, is_guess: false }),
                None => self.added.push(head),
            }
        }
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
