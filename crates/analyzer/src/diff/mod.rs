//! Two versions of a kernel's listing, aligned loop by loop.
//!
//! Loops are paired first, by their depth and their mix. Where a pair starts and ends, the listings are pinned together,
//! and each stretch between two pins is aligned on its own, on text that has no register numbers or addresses.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use xxhash_rust::xxh3::xxh3_64;

use model::{Error, FunctionReport, Limits, LoopReport, Result, pair_loops};

use super::explain::{Instruction, Listing, Page, Question, RegisterFile, Subject, Versions};

/// What to compare, as query parameters give it.
#[derive(Clone, Debug, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffQuestion {
    /// A symbol or demangled name. By default, the kernel that grew most.
    pub kernel: Option<String>,
    /// The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
    pub base_kernel: Option<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = ListingDiff)]
pub struct Diff {
    pub base: FunctionReport,
    pub head: FunctionReport,
    /// The listings are the binaries', not the MIR's.
    pub of_code: bool,
    /// In the order of the listings. A side is null for a loop that only the other has.
    pub loops: Vec<LoopPair>,
    /// Instructions that only the base has, and only the head.
    pub removed: usize,
    pub added: usize,
    /// How many rows there are, whatever page was asked for.
    pub row_count: usize,
    /// The row at which each run of changed rows starts.
    pub changes: Vec<usize>,
    pub rows: Vec<DiffRow>,
    /// Why the loops or the live registers may be wrong.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct LoopPair {
    pub base: Option<LoopReport>,
    pub head: Option<LoopReport>,
    /// The row of its first instruction.
    pub row: usize,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct DiffRow {
    pub base: Option<Instruction>,
    pub head: Option<Instruction>,
    /// The two differ in no more than register numbers and addresses.
    pub same: bool,
}

/// The places of a row's instructions, and whether they are the same.
type Aligned = ([Option<usize>; 2], bool);

impl From<DiffQuestion> for Question {
    fn from(DiffQuestion { kernel, base_kernel }: DiffQuestion) -> Self {
        Self {
            kernel,
            base_kernel,
            code: true,
            registers: Some(RegisterFile::Vector),
            ..Self::default()
        }
    }
}

pub fn diff(
    base: Subject<'_>,
    head: Subject<'_>,
    question: &Question,
    page: Page,
    limits: &Limits,
) -> Result<Diff> {
    let versions = Versions::open(head, Some(base), question, limits)?;
    let (Some(before), after) = (&versions.base, &versions.head) else {
        return Err(Error::internal("a diff has no base"));
    };
    let listings = [
        before.listing(RegisterFile::Vector, limits)?,
        after.listing(RegisterFile::Vector, limits)?,
    ];
    let [Some(old), Some(new)] = listings else {
        return Err(Error::bad_input(
            "a side has no instructions that can be read: give its assembly, code object or MIR",
        ));
    };
    if old.is_code() != new.is_code() {
        return Err(Error::bad_input(
            "one side has only MIR and the other only a binary: give the same kind for both",
        ));
    }
    let reports = [old.loop_reports(), new.loop_reports()];
    let [old_loops, new_loops] = reports.each_ref().map(Vec::from_iter);
    let pair =
        |[old, new]: [Option<usize>; 2]| [old.map(|at| old_loops[at]), new.map(|at| new_loops[at])];
    let pairs = Vec::from_iter(pair_loops(&old_loops, &new_loops).into_iter().map(pair));
    let aligned = align([&old, &new], &pairs, limits);
    limits.deadline.check()?;

    let rows_of = [0, 1].map(|side| {
        Vec::from_iter((0..aligned.len()).filter(|&row| aligned[row].0[side].is_some()))
    });
    let mut loops = Vec::from_iter(pairs.into_iter().map(|sides| {
        let starts = sides
            .iter()
            .zip(&rows_of)
            .filter_map(|(side, rows)| Some(rows[side.as_ref()?.first as usize]));
        LoopPair {
            base: sides[0].cloned(),
            head: sides[1].cloned(),
            row: starts.min().unwrap_or(0),
        }
    }));
    loops.sort_by_key(|pair| pair.row);
    let changed = |side: usize| {
        aligned.iter().filter(|(places, same)| !same && places[side].is_some()).count()
    };
    let row = |&([base, head], same): &Aligned| DiffRow {
        base: base.map(|at| old.instruction(at)),
        head: head.map(|at| new.instruction(at)),
        same,
    };
    Ok(Diff {
        base: before.function.clone(),
        head: after.function.clone(),
        of_code: new.is_code(),
        loops,
        removed: changed(0),
        added: changed(1),
        row_count: aligned.len(),
        changes: (0..aligned.len())
            .filter(|&at| !aligned[at].1 && (at == 0 || aligned[at - 1].1))
            .collect(),
        rows: aligned[page.of(aligned.len())].iter().map(row).collect(),
        doubts: [before, after].iter().filter_map(|side| side.doubt()).collect(),
    })
}

fn align(
    sides: [&Listing<'_>; 2],
    loops: &[[Option<&LoopReport>; 2]],
    limits: &Limits,
) -> Vec<Aligned> {
    let [old, new] =
        sides.map(|side| Vec::from_iter(side.rows.iter().map(|row| gist(&side.quote(row.inst)))));
    let edges = |(base, head): (&LoopReport, &LoopReport)| {
        [[base.first, head.first], [base.last + 1, head.last + 1]]
    };
    let mut pins =
        Vec::from_iter(loops.iter().filter_map(|&[base, head]| base.zip(head)).flat_map(edges));
    pins.sort_unstable();
    let (mut rows, mut from) = (Vec::new(), [0, 0]);
    for to in pins.into_iter().map(|pin| pin.map(|at| at as usize)).chain([[old.len(), new.len()]])
    {
        if to[1] < from[1] {
            continue;
        }
        let stretches = (&old[from[0]..to[0]], &new[from[1]..to[1]]);
        for change in capture_diff_slices_deadline(
            Algorithm::Myers,
            stretches.0,
            stretches.1,
            limits.deadline.instant(),
        ) {
            let (tag, mut before, mut after) = change.as_tag_tuple();
            let places = std::iter::from_fn(|| {
                Some([before.next().map(|at| from[0] + at), after.next().map(|at| from[1] + at)])
                    .filter(|both| *both != [None; 2])
            });
            rows.extend(places.map(|places| (places, tag == DiffTag::Equal)));
        }
        from = to;
    }
    rows
}

/// A hash of an instruction without what moves whenever other code does. A tuple keeps its width.
fn gist(text: &str) -> u64 {
    let text = text.split(" :: (").next().unwrap_or_default();
    let mnemonic = text.split(' ').next().unwrap_or_default();
    // These only name a place, or say how far back an operand was written.
    if ["branch", "s_delay_alu", "s_add_pc"].iter().any(|part| mnemonic.contains(part)) {
        return xxh3_64(mnemonic.as_bytes());
    }
    let mut kept = String::new();
    for word in
        text.split([' ', ',']).filter(|word| !["", "killed", "renamable", "dead"].contains(word))
    {
        match target::isa::find_register(word) {
            Some((reg, place)) => {
                kept += &format!(
                    "{}{:?}{}{}",
                    &word[..place.start],
                    reg.bank(),
                    reg.dwords(),
                    &word[place.end..]
                )
            }
            None if word.starts_with("/*") => continue,
            None if word.starts_with(['%', '$']) => {
                kept.extend(word.chars().filter(|c| !c.is_ascii_digit()))
            }
            None => kept += word,
        }
        kept.push(' ');
    }
    xxh3_64(kept.as_bytes())
}
