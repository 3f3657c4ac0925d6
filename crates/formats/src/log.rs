//! Reads the remarks that `-Rpass-analysis=kernel-resource-usage` leaves in a build's output.
//!
//! Jobs that run side by side mix their lines, so remarks are grouped by the source position that each starts with.
//! A remark does not name its target. clang compiles for the targets of a command line in sorted order, so a kernel's
//! n-th set of remarks is for the n-th of them.

use std::collections::BTreeSet;

use model::{Error, Finding, FindingCode, Limits, Result, Rules};
use rustc_hash::FxHashMap;
use target::{Os, RegisterCounts, Target};

use super::{Binary, Kernel, check_kernel_count};

const NAME: &str = "Function Name";
const LAST: &str = "LDS Size [bytes/block]";

pub fn has_remarks(text: &str) -> bool {
    let is_remark = |line: &str| {
        remark(&strip_ansi_escapes::strip_str(line)).is_some_and(|(_, key, _)| key == NAME)
    };
    text.contains(NAME) && text.lines().any(|line| line.contains(NAME) && is_remark(line))
}

/// The position, the key and the value. clang puts the position before `remark:`, and llc and lld after it.
fn remark(line: &str) -> Option<(&str, &str, &str)> {
    let (before, after) = line.split_once("remark: ")?;
    let is_position = |word: &&str| {
        word.strip_suffix(':').is_some_and(|word| word.ends_with(|c: char| c.is_ascii_digit()))
    };
    let (position, rest) = match after.split_once(' ').filter(|(word, _)| is_position(word)) {
        Some(found) => found,
        None => (before.split_whitespace().next_back().unwrap_or_default(), after),
    };
    let (key, value) = rest.split(" [-R").next()?.split_once(": ")?;
    Some((position, key.trim(), value.trim()))
}

/// What a compiler's command line says.
#[derive(Clone, Default, PartialEq)]
struct Command {
    targets: BTreeSet<String>,
    is_wave64: bool,
}

impl Command {
    fn parse(line: &str) -> Self {
        let flags = ["--offload-arch=", "--amdgpu-target=", "--cuda-gpu-arch=", "mcpu="];
        let values = flags.iter().flat_map(|flag| line.split(flag).skip(1));
        let lists = values
            .filter_map(|rest| rest.trim_start_matches(['"', '\'']).split([' ', '"', '\'']).next());
        let targets =
            lists.flat_map(|list| list.split([',', ';'])).filter(|id| id.starts_with("gfx"));
        Self {
            targets: targets.map(str::to_owned).collect(),
            is_wave64: line.contains("-mwavefrontsize64"),
        }
    }
}

#[derive(Default)]
struct Record {
    name: String,
    figures: FxHashMap<String, String>,
    command: Option<Command>,
    /// Another job printed at the same position before it was whole.
    is_mixed: bool,
    /// Its lines end with the name of clang's flag, as llc's do not.
    is_tagged: bool,
}

#[derive(Default)]
struct Log {
    /// In the order of their first lines, each with its position.
    records: Vec<(String, Record)>,
    commands: Vec<Command>,
}

impl Log {
    fn scan(text: &str, limits: &Limits) -> Result<Self> {
        let mut log = Self::default();
        let mut open: FxHashMap<String, usize> = FxHashMap::default();
        let mut by_source: FxHashMap<String, Command> = FxHashMap::default();
        let file_name = |path: &str| {
            path.rsplit(['/', '\\']).next().unwrap_or_default().trim_matches('"').to_owned()
        };
        let is_wanted = |line: &&str| line.contains("remark") || line.contains("gfx");
        for line in text.split_inclusive('\n').filter(is_wanted) {
            limits.deadline.check()?;
            let has_end = line.ends_with('\n');
            let line = strip_ansi_escapes::strip_str(line.trim_end());
            let is_tagged = line.contains(" [-R");
            let Some((position, key, value)) = remark(&line) else {
                let command = Command::parse(&line);
                if !command.targets.is_empty() {
                    let sources =
                        line.split_whitespace().filter(|word| !word.starts_with('-')).take(1000);
                    by_source.extend(sources.map(|path| (file_name(path), command.clone())));
                    log.commands.extend((log.commands.last() != Some(&command)).then_some(command));
                }
                continue;
            };
            if key == NAME {
                let earlier = open.insert(position.to_owned(), log.records.len());
                let mut is_mixed = false;
                if let Some(earlier) = earlier.map(|at| &mut log.records[at].1) {
                    is_mixed = !earlier.is_whole();
                    earlier.is_mixed |= is_mixed;
                }
                let source = file_name(position.rsplitn(4, ':').last().unwrap_or_default());
                let command = by_source.get(&source).cloned();
                log.records.push((
                    position.to_owned(),
                    Record {
                        name: value.to_owned(),
                        command,
                        is_mixed,
                        is_tagged,
                        ..Record::default()
                    },
                ));
                check_kernel_count(log.records.len() / 16, limits)?;
            } else if let Some(&at) = open.get(position) {
                let record = &mut log.records[at].1;
                // A number that nothing follows may have lost its last digits.
                if is_tagged || (has_end && !record.is_tagged) {
                    let earlier = record.figures.insert(key.to_owned(), value.to_owned());
                    record.is_mixed |= earlier.is_some();
                }
            }
        }
        Ok(log)
    }
}

impl Record {
    /// Older releases also have remarks on device functions, with no waves and no LDS.
    fn is_function(&self) -> bool {
        self.number("Occupancy [waves/SIMD]") == Some(0)
            && self.figures.contains_key("VGPRs Spill")
            && self.number(LAST).is_none()
    }

    fn is_whole(&self) -> bool {
        self.figures.contains_key(LAST) || self.is_function()
    }

    fn number(&self, key: &str) -> Option<u32> {
        self.figures.get(key)?.parse().ok()
    }

    fn kernel(&self, target: Target) -> Option<Kernel> {
        let vgprs = self.number("VGPRs")?;
        let agprs = self.number("AGPRs");
        if self.is_mixed || agprs.is_some() != target.has_matrix_instructions() {
            return None;
        }
        let note = "the figures are from a build log, which does not say whether the kernel has dynamic LDS or launch bounds";
        Some(Kernel {
            sgprs: self.number("TotalSGPRs").or(self.number("SGPRs"))?,
            vgprs: Some(vgprs),
            agprs: agprs.or(Some(0)),
            total_vgprs: target.total_vgprs(vgprs, agprs.unwrap_or(0)),
            // The compiler knew the kernel's bounds, and reserves registers to match its figure.
            reserved: RegisterCounts {
                sgprs: 0,
                vgprs: target.min_vgprs(self.number("Occupancy [waves/SIMD]")?.max(1)),
            },
            lds_bytes: self.number(LAST)?,
            scratch_bytes: self.number("ScratchSize [bytes/lane]")?,
            sgpr_spills: self.number("SGPRs Spill"),
            vgpr_spills: self.number("VGPRs Spill"),
            uses_dynamic_stack: self
                .figures
                .get("Dynamic Stack")
                .is_some_and(|flag| flag == "True"),
            findings: vec![Finding::new(FindingCode::FromLog, note)],
            ..Kernel::new(&self.name, Some(target))
        })
    }
}

pub fn kernel_names(text: &str, limits: &Limits) -> Result<Vec<String>> {
    let records = Log::scan(text, limits)?.records.into_iter().map(|(_, record)| record);
    Ok(records.filter(|record| !record.is_function()).map(|record| record.name).collect())
}

/// A binary for each kernel. `requested` stands in where the log has no command line.
pub fn read(text: &str, requested: Option<&str>, limits: &Limits) -> Result<Vec<Binary>> {
    let Log { records, commands } = Log::scan(text, limits)?;
    let stated =
        Command { targets: requested.map(str::to_owned).into_iter().collect(), is_wave64: false };
    // A kernel in a header names no source file, so it is only placed if every command agrees.
    let common = match &commands[..] {
        [] => Some(&stated),
        [only] => Some(only),
        _ => None,
    };
    let mut binaries = Vec::new();
    let mut unread = Vec::new();
    let mut seen = FxHashMap::default();
    for (position, record) in records.iter().filter(|(_, record)| !record.is_function()) {
        let name = &record.name;
        let Some(command) = record.command.as_ref().or(common) else {
            unread
                .push(format!("the log does not show which target '{name:.200}' was compiled for"));
            continue;
        };
        let count: &mut usize = seen.entry((position, name, &command.targets)).or_default();
        let Some(id) = command.targets.iter().nth(*count % command.targets.len().max(1)) else {
            return Err(Error::bad_option(
                "the log has no command line that names a target: pass one with --target (target= over HTTP)",
            ));
        };
        *count += 1;
        let kernel = Target::from_id(id, Os::Hsa, Rules::default()).ok().and_then(|mut target| {
            target.set_feature("wavefrontsize64", command.is_wave64);
            record.kernel(target)
        });
        match kernel {
            Some(kernel) => binaries.push(Binary { kernels: vec![kernel], ..Binary::new(id) }),
            None => unread.push(format!(
                "the remarks on '{name:.200}' are cut short, mixed with others, not numbers, or not for {id:.40}"
            )),
        }
    }
    let uneven = seen.iter().filter(|((_, _, targets), count)| *count % targets.len() != 0);
    unread.extend(
        uneven.map(|((_, name, _), _)| {
            format!("'{name:.200}' does not have remarks for each target")
        }),
    );
    unread.sort_unstable();
    if binaries.is_empty() {
        return Err(Error::bad_input(
            unread.pop().unwrap_or_else(|| "the log has no remarks on a kernel".to_owned()),
        ));
    }
    let mut named = BTreeSet::new();
    for binary in &mut binaries {
        if named.insert(binary.target_id.clone()) {
            binary.unread.clone_from(&unread);
        }
    }
    Ok(binaries)
}
