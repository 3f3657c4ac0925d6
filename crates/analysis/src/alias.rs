//! Whether two memory operands can name the same bytes: address spaces, pointer arithmetic, types and scopes.
//!
//! It asks in one place what LLVM asks of its AMDGPU, basic, type-based and scoped alias analyses. Pointers are
//! traced through the function's embedded IR. What cannot be traced may alias, so a wrong answer costs an edge in the
//! schedule and never removes one.

use std::cell::{Cell, OnceCell, RefCell};

use ir::{Address, IrModule, IrValues, MemOperand, Origin};
use rustc_hash::FxHashMap;

/// Type trees are shallow; this only stops a cyclic one.
const MOST_ANCESTORS: usize = 16;

/// A memory operand, with what has been asked of it so far. Most are never compared with another.
#[derive(Clone, Debug)]
pub struct Location<'a> {
    pub operand: MemOperand<'a>,
    /// An index into `AliasAnalysis::addresses`.
    address: Cell<Option<u32>>,
    /// Stands for its type and scope metadata. 0 if it has none.
    tags: Cell<Option<u32>>,
}

impl<'a> From<MemOperand<'a>> for Location<'a> {
    fn from(operand: MemOperand<'a>) -> Self {
        Self { operand, address: Cell::default(), tags: Cell::default() }
    }
}

type Tags<'a> = [&'a str; 3];

/// For one function. Its IR is indexed when the first address is traced.
pub struct AliasAnalysis<'a> {
    ir: &'a IrModule<'a>,
    function: &'a str,
    values: OnceCell<IrValues<'a, 'a>>,
    /// None for a base that is no IR value.
    addresses: RefCell<Vec<Option<Address<'a>>>>,
    bases: RefCell<FxHashMap<&'a str, u32>>,
    tags: RefCell<FxHashMap<Tags<'a>, u32>>,
    told_apart: RefCell<FxHashMap<(u32, u32), bool>>,
}

impl<'a> AliasAnalysis<'a> {
    pub fn new(ir: &'a IrModule<'a>, function: &'a str) -> Self {
        Self {
            ir,
            function,
            values: OnceCell::new(),
            addresses: RefCell::default(),
            bases: RefCell::default(),
            tags: RefCell::default(),
            told_apart: RefCell::default(),
        }
    }

    fn trace(&self, location: &Location<'a>) -> usize {
        let base = location.operand.base;
        let add = || {
            let index = || IrValues::new(self.ir, self.ir.function(self.function));
            let mut addresses = self.addresses.borrow_mut();
            addresses.push(self.values.get_or_init(index).address(base));
            addresses.len() as u32 - 1
        };
        remembered(&location.address, || *self.bases.borrow_mut().entry(base).or_insert_with(add))
            as usize
    }

    /// None unless both are based on IR values.
    fn with_addresses<T>(
        &self,
        a: &Location<'a>,
        b: &Location<'a>,
        ask: impl FnOnce(&Address<'a>, &Address<'a>) -> T,
    ) -> Option<T> {
        if a.operand.base.is_empty() || b.operand.base.is_empty() {
            return None;
        }
        let (a, b) = (self.trace(a), self.trace(b));
        let addresses = self.addresses.borrow();
        Some(ask(addresses[a].as_ref()?, addresses[b].as_ref()?))
    }

    fn tags(&self, location: &Location<'a>) -> u32 {
        let operand = &location.operand;
        remembered(&location.tags, || {
            let (tags, mut known) =
                ([operand.tbaa, operand.alias_scope, operand.noalias], self.tags.borrow_mut());
            let next = known.len() as u32 + 1;
            if tags == [""; 3] { 0 } else { *known.entry(tags).or_insert(next) }
        })
    }

    /// Whether both lie in one IR object.
    pub fn share_object(&self, a: &Location<'a>, b: &Location<'a>) -> bool {
        let is_same = |a: &Address<'a>, b: &Address<'a>| {
            a.object == b.object && !["poison", "undef"].contains(&a.object)
        };
        a.operand.space == b.operand.space && self.with_addresses(a, b, is_same) == Some(true)
    }

    pub fn may_alias(&self, a: &Location<'a>, b: &Location<'a>) -> bool {
        let (x, y) = (&a.operand, &b.operand);
        if !x.base.is_empty() && x.base == y.base {
            return x
                .bytes
                .zip(y.bytes)
                .is_none_or(|sizes| overlap(y.offset.wrapping_sub(x.offset), sizes));
        }
        // Like LLVM, we ask nothing more unless both have IR values, not even their address spaces.
        let may_meet = self.with_addresses(a, b, |first, second| {
            let distance = y.offset.wrapping_sub(x.offset);
            x.space.may_alias(y.space)
                && addresses_may_alias(first, second, distance, x.bytes.zip(y.bytes))
                && !self.tags_differ(a, b)
        });
        may_meet.unwrap_or_else(|| !(x.stack_id().is_some() && y.stack_id().is_some()))
    }

    fn tags_differ(&self, a: &Location<'a>, b: &Location<'a>) -> bool {
        let (x, y) = (&a.operand, &b.operand);
        let decide = || {
            self.types_differ(x.tbaa, y.tbaa)
                || self.excludes(x.noalias, y.alias_scope)
                || self.excludes(y.noalias, x.alias_scope)
        };
        let (a, b) = (self.tags(a), self.tags(b));
        a != 0 && b != 0 && *self.told_apart.borrow_mut().entry((a, b)).or_insert_with(decide)
    }

    /// A type tag is `!{struct, scalar, offset}`, and a scalar type is `!{name, parent, ...}`.
    fn types_differ(&self, a: &'a str, b: &'a str) -> bool {
        let parts = |tag: &str| {
            <[&'a str; 3]>::try_from(self.ir.tuple(tag).take(3).collect::<Vec<_>>()).ok()
        };
        let (Some([a_struct, a_type, a_offset]), Some([b_struct, b_type, b_offset])) =
            (parts(a), parts(b))
        else {
            return false;
        };
        let ancestors = |ty: &'a str| {
            std::iter::successors(Some(ty), |ty| self.ir.tuple(ty).nth(1))
                .take(MOST_ANCESTORS)
                .collect::<Vec<_>>()
        };
        let (above_a, above_b) = (ancestors(a_type), ancestors(b_type));
        let are_unrelated = above_a.last() == above_b.last()
            && !above_a.contains(&b_type)
            && !above_b.contains(&a_type);
        are_unrelated || (a_struct == b_struct && a_offset != b_offset)
    }

    /// Whether, in some domain, `noalias` lists all of `scopes`. A scope is `!{self, domain}`.
    fn excludes(&self, noalias: &str, scopes: &str) -> bool {
        let excluded: rustc_hash::FxHashSet<&str> = self.ir.tuple(noalias).collect();
        let mut domains: FxHashMap<Option<&str>, bool> = FxHashMap::default();
        for scope in self.ir.tuple(scopes) {
            *domains.entry(self.ir.tuple(scope).nth(1)).or_insert(true) &= excluded.contains(scope);
        }
        domains.values().any(|&all| all)
    }
}

fn remembered(cell: &Cell<Option<u32>>, compute: impl FnOnce() -> u32) -> u32 {
    let value = cell.get().unwrap_or_else(compute);
    cell.set(Some(value));
    value
}

/// For two accesses of these sizes, the second `distance` bytes after the first.
pub fn overlap(distance: i64, (first, second): (u32, u32)) -> bool {
    -i64::from(second) < distance && distance < i64::from(first)
}

fn addresses_may_alias(
    a: &Address<'_>,
    b: &Address<'_>,
    distance: i64,
    sizes: Option<(u32, u32)>,
) -> bool {
    if a.object != b.object {
        return !matches!(
            (a.origin, b.origin),
            (Origin::Global, Origin::Global)
                | (
                    Origin::Local,
                    Origin::Local | Origin::Global | Origin::Argument | Origin::Escaped
                )
                | (Origin::Global | Origin::Argument | Origin::Escaped, Origin::Local)
        );
    }
    let Some(sizes) = sizes.filter(|_| a.is_exact && b.is_exact) else { return true };
    let distance = distance.wrapping_add(b.offset).wrapping_sub(a.offset);
    if a.terms == b.terms {
        return overlap(distance, sizes);
    }
    // The terms that do not cancel move one address by multiples of a power of two, even if they wrap.
    let scale_in = |address: &Address<'_>, variable: &str| {
        address.terms.iter().find(|(each, _)| *each == variable).map_or(0, |term| term.1)
    };
    let differences = a
        .terms
        .iter()
        .chain(&b.terms)
        .map(|&(variable, _)| scale_in(a, variable).wrapping_sub(scale_in(b, variable)));
    let stride = 1i64 << differences.fold(1i64 << 32, |bits, scale| bits | scale).trailing_zeros();
    overlap(distance.rem_euclid(stride), sizes)
        || overlap(distance.rem_euclid(stride) - stride, sizes)
}
