//! Machine code as statements, and as the lines that llvm-objdump prints.

use std::fmt::Write;

use target::isa::{Action, Argument, Dialect, Encoded, MAX_BYTES, VgprBanks};

use super::Statement;

/// Where llvm-objdump starts its comments, after a tab.
const TEXT_WIDTH: usize = 59;

pub struct Decoder<'a> {
    dialect: Dialect,
    reads_true16: bool,
    rest: &'a [u8],
    next_address: u64,
    next_banks: VgprBanks,
    pub statement: Statement,
    /// The rest of what is known of the statement.
    pub address: u64,
    bytes: &'a [u8],
    encoded: Option<Encoded>,
    banks: VgprBanks,
}

impl<'a> Decoder<'a> {
    pub fn new(dialect: Dialect, code: &'a [u8], address: u64) -> Self {
        let (statement, banks) = Default::default();
        Self {
            dialect,
            reads_true16: true,
            rest: code,
            next_address: address,
            next_banks: banks,
            statement,
            address,
            bytes: &[],
            encoded: None,
            banks,
        }
    }

    /// Takes for data what llvm-objdump does.
    pub fn like_objdump(self) -> Self {
        Self { reads_true16: false, ..self }
    }

    /// The next instruction's address and bytes, where those alone say what it is. None near the end too.
    #[inline]
    pub fn peek(&self) -> Option<(u32, &'a [u8; MAX_BYTES])> {
        let bytes = self.rest.first_chunk().filter(|_| self.next_banks.0 == 0)?;
        Some((self.next_address as u32, bytes))
    }

    #[inline]
    pub fn skip(&mut self, bytes: usize) {
        self.rest = &self.rest[bytes..];
        self.next_address = self.next_address.wrapping_add(bytes as u64);
    }

    /// Moves to the next instruction, or over a word that is none. False at the end.
    #[inline]
    pub fn advance(&mut self) -> bool {
        if self.rest.is_empty() {
            return false;
        }
        let statement = &mut self.statement;
        (self.address, self.banks) = (self.next_address, self.next_banks);
        let (dialect, arguments) = (self.dialect, &mut statement.arguments);
        let encoded = dialect
            .decode(self.rest, self.banks, arguments)
            .or_else(|| dialect.decode_old_cmpx(self.rest, self.banks, arguments))
            .or_else(|| {
                self.reads_true16
                    .then(|| dialect.decode_true16(self.rest, self.banks, arguments))?
            });
        self.encoded = encoded;
        (self.bytes, self.rest) =
            self.rest.split_at(encoded.map_or(self.rest.len().min(4), |it| it.bytes));
        self.next_address = self.address.wrapping_add(self.bytes.len() as u64);
        (statement.address, statement.next) = (self.address as u32, self.next_address as u32);
        statement.opcode = encoded.map(|it| it.opcode);
        let Some(Encoded { opcode, word, .. }) = encoded else {
            statement.arguments.clear();
            return true;
        };
        let action = opcode.work().action;
        let immediate = word as u16;
        statement.immediate = immediate;
        if action == Action::None {
            return true;
        }
        let place = Argument::Place(
            statement.next.wrapping_add_signed(4 * i32::from(immediate.cast_signed())),
        );
        match action {
            Action::Jump | Action::Branch | Action::BranchIfActive => {
                statement.arguments.push(place)
            }
            Action::Call if statement.arguments.len() == 1 => statement.arguments.push(place),
            Action::Trap => statement.arguments.push(Argument::Number(immediate.into())),
            Action::SetVgprBanks => self.next_banks = VgprBanks(immediate as u8),
            _ => {}
        }
        if opcode.is_terminator() {
            self.next_banks = VgprBanks::default();
        }
        true
    }

    pub fn write_text(&self, out: &mut String) {
        match (self.encoded, self.bytes.first_chunk()) {
            (Some(encoded), _) => encoded.write(self.banks, out),
            (None, Some(&word)) => _ = write!(out, ".long {:#010x}", u32::from_le_bytes(word)),
            (None, None) => {
                let bytes = Vec::from_iter(self.bytes.iter().map(|byte| format!("{byte:#04x}")));
                _ = write!(out, ".byte {}", bytes.join(", "));
            }
        }
    }

    /// `function` is the one that a branch's target is given in: its name and its address.
    pub fn write_line(&self, function: (&str, u64), out: &mut String) {
        out.push('\t');
        let start = out.len();
        self.write_text(out);
        out.extend(std::iter::repeat_n(' ', TEXT_WIDTH.saturating_sub(out.len() - start)));
        _ = write!(out, "// {:012X}:", self.address);
        let (words, odd) = self.bytes.as_chunks();
        words.iter().for_each(|&word| _ = write!(out, " {:08X}", u32::from_le_bytes(word)));
        odd.iter().for_each(|byte| _ = write!(out, " {byte:02X}"));
        if let Some(&Argument::Place(target)) = self.statement.arguments.last() {
            _ = match target.wrapping_sub(function.1 as u32).cast_signed() {
                ..0 => Ok(()),
                0 => write!(out, " <{}>", function.0),
                offset => write!(out, " <{}+{offset:#x}>", function.0),
            };
        }
        out.push('\n');
    }
}
