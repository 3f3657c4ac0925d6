//! How much work lies between a loop's loads and the waits for them.
//!
//! A counter's accesses finish in order, so a wait for at most N waits for all but the last N. We go round the loop
//! twice, to meet the wait of each load of the first round. Only matrix and VALU instructions move the clock.

use std::collections::VecDeque;

use ir::Outline;
use model::{Place, Waits};
use target::Target;
use target::isa::{Counter, Kind, Unit};

use super::cycles::Path;

/// A wait is idle if less work than this, in instructions' turns, or than a quarter of the iteration's, comes before it.
/// For each memory, that is about half of its least latency on CDNA.
const IDLE_TURNS: [u64; 2] = [64, 4];

#[derive(Clone, Copy)]
enum Event {
    /// `bytes` is 0 for what only takes a place in the queue, such as a store.
    Access {
        counter: Counter,
        bytes: u8,
    },
    Wait {
        counter: Counter,
        limit: usize,
        place: u32,
    },
}

#[derive(Default)]
struct Cover {
    bytes: u64,
    /// Summed over the bytes.
    cycles: u64,
    /// The least of any load, and the place of its wait.
    least: Option<(u64, u32)>,
}

/// Of loads from global memory, and of reads of LDS.
pub fn along(outline: &Outline, path: &Path<'_>, target: Target) -> [Option<Waits>; 2] {
    let (events, work) = events(outline, path, target);
    let mut queues: [VecDeque<(u64, u8)>; Counter::COUNT] = Default::default();
    let mut covers: [Cover; 2] = Default::default();
    let memory = |counter| usize::from(counter == Counter::Lds);
    for round in 0..2 {
        for &(clock, event) in &events {
            let clock = clock + round * work;
            match event {
                Event::Access { counter, bytes } => {
                    let bytes = if round == 0 { bytes } else { 0 };
                    queues[counter as usize].push_back((clock, bytes));
                    // It has a whole iteration's cover unless a wait shows otherwise.
                    covers[memory(counter)].bytes += u64::from(bytes);
                    covers[memory(counter)].cycles += u64::from(bytes) * work;
                }
                Event::Wait { counter, limit, place } => {
                    let queue = &mut queues[counter as usize];
                    let cover = &mut covers[memory(counter)];
                    let finished = queue.drain(..queue.len().saturating_sub(limit));
                    for (issued, bytes) in finished.filter(|&(_, bytes)| bytes > 0) {
                        let cycles = clock - issued;
                        cover.cycles -= u64::from(bytes) * work.saturating_sub(cycles);
                        if cover.least.is_none_or(|(least, _)| cycles < least) {
                            cover.least = Some((cycles, place));
                        }
                    }
                }
            }
        }
    }
    [0, 1].map(|memory| {
        let Cover { bytes, cycles, least } = covers[memory];
        let cover = cycles.checked_div(bytes)?;
        let idle = (IDLE_TURNS[memory] * u64::from(path.rates.issue)).min(work / 4);
        Some(Waits {
            cover: cover.try_into().unwrap_or(u32::MAX),
            cover_percent: (100 * cover).checked_div(work).unwrap_or(0) as u32,
            idle_at: least.filter(|&(cycles, _)| cycles <= idle).map(|(_, place)| Place::at(place)),
        })
    })
}

/// Each with the clock at which it happens, and the clock at the end.
fn events(outline: &Outline, path: &Path<'_>, target: Target) -> (Vec<(u64, Event)>, u64) {
    let generation = target.generation();
    let mut events = Vec::new();
    let mut clock = 0;
    for (place, step) in path.blocks.iter().flat_map(|&block| outline.steps_of(block)) {
        match (step.unit, step.opcode.kind()) {
            (Unit::Valu, kind) => clock += u64::from(path.rates.valu(kind)),
            (Unit::Matrix, _) => clock += u64::from(path.rates.matrix(step.opcode)),
            (_, Kind::Wait(form)) => {
                for (counter, limit) in form.limits(step.operand, generation) {
                    events.push((clock, Event::Wait { counter, limit, place }));
                }
            }
            (unit, kind) => {
                for &counter in Counter::raised_by(step.opcode, unit, generation) {
                    let bytes = match kind {
                        Kind::Read { count, bytes } => count * bytes,
                        _ if unit == Unit::Load && counter != Counter::Lds => step.bytes,
                        _ => 0,
                    };
                    events.push((clock, Event::Access { counter, bytes }));
                }
            }
        }
    }
    (events, clock)
}
