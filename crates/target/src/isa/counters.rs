//! The counters of accesses that are under way, and what a wait's immediate asks of them.
//!
//! It follows LLVM's `SIInsertWaitcnts`. Counters that only stores, exports or scalar loads raise are left out.

use super::{Kind, Opcode, Unit, WaitForm};
use crate::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// `vmcnt`, or `loadcnt`.
    Loads,
    /// `lgkmcnt`, or `dscnt`.
    Lds,
    Samples,
    Async,
}

impl Counter {
    pub const COUNT: usize = Self::Async as usize + 1;

    /// Those that an instruction raises. A flat access may turn out to be of either memory.
    #[inline]
    pub fn raised_by(opcode: Opcode, unit: Unit, generation: Generation) -> &'static [Self] {
        let is_counted = || {
            generation < Gfx10
                || match opcode.kind() {
                    Kind::Atomic { returns } => returns,
                    kind => {
                        kind == Kind::CompareAndSwap || unit == Unit::Load || !opcode.may_store()
                    }
                }
        };
        match unit {
            Unit::Lds => &[Self::Lds],
            Unit::Load | Unit::Store | Unit::Scratch => match opcode.kind() {
                Kind::Async => &[Self::Async],
                Kind::Sample if generation >= Gfx12 => &[Self::Samples],
                _ => match (is_counted(), opcode.lacks_address_space()) {
                    (true, true) => &[Self::Loads, Self::Lds],
                    (true, false) => &[Self::Loads],
                    (false, true) => &[Self::Lds],
                    (false, false) => &[],
                },
            },
            _ if opcode.is_scalar_memory() && generation < Gfx12 => &[Self::Lds],
            _ => &[],
        }
    }
}

/// The bits of `s_waitcnt` that hold `vmcnt` and `lgkmcnt`.
fn combined_fields(generation: Generation) -> [(Counter, u16); 2] {
    let (loads, lds) = match generation {
        Gfx9 => (0xc00f, 0x0f00),
        Gfx10 => (0xc00f, 0x3f00),
        _ if generation >= Gfx11 => (0xfc00, 0x03f0),
        _ => (0x000f, 0x0f00),
    };
    [(Counter::Loads, loads), (Counter::Lds, lds)]
}

/// A field's low stretch of bits and any high one, each as its shift and its width.
fn stretches(field: u16) -> [(u32, u32); 2] {
    let shift = field.trailing_zeros();
    let width = (field >> shift).trailing_ones();
    let more = field.count_ones() - width;
    [(shift, width), (u16::BITS - more, more)]
}

impl WaitForm {
    /// How many accesses each counter may still have under way after the wait.
    #[inline]
    pub fn limits(
        self,
        immediate: u16,
        generation: Generation,
    ) -> impl Iterator<Item = (Counter, usize)> {
        let only = |counter| [(counter, 0x3f), (counter, 0)];
        let fields = match self {
            Self::Combined => combined_fields(generation),
            Self::Loads => only(Counter::Loads),
            Self::Lds | Self::StoresAndLds => only(Counter::Lds),
            Self::LoadsAndLds => [(Counter::Loads, 0x3f00), (Counter::Lds, 0x3f)],
            Self::Samples => only(Counter::Samples),
            Self::Async => only(Counter::Async),
        };
        // A field of all ones asks for nothing.
        let asked = fields.into_iter().filter(move |(_, field)| immediate & field != *field);
        asked.map(move |(counter, field)| {
            let [(shift, width), (high, _)] = stretches(field);
            let bits = usize::from(immediate & field);
            (counter, bits >> shift & ((1 << width) - 1) | bits >> high << width)
        })
    }
}

/// The immediate of `s_waitcnt` with these counts.
pub fn encode_waitcnt(vmcnt: Option<u16>, lgkmcnt: Option<u16>, generation: Generation) -> u16 {
    let mut immediate = u16::MAX;
    for ((_, field), count) in combined_fields(generation).into_iter().zip([vmcnt, lgkmcnt]) {
        let Some(count) = count.map(u32::from) else { continue };
        let [(shift, width), (high, _)] = stretches(field);
        let bits = (count & ((1 << width) - 1)) << shift | count >> width << high;
        immediate = immediate & !field | bits as u16 & field;
    }
    immediate
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_where_llvm_puts_them() {
        // What llvm-mc makes of `s_waitcnt vmcnt(N) lgkmcnt(2)`.
        for (generation, vmcnt, immediate) in [
            (Generation::Gfx8, 9, 0x0279),
            (Gfx9, 35, 0x8273),
            (Gfx10, 35, 0x8273),
            (Gfx11, 35, 0x8c27),
        ] {
            let wanted = [(Counter::Loads, usize::from(vmcnt)), (Counter::Lds, 2)];
            for immediate in [immediate, encode_waitcnt(Some(vmcnt), Some(2), generation)] {
                assert_eq!(
                    Vec::from_iter(WaitForm::Combined.limits(immediate, generation)),
                    wanted
                );
            }
            let none = encode_waitcnt(None, None, generation);
            assert_eq!(WaitForm::Combined.limits(none, generation).count(), 0);
        }
    }
}
