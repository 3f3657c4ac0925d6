//! Pairs the values at two versions' peaks, so that what is left over is what changed.
//!
//! Register numbers shift between versions, and so may source lines. Values are therefore paired in rounds,
//! by the strongest evidence first, and register by register: a tuple that doubled is half new.

use std::cmp::Reverse;
use std::hash::{Hash, Hasher};

use ir::{Operand, Reg};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use super::listing::Listing;
use super::values::{self, Value};
use super::{LiveValue, SourceLine};

/// How alike two defining instructions must be.
#[derive(Clone, Copy)]
enum Likeness {
    /// The same computation, all the way back to the function's arguments.
    Computation,
    /// The same opcode and constants.
    Shape,
    Opcode,
    Any,
}

/// Each round's likeness, and whether the source lines must be the same too.
const ROUNDS: [(Likeness, bool); 7] = [
    (Likeness::Computation, true),
    (Likeness::Computation, false),
    (Likeness::Shape, true),
    (Likeness::Opcode, true),
    (Likeness::Shape, false),
    (Likeness::Any, true),
    (Likeness::Opcode, false),
];

/// A hash of an instruction for each [`Likeness`].
type Signature = [u64; 4];

struct Candidate<'a> {
    /// Its `registers` are those that have no match yet.
    value: Value,
    signature: Signature,
    source: Option<&'a SourceLine>,
}

impl<'a> Candidate<'a> {
    fn key(&self, (likeness, by_line): (Likeness, bool)) -> Option<(u64, Option<&'a SourceLine>)> {
        let source = if by_line { Some(self.source?) } else { None };
        (self.value.registers > 0).then_some((self.signature[likeness as usize], source))
    }
}

/// For each side, what is live at its peak and not at the other's.
pub fn unmatched(sides: [&Listing<'_>; 2]) -> [Vec<LiveValue>; 2] {
    let [mut base, mut head] = sides.map(candidates);
    for round in ROUNDS {
        let mut waiting: FxHashMap<_, Vec<&mut Value>> = FxHashMap::default();
        for candidate in base.iter_mut().rev() {
            if let Some(key) = candidate.key(round) {
                waiting.entry(key).or_default().push(&mut candidate.value);
            }
        }
        for candidate in &mut head {
            let Some(others) = candidate.key(round).and_then(|key| waiting.get_mut(&key)) else {
                continue;
            };
            while let Some(other) = others.last_mut().filter(|_| candidate.value.registers > 0) {
                let paired = other.registers.min(candidate.value.registers);
                other.registers -= paired;
                candidate.value.registers -= paired;
                others.pop_if(|other| other.registers == 0);
            }
        }
    }
    [(base, sides[0]), (head, sides[1])].map(|(mut left, listing)| {
        left.retain(|each| each.value.registers > 0);
        left.sort_by_key(|each| (Reverse(each.value.registers), each.value.definition));
        left.iter().map(|each| each.value.describe(listing)).collect()
    })
}

fn candidates<'a>(listing: &'a Listing<'_>) -> Vec<Candidate<'a>> {
    let signatures = signatures(listing);
    let candidate = |value: Value| Candidate {
        value,
        signature: value.definition.map(|at| signatures[at]).unwrap_or_default(),
        source: value.definition.and_then(|at| listing.source(at)),
    };
    values::live_at(listing, listing.peak).into_iter().map(candidate).collect()
}

/// Numbers each row's value in one pass, in layout order. What comes round a back edge is not seen.
fn signatures(listing: &Listing<'_>) -> Vec<Signature> {
    let func = &listing.func;
    let mut computations: FxHashMap<Reg, u64> = FxHashMap::default();
    let sign = |row: &super::listing::Row| {
        let mut hash = Xxh3Default::new();
        func.opcode_name(row.inst).hash(&mut hash);
        let opcode = hash.finish();
        for operand in func.operands(row.inst) {
            match *operand {
                Operand::Imm(value) => value.hash(&mut hash),
                Operand::SubRegIndex(index) => index.hash(&mut hash),
                Operand::Global(symbol) => func.symbol(symbol).hash(&mut hash),
                _ => {}
            }
        }
        let shape = hash.finish();
        for operand in func.regs(row.inst).filter(|reg| reg.reads() && !reg.is_implicit()) {
            let first = values::parts(func, operand).next();
            match first.and_then(|(reg, _)| computations.get(&reg)) {
                Some(computation) => (computation, operand.sub).hash(&mut hash),
                // An argument arrives in the same register in both versions.
                None => operand.phys().hash(&mut hash),
            }
        }
        let computation = hash.finish();
        let results = func.defs(row.inst);
        let results = results.flat_map(|operand| values::parts(func, operand));
        computations.extend(results.map(|(reg, _)| (reg, computation)));
        [computation, shape, opcode, 0]
    };
    listing.rows.iter().map(sign).collect()
}
