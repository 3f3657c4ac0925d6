//! Kernel traces. Each is summed as it is read, so that it takes room for its distinct launches alone.

mod json;
mod rocpd;
mod table;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::fmt::Display;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use model::text::decode;
use model::{Allowance, Error, Profile, ProfiledLaunch, Result};
use rustc_hash::FxHashMap;

use super::container::{Container, Metered};

/// Distinct launches. A trace may have any number of dispatches.
const MAX_LAUNCHES: usize = 100_000;

/// Any trace that we read, packed or not. The file's `size` bounds what it may unpack to.
pub fn read_profile(mut file: impl Read, size: usize) -> Result<Profile> {
    let allowance = Allowance::for_file(size);
    let head = read_head(&mut file)?;
    let mut whole = head.as_slice().chain(file);
    let Some(Container::Compressed(compression)) = Container::of(&head) else {
        return read_unpacked(&mut whole, &allowance);
    };
    let mut decoder = compression.decoder(whole).map_err(fault)?;
    read_unpacked(&mut Metered(&mut decoder, &allowance), &allowance)
}

pub fn read_csv_profile(mut file: impl Read) -> Result<Profile> {
    table::read(&mut text(&mut file))?.finish()
}

fn read_unpacked(file: &mut dyn Read, allowance: &Allowance) -> Result<Profile> {
    let head = read_head(file)?;
    if let Some(what) = crate::sealed(&head) {
        return Err(fault(what));
    }
    let mut whole = head.as_slice().chain(file);
    match Container::of(&head) {
        Some(Container::Sqlite) => rocpd::read(&mut whole, allowance)?.finish(),
        Some(_) => Err(fault("it is an archive; give the trace that is in it")),
        None => match decode(&head).split_whitespace().take(2).collect::<String>() {
            start if start.starts_with('{') => json::read(&mut text(&mut whole))?.finish(),
            start if start.starts_with("[{") => {
                Err(fault("it is a JSON list, which neither rocprofv3 nor PyTorch writes"))
            }
            _ => read_csv_profile(whole),
        },
    }
}

/// Enough to tell what a file is, and to hold the header of a table with thousands of counters.
fn read_head(file: &mut dyn Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(1 << 20).read_to_end(&mut head).map_err(fault)?;
    Ok(head)
}

/// UTF-8, as [`decode`] would give it.
fn text(file: &mut dyn Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(file)
}

fn fault(cause: impl Display) -> Error {
    Error::bad_input(format!("cannot read the kernel trace: {:.400}", cause.to_string()))
}

/// What a trace says of a dispatch's launch. The fields are those of [`ProfiledLaunch`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Facts {
    workgroup_size: Option<u32>,
    lds_bytes: Option<u32>,
    lds_block_bytes: Option<u32>,
    dynamic_lds_bytes: Option<u32>,
    rounded_lds_bytes: Option<u32>,
}

/// The work-items of a workgroup with these dimensions.
fn volume(dimensions: [u32; 3]) -> u32 {
    dimensions.into_iter().fold(1, u32::saturating_mul)
}

/// The time of each distinct launch.
#[derive(Default)]
struct Sums {
    /// Each kernel's number.
    names: FxHashMap<String, usize>,
    nanoseconds: FxHashMap<(usize, Facts), u64>,
}

impl Sums {
    fn kernel(&mut self, name: &str) -> usize {
        if let Some(&number) = self.names.get(name) {
            return number;
        }
        self.names.insert(name.to_owned(), self.names.len());
        self.names.len() - 1
    }

    fn add(&mut self, kernel: usize, facts: Facts, nanoseconds: u64) -> Result<()> {
        let sum = self.nanoseconds.entry((kernel, facts)).or_default();
        *sum = sum.saturating_add(nanoseconds);
        check_count(self.nanoseconds.len())
    }

    fn finish(self) -> Result<Profile> {
        const MAX_NAME_BYTES: usize = 256 << 20;
        let mut names = vec![""; self.names.len()];
        for (name, &number) in &self.names {
            names[number] = name;
        }
        let sums = self.nanoseconds.into_iter();
        let mut sums = Vec::from_iter(
            sums.map(|((kernel, facts), time)| (Reverse(time), names[kernel], facts)),
        );
        if sums.is_empty() {
            return Err(fault("it has no dispatch"));
        } else if sums.iter().map(|(_, name, _)| name.len()).sum::<usize>() > MAX_NAME_BYTES {
            return Err(Error::too_large(
                "the names of a trace's launches may take 256 MiB at most",
            ));
        }
        sums.sort_unstable();
        let launches = sums.into_iter().map(|(Reverse(nanoseconds), name, facts)| ProfiledLaunch {
            kernel: name.to_owned(),
            workgroup_size: facts.workgroup_size,
            lds_bytes: facts.lds_bytes,
            lds_block_bytes: facts.lds_block_bytes,
            dynamic_lds_bytes: facts.dynamic_lds_bytes,
            rounded_lds_bytes: facts.rounded_lds_bytes,
            nanoseconds,
        });
        Ok(Profile { launches: launches.collect() })
    }
}

fn check_count(launches: usize) -> Result<()> {
    if launches > MAX_LAUNCHES {
        return Err(Error::too_large(format!(
            "a kernel trace may have {MAX_LAUNCHES} distinct launches at most"
        )));
    }
    Ok(())
}
