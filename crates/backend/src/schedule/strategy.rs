//! The strategies that `amdgpu-sched-strategy` names: the order in which each weighs a candidate's merits.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are LLVM's names")]
pub enum Strategy {
    MaxOccupancy,
    MaxIlp,
    MaxMemoryClause,
}

/// A load counts as long beside an instruction that it outlasts this many times.
const LONG_LOAD_FACTOR: u32 = 10;

/// Less is better in each field but the last two.
#[derive(Clone, Copy)]
pub struct Merits {
    /// From the top: 2 bits of bias, and 31 each for the overshoots of the excess and critical thresholds.
    pub urgency: u64,
    pub stall: u32,
    /// It is not of the cluster that was just begun.
    pub is_apart: bool,
    pub weak_edges: u32,
    pub resources: u64,
    pub latency: u64,
    pub order: u32,
    pub cycles: u32,
    pub is_load: bool,
}

/// What the choice rests on beside the candidates.
#[derive(Clone, Copy)]
pub struct Situation {
    pub is_top: bool,
    /// In a loop whose iterations could overlap, latency comes before all but pressure.
    pub latency_first: bool,
    pub reduce_latency: bool,
}

impl Strategy {
    #[inline(always)]
    pub fn prefers(self, new: &Merits, old: &Merits, now: Situation) -> bool {
        let latency_if = |is_wanted: bool, of: &Merits| if is_wanted { of.latency } else { 0 };
        let first = |of: &Merits| latency_if(now.latency_first, of);
        let last = |of: &Merits| (of.resources, latency_if(now.reduce_latency, of), of.order);
        match self {
            Self::MaxOccupancy => {
                let rank =
                    |of: &Merits| (first(of), of.stall, of.is_apart, of.weak_edges, last(of));
                (new.urgency, rank(new)) < (old.urgency, rank(old))
            }
            Self::MaxIlp => {
                let rank = |of: &Merits| {
                    let (bias, excess) = (of.urgency >> 62, of.urgency << 2 >> 33);
                    let speed = (of.stall, of.resources, of.latency, of.weak_edges);
                    (excess, bias, speed, of.is_apart, of.urgency, of.order)
                };
                rank(new) < rank(old)
            }
            Self::MaxMemoryClause => {
                let is_long = |of: &Merits, other: &Merits| {
                    of.is_load && of.cycles > LONG_LOAD_FACTOR * other.cycles
                };
                let rank = |of: &Merits, other: &Merits| {
                    let can_wait = if now.is_top { is_long(other, of) } else { is_long(of, other) };
                    (first(of), can_wait, of.stall, of.weak_edges, last(of))
                };
                (new.urgency, new.is_apart, rank(new, old))
                    < (old.urgency, old.is_apart, rank(old, new))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Strategy::{MaxIlp, MaxMemoryClause, MaxOccupancy};
    use super::*;

    #[test]
    fn each_strategy_has_its_own_priorities() {
        let plain = Merits {
            urgency: 0,
            stall: 0,
            is_apart: true,
            weak_edges: 0,
            resources: 0,
            latency: 5,
            order: 0,
            cycles: 1,
            is_load: false,
        };
        let top = Situation { is_top: true, latency_first: false, reduce_latency: false };
        let cases = [
            (Merits { urgency: 1, latency: 0, ..plain }, MaxIlp),
            (Merits { stall: 1, is_apart: false, ..plain }, MaxMemoryClause),
            (Merits { stall: 1, cycles: 80, is_load: true, ..plain }, MaxMemoryClause),
        ];
        for (index, (new, taker)) in cases.into_iter().enumerate() {
            for strategy in [MaxOccupancy, MaxIlp, MaxMemoryClause] {
                assert_eq!(
                    strategy.prefers(&new, &plain, top),
                    strategy == taker,
                    "{index} {strategy:?}"
                );
            }
        }
    }
}
