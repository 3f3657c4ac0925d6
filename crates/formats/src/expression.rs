//! Evaluates assembler expressions. A kernel that calls has its register counts stated in terms of
//! its callees' symbols.

use rustc_hash::{FxHashMap, FxHashSet};
use target::Target;

/// Bounds the evaluator's recursion.
const MAX_DEPTH: u32 = 64;

/// Binary operators with their precedence in LLVM's assembler, longest spelling first.
const OPERATORS: [(&str, u8); 18] = [
    ("||", 1),
    ("&&", 2),
    ("==", 3),
    ("!=", 3),
    ("<=", 3),
    (">=", 3),
    ("<<", 6),
    (">>", 6),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("^", 5),
    ("&", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

pub fn number(text: &str) -> Option<i64> {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => i64::from_str_radix(&text[2..], 16).ok(),
        [b'0', b'b' | b'B', ..] => i64::from_str_radix(&text[2..], 2).ok(),
        [b'0', _, ..] => i64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}

/// Splits a symbol, bare or quoted, from the start of `text`.
pub fn split_symbol(text: &str) -> Option<(&str, &str)> {
    if let Some(quoted) = text.strip_prefix('"') {
        return quoted.split_once('"');
    }
    let is_end = |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$'));
    Some(text.split_at(text.find(is_end).unwrap_or(text.len())))
        .filter(|(name, _)| !name.is_empty())
}

#[derive(Default)]
pub struct Symbols<'a> {
    /// `None` for a symbol that is set more than once, whose value depends on where it is used.
    definitions: FxHashMap<&'a str, Option<&'a str>>,
    values: FxHashMap<&'a str, Option<i64>>,
}

impl<'a> Symbols<'a> {
    pub fn define(&mut self, name: &'a str, expression: &'a str) {
        let known = self.definitions.entry(name).or_insert(Some(expression));
        *known = known.filter(|&known| known == expression);
    }

    pub fn value_of(&mut self, name: &str, target: Target) -> Option<i64> {
        self.evaluate((*self.definitions.get(name)?)?, target)
    }

    /// `None` if the expression is malformed, or rests on a symbol that is undefined or circular.
    pub fn evaluate(&mut self, expression: &'a str, target: Target) -> Option<i64> {
        // Call chains can be long, so symbols are resolved from a stack of our own.
        let mut pending = self.attempt(expression, target).1;
        let mut visited = FxHashSet::default();
        while let Some(&name) = pending.last() {
            if self.values.contains_key(name) {
                pending.pop();
                continue;
            }
            let definition = self.definitions.get(name).copied().flatten();
            let (value, missing) =
                definition.map(|text| self.attempt(text, target)).unwrap_or_default();
            if missing.is_empty() || !visited.insert(name) {
                self.values.insert(name, value);
            } else {
                pending.extend(missing);
            }
        }
        self.attempt(expression, target).0
    }

    /// The value, or the symbols that have to be resolved first.
    fn attempt(&self, expression: &'a str, target: Target) -> (Option<i64>, Vec<&'a str>) {
        let mut reader = Reader { rest: expression, symbols: self, missing: Vec::new(), target };
        let value = reader.binary(0, 0);
        let is_whole = reader.rest.trim().is_empty() && reader.missing.is_empty();
        (value.filter(|_| is_whole), reader.missing)
    }
}

struct Reader<'a, 's> {
    rest: &'a str,
    symbols: &'s Symbols<'a>,
    missing: Vec<&'a str>,
    target: Target,
}

impl Reader<'_, '_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn binary(&mut self, above: u8, depth: u32) -> Option<i64> {
        let mut left = self.operand(depth)?;
        loop {
            self.rest = self.rest.trim_start();
            let next = OPERATORS.iter().find(|(operator, _)| self.rest.starts_with(operator));
            let Some(&(operator, precedence)) = next.filter(|next| next.1 > above) else {
                return Some(left);
            };
            self.eat(operator);
            let right = self.binary(precedence, depth + 1)?;
            // Until every symbol is known the operands are placeholders, which may divide by zero.
            left = apply(operator, left, right).or((!self.missing.is_empty()).then_some(0))?;
        }
    }

    fn operand(&mut self, depth: u32) -> Option<i64> {
        if depth > MAX_DEPTH {
            return None;
        }
        if self.eat("(") {
            return self.binary(0, depth + 1).filter(|_| self.eat(")"));
        }
        match ["-", "~", "!", "+"].into_iter().find(|sign| self.eat(sign)) {
            Some("-") => return self.operand(depth + 1).map(i64::wrapping_neg),
            Some("~") => return self.operand(depth + 1).map(|value| !value),
            Some("!") => return self.operand(depth + 1).map(|value| (value == 0).into()),
            Some(_) => return self.operand(depth + 1),
            None => {}
        }
        let is_number = self.rest.starts_with(|c: char| c.is_ascii_digit());
        let (word, rest) = split_symbol(self.rest)?;
        self.rest = rest;
        if is_number {
            return number(word);
        }
        if !self.eat("(") {
            return self.symbols.values.get(word).copied().unwrap_or_else(|| {
                self.missing.push(word);
                Some(1)
            });
        }
        let mut arguments = vec![self.binary(0, depth + 1)?];
        while self.eat(",") {
            arguments.push(self.binary(0, depth + 1)?);
        }
        let value = self.call(word, &arguments).or((!self.missing.is_empty()).then_some(0));
        value.filter(|_| self.eat(")"))
    }

    fn call(&self, function: &str, arguments: &[i64]) -> Option<i64> {
        let count = |value: i64| u32::try_from(value).ok();
        match (function, arguments) {
            ("max", _) => arguments.iter().copied().max(),
            ("min", _) => arguments.iter().copied().min(),
            ("or", _) => arguments.iter().copied().reduce(|a, b| a | b),
            ("alignto", &[value, align]) => {
                count(value)?.checked_next_multiple_of(count(align)?).map(i64::from)
            }
            ("totalnumvgprs", &[agprs, vgprs]) => {
                Some(self.target.total_vgprs(count(vgprs)?, count(agprs)?).into())
            }
            ("extrasgprs", &[vcc, flat_scratch, xnack]) => {
                let target = Target { xnack: xnack != 0, ..self.target };
                Some(target.extra_sgprs(vcc != 0, flat_scratch != 0).into())
            }
            _ => None,
        }
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    // As in the GNU assembler, a true comparison is -1.
    let truth = |holds: bool| Some(-i64::from(holds));
    match operator {
        "||" => Some((left != 0 || right != 0).into()),
        "&&" => Some((left != 0 && right != 0).into()),
        "==" => truth(left == right),
        "!=" => truth(left != right),
        "<=" => truth(left <= right),
        ">=" => truth(left >= right),
        "<" => truth(left < right),
        ">" => truth(left > right),
        "<<" => left.checked_shl(right.try_into().ok()?),
        ">>" => left.checked_shr(right.try_into().ok()?),
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "|" => Some(left | right),
        "^" => Some(left ^ right),
        "&" => Some(left & right),
        "*" => left.checked_mul(right),
        "/" => left.checked_div(right),
        _ => left.checked_rem(right),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use model::Rules;
    use target::Os;

    fn gfx942() -> Target {
        Target::from_id("gfx942", Os::Hsa, Rules::Current).unwrap()
    }

    #[test]
    fn expressions_have_the_assemblers_values() {
        let mut symbols = Symbols::default();
        for (name, text) in
            [("k.v", "max(5, \"a b.v\")"), ("a b.v", "0x47"), ("x", "y"), ("y", "x")]
        {
            symbols.define(name, text);
        }
        symbols.define("twice", "1");
        symbols.define("twice", "2");
        let deep = "(".repeat(100_000);
        for (text, value) in [
            ("max(totalnumvgprs(4, k.v), 1, 0)", Some(76)),
            ("(((((alignto(max(1, k.v), 4)/4)-1)&~65536)&63)+1)*4", Some(72)),
            ("10 - 2 - 3 + extrasgprs(1, 0, 0)", Some(11)),
            ("1 + 6 & 3", Some(3)),
            ("1/0", None),
            ("x", None),
            ("twice", None),
            ("undefined + 1", None),
            ("1 2", None),
            (&deep, None),
        ] {
            assert_eq!(symbols.evaluate(text, gfx942()), value, "{text:.60}");
        }
    }

    #[test]
    fn a_long_call_chain_needs_no_stack() {
        let chain: Vec<_> =
            (0..20_000).map(|i| (format!("f{i}"), format!("f{} + 1", i + 1))).collect();
        let mut symbols = Symbols::default();
        chain.iter().for_each(|(name, text)| symbols.define(name, text));
        symbols.define("f20000", "0");
        assert_eq!(symbols.value_of("f0", gfx942()), Some(20_000));
    }
}
