//! Comparisons of made-up kernels, whose occupancy comes from the real model.

mod doubts;
mod formats;
mod loops;
mod pairing;
mod policies;
mod verdicts;
mod waivers;

use std::sync::Arc;

use model::{
    Accesses, Basis, Files, FunctionKind, FunctionMix, FunctionReport, Mix, Report, Resources,
    Rules, TargetReport, Unread,
};
use target::{OccupancyQuery, calculate_occupancy};

use super::*;

fn render(comparison: &Comparison, format: Format) -> String {
    super::render(comparison, format).unwrap()
}

/// A measured gfx942 kernel with workgroups of 256. Its body differs with its name and figures.
fn kernel(name: &str, vgprs: u32) -> FunctionReport {
    let resources = Resources {
        sgprs: Some(24),
        vgprs: Some(vgprs),
        agprs: Some(0),
        total_vgprs: Some(vgprs),
        lds_bytes: Some(0),
        dynamic_lds_bytes: Some(0),
        scratch_bytes: Some(0),
        sgpr_spills: Some(0),
        vgpr_spills: Some(0),
        instructions: Some(100),
    };
    let target = TargetReport { cpu: "gfx942".to_owned(), wave_size: 64, cu_mode: true };
    let function = FunctionReport {
        fingerprint: Some(format!("{name}/{vgprs}")),
        resources,
        mix: Some(FunctionMix {
            all: Mix::default(),
            in_loops: Some(Mix::default()),
            in_callees: None,
            accesses: Some(Accesses::default()),
            scratch_depth: 0,
            basis: Basis::Measured,
            from_mir: false,
        }),
        loops: Some(Vec::new()),
        ..FunctionReport::new(name, target)
    };
    function.launched(Some(256))
}

trait Edits {
    fn launched(self, workgroup_size: Option<u32>) -> Self;
    fn spilling(self, spills: u32, scratch_bytes: u32) -> Self;
    fn dynamic_lds(self, bytes: Option<u32>) -> Self;
    fn predicted(self) -> Self;
    fn body(self, fingerprint: &str) -> Self;
}

impl Edits for FunctionReport {
    fn launched(mut self, workgroup_size: Option<u32>) -> Self {
        let query = OccupancyQuery {
            target: self.target.cpu.clone(),
            vgprs: self.resources.vgprs,
            agprs: self.resources.agprs,
            lds_bytes: (model::figures::LDS.of)(&self),
            workgroup_size,
            ..OccupancyQuery::default()
        };
        self.occupancy = Some(calculate_occupancy(&query).unwrap());
        self
    }

    fn spilling(mut self, spills: u32, scratch_bytes: u32) -> Self {
        self.resources.vgpr_spills = Some(spills);
        self.resources.scratch_bytes = Some(scratch_bytes);
        self
    }

    fn dynamic_lds(mut self, bytes: Option<u32>) -> Self {
        self.resources.dynamic_lds_bytes = bytes;
        self.launched(Some(256))
    }

    fn predicted(self) -> Self {
        Self { basis: Basis::Predicted, ..self }
    }

    fn body(self, fingerprint: &str) -> Self {
        Self { fingerprint: Some(fingerprint.to_owned()), ..self }
    }
}

fn slot(module: &str, functions: impl Into<Vec<FunctionReport>>) -> Slot {
    let (analyzer, functions) = ("0".to_owned(), functions.into());
    let report =
        Report { analyzer, rules: Rules::Current, compiler: None, functions, unread: Vec::new() };
    Slot::new(module.to_owned(), "gfx942".to_owned(), None, Outcome::Done(Arc::new(report)))
}

fn edited(mut slot: Slot, edit: impl FnOnce(&mut Report)) -> Slot {
    let Outcome::Done(report) = &mut slot.outcome else { panic!("no report") };
    edit(Arc::make_mut(report));
    slot
}

fn side(slots: impl Into<Vec<Slot>>) -> Side {
    Side {
        commit: Some("c0ffee".to_owned()),
        state: SideState::Complete,
        slots: slots.into(),
        files: Files::default(),
    }
}

fn sides(base: &Side, head: &Side, policy: &str) -> Comparison {
    let policy = Policy::parse(policy.as_bytes()).unwrap();
    compare(base, head, Notes::default(), &policy, &Filter::default())
}

/// Compares two versions of one module.
fn kernels(
    base: impl Into<Vec<FunctionReport>>,
    head: impl Into<Vec<FunctionReport>>,
    policy: &str,
) -> Comparison {
    sides(&side([slot("m", base)]), &side([slot("m", head)]), policy)
}

/// `verdict | each row's name, status and causes | reasons | warnings`, without empty parts at the end.
fn outline(comparison: &Comparison) -> String {
    let row = |row: &Row| {
        let words = [row.name.as_str(), row.status.name()].into_iter();
        let words = words.chain(row.causes.iter().map(|cause| cause.name()));
        words.chain(row.waived.as_ref().map(|_| "waived")).collect::<Vec<_>>().join(" ")
    };
    let codes =
        |list: &[Reason]| list.iter().map(|r| r.code.to_string()).collect::<Vec<_>>().join(", ");
    let rows = comparison.kernels.iter().map(row).collect::<Vec<_>>().join(", ");
    let (reasons, warnings) = (codes(&comparison.reasons), codes(&comparison.warnings));
    let text = format!("{} | {rows} | {reasons} | {warnings}", comparison.verdict.name());
    text.trim_end_matches([' ', '|']).to_owned()
}

#[track_caller]
fn check(base: FunctionReport, head: FunctionReport, policy: &str, expected: &str) {
    assert_eq!(outline(&kernels([base], [head], policy)), expected);
}
