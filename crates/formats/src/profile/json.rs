//! The JSON of rocprofv3 and of PyTorch's profiler. Their long lists are folded as they are parsed.

use std::io::{BufReader, Read};
use std::marker::PhantomData;

use model::Result;
use rustc_hash::FxHashMap;
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Facts, Sums, check_count, fault, volume};

#[derive(Deserialize)]
struct File {
    #[serde(rename = "rocprofiler-sdk-tool", default, deserialize_with = "fold")]
    processes: Sums,
    #[serde(rename = "traceEvents", default, deserialize_with = "fold")]
    events: Events,
}

pub fn read(file: &mut dyn Read) -> Result<Sums> {
    let File { processes, events } =
        serde_json::from_reader(BufReader::new(file)).map_err(fault)?;
    let sums = if processes.nanoseconds.is_empty() { events.finish()? } else { processes };
    if sums.nanoseconds.is_empty() {
        return Err(fault(
            "it has no dispatch: give rocprofv3 `--kernel-trace`, or PyTorch's profiler the CUDA activity. \
             With rocprof v1, pass `--timestamp on` and give the CSV",
        ));
    }
    Ok(sums)
}

/// What a list is summed into.
trait Fold: Default {
    type Item: DeserializeOwned;

    fn take(&mut self, item: Self::Item) -> Result<()>;
}

fn fold<'de, D: Deserializer<'de>, F: Fold>(list: D) -> Result<F, D::Error> {
    struct Folder<F>(PhantomData<F>);

    impl<'de, F: Fold> Visitor<'de> for Folder<F> {
        type Value = F;

        fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            out.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<F, A::Error> {
            let mut sum = F::default();
            while let Some(item) = list.next_element()? {
                sum.take(item).map_err(de::Error::custom)?;
            }
            Ok(sum)
        }
    }

    list.deserialize_seq(Folder(PhantomData))
}

/// What rocprofv3 has of one process.
#[derive(Deserialize)]
struct Process {
    kernel_symbols: Vec<Symbol>,
    buffer_records: Records,
}

#[derive(Deserialize)]
struct Symbol {
    kernel_id: u64,
    kernel_name: String,
}

#[derive(Deserialize)]
struct Records {
    #[serde(default, deserialize_with = "fold")]
    kernel_dispatch: Dispatches,
}

/// Nanoseconds by kernel id and launch.
#[derive(Default)]
struct Dispatches(FxHashMap<(u64, Facts), u64>);

#[derive(Deserialize)]
struct Dispatch {
    start_timestamp: u64,
    end_timestamp: u64,
    dispatch_info: DispatchInfo,
}

#[derive(Deserialize)]
struct DispatchInfo {
    kernel_id: u64,
    group_segment_size: u32,
    workgroup_size: Dimensions,
}

#[derive(Deserialize)]
struct Dimensions {
    x: u32,
    y: u32,
    z: u32,
}

impl Fold for Dispatches {
    type Item = Dispatch;

    fn take(&mut self, dispatch: Dispatch) -> Result<()> {
        let info = dispatch.dispatch_info;
        let Dimensions { x, y, z } = info.workgroup_size;
        let facts = Facts {
            workgroup_size: Some(volume([x, y, z])),
            lds_bytes: Some(info.group_segment_size),
            ..Facts::default()
        };
        let sum = self.0.entry((info.kernel_id, facts)).or_default();
        *sum = sum.saturating_add(dispatch.end_timestamp.saturating_sub(dispatch.start_timestamp));
        check_count(self.0.len())
    }
}

impl Fold for Sums {
    type Item = Process;

    fn take(&mut self, process: Process) -> Result<()> {
        let symbols = process.kernel_symbols.iter();
        let kernels: FxHashMap<_, _> =
            symbols.map(|it| (it.kernel_id, self.kernel(&it.kernel_name))).collect();
        for ((id, facts), nanoseconds) in process.buffer_records.kernel_dispatch.0 {
            let unknown = || model::Error::bad_input(format!("kernel {id} has no symbol"));
            self.add(*kernels.get(&id).ok_or_else(unknown)?, facts, nanoseconds)?;
        }
        Ok(())
    }
}

/// An event of PyTorch's. Those that are not ours may have values of any type.
#[derive(Deserialize)]
struct Event {
    #[serde(default)]
    cat: String,
    #[serde(default)]
    name: String,
    /// Microseconds.
    #[serde(default)]
    dur: Value,
    args: Option<Arguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    /// It is the same in a kernel's event and in that of the call that launched it.
    correlation: Value,
    block: Value,
    #[serde(rename = "shared memory")]
    shared_memory: Value,
}

/// Only the host's call has the dynamic LDS, and it may come before or after its kernel. Each waits here for the other.
#[derive(Default)]
struct Events {
    sums: Sums,
    calls: FxHashMap<u64, Facts>,
    kernels: FxHashMap<u64, (usize, Facts, u64)>,
    /// Of any kind. Correlations count up.
    first_call: Option<u64>,
}

impl Fold for Events {
    type Item = Event;

    fn take(&mut self, event: Event) -> Result<()> {
        let arguments = event.args.unwrap_or_default();
        let id = arguments.correlation.as_u64();
        let workgroup_size = <[u32; 3]>::deserialize(&arguments.block).ok().map(volume);
        let mut facts =
            Facts { workgroup_size: workgroup_size.filter(|&it| it > 0), ..Facts::default() };

        let is_kernel = event.cat.eq_ignore_ascii_case("kernel");
        if let Some(id) = id.filter(|_| event.name.starts_with("hip") && !is_kernel) {
            self.first_call = Some(id.min(self.first_call.unwrap_or(id)));
        }
        if is_kernel {
            let kernel = self.sums.kernel(&event.name);
            let untimed = || model::Error::bad_input("a kernel's event has no duration");
            let time = (event.dur.as_f64().ok_or_else(untimed)? * 1e3).round() as u64;
            let Some(id) = id else { return self.sums.add(kernel, facts, time) };
            if let Some(call) = self.calls.remove(&id) {
                self.sums.add(kernel, call, time)?;
            } else if let Some((kernel, facts, time)) =
                self.kernels.insert(id, (kernel, facts, time))
            {
                // The kernels of a graph share one call, which says nothing of them.
                self.sums.add(kernel, facts, time)?;
            }
        } else if let Some(id) = id.filter(|_| facts.workgroup_size.is_some()) {
            facts.dynamic_lds_bytes = u32::deserialize(&arguments.shared_memory).ok();
            match self.kernels.remove(&id) {
                Some((kernel, _, time)) => self.sums.add(kernel, facts, time)?,
                None => _ = self.calls.insert(id, facts),
            }
        }
        Ok(())
    }
}

impl Events {
    /// A kernel that was queued before the trace began has no call. Its time joins that of its longest known launch.
    fn finish(mut self) -> Result<Sums> {
        let mut longest = FxHashMap::default();
        for (&(kernel, facts), &time) in &self.sums.nanoseconds {
            if facts.workgroup_size.is_some() {
                let known = longest.entry(kernel).or_insert((time, facts));
                *known = (time, facts).max(*known);
            }
        }
        for (id, (kernel, facts, time)) in self.kernels {
            let is_early = facts.workgroup_size.is_none() && Some(id) < self.first_call;
            let known = longest.get(&kernel).filter(|_| is_early);
            self.sums.add(kernel, known.map_or(facts, |&(_, known)| known), time)?;
        }
        Ok(self.sums)
    }
}
