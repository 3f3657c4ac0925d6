//! The values that parts of registers hold, and which of them joining has made equal.
//!
//! A part with several definitions has a new value at the start of each block. If it can share a register with
//! another part at the end of every predecessor, that value is from then on the other's.

pub type Value = u32;
pub const UNDEFINED: Value = 0;

/// No block starts at this slot.
const COMPUTED: u32 = 0;

/// A union-find whose latest changes can be taken back.
pub struct Values {
    parents: Vec<Value>,
    /// The slot at which paths meet to make each value.
    origins: Vec<u32>,
    undo: Vec<(Value, Value)>,
}

impl Values {
    pub fn new() -> Self {
        Self { parents: vec![UNDEFINED], origins: vec![COMPUTED], undo: Vec::new() }
    }

    /// What `computed` will return.
    pub fn upcoming(&self) -> Value {
        self.parents.len() as Value
    }

    pub fn computed(&mut self) -> Value {
        self.incoming(COMPUTED)
    }

    /// Whatever arrives at the block that starts at `slot`.
    pub fn incoming(&mut self, slot: u32) -> Value {
        let value = self.upcoming();
        self.parents.push(value);
        self.origins.push(slot);
        value
    }

    fn set_parent(&mut self, value: Value, parent: Value) {
        self.undo.push((value, std::mem::replace(&mut self.parents[value as usize], parent)));
    }

    pub fn find(&mut self, mut value: Value) -> Value {
        loop {
            let parent = self.parents[value as usize];
            let grandparent = self.parents[parent as usize];
            if parent == grandparent {
                return parent;
            }
            self.set_parent(value, grandparent);
            value = grandparent;
        }
    }

    /// Whether two values that are both live from `slot` on are equal, or can be made so.
    pub fn reconcile(&mut self, first: Value, second: Value, slot: u32) -> bool {
        let (first, second) = (self.find(first), self.find(second));
        let mut orders = [(first, second), (second, first)].into_iter();
        first == second
            || (orders.find(|&(value, _)| self.origins[value as usize] == slot))
                .map(|(incoming, other)| self.set_parent(incoming, other))
                .is_some()
    }

    /// Keeps what was reconciled.
    pub fn commit(&mut self) {
        self.undo.clear();
    }

    /// Takes back all that was reconciled since the last `commit`.
    pub fn roll_back(&mut self) {
        for (value, parent) in self.undo.drain(..).rev() {
            self.parents[value as usize] = parent;
        }
    }
}
