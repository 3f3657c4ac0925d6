//! rocprofv3's database. Its tables' names end in the id of the process, and a merged one has a set for each.

use std::io::Read;

use model::{Allowance, Result};
use rustc_hash::FxHashMap;

use super::{Facts, Sums, fault, volume};
use crate::sqlite::{Database, bytes, damaged};

const DISPATCH: [&str; 7] = [
    "kernel_id",
    "start",
    "end",
    "group_segment_size",
    "workgroup_size_x",
    "workgroup_size_y",
    "workgroup_size_z",
];

pub fn read(file: &mut dyn Read, allowance: &Allowance) -> Result<Sums> {
    let database = Database::open(file, &[], allowance)?;
    let tables = database.tables()?;
    let has = |name: &str| tables.binary_search_by_key(&name, String::as_str).is_ok();
    let mut sums = Sums::default();
    let mut is_rocpd = false;
    for table in &tables {
        let Some(process) = table.strip_prefix("rocpd_kernel_dispatch") else { continue };
        let symbols = format!("rocpd_info_kernel_symbol{process}");
        if !has(&symbols) {
            return Err(damaged(format!("it has no table {symbols}")));
        }
        add_process(&database, table, &symbols, &mut sums)?;
        is_rocpd = true;
    }
    if is_rocpd {
        Ok(sums)
    } else if ["A", "KERN", "OPS"].into_iter().any(has) {
        Err(fault("it is rocprof v1's database; run `rocprof --timestamp on`, and give its CSV"))
    } else if has("compute_dispatch") {
        Err(fault("it is rocprof-compute's analysis; give the workload's pmc_perf.csv"))
    } else {
        Err(fault("it is an SQLite database with no table of rocprofv3's dispatches"))
    }
}

fn add_process(
    database: &Database<'_>,
    dispatches: &str,
    symbols: &str,
    sums: &mut Sums,
) -> Result<()> {
    let mut kernels: FxHashMap<i64, usize> = FxHashMap::default();
    database.scan(symbols, &["id", "kernel_name"], &mut |row| {
        let kernel = sums.kernel(&String::from_utf8_lossy(bytes(row, 1)));
        kernels.insert(row.get(0).map_err(damaged)?, kernel);
        Ok(())
    })?;
    database.scan(dispatches, &DISPATCH, &mut |row| {
        let values: (i64, u64, u64, Option<u32>, u32, u32, u32) =
            row.try_into().map_err(damaged)?;
        let (id, start, end, lds_bytes, x, y, z) = values;
        let kernel = kernels.get(&id).ok_or_else(|| fault(format!("kernel {id} has no symbol")))?;
        let facts =
            Facts { workgroup_size: Some(volume([x, y, z])), lds_bytes, ..Facts::default() };
        sums.add(*kernel, facts, end.saturating_sub(start))
    })
}
