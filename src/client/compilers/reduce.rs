//! Drives `llvm-reduce`, with our verdict on the two compilers as its test.
//!
//! llvm-reduce writes its result only now and then, so the test itself keeps each candidate that is the smallest yet.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use compare::{Cause, Row, words};
use model::text::{decode, printable};
use model::{Error, Result, figures};
use serde::{Deserialize, Serialize};

use super::case::{Bench, Case, Symptom, figure_named};
use super::{BASE, ROLES, command_line};
use crate::client::llc::{self, Tool, in_one_line, ir_text};

/// The hidden subcommand that runs [`test`].
pub const TEST_COMMAND: &str = "reduce-test";

const JOB_FILE: &str = "job.json";
const KEPT_FOLDER: &str = "kept";

/// What a candidate must still show.
#[derive(Serialize, Deserialize)]
struct Job {
    bench: Bench,
    cause: Option<Cause>,
    figure: String,
    /// For a loss of waves, what limits the head. To run short of something else is another regression.
    limited_by: Vec<String>,
}

pub struct Reduced {
    /// With its RUN lines and figures.
    pub text: String,
    pub row: Row,
    /// Why it may not be the smallest.
    pub unfinished: Option<String>,
}

impl Job {
    /// The candidate's row, if it still shows the regression.
    fn judge(&self, text: &str) -> Result<Option<Row>> {
        let figure = figure_named(&self.figure).ok_or_else(|| Error::internal("no such figure"))?;
        let [base, head] = self.bench.build(text, text.as_bytes())?;
        let row = self.bench.row(&base, &head)?;
        let has_same_limit = self.limited_by.is_empty()
            || limits(&row).iter().any(|it| self.limited_by.contains(it));
        let symptom = Symptom { cause: self.cause, figure };
        Ok(Some(row).filter(|row| has_same_limit && symptom.is_in(row)))
    }
}

fn limits(row: &Row) -> Vec<String> {
    row.latest().occupancy.iter().flat_map(|occupancy| &occupancy.limited_by).cloned().collect()
}

pub fn reduce(
    case: &Case,
    symptom: Symptom,
    program: Option<PathBuf>,
    time_limit: Duration,
) -> Result<Reduced> {
    // The base is usually the older release, whose IR the head reads.
    let beside =
        || case.bench.compilers.iter().find_map(|it| llc::beside(&it.tool.program, "llvm-reduce"));
    let program =
        program.or_else(beside).or_else(|| llc::find_on_path("llvm-reduce")).ok_or_else(|| {
            Error::bad_option(
                "llvm-reduce is neither beside llc nor on the PATH: name it with --llvm-reduce",
            )
        })?;
    let is_about_waves = [figures::WAVES, figures::WAVES_PER_CU].contains(&symptom.figure);
    let mut job = Job {
        bench: case.bench.clone(),
        cause: symptom.cause,
        figure: symptom.figure.name.to_owned(),
        limited_by: if is_about_waves { limits(&case.row) } else { Vec::new() },
    };
    // A candidate that hangs llc must not outlast us by much.
    for compiler in &mut job.bench.compilers {
        compiler.tool.time_limit = compiler.tool.time_limit.min(time_limit);
    }

    let scratch = tempfile::tempdir().map_err(unwritten)?;
    let folder = scratch.path();
    let start = folder.join("start.ll");
    fs::create_dir(folder.join(KEPT_FOLDER)).map_err(unwritten)?;
    fs::write(folder.join(JOB_FILE), serde_json::to_vec(&job).map_err(unwritten)?)
        .map_err(unwritten)?;
    fs::write(&start, &case.text).map_err(unwritten)?;
    let flags = vec![
        format!("--test={}", std::env::current_exe().map_err(unwritten)?.display()),
        format!("--test-arg={TEST_COMMAND}"),
        format!("--test-arg={}", folder.display()),
        // Each test builds both sides at once.
        format!("-j={}", rayon::current_num_threads().div_ceil(2)),
        format!("--output={}", folder.join("end.ll").display()),
        start.display().to_string(),
    ];
    let ended = Tool { program, flags, time_limit }.work_in(folder);

    job.bench = case.bench.clone();
    let best = smallest(folder).map(|(_, path)| fs::read(path)).transpose().map_err(unwritten)?;
    let unfinished = match ended {
        Ok(true) => None,
        Ok(false) => Some(format!("the time limit of {} s came first", time_limit.as_secs())),
        Err(error) if best.is_none() => return Err(error),
        Err(error) => Some(in_one_line(&error)),
    };
    let text = best.map_or_else(|| case.text.clone(), |bytes| decode(&bytes).into_owned());
    let row = job.judge(&text)?.ok_or_else(|| {
        Error::bad_input(
            "the regression does not show in every build of the same text, so it cannot be reduced",
        )
    })?;
    Ok(Reduced { text: heading(&job.bench, symptom, &row) + &text, row, unfinished })
}

fn unwritten(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("cannot keep llvm-reduce's files: {error}"))
}

/// Whether a candidate of the job in `folder` is interesting.
pub fn test(folder: &Path, candidate: &Path) -> Result<bool> {
    let job: Job = serde_json::from_slice(&fs::read(folder.join(JOB_FILE)).map_err(unwritten)?)
        .map_err(unwritten)?;
    let text =
        ir_text::without_intrinsic_attributes(&decode(&fs::read(candidate).map_err(unwritten)?));
    // These name our own scratch files, or are left of what was cut.
    let is_noise = |line: &str| {
        ["; ModuleID", "source_filename", "; Function Attrs"].iter().any(|it| line.starts_with(it))
    };
    let mut lines = Vec::from_iter(text.split_inclusive('\n').filter(|line| !is_noise(line)));
    lines.dedup_by(|next, last| *next == "\n" && *last == "\n");
    let text = lines.concat();
    if !matches!(job.judge(&text), Ok(Some(_))) {
        return Ok(false);
    }
    if smallest(folder).is_none_or(|(size, _)| text.len() <= size) {
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(unwritten)?;
        file.write_all(text.as_bytes()).map_err(unwritten)?;
        file.persist(folder.join(KEPT_FOLDER).join(text.len().to_string())).map_err(unwritten)?;
    }
    Ok(true)
}

/// Each kept file is named for its size.
fn smallest(folder: &Path) -> Option<(usize, PathBuf)> {
    let entries = fs::read_dir(folder.join(KEPT_FOLDER)).ok()?.flatten();
    entries
        .filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path())))
        .min()
}

/// The RUN lines, which are one if the sides have the same flags, and the figures.
fn heading(bench: &Bench, symptom: Symptom, row: &Row) -> String {
    let tools = bench.compilers.each_ref().map(|compiler| &compiler.tool);
    let mut lines =
        Vec::from_iter(tools.map(|tool| format!("RUN: {} < %s", command_line("llc", tool))));
    lines.dedup();
    let runs = lines.len();
    let what = symptom.cause.map_or(symptom.figure.name, Cause::name);
    lines.extend([
        String::new(),
        format!("{} regresses from the base to the head: {what}.", row.name),
    ]);
    for ((role, tool), kernel) in ROLES.iter().zip(tools).zip(row.base.iter().chain(&row.head)) {
        let mut shown = vec![
            figures::WAVES,
            figures::VGPRS,
            figures::SGPRS,
            figures::VGPR_SPILLS,
            figures::SCRATCH,
        ];
        shown.extend(Some(symptom.figure).filter(|figure| !shown.contains(figure)));
        let values = Vec::from_iter(
            shown.iter().map(|it| format!("{} {}", words::label(row, it), it.text(kernel))),
        );
        let name =
            llc::version(tool).ok().flatten().unwrap_or_else(|| tool.program.display().to_string());
        let run = if runs > 1 {
            format!(", the {} RUN line", if *role == ROLES[BASE] { "first" } else { "second" })
        } else {
            String::new()
        };
        lines.push(format!("The {role} ({name}{run}): {}.", values.join(", ")));
    }
    lines.extend(row.harm.iter().cloned());
    lines.iter().map(|line| format!("; {}", printable(line)).trim_end().to_owned() + "\n").collect()
}
