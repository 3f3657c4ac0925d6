//! The decision trees that find an instruction's form, laid out as `isa/index.rs` describes.

use std::cmp::Reverse;
use std::collections::HashMap;

const LEAF_PATTERNS: usize = 2;
/// An image instruction has dozens of forms that differ in scattered bits. A tree that told them apart would take
/// megabytes, and few instructions are such.
const LEAF_IMAGE_PATTERNS: usize = 48;
const WIDEST_FIELD: u32 = 10;

#[derive(Clone, Copy)]
pub struct Pattern {
    pub fixed: u128,
    pub value: u128,
    /// A bit for each that has it.
    pub dialects: u128,
    pub is_image: bool,
}

pub fn decision_trees(patterns: &[Pattern], dialects: usize) -> Vec<u32> {
    let mut forest = Forest { patterns, words: vec![0; dialects], known: HashMap::new() };
    for dialect in 0..dialects {
        let is_member = |&form: &u32| patterns[form as usize].dialects >> dialect & 1 != 0;
        let mut members = Vec::from_iter((0..patterns.len() as u32).filter(is_member));
        members.sort_by_key(|&form| Reverse(patterns[form as usize].fixed.count_ones()));
        forest.words[dialect] = forest.grow(&members, 0);
    }
    forest.words
}

struct Forest<'a> {
    patterns: &'a [Pattern],
    words: Vec<u32>,
    /// Dialects have most of their branches in common.
    known: HashMap<Vec<u32>, u32>,
}

impl Forest<'_> {
    fn node(&mut self, words: Vec<u32>, shift: u32, width: u32) -> u32 {
        let place = *self.known.entry(words).or_insert_with_key(|words| {
            self.words.extend(words);
            (self.words.len() - words.len()) as u32
        });
        assert!(place < 1 << 21, "the decision trees have outgrown their nodes");
        place << 11 | shift << 4 | width
    }

    fn grow(&mut self, members: &[u32], seen: u128) -> u32 {
        let are_images = members.iter().all(|&member| self.patterns[member as usize].is_image);
        let most = if are_images { LEAF_IMAGE_PATTERNS } else { LEAF_PATTERNS };
        let field = (members.len() > most).then(|| best_field(self.patterns, members, seen));
        let Some((shift, width)) = field.flatten() else {
            return self.node([&[members.len() as u32], members].concat(), 0, 0);
        };
        let mut groups = vec![Vec::new(); 1 << width];
        let mask = (1 << width) - 1;
        for &member in members {
            let Pattern { fixed, value, .. } = self.patterns[member as usize];
            if fixed >> shift & mask == mask {
                groups[(value >> shift & mask) as usize].push(member);
            } else {
                for group in &mut groups {
                    group.push(member);
                }
            }
        }
        let children = groups.iter().map(|group| self.grow(group, seen | mask << shift)).collect();
        self.node(children, shift, width)
    }
}

/// The longest stretch of bits that all fix and not all alike. Failing that, the bit that splits them most evenly.
fn best_field(patterns: &[Pattern], members: &[u32], seen: u128) -> Option<(u32, u32)> {
    let each = || members.iter().map(|&member| patterns[member as usize]);
    let mut common = !seen;
    let (mut ones, mut zeros) = (0, 0);
    for Pattern { fixed, value, .. } in each() {
        common &= fixed;
        ones |= value;
        zeros |= fixed & !value;
    }
    let telling = ones & zeros & !seen;
    let starts = (0..u128::BITS).filter(|bit| telling >> bit & 1 != 0);
    let width = |bit: u32| ((common & telling) >> bit).trailing_ones().min(WIDEST_FIELD);
    let evenness = |bit: u32| {
        let count = |wanted| {
            each().filter(|it| it.fixed >> bit & 1 != 0 && it.value >> bit & 1 == wanted).count()
        };
        count(0).min(count(1))
    };
    match common & telling {
        0 => starts.max_by_key(|&bit| evenness(bit)).map(|bit| (bit, 1)),
        _ => starts.map(|bit| (bit, width(bit))).max_by_key(|&(_, width)| width),
    }
}
