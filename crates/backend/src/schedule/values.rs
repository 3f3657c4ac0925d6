//! A region's 32-bit values, each with the node that makes it and those that read it. Pressure under any order of
//! the nodes follows from these alone.

use std::ops::Range;

use smallvec::SmallVec;
use target::isa::Bank;

use super::region::Region;
use super::region_pressure::RegPressure;

struct Value {
    bank: Bank,
    is_live_out: bool,
    readers: SmallVec<[u32; 4]>,
}

pub struct Values {
    values: Vec<Value>,
    made: Vec<Range<u32>>,
    read: Vec<SmallVec<[u32; 4]>>,
    /// Everything that is live at the end of the region.
    at_end: RegPressure,
}

impl Values {
    /// Node `i` is the `i`th unit of the region's current order.
    pub fn new(region: &Region<'_>) -> Self {
        let is_virtual =
            |each: &&super::region::Ref| region.locals[each.reg as usize].vreg.is_some();
        // The value that each dword of each register holds, at the node that the walk has reached.
        let mut holders: rustc_hash::FxHashMap<(u32, u32), u32> = rustc_hash::FxHashMap::default();
        let mut this = Self {
            values: Vec::new(),
            made: Vec::new(),
            read: Vec::new(),
            at_end: region.pressure_at_end,
        };
        let create = |values: &mut Vec<Value>, reg: u32| {
            values.push(Value {
                bank: region.locals[reg as usize].bank,
                is_live_out: false,
                readers: SmallVec::new(),
            });
            values.len() as u32 - 1
        };
        for (node, &unit) in (0..).zip(&region.order) {
            let mut read = SmallVec::new();
            for each in region.refs(unit).iter().filter(is_virtual).filter(|each| !each.is_def) {
                for dword in each.live.dword_indices() {
                    let value = *holders
                        .entry((each.reg, dword))
                        .or_insert_with(|| create(&mut this.values, each.reg));
                    if this.values[value as usize].readers.last() != Some(&node) {
                        this.values[value as usize].readers.push(node);
                        read.push(value);
                    }
                }
            }
            let first = this.values.len() as u32;
            for each in region.refs(unit).iter().filter(is_virtual).filter(|each| each.is_def) {
                each.live.dword_indices().for_each(|dword| {
                    _ = holders.insert((each.reg, dword), create(&mut this.values, each.reg))
                });
            }
            this.made.push(first..this.values.len() as u32);
            this.read.push(read);
        }
        for (reg, local) in (0..).zip(&region.locals) {
            for value in
                local.live_out.dword_indices().filter_map(|dword| holders.get(&(reg, dword)))
            {
                this.values[*value as usize].is_live_out = true;
            }
        }
        this
    }

    pub fn all(&self) -> Range<u32> {
        0..self.values.len() as u32
    }

    pub fn bank(&self, value: u32) -> Bank {
        self.values[value as usize].bank
    }

    pub fn is_live_out(&self, value: u32) -> bool {
        self.values[value as usize].is_live_out
    }

    pub fn readers(&self, value: u32) -> &[u32] {
        &self.values[value as usize].readers
    }

    pub fn made_by(&self, node: u32) -> Range<u32> {
        self.made[node as usize].clone()
    }

    pub fn read_by(&self, node: u32) -> &[u32] {
        &self.read[node as usize]
    }

    /// The peak under an order, and the vector pressure summed over its nodes.
    pub fn measure(&self, order: &[u32]) -> (RegPressure, u64) {
        let mut is_live: Vec<bool> = self.values.iter().map(|value| value.is_live_out).collect();
        let (mut counts, mut area) = (self.at_end.dwords, 0);
        // AV registers count with the VGPRs at each point, and not by a peak of their own.
        let merged = |[sgpr, vgpr, agpr, av]: [u32; 4]| [sgpr, vgpr + av, agpr, 0];
        let mut peak = RegPressure::default();
        peak.dwords = merged(counts);
        for &node in order.iter().rev() {
            for (value, becomes_live) in self
                .made_by(node)
                .map(|value| (value, false))
                .chain(self.read_by(node).iter().map(|&value| (value, true)))
            {
                let count = &mut counts[self.bank(value) as usize];
                *count = *count + u32::from(becomes_live)
                    - u32::from(std::mem::replace(&mut is_live[value as usize], becomes_live));
            }
            let now = merged(counts);
            peak.dwords = std::array::from_fn(|bank| peak.dwords[bank].max(now[bank]));
            area += u64::from(now[1] + now[2]);
        }
        (peak, area)
    }
}
