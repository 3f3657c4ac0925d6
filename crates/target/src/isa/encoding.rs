//! How instructions are encoded, from the tables in `encodings/`, which `tools/isa-tables` learns from LLVM.
//!
//! | File | Its rows |
//! |---|---|
//! | `opcodes.txt` | a mnemonic, and under it `opcode common-bits forms`; sorted |
//! | `forms.txt` | a name, and under it `group words fixed-bits more-bits operands modifiers` for each form |
//! | `groups.txt` | `name dialect…` |
//! | `dialects.txt` | the processors that share their encodings, as `name/wave-size`. The first names the dialect |
//! | `lists.txt` | `name piece…`: a form's operands, or the modifiers after them |
//! | `pieces.txt` | `name role bank fields kind "text"` |
//! | `syntax.txt` | the tables that texts refer to: see `syntax.rs` |
//!
//! An instruction has a form if, of its fixed bits, just the common bits and the form's own are set. Its text is the
//! mnemonic and then each piece's. A piece's fields, lowest first, make the index from which its text is worked out. Its
//! bank says which two bits of `s_set_vgpr_msb` extend its VGPR.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::decoded::{Decoded, chunks};
use super::index::{self, FORMS, LAYOUTS, PIECES, PackedForm};
use super::meaning::{Footprint, Interest, Meaning, Packed};
use super::opcode::OPCODES;
use super::syntax::{Meanings, Table, bit_range, find_register, register_text};
use super::{Bank, Opcode, PhysReg, columns, first_column, list, number, rows};
use crate::Target;

const DIALECTS: &str = include_str!("encodings/dialects.txt");

/// The longest instruction with its literal.
pub const MAX_BYTES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Both,
}

/// An operand, as far as liveness and the flow of control need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    Reg(PhysReg, Access),
    /// Its low 32 bits.
    Number(u32),
    /// The address of an instruction.
    Place(u32),
    Other,
}

pub type Arguments = SmallVec<[Argument; 8]>;

/// The operand of the last `s_set_vgpr_msb`.
#[derive(Clone, Copy, Debug, Default)]
pub struct VgprBanks(pub u8);

/// An operand's part in its instruction.
#[derive(Clone, Copy)]
pub struct Slot {
    pub access: Access,
    bank: u8,
}

impl Slot {
    /// `position` counts the result as 0.
    pub fn of_dual(position: usize, is_accumulated: bool) -> Self {
        match position {
            0 => {
                Self { access: if is_accumulated { Access::Both } else { Access::Write }, bank: 3 }
            }
            _ => Self { access: Access::Read, bank: (position - 1).min(2) as u8 },
        }
    }

    #[inline]
    pub fn extend(self, reg: PhysReg, banks: VgprBanks) -> PhysReg {
        if banks.0 == 0 {
            return reg;
        }
        let high = u16::from(banks.0 >> (2 * self.bank) & 3) * 256;
        let fits = || matches!(reg.numbered(), Some((Bank::Vgpr, first)) if first + reg.dwords() + u32::from(high) <= 1024);
        if high != 0 && fits() { PhysReg { first: reg.first + 2 * high, ..reg } } else { reg }
    }
}

#[derive(Clone)]
struct Piece {
    slot: Slot,
    is_modifier: bool,
    interest: Interest,
    table: &'static Table,
    meanings: Meanings,
    /// The first apart, as most pieces have no other.
    field: Field,
    more_fields: Box<[Field]>,
}

#[derive(Clone, Copy, Default)]
struct Field {
    /// Where it starts.
    byte: u8,
    bit: u8,
    /// Where it goes in the index.
    place: u8,
    mask: u32,
}

impl Field {
    #[inline]
    fn unplaced(self, bytes: &[u8; MAX_BYTES]) -> u32 {
        let from = bytes[usize::from(self.byte % 16)..].first_chunk().unwrap_or(&[0; 8]);
        (u64::from_le_bytes(*from) >> (self.bit % 64)) as u32 & self.mask
    }
}

impl Piece {
    fn parse(row: usize) -> Self {
        let [role, bank, fields, table] = columns(PIECES.at(row), ' ');
        let access = match role {
            "result" => Access::Write,
            "both" => Access::Both,
            _ => Access::Read,
        };
        let mut fields = list(fields).map(bit_range).scan(0, |place, (shift, width)| {
            Some(Field {
                byte: shift / 8,
                bit: shift % 8,
                place: std::mem::replace(place, *place + width),
                mask: (1 << width) - 1,
            })
        });
        let table = Table::at(number(table));
        let is_modifier = role == "modifier";
        Self {
            slot: Slot { access, bank: number(bank) },
            is_modifier,
            interest: if is_modifier { Interest::MODIFIER } else { Interest::of(access) },
            table,
            meanings: table.meanings(),
            field: fields.next().unwrap_or_default(),
            more_fields: fields.collect(),
        }
    }

    fn starts_in(&self, bits: u64) -> bool {
        let starts = |field: &Field| {
            field.mask != 0 && u128::from(bits) >> (8 * field.byte + field.bit) & 1 != 0
        };
        !self.is_modifier && (starts(&self.field) || self.more_fields.iter().any(starts))
    }

    #[inline(always)]
    fn meaning(&self, bytes: &[u8; MAX_BYTES]) -> Packed {
        let index = self.index(bytes);
        self.meanings.get(index).unwrap_or_else(|| self.table.work_out(index))
    }

    #[inline]
    fn index(&self, bytes: &[u8; MAX_BYTES]) -> u32 {
        let first = self.field.unplaced(bytes);
        self.more_fields
            .iter()
            .fold(first, |index, field| index | field.unplaced(bytes) << field.place)
    }
}

struct Layout {
    pieces: Vec<Piece>,
    /// Those that decoding has to look at.
    telling: Vec<Piece>,
}

impl Layout {
    fn at(row: usize) -> &'static Self {
        static PARSED: Decoded<Layout, { chunks(LAYOUTS.len()) }> = Decoded::new();
        PARSED.get(row, || {
            let pieces = Vec::from_iter(index::pieces_of(row).map(Piece::parse));
            let telling =
                pieces.iter().filter(|piece| piece.table.has_meaning()).cloned().collect();
            Self { pieces, telling }
        })
    }
}

/// The encodings of one opcode that have the same operands.
pub struct Form {
    fixed: u128,
    value: u128,
    packed: PackedForm,
    details: OnceLock<(Opcode, u8, &'static Layout)>,
}

impl Form {
    #[inline]
    fn at(row: usize) -> &'static Self {
        static PARSED: Decoded<Form, { chunks(FORMS.len()) }> = Decoded::new();
        PARSED.get(row, || {
            let packed = PackedForm(FORMS[row]);
            Self { fixed: packed.fixed(), value: packed.value(), packed, details: OnceLock::new() }
        })
    }

    #[inline]
    fn details(&self) -> (Opcode, u8, &'static Layout) {
        *self.details.get_or_init(|| {
            let row = rows(&OPCODES[self.packed.opcode()..]).next().unwrap_or_default();
            (
                Opcode::known(first_column(row)),
                self.packed.words(),
                Layout::at(self.packed.layout()),
            )
        })
    }

    pub fn mnemonic(&self) -> &'static str {
        self.packed.mnemonic()
    }

    pub fn opcode(&self) -> Opcode {
        self.details().0
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        self.details().2.pieces.iter().filter(|piece| !piece.is_modifier).map(|piece| piece.slot)
    }

    /// One of its encodings, which takes the bits that are free from `noise`, and its length without a literal.
    pub fn example(&self, noise: u128) -> (u128, usize) {
        (self.value | noise & !self.fixed, 4 * usize::from(self.details().1))
    }
}

/// An instruction that was decoded.
#[derive(Clone, Copy)]
pub struct Encoded {
    form: &'static Form,
    pub opcode: Opcode,
    pub word: u128,
    literal: u64,
    /// The lowest bit of each field that names the high half of its VGPR, where the form itself has no halves.
    high_halves: u64,
    /// With its literal.
    pub bytes: usize,
}

impl Encoded {
    pub fn write(&self, banks: VgprBanks, out: &mut String) {
        let mut bytes = [0; MAX_BYTES];
        bytes[..16].copy_from_slice(&self.word.to_le_bytes());
        out.push_str(self.form.mnemonic());
        for piece in &self.form.details().2.pieces {
            let start = out.len();
            piece.table.write(piece.index(&bytes).into(), self.literal, out);
            if piece.starts_in(self.high_halves)
                && let Some((_, place)) = find_register(&out[start..])
            {
                out.insert_str(start + place.end, ".h");
            }
            if banks.0 != 0
                && let Some((reg, place)) = find_register(&out[start..])
                && let whole = piece.slot.extend(reg, banks)
                && whole != reg
            {
                out.insert_str(start + place.end, &format!(" /*{}*/", register_text(whole)));
            }
        }
    }
}

/// The encodings of some processors, in one wave size.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dialect {
    row: usize,
    /// From gfx12 on, the row of gfx11's in the same wave size.
    true16: Option<usize>,
}

impl Dialect {
    /// None for a processor that LLVM cannot disassemble.
    pub fn of(target: Target) -> Option<Self> {
        Self::named(target.name().trim_end_matches("-strict"), target.wave_size)
    }

    pub fn named(processor: &str, wave_size: u32) -> Option<Self> {
        static ROWS: LazyLock<FxHashMap<(&str, u32), usize>> = LazyLock::new(|| {
            let members = |(row, text): (usize, &'static str)| {
                let names = text.split(' ').map(|member| columns(member, '/'));
                names.map(move |[name, size]| ((name, number(size)), row))
            };
            rows(DIALECTS).enumerate().flat_map(members).collect()
        });
        let row = |processor| ROWS.get(&(processor, wave_size)).copied();
        let is_later = ["gfx12", "gfx13"].iter().any(|series| processor.starts_with(series));
        Some(Self { row: row(processor)?, true16: is_later.then(|| row("gfx1100")).flatten() })
    }

    /// A processor and a wave size of each.
    pub fn examples() -> impl Iterator<Item = (&'static str, u32)> {
        rows(DIALECTS)
            .map(|row| columns(first_column(row), '/'))
            .map(|[name, size]| (name, number(size)))
    }

    fn forms_in(self, rows: Range<usize>) -> impl Iterator<Item = &'static Form> + Clone + use<> {
        rows.filter(move |&row| PackedForm(FORMS[row]).dialects() >> self.row & 1 != 0)
            .map(Form::at)
    }

    pub fn forms(self) -> impl Iterator<Item = &'static Form> {
        self.forms_in(0..FORMS.len())
    }

    pub fn forms_of(self, name: &str) -> impl Iterator<Item = &'static Form> + Clone + use<> {
        let mnemonic = |form: &[u8; _]| PackedForm(*form).mnemonic();
        let first = FORMS.partition_point(|form| mnemonic(form) < name);
        self.forms_in(first..FORMS.partition_point(|form| mnemonic(form) <= name))
    }

    /// From gfx10 on, a long `v_cmpx` writes only EXEC. Older compilers left 0 in its result's field, and later ones EXEC.
    #[cold]
    pub fn decode_old_cmpx(
        self,
        code: &[u8],
        banks: VgprBanks,
        arguments: &mut Arguments,
    ) -> Option<Encoded> {
        const EXEC_LO: u8 = 0x7e;
        let mut bytes = code[..code.len().min(MAX_BYTES)].to_vec();
        *bytes.first_mut().filter(|result| **result == 0)? = EXEC_LO;
        let found = self.decode(&bytes, banks, arguments)?;
        let has_no_result = found.form.fixed & 0xff == 0xff;
        (has_no_result && found.form.mnemonic().starts_with("v_cmpx")).then_some(found)
    }

    /// What [`Self::decode`] leaves out: later compilers write true 16-bit instructions for processors on which LLVM's
    /// disassembler, and so our tables, have them off.
    #[cold]
    pub fn decode_true16(
        self,
        code: &[u8],
        banks: VgprBanks,
        arguments: &mut Arguments,
    ) -> Option<Encoded> {
        let older = Self { row: self.true16?, true16: None };
        self.decode_halves(code, banks, arguments).or_else(|| {
            let found = older.decode(code, banks, arguments)?;
            found.opcode.name().contains("_t16_").then_some(found)
        })
    }

    /// In a 16-bit VOP1, VOP2 or VOPC instruction, a VGPR's top bit picks its high half.
    fn decode_halves(
        self,
        code: &[u8],
        banks: VgprBanks,
        arguments: &mut Arguments,
    ) -> Option<Encoded> {
        let mut bytes = [0; 8];
        let length = code.len().min(8);
        bytes[..length].copy_from_slice(&code[..length]);
        let word = u64::from_le_bytes(bytes);
        let others = match word >> 25 & 0x7f {
            0x3f => 1 << 17,
            0x3e => 1 << 9,
            0..0x3e => 1 << 17 | 1 << 9,
            _ => return None,
        };
        let first_source = match word & 0x1ff {
            0xe9 | 0xea | 0xfa => 1 << 32,
            source => source >> 8,
        };
        let tops = word & (others | first_source) << 7;
        // As few as make it an instruction, since a 32-bit operand's top bit is part of its number.
        let mut choices = Vec::from_iter(std::iter::successors(Some(tops), |&set| {
            (set != 0).then(|| (set - 1) & tops)
        }));
        choices.sort_by_key(|set| set.count_ones());
        let (set, low) = choices.into_iter().skip(1).find_map(|set| {
            let low = self.decode(&(word & !set).to_le_bytes()[..length], banks, arguments)?;
            low.form.mnemonic().contains("16").then_some((set, low))
        })?;
        let operands = low.form.details().2.telling.iter().filter(|piece| !piece.is_modifier);
        for (piece, argument) in operands.zip(arguments) {
            if let Argument::Reg(reg, _) = argument
                && piece.starts_in(set >> 7)
            {
                *reg = PhysReg { first: reg.first + 1, count: 1 };
            }
        }
        Some(Encoded { high_halves: set >> 7, ..low })
    }

    /// A short cut past [`Self::decode`]: the opcode, the operands' sum and the length. None if it is not `is_wanted`.
    #[inline(always)]
    pub fn skim(
        self,
        bytes: &[u8; MAX_BYTES],
        is_wanted: impl Fn(Opcode) -> bool,
    ) -> Option<(Opcode, Footprint, usize)> {
        let word = u128::from_le_bytes(*bytes.first_chunk()?);
        for form in index::candidates(self.row, word).map(Form::at) {
            if word & form.fixed != form.value {
                continue;
            }
            let (opcode, words, layout) = form.details();
            if !is_wanted(opcode) {
                break;
            }
            let mut sum = Footprint::default();
            for piece in &layout.telling {
                sum.add(piece.meaning(bytes), piece.interest);
            }
            if sum.is_valid() {
                return Some((opcode, sum, 4 * (usize::from(words) + sum.literal_words())));
            }
        }
        None
    }

    /// The instruction at the start of `code`, with its operands in `arguments`. None if there is none, or it is cut short.
    #[inline(always)]
    pub fn decode(
        self,
        code: &[u8],
        banks: VgprBanks,
        arguments: &mut Arguments,
    ) -> Option<Encoded> {
        let mut padded = [0; MAX_BYTES];
        let bytes = code.first_chunk::<MAX_BYTES>().unwrap_or_else(|| {
            padded[..code.len()].copy_from_slice(code);
            &padded
        });
        let word = u128::from_le_bytes(*bytes.first_chunk()?);
        'forms: for form in index::candidates(self.row, word).map(Form::at) {
            if word & form.fixed != form.value {
                continue;
            }
            let (opcode, words, layout) = form.details();
            let size = 4 * usize::from(words);
            let after = u64::from_le_bytes(*bytes[size..].first_chunk()?);
            let mut literal_words = 0;
            arguments.clear();
            for piece in &layout.telling {
                arguments.push(match piece.meaning(bytes).unpack() {
                    Meaning::Invalid => continue 'forms,
                    Meaning::Literal(words) => {
                        literal_words = literal_words.max(words);
                        Argument::Number(after as u32)
                    }
                    _ if piece.is_modifier => continue,
                    Meaning::Reg(reg) => {
                        Argument::Reg(piece.slot.extend(reg, banks), piece.slot.access)
                    }
                    Meaning::Number(value) => Argument::Number(i32::from(value).cast_unsigned()),
                    Meaning::Other => Argument::Other,
                });
            }
            let literal = if literal_words == 2 { after } else { after & 0xffff_ffff };
            let bytes = size + 4 * usize::from(literal_words);
            return (bytes <= code.len()).then_some(Encoded {
                form,
                opcode,
                word,
                literal,
                high_halves: 0,
                bytes,
            });
        }
        None
    }
}
