//! Walks machine code, decoding each distinct instruction about once. A library's kernels repeat most of theirs.

use target::isa::{Dialect, MAX_BYTES};

use super::Walker;
use super::decode::Decoder;
use super::flow::Effect;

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
        walker.reserve(code.len() / 4);
        let mut decoder = Decoder::new(dialect, code, address);
        loop {
            while let Some((address, bytes)) = decoder.peek()
                && let Some((effect, length)) = self.effect(dialect, bytes)
                && walker.skip(address, u16::from_le_bytes([bytes[0], bytes[1]]), effect)
            {
                decoder.skip(length);
            }
            if !decoder.advance() {
                return;
            }
            walker.step(&decoder.statement);
        }
    }

    /// With the instruction's length. None if its effect does not suffice.
    #[inline(always)]
    fn effect(&mut self, dialect: Dialect, bytes: &[u8; MAX_BYTES]) -> Option<(Effect, usize)> {
        let bits = u64::from_le_bytes(*bytes.first_chunk()?);
        // Without a literal or the like, the two top bits of the first word tell one word from two.
        let (bits, usual_length) = std::hint::select_unpredictable(
            bits >> 30 & 3 == 3,
            (bits, 8),
            (bits & 0xffff_ffff, 4),
        );
        let hash = (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as usize;
        let slot = &mut self.slots[hash & (self.size - 1)];
        if let Some((_, effect)) = slot.filter(|&(known, _)| known == bits) {
            return Some((effect, usual_length));
        }
        let (opcode, operands, length) = dialect.skim(bytes, Effect::suffices_for)?;
        let effect = Effect::new(opcode, operands);
        if length == usual_length {
            *slot = Some((bits, effect));
        }
        Some((effect, length))
    }
}
