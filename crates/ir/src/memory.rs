//! Memory operands, decoded from their text when a pass asks.

/// An AMDGPU address space number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddressSpace(pub u32);

impl AddressSpace {
    pub const FLAT: Self = Self(0);
    pub const REGION: Self = Self(2);
    pub const LOCAL: Self = Self(3);
    pub const PRIVATE: Self = Self(5);

    /// Whether an address in this space can name the same byte as one in `other`.
    pub fn may_alias(self, other: Self) -> bool {
        let is_separate = |space| matches!(space, Self::REGION | Self::LOCAL | Self::PRIVATE);
        match (self, other) {
            _ if self.0 > 9 || other.0 > 9 => true,
            (Self::FLAT, space) | (space, Self::FLAT) => space != Self::REGION,
            _ if is_separate(self) || is_separate(other) => self == other,
            _ => true,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemOperand<'a> {
    pub load: bool,
    pub store: bool,
    /// Volatile, or atomic with an ordering.
    pub ordered: bool,
    pub invariant: bool,
    pub dereferenceable: bool,
    pub bytes: Option<u32>,
    /// What the address is based on, such as `%ir.p`, `%stack.2`, `@lds` or `got`. Empty if unknown.
    pub base: &'a str,
    pub offset: i64,
    pub space: AddressSpace,
    /// The metadata nodes of alias analysis, such as `!7`. Empty if absent.
    pub tbaa: &'a str,
    pub alias_scope: &'a str,
    pub noalias: &'a str,
}

impl<'a> MemOperand<'a> {
    /// Decodes what follows `::`.
    pub(super) fn parse_list(text: &'a str) -> impl Iterator<Item = Self> {
        let mut rest = text;
        std::iter::from_fn(move || {
            while !rest.is_empty() {
                let access = rest.trim_ascii_start().strip_prefix('(').map(|inside| {
                    let mut words = Words(inside);
                    let access = Self::parse(&mut words);
                    rest = words.0.get(1..).unwrap_or_default();
                    access
                });
                rest =
                    find_outside_brackets(rest.as_bytes(), b',').map_or("", |end| &rest[end + 1..]);
                if access.is_some() {
                    return access;
                }
            }
            None
        })
    }

    fn parse(words: &mut Words<'a>) -> Self {
        let mut access = Self::default();
        while let Some(word) = words.next() {
            let mut argument = || words.next().unwrap_or_default();
            match word {
                "load" => access.load = true,
                "store" => access.store = true,
                "volatile" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst" => {
                    access.ordered = true
                }
                "invariant" => access.invariant = true,
                "dereferenceable" => access.dereferenceable = true,
                "from" | "into" | "on" => {
                    access.base =
                        Some(argument()).filter(|&base| base != "unknown-address").unwrap_or("")
                }
                "+" => access.offset = argument().parse().unwrap_or(0),
                "-" => access.offset = argument().parse().map_or(0, i64::wrapping_neg),
                "addrspace" => access.space = AddressSpace(argument().parse().unwrap_or(u32::MAX)),
                "align" | "basealign" | "!range" | "!noalias.addrspace" => drop(argument()),
                "!tbaa" => access.tbaa = argument(),
                "!alias.scope" => access.alias_scope = argument(),
                "!noalias" => access.noalias = argument(),
                _ if access.bytes.is_some() => {}
                _ => {
                    let ty = word.strip_prefix('(').and_then(|ty| ty.strip_suffix(')'));
                    access.bytes = ty
                        .map_or(word.parse().ok(), |ty| type_bits(ty).map(|bits| bits.div_ceil(8)));
                }
            }
        }
        access
    }

    /// It reads memory that never changes, and cannot trap.
    pub fn is_constant_load(&self) -> bool {
        let constant_table = matches!(self.base, "got" | "constant-pool" | "jump-table");
        !self.store && !self.ordered && ((self.invariant && self.dereferenceable) || constant_table)
    }

    /// The id of the stack object that the address is based on.
    pub fn stack_id(&self) -> Option<u32> {
        self.base.strip_prefix("%stack.")?.split('.').next()?.parse().ok()
    }
}

/// The words of an access, without the commas after them. It stops at the bracket that closes the access.
struct Words<'a>(&'a str);

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    #[inline]
    fn next(&mut self) -> Option<&'a str> {
        let text = self.0.trim_ascii_start();
        let end = find_unnested(text.as_bytes(), |byte| matches!(byte, b' ' | b')'));
        let word;
        (word, self.0) = text.split_at(end.unwrap_or(text.len()));
        (!word.is_empty()).then(|| word.strip_suffix(',').unwrap_or(word))
    }
}

/// The size of a low-level type such as `s32`, `f16`, `p3` or `<4 x s16>`.
pub fn type_bits(ty: &str) -> Option<u32> {
    let (count, scalar) = match ty.strip_prefix('<') {
        Some(vector) => {
            let (count, element) = vector.strip_suffix('>')?.split_once('x')?;
            (count.trim().parse().ok()?, element.trim())
        }
        None => (1, ty),
    };
    let (kind, number) = scalar.split_at(scalar.find(|c: char| c.is_ascii_digit())?);
    let bits: u32 = match (kind, number.parse().ok()?) {
        ("s" | "i" | "f" | "bf", bits) => bits,
        ("p", 2 | 3 | 5 | 6) => 32,
        ("p", 7) => 160,
        ("p", 8) => 128,
        ("p", 9) => 192,
        ("p", _) => 64,
        _ => return None,
    };
    bits.checked_mul(count)
}

/// The trimmed, non-empty pieces between the commas or spaces that are in no bracket or quotation.
pub(super) fn split_outside_brackets(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let end = find_outside_brackets(rest.as_bytes(), separator);
        let piece = (!rest.is_empty()).then(|| &rest[..end.unwrap_or(rest.len())])?;
        rest = end.map_or("", |end| &rest[end + 1..]);
        Some(piece.trim_ascii_end())
    })
}

fn find_outside_brackets(text: &[u8], separator: u8) -> Option<usize> {
    find_unnested(text, |byte| byte == separator)
}

#[inline(always)]
fn find_unnested(text: &[u8], is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    static MATTERS: [bool; 256] = {
        let (mut table, mut bytes) = ([false; 256], b", \"`()[]{}<>".as_slice());
        while let [byte, rest @ ..] = bytes {
            (table[*byte as usize], bytes) = (true, rest);
        }
        table
    };
    let (mut at, mut depth) = (0, 0i32);
    loop {
        at += text[at..].iter().position(|&byte| MATTERS[usize::from(byte)])?;
        match text[at] {
            byte if is_wanted(byte) && depth == 0 => return Some(at),
            quote @ (b'"' | b'`') => at += 1 + memchr::memchr(quote, &text[at + 1..])?,
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_each_access_of_an_instruction() {
        let text = "(volatile load (<2 x s16>) from %ir.\"a, b\" + 8, align 2, !tbaa !4, addrspace 1), \
                    (store (s64) into %stack.3, addrspace 5)";
        let [load, store] = MemOperand::parse_list(text).collect::<Vec<_>>()[..] else {
            panic!("expected two")
        };
        assert_eq!(
            (load.ordered, load.bytes, load.base, load.offset),
            (true, Some(4), "%ir.\"a, b\"", 8)
        );
        assert_eq!((load.tbaa, load.space), ("!4", AddressSpace(1)));
        assert_eq!((store.store, store.bytes, store.stack_id()), (true, Some(8), Some(3)));
    }

    #[test]
    fn lds_aliases_only_itself_and_flat() {
        let aliases: Vec<u32> =
            (0..10).filter(|&n| AddressSpace::LOCAL.may_alias(AddressSpace(n))).collect();
        assert_eq!(aliases, [0, 3]);
    }
}
