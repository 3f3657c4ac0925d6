//! Reads what the search of a build needs of LLVM bitcode, with no LLVM: whom it is for, its kernels, and a host's
//! constant data. The layout is that of LLVM's "Bitcode File Format".

use std::ops::Range;

use memchr::memmem;
use model::{Error, Result};

const MAGIC: &[u8] = b"BC\xc0\xde";

const BLOCK_INFO: u64 = 0;
const MODULE: u64 = 8;
const ATTRIBUTE_GROUPS: u64 = 10;
const CONSTANTS: u64 = 11;
const STRING_TABLE: u64 = 23;

/// The abbreviation ids that every block has.
const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;

/// `spir_kernel`, `amdgpu_kernel` and the shaders' conventions.
const ENTRY_CONVENTIONS: [u64; 9] = [76, 87, 88, 89, 90, 91, 93, 95, 96];

#[derive(Default)]
pub struct Bitcode {
    pub triple: String,
    /// The first `target-cpu`.
    pub processor: Option<String>,
    pub kernels: Vec<String>,
    /// A host's arrays of bytes, end to end. A fat binary is one.
    pub data: Vec<u8>,
}

fn damaged() -> Error {
    Error::bad_input("the bitcode is damaged or cut short")
}

pub fn is_host_triple(triple: &str) -> bool {
    !triple.is_empty() && !triple.starts_with("amdg") && !triple.contains("-amd-")
}

impl Bitcode {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        // Apple's wrapper comes first.
        let start = memmem::find(bytes, MAGIC).ok_or_else(damaged)? + MAGIC.len();
        let mut reader = Reader { bytes: &bytes[start..], ..Reader::default() };
        while reader.bits_left() >= 64 && reader.fixed(2)? == ENTER_BLOCK {
            reader.block(None)?;
        }
        let is_joined = memmem::find(&reader.bytes[reader.bit / 8..], MAGIC).is_some();
        if is_joined || !reader.unnamed_kernels.is_empty() {
            return Err(damaged());
        }
        Ok(reader.found)
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    /// The next operand says how its elements are written.
    Array,
    Char6,
    Blob,
}

/// The first few values in full, and the low byte of every one. The first is the record's code.
#[derive(Default)]
struct Record {
    values: Vec<u64>,
    bytes: Vec<u8>,
}

impl Record {
    fn push(&mut self, value: u64) {
        if self.values.len() < 8 {
            self.values.push(value);
        }
        self.bytes.push(value as u8);
    }
}

#[derive(Default)]
struct Reader<'a> {
    bytes: &'a [u8],
    bit: usize,
    /// The block that `BLOCK_INFO` is describing, and the abbreviations that it gives blocks of constants.
    described: u64,
    for_constants: Vec<Vec<Operand>>,
    /// Where kernels' names are in the string table, which comes after them.
    unnamed_kernels: Vec<Range<usize>>,
    found: Bitcode,
}

impl Reader<'_> {
    fn block(&mut self, parent: Option<u64>) -> Result<()> {
        let id = self.variable(8)?;
        let width = self.variable(4)?;
        self.align();
        let words = self.fixed(32)?;
        let is_wanted = match (parent, id) {
            (None, MODULE | STRING_TABLE) | (Some(MODULE), BLOCK_INFO | ATTRIBUTE_GROUPS) => true,
            (Some(MODULE), CONSTANTS) => is_host_triple(&self.found.triple),
            _ => false,
        };
        if !is_wanted {
            self.bit += self.bounded(words * 32)?;
            return Ok(());
        }
        // A module has one block of constants of its own.
        let mut abbreviations =
            if id == CONSTANTS { std::mem::take(&mut self.for_constants) } else { Vec::new() };
        loop {
            match self.fixed(width)? {
                END_BLOCK => break,
                ENTER_BLOCK => self.block(Some(id))?,
                DEFINE_ABBREVIATION => {
                    let abbreviation = self.abbreviation()?;
                    if id == BLOCK_INFO && self.described == CONSTANTS {
                        self.for_constants.push(abbreviation);
                    } else {
                        abbreviations.push(abbreviation);
                    }
                }
                PLAIN_RECORD => {
                    let record =
                        self.record(&[Operand::Variable(6), Operand::Array, Operand::Variable(6)])?;
                    self.keep(id, &record)?;
                }
                number => {
                    let abbreviation =
                        abbreviations.get(number as usize - 4).ok_or_else(damaged)?;
                    let record = self.record(abbreviation)?;
                    self.keep(id, &record)?;
                }
            }
        }
        self.align();
        Ok(())
    }

    fn keep(&mut self, block: u64, record: &Record) -> Result<()> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let bytes = record.bytes.get(1..).unwrap_or_default();
        match (block, &record.values[..]) {
            (BLOCK_INFO, &[1, described]) => self.described = described,
            (MODULE, [2, ..]) => self.found.triple = text(bytes),
            (MODULE, &[8, start, length, _, convention, 0, ..])
                if ENTRY_CONVENTIONS.contains(&convention) =>
            {
                self.unnamed_kernels.push(start as usize..start.saturating_add(length) as usize);
            }
            (ATTRIBUTE_GROUPS, _) if self.found.processor.is_none() => {
                let mut strings = bytes.split(|&byte| byte == 0);
                strings.find(|key| key.ends_with(b"target-cpu"));
                self.found.processor = strings.next().map(text);
            }
            // A string, and one that is stored without its final zero.
            (CONSTANTS, [8, ..]) => self.found.data.extend(bytes),
            (CONSTANTS, [9, ..]) => self.found.data.extend(bytes.iter().chain(&[0])),
            (STRING_TABLE, [1, ..]) => {
                let mut room = bytes.len();
                for range in self.unnamed_kernels.drain(..) {
                    room = room.checked_sub(range.len()).ok_or_else(damaged)?;
                    self.found.kernels.push(text(bytes.get(range).ok_or_else(damaged)?));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn abbreviation(&mut self) -> Result<Vec<Operand>> {
        const MOST_OPERANDS: u64 = 64;
        let count = self.variable(5)?;
        if count > MOST_OPERANDS {
            return Err(damaged());
        }
        let operand = |_| {
            if self.fixed(1)? == 1 {
                return self.variable(8).map(Operand::Literal);
            }
            Ok(match self.fixed(3)? {
                1 => Operand::Fixed(self.variable(5)?),
                2 => Operand::Variable(self.variable(5)?),
                3 => Operand::Array,
                4 => Operand::Char6,
                5 => Operand::Blob,
                _ => return Err(damaged()),
            })
        };
        (0..count).map(operand).collect()
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Result<Record> {
        let mut record = Record::default();
        let mut operands = abbreviation.iter().copied();
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => {
                    let element = operands.next().ok_or_else(damaged)?;
                    // Elements that take no room could go on for ever.
                    if !matches!(
                        element,
                        Operand::Fixed(1..) | Operand::Variable(1..) | Operand::Char6
                    ) {
                        return Err(damaged());
                    }
                    for _ in 0..self.variable(6)? {
                        record.push(self.scalar(element)?);
                    }
                }
                Operand::Blob => {
                    let length = self.variable(6)?;
                    self.align();
                    for _ in 0..length {
                        record.push(self.fixed(8)?);
                    }
                    self.align();
                }
                _ => record.push(self.scalar(operand)?),
            }
        }
        Ok(record)
    }

    fn scalar(&mut self, operand: Operand) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width @ 0) | Operand::Variable(width @ 0) => Ok(width),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => Err(damaged()),
        }
    }

    fn bits_left(&self) -> usize {
        self.bytes.len() * 8 - self.bit
    }

    fn bounded(&self, bits: u64) -> Result<usize> {
        usize::try_from(bits).ok().filter(|&bits| bits <= self.bits_left()).ok_or_else(damaged)
    }

    fn align(&mut self) {
        self.bit = self.bit.next_multiple_of(32).min(self.bytes.len() * 8);
    }

    fn fixed(&mut self, width: u64) -> Result<u64> {
        if width > 32 {
            return Err(damaged());
        }
        let end = self.bit + self.bounded(width)?;
        let bytes = &self.bytes[self.bit / 8..end.div_ceil(8)];
        let word = bytes.iter().rfold(0_u64, |word, &byte| word << 8 | u64::from(byte));
        let value = (word >> (self.bit % 8)) & ((1 << width) - 1);
        self.bit = end;
        Ok(value)
    }

    /// In chunks of `width` bits, whose highest says that another follows.
    fn variable(&mut self, width: u64) -> Result<u64> {
        if !(2..=32).contains(&width) {
            return Err(damaged());
        }
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(damaged())
    }
}
