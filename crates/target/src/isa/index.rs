//! The indexes that the build script makes of the large tables. Each is a list of little-endian 32-bit words.

use super::name_hash;

pub type Words = &'static [[u8; 4]];

/// A table, with where each of its rows starts.
pub struct Rows {
    pub text: &'static str,
    pub starts: Words,
}

macro_rules! words {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name)).as_chunks().0
    };
}

/// Rows of `MCID-flags TSFlags defs timing operands implicit-defs implicit-uses role:index,...`. An operand is
/// its class (`_` for none; four with `/` where processors differ), `=def` if tied and `!` if early-clobber.
pub static SHAPES: Rows =
    Rows { text: include_str!("tables/shapes.txt"), starts: words!("shapes") };
/// Rows of `name bits banks allocatable priority weight pressure-set first-units-of-members subclasses`,
/// in LLVM's order: a class comes before its subclasses.
pub static CLASSES: Rows =
    Rows { text: include_str!("tables/classes.txt"), starts: words!("classes") };
pub static CLASS_NAME_LENGTHS: Words = words!("class_name_lengths");
/// Hash tables from a name to its class's row, and to where its opcode's row starts.
pub static CLASS_SLOTS: Words = words!("class_slots");
pub static OPCODE_SLOTS: Words = words!("opcode_slots");
pub static FORMS: Rows =
    Rows { text: include_str!("encodings/forms.txt"), starts: words!("forms") };
pub static LAYOUTS: Rows =
    Rows { text: include_str!("encodings/layouts.txt"), starts: words!("layouts") };
pub static SYNTAX: Rows =
    Rows { text: include_str!("encodings/syntax.txt"), starts: words!("syntax") };
/// For each table of syntax, 1 if it has a run that is no instruction or that takes a literal.
pub static SYNTAX_MARKS: Words = words!("syntax_marks");
/// For each, 0 if none of its texts can name a register.
pub static SYNTAX_REGISTERS: Words = words!("syntax_registers");

/// Each dialect's decision tree, with the roots first. A node is `place << 11 | shift << 4 | width`: a field of the
/// instruction picks one of the nodes at `place`. With no width, a count and that many rows of forms are there.
static TREES: Words = words!("trees");

impl Rows {
    pub const fn count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn at(&self, row: usize) -> &'static str {
        let start = |row: usize| u32::from_le_bytes(self.starts[row]) as usize;
        &self.text[start(row)..start(row + 1) - 1]
    }

    /// The first row of which `is_before` is false, in a table that is sorted for it.
    pub fn partition_point(&self, is_before: impl Fn(&'static str) -> bool) -> usize {
        self.starts[..self.count()]
            .partition_point(|&start| is_before(&self.text[u32::from_le_bytes(start) as usize..]))
    }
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
