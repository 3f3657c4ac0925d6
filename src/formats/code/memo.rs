//! Walks machine code, decoding each distinct instruction about once. A library's kernels repeat most of theirs.

use super::Walker;
use super::decode::Decoder;
use super::flow::Effect;
use crate::target::isa::Dialect;

/// More would not stay in the processor's cache.
const MOST_SLOTS: usize = 1 << 14;
const FEWEST_SLOTS: usize = 1 << 8;

pub struct Memo {
    dialect: Option<Dialect>,
    /// By a hash of the instruction's bits. A later one takes an earlier one's slot.
    slots: Vec<Option<(u64, Effect)>>,
    size: usize,
}

impl Memo {
    /// For about this many bytes of code.
    pub fn new(bytes: usize) -> Self {
        let size = (bytes / 2).clamp(FEWEST_SLOTS, MOST_SLOTS).next_power_of_two();
        Self { dialect: None, slots: Vec::new(), size }
    }

    pub fn walk(&mut self, dialect: Dialect, code: &[u8], address: u64, walker: &mut Walker) {
        if self.dialect.replace(dialect) != Some(dialect) {
            self.slots.clear();
            self.slots.resize(self.size, None);
        }
        let mut decoder = Decoder::new(dialect, code, address);
        loop {
            let key = decoder.peek().map(|(address, bits)| {
                // Without a literal or the like, the two top bits of the first word tell one word from two.
                let (bits, bytes) = std::hint::select_unpredictable(
                    bits >> 30 & 3 == 3,
                    (bits, 8),
                    (bits & 0xffff_ffff, 4),
                );
                let hash = (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as usize;
                (address, bits, bytes, hash & (self.slots.len() - 1))
            });
            if let Some((address, bits, bytes, slot)) = key
                && let Some((known, effect)) = self.slots[slot]
                && known == bits
                && walker.repeat(address, effect)
            {
                decoder.skip(bytes);
                continue;
            }
            if !decoder.advance() {
                return;
            }
            let statement = &decoder.statement;
            if let (Some(effect), Some((_, bits, bytes, slot))) = (walker.step(statement), key)
                && statement.next.wrapping_sub(statement.address) as usize == bytes
            {
                self.slots[slot] = Some((bits, effect));
            }
        }
    }
}
