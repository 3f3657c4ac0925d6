//! What the build script makes of the large tables. Its numbers are little-endian.

use super::name_hash;

pub type Words = &'static [[u8; 4]];

/// A table, with where each of its rows starts.
pub struct Rows {
    pub text: &'static str,
    pub starts: Words,
}

macro_rules! numbers {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name)).as_chunks().0
    };
}

macro_rules! rows {
    ($name:literal) => {
        Rows {
            text: include_str!(concat!(env!("OUT_DIR"), "/", $name, ".txt")),
            starts: numbers!($name),
        }
    };
}

/// Rows of `MCID-flags TSFlags defs timing operands implicit-defs implicit-uses role:index,...`. An operand is
/// its class (`_` for none; four with `/` where processors differ), `=def` if tied and `!` if early-clobber.
pub static SHAPES: Rows =
    Rows { text: include_str!("tables/shapes.txt"), starts: numbers!("shapes") };
/// Rows of `name bits banks allocatable priority weight pressure-set first-units-of-members subclasses`,
/// in LLVM's order: a class comes before its subclasses.
pub static CLASSES: Rows =
    Rows { text: include_str!("tables/classes.txt"), starts: numbers!("classes") };
pub static CLASS_NAME_LENGTHS: Words = numbers!("class_name_lengths");
/// Hash tables from a name to its class's row, and to where its opcode's row starts.
pub static CLASS_SLOTS: Words = numbers!("class_slots");
pub static OPCODE_SLOTS: Words = numbers!("opcode_slots");

/// The rest is `encodings/`, with numbers for its names. These are the fields of [`PackedForm`], in 16 bits each.
pub static FORMS: &[[u8; 14]] = numbers!("forms");
/// Every mask and value that a form has, once.
static PATTERNS: &[[u8; 16]] = numbers!("patterns");
static MNEMONICS: Rows = rows!("mnemonics");
/// Where the rows of the opcodes that have an encoding start.
static ENCODED_OPCODES: Words = numbers!("encoded_opcodes");
/// The pieces of all layouts, and where each layout's start.
static LAYOUT_PIECES: &[[u8; 2]] = numbers!("layout_pieces");
pub static LAYOUTS: Words = numbers!("layouts");
/// Rows of `role bank fields table`.
pub static PIECES: Rows = rows!("pieces");
/// Rows of `kind bits`, and then a tab and `start:text` for each run. A piece's text is a table of one run.
pub static SYNTAX: Rows = rows!("syntax");

/// Each dialect's decision tree, with the roots first. A node is `place << 11 | shift << 4 | width`: a field of the
/// instruction picks one of the nodes at `place`. With no width, a count and that many rows of forms are there.
static TREES: Words = numbers!("trees");

impl Rows {
    pub const fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn at(&self, row: usize) -> &'static str {
        let start = |row: usize| u32::from_le_bytes(self.starts[row]) as usize;
        &self.text[start(row)..start(row + 1) - 1]
    }
}

#[derive(Clone, Copy)]
pub struct PackedForm(pub [u8; 14]);

impl PackedForm {
    fn field(self, place: usize) -> usize {
        u16::from_le_bytes(self.0.as_chunks().0[place]).into()
    }

    pub fn value(self) -> u128 {
        u128::from_le_bytes(PATTERNS[self.field(0)])
    }

    pub fn fixed(self) -> u128 {
        u128::from_le_bytes(PATTERNS[self.field(1)])
    }

    pub fn dialects(self) -> u128 {
        u128::from_le_bytes(PATTERNS[self.field(2)])
    }

    pub fn mnemonic(self) -> &'static str {
        MNEMONICS.at(self.field(3))
    }

    /// Where its row of the opcode table starts.
    pub fn opcode(self) -> usize {
        u32::from_le_bytes(ENCODED_OPCODES[self.field(4)]) as usize
    }

    pub fn layout(self) -> usize {
        self.field(5)
    }

    pub fn words(self) -> u8 {
        self.field(6) as u8
    }
}

pub fn pieces_of(layout: usize) -> impl Iterator<Item = usize> {
    let [start, end] = [layout, layout + 1].map(|at| u32::from_le_bytes(LAYOUTS[at]) as usize);
    LAYOUT_PIECES[start..end].iter().map(|&piece| u16::from_le_bytes(piece).into())
}

/// The values in a hash table that may be the name's.
pub fn hashed(slots: Words, name: &str) -> impl Iterator<Item = usize> + use<> {
    let values = name_hash::probes(name, slots.len()).map(|at| u32::from_le_bytes(slots[at]));
    values.take_while(|&value| value != name_hash::EMPTY).map(|value| value as usize)
}

/// The rows of the forms that an instruction may fit, those that fix the most bits first.
#[inline]
pub fn candidates(dialect: usize, word: u128) -> impl Iterator<Item = usize> {
    let at = |place: usize| u32::from_le_bytes(TREES[place]) as usize;
    let mut node = at(dialect);
    while node & 15 != 0 {
        let field = (word >> (node >> 4 & 127)) as usize & ((1 << (node & 15)) - 1);
        node = at((node >> 11) + field);
    }
    (1..=at(node >> 11)).map(move |offset| at((node >> 11) + offset))
}
