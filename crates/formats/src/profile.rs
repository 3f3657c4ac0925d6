//! rocprofv3's kernel trace in CSV. Columns are found by name, as releases add and rename them.

use std::cmp::Reverse;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use model::{Error, Profile, ProfiledLaunch, Result};
use rustc_hash::FxHashMap;

/// Distinct launches. A trace may have any number of dispatches.
const MAX_LAUNCHES: usize = 100_000;

struct Columns {
    name: usize,
    times: [usize; 2],
    /// The three dimensions, or their product.
    size: Vec<usize>,
    lds: [Option<usize>; 2],
}

pub fn read_profile(file: impl Read) -> Result<Profile> {
    let fault = |what: &dyn std::fmt::Display| {
        Error::bad_input(format!("cannot read the kernel trace: {what}"))
    };
    let file = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let mut table = csv::ReaderBuilder::new().trim(csv::Trim::All).flexible(true).from_reader(file);
    if table.byte_headers().is_ok_and(|header| header.as_slice().starts_with(b"SQLite format 3")) {
        let advice = "this is a rocpd database: run `rocpd convert -i FILE --output-format csv`, and give the kernel trace that it writes";
        return Err(Error::bad_input(advice));
    }
    let header = table.headers().map_err(|error| fault(&error))?;
    let columns = Columns::find(header)?;
    let width = header.len();

    let mut kernels: FxHashMap<String, FxHashMap<[Option<u32>; 3], u64>> = FxHashMap::default();
    let mut row = csv::StringRecord::new();
    let mut launches = 0;
    while table.read_record(&mut row).map_err(|error| fault(&error))? {
        let line = row.position().map_or(0, csv::Position::line);
        if row.iter().all(str::is_empty) {
            continue;
        } else if row.len() != width {
            return Err(fault(&format!(
                "line {line} has {} fields, and the header {width}",
                row.len()
            )));
        }
        let (launch, time) = columns.read(&row).ok_or_else(|| {
            fault(&format!("line {line} has a time or a size that is no number in range"))
        })?;
        let name = &row[columns.name];
        if !kernels.contains_key(name) {
            kernels.insert(name.to_owned(), FxHashMap::default());
        }
        let times = kernels.get_mut(name).expect("it was just added");
        launches += usize::from(!times.contains_key(&launch));
        if launches > MAX_LAUNCHES {
            return Err(Error::too_large(format!(
                "a kernel trace may have {MAX_LAUNCHES} distinct launches at most"
            )));
        }
        let sum = times.entry(launch).or_default();
        *sum = sum.saturating_add(time);
    }
    let mut launches = Vec::from_iter(kernels.into_iter().flat_map(|(kernel, times)| {
        times.into_iter().map(move |([workgroup_size, lds_bytes, lds_block_bytes], nanoseconds)| {
            ProfiledLaunch {
                kernel: kernel.clone(),
                workgroup_size,
                lds_bytes,
                lds_block_bytes,
                nanoseconds,
            }
        })
    }));
    launches.sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    if launches.is_empty() { Err(fault(&"it has no dispatch")) } else { Ok(Profile { launches }) }
}

/// The longest running first.
fn order(it: &ProfiledLaunch) -> impl Ord {
    (Reverse(it.nanoseconds), &it.kernel, it.workgroup_size, it.lds_bytes, it.lds_block_bytes)
}

impl Columns {
    fn find(header: &csv::StringRecord) -> Result<Self> {
        let column = |name: &str| header.iter().position(|title| title.eq_ignore_ascii_case(name));
        let needed = |name: &str| {
            let advice = "give the file that `rocprofv3 --kernel-trace --output-format csv` writes";
            column(name).ok_or_else(|| {
                Error::bad_input(format!(
                    "this is no kernel trace, as it has no column {name}: {advice}"
                ))
            })
        };
        let dimensions: Option<Vec<usize>> =
            ["X", "Y", "Z"].iter().map(|axis| column(&format!("Workgroup_Size_{axis}"))).collect();
        Ok(Self {
            name: needed("Kernel_Name")?,
            times: [needed("Start_Timestamp")?, needed("End_Timestamp")?],
            size: dimensions.unwrap_or_else(|| column("Workgroup_Size").into_iter().collect()),
            lds: ["Group_Segment_Size", "LDS_Block_Size"].map(column),
        })
    }

    /// A dispatch's size and LDS, and how long it ran.
    fn read(&self, row: &csv::StringRecord) -> Option<([Option<u32>; 3], u64)> {
        let [start, end] = self.times.map(|at| row[at].parse::<u64>().ok());
        let size =
            self.size.iter().try_fold(1u32, |size, &at| size.checked_mul(row[at].parse().ok()?))?;
        let [lds, block] = self.lds.map(|at| at.map(|at| row[at].parse()).transpose().ok());
        Some(([self.size.first().map(|_| size), lds?, block?], end?.saturating_sub(start?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "\"Kind\",\"Kernel_Name\",\"Start_Timestamp\",\"End_Timestamp\",\"Group_Segment_Size\",\"Workgroup_Size_X\",\"Workgroup_Size_Y\",\"Workgroup_Size_Z\"\n\
        \"KERNEL_DISPATCH\",\"void blur<3, 4>(float*, int)\",100,130,2048,16,16,1\n\
        \"KERNEL_DISPATCH\",\"fir\",200,290,0,64,1,1\n\
        \"KERNEL_DISPATCH\",\"void blur<3, 4>(float*, int)\",300,320,2048,32,8,1\n";

    fn summary(file: &[u8]) -> Vec<String> {
        let show = |it: ProfiledLaunch| {
            format!(
                "{} {:?} {:?} {:?} {}",
                it.kernel, it.workgroup_size, it.lds_bytes, it.lds_block_bytes, it.nanoseconds
            )
        };
        read_profile(file).unwrap().launches.into_iter().map(show).collect()
    }

    #[test]
    fn dispatches_are_summed_however_the_file_was_saved() {
        let expected = [
            "fir Some(64) Some(0) None 90",
            "void blur<3, 4>(float*, int) Some(256) Some(2048) None 50",
        ];
        let windows = format!("\u{feff}{}  \r\n", TRACE.replace('\n', " \r\n"));
        let wide = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
        for file in [TRACE.as_bytes(), windows.as_bytes(), &wide] {
            assert_eq!(summary(file), expected);
        }
        let other = b"Kernel_Name,LDS_Block_Size,Workgroup_Size,Start_Timestamp,End_Timestamp\nfir.kd,512,128,5,9\n";
        assert_eq!(summary(other), ["fir.kd Some(128) None Some(512) 4"]);
    }

    #[test]
    fn what_is_no_whole_trace_is_refused_by_its_cause() {
        for (file, cause) in [
            ("SQLite format 3\0\x10\0", "rocpd convert"),
            ("Name,Calls,TotalDurationNs\nfir,1,2\n", "no column Kernel_Name"),
            (&TRACE[..TRACE.len() - 6], "line 4 has 6 fields"),
            (&TRACE.replace(",200,", ",soon,"), "line 3"),
            (TRACE.lines().next().unwrap(), "no dispatch"),
        ] {
            let message = read_profile(file.as_bytes()).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
