//! Finds the pass that makes a kernel worse, by experiment.
//!
//! One compiler runs up to a cut and the other from there on, and the cut is bisected, in both orders. What is left is
//! proved by two builds that differ only in whose passes run there. Where that is several passes, as llc cannot always be
//! cut, their dumps and `-opt-bisect-limit` rule some out. A pass is named only if such a proof ends at it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use compare::Cause;
use indicatif::{ProgressBar, ProgressStyle};
use model::text::count;
use model::{Report, Result, figures};
use serde::Serialize;

use super::case::{Case, Figures, Symptom};
use super::pipeline::{self, Pass, Step};
use super::pressure::{self, AfterPass};
use super::splice::{Leg, Splicer};
use super::{BASE, HEAD, ROLES, dumps};
use crate::client::llc::in_one_line;

#[derive(Serialize)]
pub struct Blame {
    pub kernel: String,
    pub target: String,
    /// Null if the kernel did not regress, or a figure was asked about.
    pub cause: Option<Cause>,
    /// Null if it is no worse.
    pub figure: Option<&'static str>,
    /// Null with one compiler.
    pub base: Option<Figures>,
    pub head: Figures,
    /// The likeliest first.
    pub passes: Vec<Culprit>,
    /// If no pass is named, those that are left.
    pub suspects: Vec<String>,
    pub ruled_out: Vec<String>,
    pub notes: Vec<String>,
    pub pressure: Vec<AfterPass>,
}

#[derive(Serialize)]
pub struct Culprit {
    pub pass: String,
    /// The passes of that name before it, as `-stop-after=NAME,N` counts.
    pub instance: usize,
    /// The side that runs it, if the other does not.
    pub only_in: Option<&'static str>,
    /// The base's pass cures the head, and the head's pass harms the base. Null if one of the two could not be built.
    pub explains_alone: Option<bool>,
    pub experiments: Vec<Experiment>,
}

/// Two builds that differ only in whose pass they have.
#[derive(Clone, Serialize)]
pub struct Experiment {
    /// What both have.
    pub setting: String,
    /// With the head's pass.
    pub with: Figures,
    /// With the base's.
    pub without: Figures,
    pub shows_regression: bool,
}

pub fn blame(case: &Case) -> Result<Blame> {
    let [base, head] = case.bench.compilers.each_ref().map(|it| pipeline::passes(&it.tool));
    let steps = pipeline::align([base?, head?]);
    let figure = case.symptom.map(|symptom| symptom.figure);
    let figures = |kernel| Figures::of(kernel, figure.unwrap_or(figures::WAVES));
    let mut blame = Blame {
        kernel: case.bench.kernel.clone(),
        target: case.row.target.clone(),
        cause: case.symptom.and_then(|symptom| symptom.cause),
        figure: figure.map(|figure| figure.name),
        base: case.row.base.as_deref().filter(|_| !case.has_one_compiler()).map(figures),
        head: figures(case.row.latest()),
        passes: Vec::new(),
        suspects: Vec::new(),
        ruled_out: Vec::new(),
        notes: Vec::new(),
        pressure: Vec::new(),
    };
    if let Some(symptom) = case.symptom {
        let style = ProgressStyle::with_template("{spinner} {pos} trial builds, {elapsed}");
        let progress =
            ProgressBar::new_spinner().with_style(style.expect("our own template is valid"));
        let splicer = Splicer::new(case, &steps, progress.clone());
        Search { case, steps: &steps, symptom, splicer, refusal: None }.run(&mut blame);
        progress.finish_and_clear();
        if case.is_whole_module {
            blame.notes.push("It regresses only beside the module's other functions, so each trial built them all.".into());
        }
    }
    match pressure::after_each_pass(case, &steps) {
        Ok(pressure) => blame.pressure = pressure,
        Err(error) if case.symptom.is_none() => return Err(error),
        Err(error) => blame
            .notes
            .push(format!("The pressure after each pass is not known: {}.", in_one_line(&error))),
    }
    Ok(blame)
}

struct Search<'a> {
    case: &'a Case,
    steps: &'a [Step],
    symptom: Symptom,
    splicer: Splicer<'a>,
    /// The first time that a side could not resume the other's output.
    refusal: Option<String>,
}

/// Steps that are proved to hold the regression, when `first` runs those before them and the other side those after.
struct Span {
    steps: Range<usize>,
    first: usize,
    proof: Experiment,
}

impl Span {
    fn legs(first: usize, steps: &Range<usize>, middle: Leg, all: usize) -> [Leg; 3] {
        [Leg::new(first, 0..steps.start), middle, Leg::new(other(first), steps.end..all)]
    }
}

/// What is left of a span.
struct Remainder {
    suspects: Vec<usize>,
    ruled_out: Vec<String>,
    experiments: Vec<Experiment>,
}

fn other(side: usize) -> usize {
    BASE + HEAD - side
}

impl Search<'_> {
    fn run(mut self, blame: &mut Blame) {
        let mut unsolved: Vec<Remainder> = Vec::new();
        for first in [BASE, HEAD] {
            let Some(span) = self.find_span(first) else { continue };
            let remainder = self.narrow(&span);
            let step = match remainder.suspects[..] {
                // The last step has the printer too, which works out the figures.
                [step] if step + 1 < self.steps.len() => step,
                _ => {
                    unsolved.push(remainder);
                    continue;
                }
            };
            if blame.passes.is_empty() {
                blame.ruled_out = remainder.ruled_out;
            }
            if blame.passes.iter().all(|known| known.pass != self.steps[step].pass().name) {
                blame.passes.push(self.culprit(step, &span, remainder.experiments));
            }
            if blame.passes[0].explains_alone != Some(false) {
                return;
            }
        }
        blame.passes.sort_by_key(|culprit| {
            let proofs = culprit.experiments.iter().filter(|it| it.shows_regression);
            let effect = |it: &Experiment| {
                it.with.value.unwrap_or(0).abs_diff(it.without.value.unwrap_or(0))
            };
            Reverse((
                culprit.explains_alone != Some(false),
                proofs.clone().count(),
                proofs.map(effect).max(),
            ))
        });
        if let Some(likeliest) = blame.passes.first() {
            if likeliest.explains_alone == Some(false) {
                blame.notes.push(
                    "No pass explains it alone: the harm depends on another difference too.".into(),
                );
            }
            return;
        }
        if let Some(narrowest) = unsolved.into_iter().min_by_key(|it| it.suspects.len()) {
            blame.suspects =
                narrowest.suspects.iter().map(|&step| self.name(step).to_owned()).collect();
            blame.ruled_out = narrowest.ruled_out;
            if narrowest.suspects.last().is_none_or(|step| step + 1 == self.steps.len()) {
                blame.notes.push(
                    "It may come from the printer, or from target state that no dump shows.".into(),
                );
            }
        }
        blame.notes.extend(self.refusal);
    }

    fn name(&self, step: usize) -> &str {
        &self.steps[step].pass().name
    }

    /// Whether a build has the symptom, and at least half of the head's loss, so that the search ends at the larger part.
    fn is_bad(&self, report: &Arc<Report>) -> Result<bool> {
        let row = self.case.bench.row(&self.case.reports[BASE], report)?;
        let figure = self.symptom.figure;
        let values =
            [self.case.row.base.as_deref(), self.case.row.head.as_deref(), row.head.as_deref()];
        let is_halfway = match values.map(|kernel| (figure.of)(kernel?).map(u64::from)) {
            [Some(base), Some(head), Some(own)] if figure.is_worse(head, base) => {
                !figure.is_worse(base + head, 2 * own)
            }
            _ => true,
        };
        Ok(self.symptom.is_in(&row) && is_halfway)
    }

    /// Whether `first`, by running the steps before the cut, settles the outcome. None if the cut cannot tell.
    fn is_settled_before(&mut self, cut: usize, first: usize) -> Option<bool> {
        if !self.splicer.can_cut_before(cut) {
            return None;
        }
        let all = self.steps.len();
        let legs = |before, after| [Leg::new(before, 0..cut), Leg::new(after, cut..all)];
        let mixed = match self.splicer.build(&legs(first, other(first))) {
            Ok(report) => report,
            Err(error) => {
                let (role, pass) = (ROLES[other(first)], self.name(cut));
                let note =
                    format!("The {role} could not take over at {pass}: {}.", in_one_line(&error));
                self.refusal.get_or_insert(note);
                return None;
            }
        };
        let is_bad = self.is_bad(&mixed).ok()?;
        // The stop alone might have done that, so the side with the other outcome must keep it through the same stop.
        let side = if is_bad { BASE } else { HEAD };
        let control = self.splicer.build(&legs(side, side)).ok()?;
        (self.is_bad(&control).ok()? != is_bad).then_some(is_bad == (first == HEAD))
    }

    fn find_span(&mut self, first: usize) -> Option<Span> {
        let all = self.steps.len();
        let mut found = 0..all;
        // Each is narrower than the one before.
        let mut spans = vec![found.clone()];
        let mut untried = BTreeSet::from_iter(1..all);
        while let Some(&cut) = untried
            .range(found.start + 1..found.end)
            .min_by_key(|cut| cut.abs_diff(found.start.midpoint(found.end)))
        {
            untried.remove(&cut);
            match self.is_settled_before(cut, first) {
                Some(true) => found.end = cut,
                Some(false) => found.start = cut,
                None => continue,
            }
            spans.push(found.clone());
        }
        // Its two ends were tried one at a time, and the two stops together may hide the regression.
        spans.into_iter().rev().find_map(|steps| {
            let legs =
                |side| Span::legs(first, &steps, Leg::new(side, steps.clone()), all).to_vec();
            let setting = format!(
                "the {}'s passes before it, and the {}'s after",
                ROLES[first],
                ROLES[other(first)]
            );
            let proof = self.experiment(setting, legs).filter(|it| it.shows_regression)?;
            Some(Span { steps, first, proof })
        })
    }

    /// `legs` gives the build that has one side's version of the passes in question.
    fn experiment(
        &mut self,
        setting: String,
        legs: impl Fn(usize) -> Vec<Leg>,
    ) -> Option<Experiment> {
        let without = self.splicer.build(&legs(BASE)).ok()?;
        let with = self.splicer.build(&legs(HEAD)).ok()?;
        let row = self.case.bench.row(&without, &with).ok()?;
        Some(Experiment {
            setting,
            with: Figures::of(row.head.as_ref()?, self.symptom.figure),
            without: Figures::of(row.base.as_ref()?, self.symptom.figure),
            shows_regression: self.symptom.is_in(&row),
        })
    }

    fn narrow(&mut self, span: &Span) -> Remainder {
        let mut left = Remainder {
            suspects: span.steps.clone().collect(),
            ruled_out: Vec::new(),
            experiments: vec![span.proof.clone()],
        };
        let Range { start, end } = span.steps;
        let outside = [(start, "before", start), (self.steps.len() - end, "after", end - 1)];
        for (number, word, step) in outside.into_iter().filter(|(number, ..)| *number > 0) {
            let passes = if number == 1 { "pass".to_owned() } else { format!("{number} passes") };
            left.ruled_out.push(format!(
                "the {passes} {word} {}: it regresses with the same ones on both sides",
                self.name(step)
            ));
        }
        if left.suspects.len() > 1 {
            let function = self.rule_out_by_dumps(span, &mut left);
            self.rule_out_by_skipping(
                span,
                function.as_ref().unwrap_or(&self.case.bench.kernel),
                &mut left,
            );
        }
        left
    }

    /// What each side's passes in the span log, given the same input.
    fn logs(&mut self, span: &Span, flag: &str) -> Option<[String; 2]> {
        let before = [Leg::new(span.first, 0..span.steps.start)];
        let [base, head] = [BASE, HEAD]
            .map(|side| self.splicer.log(&before, &Leg::new(side, span.steps.clone()), flag));
        Some([base.ok()?, head.ok()?])
    }

    /// Drops the machine passes that change nothing, or do the same on both sides. Gives the first function that differs.
    fn rule_out_by_dumps(&mut self, span: &Span, left: &mut Remainder) -> Option<String> {
        let logs = self.logs(span, "-print-changed")?;
        let sides = [BASE, HEAD]
            .map(|side| dumps::changes(&logs[side], self.steps, side, span.steps.start));
        let is_selector = |pass: &Pass| matches!(&*pass.name, "amdgpu-isel" | "irtranslator");
        let selection =
            self.steps.iter().position(|step| step.0.iter().flatten().any(is_selector))?;
        let codes = sides.each_ref().map(|dumps| {
            BTreeSet::from_iter(dumps.iter().map(|it| (it.step, it.function, it.code)))
        });
        let differing = Vec::from_iter(codes[BASE].symmetric_difference(&codes[HEAD]));
        let changed = BTreeSet::from_iter(differing.iter().map(|(step, ..)| *step));

        let before = left.suspects.len();
        // No dump shows an IR pass, or the pass that moves the allocator's choices for GFX10's image instructions.
        let may_reassign = self.case.row.target.starts_with("gfx1")
            && self.case.text.contains("@llvm.amdgcn.image.");
        let is_unseen = |step: usize| {
            step < selection || (may_reassign && self.name(step) == "amdgpu-nsa-reassign")
        };
        left.suspects.retain(|&step| changed.contains(&step) || is_unseen(step));
        if left.suspects.len() < before {
            let number = before - left.suspects.len();
            left.ruled_out.push(format!(
                "{}: each changes nothing, or gives the same code on both sides",
                count(number, "other")
            ));
        }
        let functions = BTreeSet::from_iter(differing.iter().map(|(_, function, _)| *function));
        let first = sides[HEAD].iter().find(|dump| functions.contains(dump.function))?;
        Some(first.function.to_owned())
    }

    /// Skips the span's optional passes on both sides, from some one on, and finds the first that the regression needs.
    fn rule_out_by_skipping(
        &mut self,
        span: &Span,
        function: &str,
        left: &mut Remainder,
    ) -> Option<()> {
        if left.suspects.len() < 2 {
            return None;
        }
        let logs = self.logs(span, "-opt-bisect-limit=-1")?;
        let limits = [BASE, HEAD]
            .map(|side| dumps::limits(&logs[side], function, self.steps, side, span.steps.start));
        // Instruction selection is on the list, but only does less.
        let can_skip = |step: &usize| {
            self.name(*step) != "amdgpu-isel" && limits.iter().flatten().any(|(it, _)| it == step)
        };
        let optional = Vec::from_iter(left.suspects.iter().copied().filter(can_skip));
        let all = self.steps.len();
        let skip_from = |search: &mut Self, step: usize| {
            let legs = |side: usize| {
                let limit =
                    limits[side].iter().find(|(it, _)| *it >= step).map(|&(_, limit)| limit);
                Span::legs(
                    span.first,
                    &span.steps,
                    Leg { side, steps: span.steps.clone(), limit },
                    all,
                )
                .to_vec()
            };
            let setting = match span.steps.end - 1 {
                last if last == step => format!("the same, skipping {}", search.name(step)),
                last => {
                    format!("the same, skipping {} to {}", search.name(step), search.name(last))
                }
            };
            search.experiment(setting, legs)
        };
        // The regression is gone with `optional[gone..]` skipped, and there with `optional[there..]` skipped.
        let mut gone = None;
        let mut there = optional.len();
        let mut proofs = [None, None];
        while gone.map_or(0, |gone| gone + 1) < there {
            // The first is the likeliest, since the two sides part there.
            let at = gone.map_or(0, |gone: usize| if gone == 0 { 1 } else { gone.midpoint(there) });
            let experiment = skip_from(self, optional[at])?;
            if experiment.shows_regression {
                there = at;
                proofs[0] = Some(experiment);
            } else {
                gone = Some(at);
                proofs[1] = Some(experiment);
            }
        }
        left.experiments.extend(proofs.into_iter().flatten());
        let needless = &optional[there..];
        if !needless.is_empty() {
            let names = Vec::from_iter(needless.iter().map(|&step| self.name(step))).join(", ");
            left.ruled_out.push(format!("{names}: it regresses when both sides skip that"));
        }
        left.suspects.retain(|step| !needless.contains(step));
        // The two sides give this pass the same code, and without it they end no worse.
        if gone.is_some_and(|gone| optional[gone] == left.suspects[0]) {
            left.suspects.truncate(1);
        }
        Some(())
    }

    /// Tries each side's pass among the other passes of each side, at every place that it runs.
    fn culprit(&mut self, step: usize, span: &Span, mut experiments: Vec<Experiment>) -> Culprit {
        let all = self.steps.len();
        let Pass { name, instance, .. } = self.steps[step].pass().clone();
        let namesakes =
            Vec::from_iter((0..all).filter(|&it| self.name(it) == name).map(|it| it..it + 1));
        let is_cut_out = |it: &Range<usize>| {
            self.splicer.can_cut_before(it.start) && self.splicer.can_cut_before(it.end)
        };
        let mut choices = vec![vec![span.steps.clone()]];
        if span.steps.len() == 1 && namesakes.len() > 1 && namesakes.iter().all(is_cut_out) {
            choices.push(namesakes);
        }
        let mut verdicts = Vec::new();
        for rest in [HEAD, BASE].into_iter().filter(|_| span.steps.len() < all) {
            let mut best = None;
            for places in &choices {
                let legs = |side| {
                    let mut legs = Vec::new();
                    let mut done = 0;
                    for place in places {
                        legs.extend([
                            Leg::new(rest, done..place.start),
                            Leg::new(side, place.clone()),
                        ]);
                        done = place.end;
                    }
                    legs.push(Leg::new(rest, done..all));
                    legs
                };
                let times = if places.len() > 1 {
                    format!(", and all {} of its runs swapped", places.len())
                } else {
                    String::new()
                };
                best = self
                    .experiment(format!("the {}'s other passes{times}", ROLES[rest]), legs)
                    .or(best);
                if best.as_ref().is_some_and(|it| it.shows_regression) {
                    break;
                }
            }
            verdicts.push(best.as_ref().map(|it| self.is_most_of_it(it)));
            experiments.extend(best);
        }
        let explains_alone = match verdicts.contains(&Some(false)) {
            true => Some(false),
            false => (!verdicts.contains(&None)).then_some(true),
        };
        let lacking = self.steps[step].0.iter().position(Option::is_none);
        Culprit {
            pass: name,
            instance,
            only_in: lacking.map(|side| ROLES[other(side)]),
            explains_alone,
            experiments,
        }
    }

    /// Whether an experiment shows at least half of the head's loss.
    fn is_most_of_it(&self, experiment: &Experiment) -> bool {
        let Case { row, .. } = self.case;
        let whole = row.base.as_ref().and_then(|base| self.symptom.figure.both(base, row.latest()));
        let own = experiment.without.value.zip(experiment.with.value);
        let [whole, own] =
            [whole, own].map(|it| it.map_or(0, |(base, head)| u64::from(base.abs_diff(head))));
        experiment.shows_regression && 2 * own >= whole
    }
}
