//! Latencies and issue resources, as LLVM's scheduling models state them.

use std::sync::OnceLock;

use super::{Bank, Opcode, columns, list, number, rows, split};
use crate::processor::{PROCESSORS, Processor};

/// A row for each model: `buffer-size-of-each-resource processor...`.
const MODELS: &str = include_str!("tables/models.txt");
/// Rows with a column for each model: `micro-ops;latency-of-each-def;resource:cycles,...;use:advance,...`.
/// The first three are for copies: scalar, vector, and wide vector.
const TIMINGS: &str = include_str!("tables/timings.txt");

#[derive(Debug, Default)]
pub struct Timing {
    pub micro_ops: u32,
    /// Cycles until each definition is ready, in operand order, and the longest of those.
    pub latencies: Vec<u32>,
    pub latency: u32,
    /// Resources, and the cycles for which each is held. `cycles` has the same by resource.
    pub resources: Vec<(usize, u32)>,
    pub cycles: [u8; Self::MOST_RESOURCES],
    /// It waits for its operands before it issues, and so can stall the schedule.
    pub can_stall: bool,
    /// The resource that it holds to the exclusion of others, and for how long: the matrix unit.
    pub blocks: Option<(usize, u32)>,
    /// Cycles by which the nth register read is later than issue.
    pub read_advances: Vec<(usize, i32)>,
}

impl Timing {
    pub const MOST_RESOURCES: usize = 12;

    /// `blocking` says of each resource whether an instruction cannot issue until it is free.
    fn decode(text: &'static str, blocking: &[bool]) -> Self {
        let [micro_ops, latencies, used, advances] = columns(text, ';');
        let pairs = |column| list(column).map(|pair| columns(pair, ':'));
        let (mut resources, mut cycles) = (Vec::new(), [0; _]);
        for [id, held] in pairs(used) {
            let (resource, held) = (number::<usize>(id) - 1, number::<u8>(held));
            resources.push((resource, held.into()));
            cycles[resource] = held;
        }
        let latencies = Vec::from_iter(list(latencies).map(number));
        Self {
            micro_ops: number(micro_ops),
            latency: latencies.iter().copied().max().unwrap_or(0),
            latencies,
            cycles,
            can_stall: resources.iter().any(|&(resource, _)| !blocking[resource]),
            blocks: resources.iter().copied().find(|&(resource, _)| blocking[resource]),
            resources,
            read_advances: pairs(advances)
                .map(|[index, cycles]| (number(index), number(cycles)))
                .collect(),
        }
    }
}

#[derive(Debug)]
pub struct SchedModel {
    timings: Vec<Option<Timing>>,
}

impl SchedModel {
    fn decode(column: usize) -> Self {
        let [buffers] = columns(rows(MODELS).nth(column).unwrap_or_default(), ' ');
        let blocking = Vec::from_iter(list(buffers).map(|size| size == "0"));
        let timing = |row| {
            let text = split(row, b' ').nth(column).filter(|text| *text != "-")?;
            Some(Timing::decode(text, &blocking))
        };
        Self { timings: rows(TIMINGS).map(timing).collect() }
    }

    /// A processor that is newer than the tables takes the model of its family, or else of the latest one before it.
    pub fn of(processor: &Processor) -> &'static Self {
        static DECODED: OnceLock<Vec<OnceLock<SchedModel>>> = OnceLock::new();
        let listed = |each: &Processor| {
            rows(MODELS).position(|row| split(row, b' ').any(|name| name == each.name))
        };
        let column = listed(processor).unwrap_or_else(|| {
            let earlier = PROCESSORS.iter().filter(|each| each.family <= processor.family);
            let models = earlier.filter_map(|each| Some((each.family, listed(each)?)));
            models.max_by_key(|&(family, _)| family).map_or(0, |(_, column)| column)
        });
        let all = DECODED.get_or_init(|| rows(MODELS).map(|_| OnceLock::new()).collect());
        all[column].get_or_init(|| Self::decode(column))
    }

    /// None for the pseudo-instructions that the model leaves out.
    pub fn timing(&self, opcode: Opcode) -> Option<&Timing> {
        self.timings.get(opcode.timing_row())?.as_ref()
    }

    /// A copy's timing depends on the register that it writes.
    pub fn copy_timing(&self, bank: Bank, dwords: u32) -> Option<&Timing> {
        self.timings[if bank == Bank::Sgpr { 0 } else { 1 + usize::from(dwords > 1) }].as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_timing_lists_a_resource_twice() {
        for model in (0..rows(MODELS).count()).map(SchedModel::decode) {
            for timing in model.timings.iter().flatten() {
                let listed: u32 = timing.resources.iter().map(|used| used.1).sum();
                assert_eq!(timing.cycles.iter().copied().map(u32::from).sum::<u32>(), listed);
            }
        }
    }

    #[test]
    fn a_global_load_is_slower_in_cycles_on_rdna() {
        let load = Opcode::named("GLOBAL_LOAD_DWORD").unwrap();
        let latency = |name| {
            SchedModel::of(Processor::named(name).unwrap()).timing(load).unwrap().latencies[0]
        };
        assert_eq!(["gfx942", "gfx1100", "gfx1170"].map(latency), [80, 320, 320]);
    }

    #[test]
    fn a_processor_that_the_tables_lack_takes_its_familys_model() {
        let model = |name| SchedModel::of(Processor::named(name).unwrap());
        for (new, listed) in
            [("gfx11-7-generic", "gfx1100"), ("gfx12-5-generic", "gfx1250"), ("gfx1310", "gfx1250")]
        {
            assert!(std::ptr::eq(model(new), model(listed)), "{new}");
        }
    }
}
