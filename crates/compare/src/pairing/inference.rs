//! Finds the one edit that renamed many kernels, as when a template loses an argument or a type gets another name.
//!
//! A sample of the lost names proposes edits, each of which is then tried on all.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Pairing, Scope, SlotKernel};
use crate::InferredRename;

/// These bound the work, which is then linear in the names.
const MOST_RULES: usize = 4;
const SAMPLES: usize = 32;
const CANDIDATES: usize = 16;
const LONGEST_EDIT: usize = 16;
/// So many names are no coincidence. Fewer must be half of those that were lost.
const MANY: usize = 8;

/// Identifiers, numbers and single marks, without spaces.
type Words<'n> = Vec<&'n str>;

/// The index of a gained name, by that of a lost one.
type Pairs = FxHashMap<usize, usize>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Edit<'n> {
    base: Words<'n>,
    head: Words<'n>,
}

impl Pairing<'_> {
    pub(super) fn infer_renames(&mut self) {
        for _ in 0..MOST_RULES {
            let lost = names(&self.removed, &self.added);
            let gained = names(&self.added, &self.removed);
            let [lost_words, gained_words] =
                [&lost, &gained].map(|names| Vec::from_iter(names.iter().map(|name| words(name))));
            let Some((pairs, edit)) = best_edit(&lost_words, &gained_words) else { return };
            let new_names = FxHashMap::from_iter(
                pairs.into_iter().map(|(base, head)| (&lost[base], &gained[head])),
            );
            let key = |name: &String| new_names.get(name).copied().unwrap_or(name).clone();
            let before = self.pairs.len();
            self.round(Scope::Slot, &|f| Some(key(&f.display_name).into()), false);
            let kernels = (self.pairs.len() - before) as u32;
            if kernels == 0 {
                return;
            }
            self.inferred.push(InferredRename {
                base: spell(&edit.base),
                head: spell(&edit.head),
                kernels,
            });
        }
    }
}

/// The names of those kernels whose slot has some of the `others` too.
fn names(kernels: &[SlotKernel<'_>], others: &[SlotKernel<'_>]) -> Vec<String> {
    let slots = FxHashSet::from_iter(others.iter().map(|kernel| kernel.slot.key()));
    let beside = kernels.iter().filter(|kernel| slots.contains(&kernel.slot.key()));
    BTreeSet::from_iter(beside.map(|kernel| &kernel.entry.display_name))
        .into_iter()
        .cloned()
        .collect()
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn words(name: &str) -> Words<'_> {
    let mut words = Vec::new();
    for piece in name.split_inclusive(|c| !is_in_word(c)) {
        let (word, mark) = piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len());
        words.extend([word, mark].into_iter().filter(|it| !it.trim().is_empty()));
    }
    words
}

fn spell(words: &[&str]) -> String {
    let mut text = String::new();
    for word in words {
        if text.ends_with(',') || (text.ends_with(is_in_word) && word.starts_with(is_in_word)) {
            text.push(' ');
        }
        text += word;
    }
    text
}

/// The edit that pairs the most names, unless another pairs many of them otherwise.
fn best_edit<'n>(lost: &[Words<'n>], gained: &[Words<'n>]) -> Option<(Pairs, Edit<'n>)> {
    let mut votes: BTreeMap<Edit<'n>, usize> = BTreeMap::new();
    for base in lost.iter().step_by(lost.len().div_ceil(SAMPLES).max(1)) {
        for edit in BTreeSet::from_iter(gained.iter().flat_map(|head| Edit::between(base, head))) {
            *votes.entry(edit).or_default() += 1;
        }
    }
    let mut votes = Vec::from_iter(votes);
    votes.sort_by_key(|(edit, votes)| (Reverse(*votes), edit.len()));
    let tried =
        votes.into_iter().take(CANDIDATES).map(|(edit, _)| (edit.pairs(lost, gained), edit));
    let mut tried = Vec::from_iter(tried);
    tried.sort_by_key(|(pairs, edit)| (Reverse(pairs.len()), edit.len()));

    let is_clear = |pairs: &Pairs| {
        let by_head = FxHashMap::from_iter(pairs.iter().map(|(base, head)| (head, base)));
        let contradicts = |&(base, head): &(&usize, &usize)| {
            pairs.get(base).is_some_and(|own| own != head)
                || by_head.get(head).is_some_and(|&own| own != base)
        };
        tried.iter().all(|(rival, _)| 2 * rival.iter().filter(contradicts).count() <= pairs.len())
    };
    let fewest = lost.len().div_ceil(2).clamp(2, MANY);
    tried.iter().find(|(pairs, _)| pairs.len() >= fewest && is_clear(pairs)).cloned()
}

impl<'n> Edit<'n> {
    /// The short edits that may have made the one name of the other.
    fn between(base: &[&'n str], head: &[&'n str]) -> Vec<Self> {
        let start = base.iter().zip(head).take_while(|(a, b)| a == b).count();
        let (base, head) = (&base[start..], &head[start..]);
        let end = base.iter().rev().zip(head.iter().rev()).take_while(|(a, b)| a == b).count();
        let mut edits = Vec::new();
        // With the word after it, a last argument is told from an equal one before it.
        for end in [end, end.saturating_sub(1)] {
            let (base, head) = (&base[..base.len() - end], &head[..head.len() - end]);
            if base != head && base.len() + head.len() <= LONGEST_EDIT {
                edits.push(Self { base: base.to_vec(), head: head.to_vec() });
            }
        }
        // A type may be named several times.
        if let Some(first) = base.iter().zip(head).next()
            && base.len() == head.len()
            && base.iter().zip(head).all(|pair| pair.0 == pair.1 || pair == first)
        {
            edits.push(Self { base: vec![first.0], head: vec![first.1] });
        }
        edits
    }

    fn len(&self) -> usize {
        self.base.len() + self.head.len()
    }

    /// The names that it pairs one to one. It is made on the side of its longer form, as what was put into a name can
    /// only be found where it is.
    fn pairs(&self, lost: &[Words<'n>], gained: &[Words<'n>]) -> Pairs {
        let (edited, from, to) = match self.base.len() >= self.head.len() {
            true => (0, &self.base, &self.head),
            false => (1, &self.head, &self.base),
        };
        let mut groups: FxHashMap<Words<'n>, [Vec<usize>; 2]> = FxHashMap::default();
        for (side, names) in [lost, gained].into_iter().enumerate() {
            for (index, name) in names.iter().enumerate() {
                let key = if side == edited { replace(name, from, to) } else { name.clone() };
                groups.entry(key).or_default()[side].push(index);
            }
        }
        let single = groups.into_values().filter(|[base, head]| base.len() == 1 && head.len() == 1);
        single.map(|[base, head]| (base[0], head[0])).collect()
    }
}

/// `from` is not empty.
fn replace<'n>(mut name: &[&'n str], from: &[&str], to: &[&'n str]) -> Words<'n> {
    let mut edited = Vec::new();
    while let Some((&word, rest)) = name.split_first() {
        if name.starts_with(from) {
            edited.extend(to);
            name = &name[from.len()..];
        } else {
            edited.push(word);
            name = rest;
        }
    }
    edited
}
