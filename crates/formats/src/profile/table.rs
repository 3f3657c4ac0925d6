//! The CSV of rocprofv3, rocprof-compute and the older rocprofs, as they wrote it or as a spreadsheet saved it.
//!
//! Columns are found by name, as releases add and rename them.

use std::io::Read;

use csv::StringRecord;
use model::text::count;
use model::{Error, Result};

use super::{Facts, Sums, fault, read_head, volume};

const NAME: [&str; 2] = ["Kernel_Name", "KernelName"];

struct Columns {
    name: usize,
    start: usize,
    end: usize,
    /// The three dimensions, or their product.
    size: Vec<usize>,
    lds: Option<usize>,
    lds_block: Option<usize>,
    rounded_lds: Option<usize>,
}

pub fn read(file: &mut dyn Read) -> Result<Sums> {
    let head = read_head(file)?;
    let (delimiter, titles, header) = find_header(&head)?;
    let columns = Columns::find(&header)?;
    let mut table = reader(head.as_slice().chain(file), delimiter);
    let mut row = StringRecord::new();
    for _ in 0..titles {
        table.read_record(&mut row).map_err(fault)?;
    }

    let mut sums = Sums::default();
    let mut total: u64 = 0;
    while table.read_record(&mut row).map_err(fault)? {
        // Files that were joined end to end repeat the header.
        if row == header || row.iter().all(str::is_empty) {
            continue;
        }
        let dispatch = match row.len() {
            width if width == header.len() => columns.read(&row),
            width => Err(format!("{}, and the header {}", count(width, "field"), header.len())),
        };
        if is_total(&row, columns.name, dispatch.as_ref().ok(), total) {
            continue;
        }
        let number = row.position().map_or(0, csv::Position::record) + 1;
        let (facts, time) = dispatch.map_err(|what| fault(format!("row {number} has {what}")))?;
        let kernel = sums.kernel(&row[columns.name]);
        sums.add(kernel, facts, time)?;
        total = total.saturating_add(time);
    }
    Ok(sums)
}

fn reader<R: Read>(file: R, delimiter: u8) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).trim(csv::Trim::All).flexible(true);
    builder.from_reader(file)
}

fn position(row: &StringRecord, titles: &[&str]) -> Option<usize> {
    row.iter().position(|cell| titles.iter().any(|title| cell.eq_ignore_ascii_case(title)))
}

/// The delimiter, how many rows stand above the header, and the header.
fn find_header(head: &[u8]) -> Result<(u8, usize, StringRecord)> {
    const MOST_TITLES: usize = 100;
    for delimiter in *b",;\t" {
        let rows = reader(head, delimiter).into_records().take(MOST_TITLES).map_while(Result::ok);
        for (index, row) in rows.enumerate() {
            if position(&row, &NAME).is_some() {
                return Ok((delimiter, index, row));
            } else if position(&row, &["TotalDurationNs"]).is_some() {
                return Err(fault(
                    "it has a profiler's statistics; give the trace that they sum up",
                ));
            }
        }
    }
    Err(missing(NAME[0], "give what `rocprofv3 --kernel-trace` or PyTorch's profiler writes"))
}

fn missing(column: &str, advice: &str) -> Error {
    Error::bad_input(format!("this is no kernel trace, as it has no column {column}: {advice}"))
}

/// Whether a spreadsheet's user added the row. A kernel may well be called `sum`, and then its row is like any other.
fn is_total(row: &StringRecord, name: usize, dispatch: Option<&(Facts, u64)>, total: u64) -> bool {
    const LABELS: [&str; 5] = ["total", "totals", "grand total", "subtotal", "sum"];
    let is_label =
        |cell: &str| LABELS.iter().any(|it| cell.trim_end_matches(':').eq_ignore_ascii_case(it));
    let blanks = || row.iter().filter(|cell| cell.is_empty()).count();
    match (row.iter().position(is_label), dispatch) {
        (None, _) => row.get(name) == Some("") && blanks() > 1,
        (Some(at), Some((facts, time))) if at == name => {
            let is_sum = *time == total || facts.workgroup_size > Some(1024);
            is_sum || blanks() > 0 || !LABELS.contains(&&row[name])
        }
        (Some(_), _) => true,
    }
}

impl Columns {
    fn find(header: &StringRecord) -> Result<Self> {
        let column = |titles: &[&str]| position(header, titles);
        let needed = |titles: &[&str]| {
            let advice = "give rocprof `--timestamp on`, or take rocprof-compute's pmc_perf.csv";
            column(titles).ok_or_else(|| missing(&titles.join(" or "), advice))
        };
        let dimensions: Option<Vec<usize>> = ["X", "Y", "Z"]
            .iter()
            .map(|axis| column(&[&format!("Workgroup_Size_{axis}")]))
            .collect();
        Ok(Self {
            name: needed(&NAME)?,
            start: needed(&["Start_Timestamp", "BeginNs"])?,
            end: needed(&["End_Timestamp", "EndNs"])?,
            size: dimensions.unwrap_or_else(|| Vec::from_iter(column(&["Workgroup_Size", "wgr"]))),
            lds: column(&["Group_Segment_Size"]),
            lds_block: column(&["LDS_Block_Size"]),
            rounded_lds: column(&["LDS_Per_Workgroup", "lds"]),
        })
    }

    /// A dispatch's launch and how long it ran, or what the row has in their place.
    fn read(&self, row: &StringRecord) -> Result<(Facts, u64), String> {
        let mut dimensions = [1; 3];
        for (dimension, &at) in dimensions.iter_mut().zip(&self.size) {
            *dimension = size(&row[at])?;
        }
        let bytes = |column: Option<usize>| column.map(|at| size(&row[at])).transpose();
        let facts = Facts {
            workgroup_size: self.size.first().map(|_| volume(dimensions)),
            lds_bytes: bytes(self.lds)?,
            lds_block_bytes: bytes(self.lds_block)?,
            rounded_lds_bytes: bytes(self.rounded_lds)?,
            ..Facts::default()
        };
        Ok((facts, time(&row[self.end])?.saturating_sub(time(&row[self.start])?)))
    }
}

fn size(cell: &str) -> Result<u32, String> {
    let digits = cell.strip_suffix(".0").unwrap_or(cell);
    digits.parse().map_err(|_| format!("the size '{cell:.40}', which is no whole number in range"))
}

/// rocprof-compute writes the mean of several runs, with a fraction or an exponent.
fn time(cell: &str) -> Result<u64, String> {
    const ENOUGH_DIGITS: usize = 12;
    if let Ok(time) = cell.parse() {
        return Ok(time);
    }
    let number = cell.replace(',', ".").parse::<f64>().ok().filter(|it| (0.0..2e19).contains(it));
    let number =
        number.ok_or_else(|| format!("the time '{cell:.40}', which is no plain number"))?;
    match cell.find(['e', 'E']) {
        Some(length) if length <= ENOUGH_DIGITS => Err(format!(
            "the time '{cell}', whose last digits a spreadsheet has dropped; give the profiler's own file"
        )),
        _ => Ok(number as u64),
    }
}
