//! The IR values that memory operands name, traced back to a base and an offset.
//!
//! This is the only use that we make of a function's IR instructions: LLVM's scheduler asks the same of them.

use model::text::split_at_byte;
use rustc_hash::FxHashMap;

use super::memory::split_outside_brackets;
use super::{IrFunction, IrModule};

/// As in LLVM's `getUnderlyingObject` and `BasicAA`, a search gives up after a few steps.
const MOST_POINTER_STEPS: usize = 10;
const MOST_INDEX_STEPS: usize = 6;
const MOST_TYPE_DEPTH: usize = 8;

/// Where a pointer's object comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// An `alloca` or a `noalias` argument.
    Local,
    Global,
    Argument,
    /// A load or an `inttoptr`.
    Escaped,
    /// A PHI, a select or a call.
    #[default]
    Unknown,
}

/// `object` plus `offset` plus each term's variable times its scale.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address<'s> {
    pub object: &'s str,
    pub origin: Origin,
    /// False if some step's offset is not known.
    pub is_exact: bool,
    pub offset: i64,
    /// Sorted by variable.
    pub terms: Vec<(&'s str, i64)>,
}

/// Most values have a number for a name, and few are ever asked for, so those are not hashed.
struct Definitions<'s> {
    numbered: Vec<Option<&'s str>>,
    /// Numbers from here on count as names, so that the list is never larger than the text.
    end: usize,
    named: FxHashMap<&'s str, &'s str>,
}

impl<'s> Definitions<'s> {
    fn number(&self, name: &str) -> Option<usize> {
        let is_plain = matches!(name.as_bytes(), [b'1'..=b'9', ..]);
        is_plain.then(|| name.parse().ok())?.filter(|&number| number < self.end)
    }

    fn insert(&mut self, name: &'s str, text: &'s str) {
        let Some(number) = self.number(name) else {
            self.named.insert(name, text);
            return;
        };
        if number == self.numbered.len() {
            return self.numbered.push(Some(text));
        }
        self.numbered.resize(self.numbered.len().max(number + 1), None);
        self.numbered[number] = Some(text);
    }

    fn get(&self, name: &str) -> Option<&'s str> {
        match self.number(name) {
            Some(number) => *self.numbered.get(number)?,
            None => self.named.get(name).copied(),
        }
    }
}

pub struct IrValues<'a, 's> {
    module: &'a IrModule<'s>,
    /// The instruction that defines each name, and each parameter's type and attributes. Names have no `%`.
    definitions: Definitions<'s>,
    parameters: FxHashMap<&'s str, &'s str>,
}

impl<'a, 's> IrValues<'a, 's> {
    pub fn new(module: &'a IrModule<'s>, function: Option<&IrFunction<'s>>) -> Self {
        let (body, parameters) =
            function.map_or(("", ""), |function| (function.body, function.parameters));
        let mut definitions = Definitions {
            numbered: Vec::with_capacity(body.len() / 64),
            end: body.len() / 16,
            named: FxHashMap::with_capacity_and_hasher(body.len() / 512, Default::default()),
        };
        let ends = memchr::memchr_iter(b'\n', body.as_bytes()).chain([body.len()]);
        let lines = ends.scan(0, |start, end| Some(&body[std::mem::replace(start, end + 1)..end]));
        for line in lines.filter_map(|line| line.trim_ascii_start().strip_prefix('%')) {
            let name = line.strip_prefix('"').map_or_else(
                || line.bytes().position(|byte| byte == b' '),
                |quoted| Some(quoted.find('"')? + 2),
            );
            if let Some((name, rest)) = name.map(|end| line.split_at(end))
                && let Some(text) = rest.strip_prefix(" = ")
            {
                definitions.insert(name, text);
            }
        }
        let parameters =
            split_outside_brackets(parameters, b',').filter_map(|each| each.rsplit_once(" %"));
        Self {
            module,
            definitions,
            parameters: parameters.map(|(attributes, name)| (name, attributes)).collect(),
        }
    }

    /// The address of a memory operand's base, if that is an IR value.
    pub fn address(&self, base: &'s str) -> Option<Address<'s>> {
        let mut value = match base.strip_prefix("%ir.") {
            Some(name) => Value::Named(name),
            None if base.starts_with(['@', '`']) => Value::of(base.trim_matches('`')),
            None => return None,
        };
        let mut address = Address { is_exact: true, ..Address::default() };
        for _ in 0..MOST_POINTER_STEPS {
            let Some(next) = self.instruction(value).and_then(|text| self.step(text, &mut address))
            else {
                break;
            };
            value = next;
        }
        let (Value::Named(object) | Value::Constant(object)) = value;
        address.object = object;
        address.origin =
            match (self.instruction(value).map(first_word), self.parameters.get(object)) {
                _ if object.starts_with('@') => Origin::Global,
                (None, Some(attributes)) if attributes.contains("noalias") => Origin::Local,
                (None, Some(_)) => Origin::Argument,
                (Some("alloca"), _) => Origin::Local,
                (Some("load" | "inttoptr"), _) => Origin::Escaped,
                _ => Origin::Unknown,
            };
        address.terms.retain(|(_, scale)| *scale != 0);
        address.terms.sort_unstable();
        Some(address)
    }

    fn instruction(&self, value: Value<'s>) -> Option<&'s str> {
        match value {
            Value::Named(name) => self.definitions.get(name),
            Value::Constant(text) => Some(text),
        }
    }

    /// Adds an instruction's offset to `address`, and returns the pointer that it starts from.
    fn step(&self, text: &'s str, address: &mut Address<'s>) -> Option<Value<'s>> {
        let (opcode, mut rest) = split_at_byte(text, b' ')?;
        while let Some(("inbounds" | "nuw" | "nusw", after)) = split_at_byte(rest, b' ') {
            rest = after;
        }
        // A constant expression has its operands in brackets.
        let rest = rest.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')).unwrap_or(rest);
        match opcode {
            "bitcast" | "addrspacecast" => Some(Value::of(rest.rsplit_once(" to ")?.0)),
            "call" | "tail" => {
                let arguments =
                    rest.split_once("@llvm.amdgcn.make.buffer.rsrc")?.1.split_once('(')?.1;
                address.is_exact = false;
                Some(Value::of(split_outside_brackets(arguments, b',').next()?))
            }
            "getelementptr" => {
                let mut operands =
                    split_outside_brackets(rest, b',').filter(|operand| !operand.starts_with('!'));
                let (ty, pointer) = (operands.next()?, operands.next()?);
                address.is_exact &= self.add_indices(ty, operands, address).is_some();
                Some(Value::of(pointer))
            }
            _ => None,
        }
    }

    fn add_indices(
        &self,
        mut ty: &'s str,
        indices: impl Iterator<Item = &'s str>,
        address: &mut Address<'s>,
    ) -> Option<()> {
        for (position, index) in indices.map(last_word).enumerate() {
            if position > 0 {
                match self.shape(ty)? {
                    Shape::Array(_, element) | Shape::Vector(_, element) => ty = element,
                    Shape::Struct(fields) => {
                        let (field, offset) = self
                            .fields(fields, MOST_TYPE_DEPTH)?
                            .get(index.parse::<usize>().ok()?)
                            .copied()?;
                        (ty, address.offset) = (field, address.offset.wrapping_add(offset));
                        continue;
                    }
                    Shape::Scalar(_) => return None,
                }
            }
            self.add_index(index, self.layout(ty, MOST_TYPE_DEPTH)?.0, address);
        }
        Some(())
    }

    /// Looks through additions, shifts and multiplications by constants.
    fn add_index(&self, mut index: &'s str, mut scale: i64, address: &mut Address<'s>) {
        if let Ok(constant) = index.parse::<i64>() {
            address.offset = address.offset.wrapping_add(constant.wrapping_mul(scale));
            return;
        }
        for _ in 0..MOST_INDEX_STEPS {
            let Some(text) = index.strip_prefix('%').and_then(|name| self.definitions.get(name))
            else {
                break;
            };
            let (head, rest) = split_at_byte(text, b',').unwrap_or((text, ""));
            let second = split_at_byte(rest, b',').map_or(rest, |(second, _)| second);
            let (mut head, constant) =
                (head.trim_ascii_start(), second.trim_ascii_start().parse::<i64>().ok());
            match (first_word(head), constant) {
                ("sext" | "zext", _) => head = head.split(" to ").next().unwrap_or(head),
                ("add", Some(constant)) => {
                    address.offset = address.offset.wrapping_add(constant.wrapping_mul(scale))
                }
                ("or", Some(constant)) if head.contains("disjoint") => {
                    address.offset = address.offset.wrapping_add(constant.wrapping_mul(scale))
                }
                ("shl", Some(constant @ 0..32)) => scale = scale.wrapping_shl(constant as u32),
                ("mul", Some(constant)) => scale = scale.wrapping_mul(constant),
                _ => break,
            }
            index = last_word(head);
        }
        match address.terms.iter_mut().find(|(variable, _)| *variable == index) {
            Some((_, sum)) => *sum = sum.wrapping_add(scale),
            None => address.terms.push((index, scale)),
        }
    }

    fn shape(&self, ty: &'s str) -> Option<Shape<'s>> {
        let ty = if ty.starts_with('%') { self.module.named_type(ty)? } else { ty };
        let inner = || ty.get(1..ty.len() - 1);
        let counted = || {
            inner()?
                .split_once(" x ")
                .and_then(|(count, element)| Some((count.parse().ok()?, element)))
        };
        Some(match ty {
            _ if ty.starts_with('[') => {
                counted().map(|(count, element)| Shape::Array(count, element))?
            }
            _ if ty.starts_with('<') => {
                counted().map(|(count, element)| Shape::Vector(count, element))?
            }
            _ if ty.starts_with('{') => Shape::Struct(inner()?),
            "half" | "bfloat" => Shape::Scalar(2),
            "float" | "ptr addrspace(3)" | "ptr addrspace(5)" => Shape::Scalar(4),
            "double" | "ptr" | "ptr addrspace(1)" | "ptr addrspace(4)" => Shape::Scalar(8),
            _ => Shape::Scalar(
                ty.strip_prefix('i')?.parse::<u16>().ok()?.div_ceil(8).next_power_of_two().into(),
            ),
        })
    }

    /// A type's size and alignment.
    fn layout(&self, ty: &'s str, depth: usize) -> Option<(i64, i64)> {
        let depth = depth.checked_sub(1)?;
        Some(match self.shape(ty)? {
            Shape::Scalar(size) => (size, size),
            Shape::Array(count, element) => {
                let (size, alignment) = self.layout(element, depth)?;
                (size.checked_mul(count.into())?, alignment)
            }
            Shape::Vector(count, element) => {
                let size = self
                    .layout(element, depth)?
                    .0
                    .checked_mul(count.checked_next_power_of_two()?.into())?;
                (size, size.max(1))
            }
            Shape::Struct(fields) => {
                let layouts = split_outside_brackets(fields, b',')
                    .map(|field| self.layout(field, depth.min(3)));
                let (end, alignment) = layouts.take(MOST_FIELDS + 1).enumerate().try_fold(
                    (0, 1),
                    |(end, most), (index, layout)| {
                        let (size, alignment) = layout.filter(|_| index < MOST_FIELDS)?;
                        Some((align(end, alignment)?.checked_add(size)?, alignment.max(most)))
                    },
                )?;
                (align(end, alignment)?, alignment)
            }
        })
    }

    /// Each field's type and offset.
    fn fields(&self, fields: &'s str, depth: usize) -> Option<Vec<(&'s str, i64)>> {
        let mut end = 0;
        let place = |field| {
            let (size, alignment) = self.layout(field, depth)?;
            let offset = align(end, alignment)?;
            end = offset.checked_add(size)?;
            Some((field, offset))
        };
        split_outside_brackets(fields, b',').take(MOST_FIELDS).map(place).collect()
    }
}

/// Larger structs are not laid out, which bounds the work on nested ones.
const MOST_FIELDS: usize = 32;

enum Shape<'s> {
    Scalar(i64),
    Array(u32, &'s str),
    Vector(u32, &'s str),
    Struct(&'s str),
}

#[derive(Clone, Copy)]
enum Value<'s> {
    /// Without its `%`.
    Named(&'s str),
    /// A global, a constant expression or `poison`.
    Constant(&'s str),
}

impl<'s> Value<'s> {
    /// Drops the type and attributes before a pointer operand.
    fn of(operand: &'s str) -> Self {
        if let Some(name) = last_word(operand).strip_prefix('%')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.')
        {
            return Self::Named(name);
        }
        // A constant expression ends in a bracket, and the search for one is slow.
        let expression = ["getelementptr ", "addrspacecast "]
            .iter()
            .filter(|_| operand.ends_with(')'))
            .filter_map(|opcode| operand.find(opcode))
            .min();
        let value = expression.map_or_else(
            || split_outside_brackets(operand, b' ').last().unwrap_or(operand),
            |at| &operand[at..],
        );
        value.strip_prefix('%').map_or(Self::Constant(value), Self::Named)
    }
}

fn first_word(text: &str) -> &str {
    &text[..text.bytes().position(|byte| byte == b' ').unwrap_or(text.len())]
}

fn last_word(text: &str) -> &str {
    &text[text.bytes().rposition(|byte| byte == b' ').map_or(0, |blank| blank + 1)..]
}

fn align(offset: i64, alignment: i64) -> Option<i64> {
    Some(offset.checked_add(alignment - 1)? / alignment * alignment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_is_traced_through_structs_and_index_arithmetic() {
        let module = IrModule::parse(
            "%tile = type { i8, [16 x <3 x float>] }
             define void @f(ptr addrspace(3) noalias %lds, i32 %i) {
               %row = shl nuw i32 %i, 1
               %next = or disjoint i32 %row, 1
               %p = getelementptr inbounds %tile, ptr addrspace(3) %lds, i32 0, i32 1, i32 %next, !note !0
               %q = getelementptr i8, ptr addrspace(3) %p, i32 4
               ret void
             }",
        );
        let values = IrValues::new(&module, module.function("f"));
        let address = values.address("%ir.q").unwrap();
        assert_eq!(
            (address.object, address.origin, address.is_exact),
            ("lds", Origin::Local, true)
        );
        assert_eq!((address.offset, &address.terms[..]), (16 + 16 + 4, &[("%i", 32)][..]));
        let constant = values
            .address("`ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @smem, i32 3)`")
            .unwrap();
        assert_eq!(
            (constant.object, constant.origin, constant.offset),
            ("@smem", Origin::Global, 12)
        );
    }
}
