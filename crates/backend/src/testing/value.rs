//! The interpreter's values: runs of 16-bit lanes, any of which may be undefined.

use std::hash::{DefaultHasher, Hash, Hasher};

use ir::Operand;
use target::isa::SubReg;

/// None is undefined: any value may take its place.
pub type Lane = Option<u16>;
pub type Value = Vec<Lane>;

pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The value that a hash stands for.
pub fn arbitrary(hash: Option<u64>, lanes: usize) -> Value {
    (0..lanes).map(|lane| hash.map(|hash| hash_of((hash, lane)) as u16)).collect()
}

/// SCC, or the observed thread's bit of a lane mask.
pub fn truth(value: &[Lane]) -> Option<bool> {
    Some((*value.first()?)? & 1 == 1)
}

pub fn digest(value: &[Lane]) -> Option<u64> {
    value.iter().all(Option::is_some).then(|| hash_of(value))
}

pub fn any_bit(value: &[Lane]) -> Option<bool> {
    value.iter().try_fold(false, |any, &lane| Some(any | (lane? != 0)))
}

pub fn select(condition: Option<bool>, if_true: Value, if_false: Value) -> Value {
    condition.map(|condition| if condition { if_true } else { if_false }).unwrap_or_default()
}

pub fn bitwise(first: &[Lane], second: &[Lane], operator: fn(u16, u16) -> u16) -> Value {
    first.iter().zip(second).map(|(&first, &second)| Some(operator(first?, second?))).collect()
}

pub fn insert(mut whole: Value, part: &[Lane], index: Operand) -> Value {
    let Operand::SubRegIndex(SubReg { offset, .. }) = index else {
        panic!("{index:?} is no index")
    };
    whole[offset.into()..][..part.len()].copy_from_slice(part);
    whole
}
