//! Steps through a kernel's machine code, decoding only the length of each instruction and whether
//! it touches LDS. That needs no table, so it also serves the processors that LLVM cannot disassemble.

use target::Generation::{self, Gfx6, Gfx7, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use target::{Family, Target};

const DS_ENCODING: u32 = 0x36;

/// None unless the last instruction ends where the code does.
pub fn count_instructions(bytes: &[u8], target: Target) -> Option<u32> {
    let decoder = Decoder::new(target);
    let (count, words) = decoder
        .instructions(bytes)
        .fold((0, 0), |(count, words), (_, more)| (count + 1, words + more));
    // The encodings after gfx12 are not known to us; the count would be a guess.
    (words == bytes.len() / 4 && decoder.generation <= Gfx12).then_some(count)
}

pub fn accesses_lds(bytes: &[u8], target: Target) -> bool {
    let decoder = Decoder::new(target);
    decoder.instructions(bytes).any(|(word, _)| decoder.accesses_lds(word))
}

fn field(word: u32, low_bit: u32, width: u32) -> u32 {
    (word >> low_bit) & ((1 << width) - 1)
}

struct Decoder {
    generation: Generation,
    family: Family,
}

impl Decoder {
    fn new(target: Target) -> Self {
        Self { generation: target.generation(), family: target.family() }
    }

    /// Each one's first word, and its length.
    fn instructions(&self, bytes: &[u8]) -> impl Iterator<Item = (u32, usize)> {
        let (words, mut at) = (bytes.as_chunks::<4>().0, 0);
        let word = move |index: usize| words.get(index).map(|&word| u32::from_le_bytes(word));
        std::iter::from_fn(move || {
            let first = word(at)?;
            let length = self.length(first, word(at + 1).unwrap_or(0)) as usize;
            at += length;
            Some((first, length))
        })
    }

    fn accesses_lds(&self, word: u32) -> bool {
        const NOP: u32 = 0x14;
        let gds_bit = if matches!(self.generation, Gfx8 | Gfx9) { 16 } else { 17 };
        let opcode = field(word, gds_bit + 1, 8);
        // Swizzles and permutes use the LDS crossbar but no memory.
        let between_lanes = match self.generation {
            Gfx6 | Gfx7 => opcode == 0x35,
            Gfx8 | Gfx9 => matches!(opcode, 0x3d..=0x3f),
            _ => matches!(opcode, 0x35 | 0xb2 | 0xb3 | 0xcd),
        };
        word >> 26 == DS_ENCODING && field(word, gds_bit, 1) == 0 && opcode != NOP && !between_lanes
    }

    /// In 32-bit words.
    fn length(&self, first: u32, second: u32) -> u32 {
        match first >> 30 {
            0 | 1 => 1 + self.short_vector_extra(first),
            2 => 1 + self.scalar_extra(first),
            _ => self.long_length(first, second),
        }
    }

    /// The words that a source operand puts after its instruction.
    fn literal(&self, source: u32) -> u32 {
        match source {
            255 => 1,
            254 if self.family == Family::Gfx125 => 2,
            _ => 0,
        }
    }

    /// A first vector source can also announce a word of SDWA or DPP controls.
    fn vector_source_extra(&self, source: u32) -> u32 {
        match source {
            249 | 250 if self.generation >= Gfx8 => 1,
            233 | 234 if self.generation >= Gfx10 => 1,
            _ => self.literal(source),
        }
    }

    /// VOP1, VOP2 and VOPC. The `madak` and `fmamk` kinds always carry a constant.
    fn short_vector_extra(&self, word: u32) -> u32 {
        let constant = match (self.generation, field(word, 25, 6)) {
            (Gfx6 | Gfx7 | Gfx10, 0x20 | 0x21) | (Gfx8 | Gfx9, 0x17 | 0x18 | 0x24 | 0x25) => 1,
            (_, 0x2c | 0x2d | 0x37 | 0x38) if self.generation >= Gfx10 => 1,
            (_, 0x23 | 0x24) if self.family == Family::Gfx125 => 2,
            _ => 0,
        };
        self.vector_source_extra(field(word, 0, 9)).max(constant)
    }

    fn scalar_extra(&self, word: u32) -> u32 {
        let (first, second) = (self.literal(field(word, 0, 8)), self.literal(field(word, 8, 8)));
        let setreg_imm32 = match self.generation {
            Gfx6 | Gfx7 | Gfx10 => 0x75,
            Gfx8 | Gfx9 => 0x74,
            _ => 0x73,
        };
        match field(word, 23, 7) {
            0x7f => 0,                                               // SOPP
            0x7d => first,                                           // SOP1
            opcode @ 0x60..=0x7c => (opcode == setreg_imm32).into(), // SOPK
            0x45 | 0x46 if self.generation >= Gfx11 => 1,            // s_fmaak, s_fmamk
            _ => first.max(second),                                  // SOP2, SOPC
        }
    }

    fn long_length(&self, first: u32, second: u32) -> u32 {
        let vop3 = || {
            let others = self.literal(field(second, 9, 9)).max(self.literal(field(second, 18, 9)));
            2 + self.vector_source_extra(field(second, 0, 9)).max(others)
        };
        match (self.generation, first >> 26) {
            (Gfx6 | Gfx7, 0x30 | 0x31) => {
                1 + u32::from(self.generation == Gfx7 && field(first, 0, 9) == 255)
            } // SMRD
            (Gfx6 | Gfx7 | Gfx10, 0x32) | (Gfx8 | Gfx9, 0x35) => 1, // VINTRP
            (Gfx9, _) if self.family == Family::Gfx950 && first >> 16 == 0xd3ac => 4, // scaled MFMA
            (Gfx6 | Gfx7 | Gfx8 | Gfx9, _) => 2,
            (_, 0x35) => vop3(),
            (Gfx10, 0x33) => vop3(),
            (Gfx10, 0x3c) => 2 + field(first, 1, 2), // MIMG, with extra addresses
            (Gfx10, _) => 2,
            (_, 0x32) => {
                // VOPD: two instructions that share a constant.
                let has_constant = |opcode| matches!(opcode, 1 | 2);
                let constant =
                    has_constant(field(first, 22, 4)) || has_constant(field(first, 17, 5));
                2 + u32::from(constant || field(first, 0, 9) == 255 || field(second, 0, 9) == 255)
            }
            (_, 0x33) => match field(first, 24, 2) {
                0 => vop3(), // VOP3P
                1 => 2,      // VINTERP
                2 => 1,      // LDSDIR
                _ => 3,      // VOPD3
            },
            (Gfx11, 0x3c) => 2 + field(first, 0, 1),
            (Gfx11, _) => 2,
            (_, 0x31 | 0x34 | 0x39 | 0x3b) => 3, // VBUFFER, VIMAGE, VSAMPLE, VFLAT
            _ => 2,
        }
    }
}
