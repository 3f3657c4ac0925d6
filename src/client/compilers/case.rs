//! One kernel under two compilers, and the way in which the head makes it worse.

use std::path::Path;
use std::sync::Arc;

use compare::{Cause, Filter, Notes, Outcome, Policy, Row, Side, Slot};
use model::figures::{self, Figure};
use model::text::shorten;
use model::{Error, FunctionReport, Limits, Options, Report, Result};
use serde::{Deserialize, Serialize};

use super::{BASE, HEAD, Sides};
use crate::client::llc::{self, Compiler, ir_text};

pub struct Question<'a> {
    pub path: &'a Path,
    pub file: &'a [u8],
    pub kernel: Option<&'a str>,
    pub options: Options,
    pub policy_file: Vec<u8>,
    /// By default, the gravest.
    pub cause: Option<Cause>,
    /// In place of a cause, whether or not it fails the gate.
    pub figure: Option<Figure>,
}

/// What compiles and judges any version of the kernel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bench {
    pub compilers: [Compiler; 2],
    pub kernel: String,
    pub options: Options,
    module: String,
    policy_file: Vec<u8>,
}

pub struct Case {
    pub bench: Bench,
    /// The kernel and its callees, or the whole module if the regression needs that.
    pub text: String,
    /// That text, or its bitcode.
    pub input: Vec<u8>,
    pub is_whole_module: bool,
    pub reports: [Arc<Report>; 2],
    pub row: Row,
    /// None if it is no worse.
    pub symptom: Option<Symptom>,
}

#[derive(Clone, Copy)]
pub struct Symptom {
    pub cause: Option<Cause>,
    pub figure: Figure,
}

/// What one build of the kernel came to.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Figures {
    /// Of the figure in question.
    pub value: Option<u32>,
    pub waves: Option<u32>,
    pub total_vgprs: Option<u32>,
}

impl Figures {
    pub fn of(kernel: &FunctionReport, figure: Figure) -> Self {
        Self {
            value: (figure.of)(kernel),
            waves: (figures::WAVES.of)(kernel),
            total_vgprs: (figures::VGPRS.of)(kernel),
        }
    }
}

pub fn figure_named(name: &str) -> Option<Figure> {
    figures::STORED.iter().chain(figures::COMPARED).find(|figure| figure.name == name).copied()
}

impl Bench {
    pub fn analyze(&self, code: &[u8]) -> Result<Arc<Report>> {
        analyzer::analyze(&[code], &self.options, &Limits::default()).map(Arc::new)
    }

    pub fn build(&self, text: &str, input: &[u8]) -> Result<[Arc<Report>; 2]> {
        let build = |side: usize| self.analyze(&self.compilers[side].finish(&[], text, input)?);
        let (base, head) = rayon::join(|| build(BASE), || build(HEAD));
        Ok([base?, head?])
    }

    /// The kernel's row, as `compare` would have it.
    pub fn row(&self, base: &Arc<Report>, head: &Arc<Report>) -> Result<Row> {
        let target = head.functions.first().map(|it| it.target.cpu.clone()).unwrap_or_default();
        let [base, head] = [base, head].map(|report| {
            let outcome = Outcome::Done(Arc::clone(report));
            Side::whole(None, vec![Slot::new(self.module.clone(), target.clone(), None, outcome)])
        });
        let policy = Policy::parse(&self.policy_file)?;
        let comparison =
            compare::compare(&base, &head, Notes::default(), &policy, &Filter::default());
        let is_ours =
            |row: &Row| row.name == self.kernel && row.base.is_some() && row.head.is_some();
        let row = comparison.kernels.into_iter().find(is_ours);
        row.ok_or_else(|| Error::bad_input("llc left the kernel out"))
    }
}

impl Case {
    pub fn open(question: &Question<'_>, sides: &Sides) -> Result<Self> {
        Self::build(question, sides).map_err(|error| sides.head.failure(question.path, error))
    }

    fn build(question: &Question<'_>, sides: &Sides) -> Result<Self> {
        if !llc::is_ir(question.file) {
            return Err(Error::bad_input("it is not LLVM IR or bitcode"));
        }
        let [base, head] =
            sides.both().map(|llc| llc.prepare(question.file, &question.options, None));
        let source = base?;
        let bench = Bench {
            compilers: [source.compiler.clone(), head?.compiler],
            kernel: choose_kernel(&source.text, question.kernel)?.to_owned(),
            options: question.options.clone(),
            module: question.path.file_stem().unwrap_or_default().to_string_lossy().into(),
            policy_file: question.policy_file.clone(),
        };
        let judge = |text: &str, input: &[u8], is_whole_module| -> Result<Self> {
            let reports = bench.build(text, input)?;
            let row = bench.row(&reports[BASE], &reports[HEAD])?;
            let symptom = Symptom::of(&row, question);
            let bench = bench.clone();
            Ok(Self {
                bench,
                text: text.into(),
                input: input.into(),
                is_whole_module,
                reports,
                row,
                symptom,
            })
        };
        let part = ir_text::extract(&source.text, &bench.kernel);
        if part.as_bytes() == source.input() {
            return judge(&part, part.as_bytes(), false);
        }
        let alone = judge(&part, part.as_bytes(), false);
        if alone.as_ref().is_ok_and(|case| case.symptom.is_some() || case.has_one_compiler()) {
            return alone;
        }
        // A kernel's LDS and its callees' budgets depend on the other kernels.
        let whole = judge(&source.text, source.input(), true)?;
        Ok(if whole.symptom.is_some() { whole } else { alone.unwrap_or(whole) })
    }

    pub fn has_one_compiler(&self) -> bool {
        let [base, head] = self.bench.compilers.each_ref().map(|compiler| &compiler.tool);
        (&base.program, &base.flags) == (&head.program, &head.flags)
    }
}

fn choose_kernel<'a>(module: &'a str, wanted: Option<&str>) -> Result<&'a str> {
    let all = ir_text::kernels(module);
    let is_wanted = |symbol: &&str| {
        wanted.is_none_or(|name| *symbol == name || model::display_name(symbol) == name)
    };
    let list = |symbols: &[&str]| compare::words::some_of(symbols);
    let fault = match Vec::from_iter(all.iter().copied().filter(is_wanted))[..] {
        [only] => return Ok(only),
        [] if all.is_empty() => "it defines no kernel".to_owned(),
        [] => format!(
            "it has no kernel '{}', but {}",
            shorten(wanted.unwrap_or_default(), 200),
            list(&all)
        ),
        ref several => format!("choose a symbol with --kernel: it has {}", list(several)),
    };
    Err(Error::bad_option(fault))
}

impl Symptom {
    fn of(row: &Row, question: &Question<'_>) -> Option<Self> {
        if let Some(figure) = question.figure {
            return Some(Self { cause: None, figure }).filter(|symptom| symptom.is_in(row));
        }
        let mut causes = row.causes.iter().chain(&row.noted).copied();
        let cause = causes.find(|&cause| question.cause.is_none_or(|wanted| wanted == cause))?;
        let measures = measures(cause);
        let figure = measures.iter().find(|figure| got_worse(figure, row)).unwrap_or(&measures[0]);
        Some(Self { cause: Some(cause), figure: *figure })
    }

    pub fn is_in(&self, row: &Row) -> bool {
        match self.cause {
            Some(cause) => row.causes.contains(&cause) || row.noted.contains(&cause),
            None => got_worse(&self.figure, row),
        }
    }
}

fn got_worse(figure: &Figure, row: &Row) -> bool {
    let values =
        row.base.as_ref().zip(row.head.as_ref()).and_then(|(base, head)| figure.both(base, head));
    values.is_some_and(|(before, after)| figure.is_worse(after, before))
}

/// The figures that a cause may show in, the most telling first.
fn measures(cause: Cause) -> Vec<Figure> {
    use figures::*;
    match cause {
        Cause::CannotLaunch | Cause::Occupancy => vec![WAVES, WAVES_PER_CU],
        Cause::Spills => vec![VGPR_SPILLS, SCRATCH],
        Cause::Budget => BUDGETED.iter().map(|&(_, figure)| figure).collect(),
        Cause::MatrixLost => vec![LOOP_MATRIX, MATRIX],
        Cause::Waterfall => vec![WATERFALL_LOOPS],
        Cause::AtomicLoop => vec![ATOMIC_LOOPS],
        Cause::LoopScratch => vec![LOOP_SCRATCH],
        Cause::PipeliningLost => vec![LOOP_COVER],
        Cause::NarrowerLoads => vec![LOOP_LOADS, LOOP_LDS, LOADS, LDS_INSTRUCTIONS, STORES],
        Cause::LoopCycles => vec![LOOP_CYCLES],
        Cause::LoopSgprSpills => vec![LOOP_SGPR_SPILLS],
        Cause::FlatAccess => vec![LOOP_FLAT],
        Cause::AccumulatorCopies => vec![LOOP_ACCUMULATOR_COPIES],
        Cause::BecameStub => vec![STUB],
    }
}
