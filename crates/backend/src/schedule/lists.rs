//! Many short lists in one allocation, each in the order in which its items came.

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct List {
    first: u32,
    last: u32,
}

impl List {
    pub const EMPTY: Self = Self { first: END, last: END };
}

pub struct Lists<T> {
    /// Each item, and the next of its list.
    items: Vec<(T, u32)>,
}

impl<T> Lists<T> {
    pub fn with_capacity(items: usize) -> Self {
        Self { items: Vec::with_capacity(items) }
    }

    #[inline(always)]
    pub fn push(&mut self, list: &mut List, item: T) {
        self.items.push((item, END));
        self.link(list, self.items.len() as u32 - 1);
    }

    #[inline(always)]
    fn link(&mut self, list: &mut List, at: u32) {
        *self.items.get_mut(list.last as usize).map_or(&mut list.first, |last| &mut last.1) = at;
        list.last = at;
    }

    #[inline(always)]
    pub fn iter(&self, list: List) -> impl Iterator<Item = &T> {
        let mut next = list.first;
        std::iter::from_fn(move || {
            let (item, after) = self.items.get(next as usize)?;
            next = *after;
            Some(item)
        })
    }

    #[inline(always)]
    pub fn retain(&mut self, list: &mut List, mut keep: impl FnMut(&mut T) -> bool) {
        let mut next = std::mem::replace(list, List::EMPTY).first;
        while let Some((item, after)) = self.items.get_mut(next as usize) {
            let at = std::mem::replace(&mut next, std::mem::replace(after, END));
            if keep(item) {
                self.link(list, at);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_order_through_removals() {
        let (mut lists, mut both) = (Lists::with_capacity(0), [List::EMPTY; 2]);
        (0..10).for_each(|item| lists.push(&mut both[item % 2], item));
        lists.retain(&mut both[0], |item| [2, 6].contains(item));
        lists.retain(&mut both[1], |_| false);
        (10..12).for_each(|item| lists.push(&mut both[item % 2], item));
        let items = both.map(|list| Vec::from_iter(lists.iter(list).copied()));
        assert_eq!(items, [vec![2, 6, 10], vec![11]]);
    }
}
