//! What the passes make of one function alone, before its callees' figures are added.

use analysis::{Abi, Cfg, PressureCurve, ResourceUse, findings};
use backend::{Context, Pipeline};
use ir::{Function, Inst, IrModule, Outline, debug_location};
use model::{
    Basis, Deadline, FunctionKind, FunctionReport, PassReport, PressureLimits, Result, Shape,
    SourceLine, Stage, TargetReport, Tuning,
};
use target::isa::RegSet;

use super::causes::private_arrays;
use super::order;

#[derive(Clone)]
pub struct Forecast {
    pub abi: Abi,
    pub used: ResourceUse,
    /// Without its shape.
    pub report: FunctionReport,
    /// Without its source lines.
    pub shape: Option<Shape>,
    /// The debug location of each of the shape's places, as it is written.
    pub locations: Vec<Option<String>>,
    /// What a call to it can overwrite, if it can be called and was allocated.
    pub overwritten: Option<Box<RegSet>>,
}

impl Forecast {
    /// Runs the pipeline on `func`.
    pub fn new(
        func: &mut Function<'_>,
        ir: &IrModule<'_>,
        abi: Abi,
        pipeline: &Pipeline,
        deadline: Deadline,
    ) -> Result<Self> {
        let budget = &abi.budget;
        let target = budget.target;
        let stage = func.stage();
        let (pressure, findings, liveness) = {
            let cfg = Cfg::new(func);
            let curve = PressureCurve::new(func, &cfg, deadline)?;
            (curve.peak, findings::in_function(func, &cfg, &curve), curve.into_liveness())
        };
        let fingerprint = analysis::fingerprint(func);
        let arrays = private_arrays(func, ir);

        let verify = cfg!(test) || std::env::var_os("WAVEGAUGE_VERIFY").is_some();
        let mut context = Context { ir, abi: &abi, target, deadline, verify, findings, liveness };
        let runs = pipeline.run(func, &mut context, stage, pressure)?;
        let mut used =
            ResourceUse::new(func, ir, &abi, runs.last().map_or(pressure, |run| run.pressure));
        // Once a pass has changed the code, the figures are no longer those of any compiled kernel.
        used.is_final &= stage == Stage::PostRa && runs.iter().all(|run| run.changes == 0);

        let processor = TargetReport {
            cpu: target.name().to_owned(),
            wave_size: target.wave_size,
            cu_mode: target.cu_mode,
        };
        let report = FunctionReport {
            kind: abi.kind,
            stage: Some(stage),
            basis: Basis::Predicted,
            fingerprint: Some(format!("{fingerprint:016x}")),
            pressure: Some(pressure),
            limits: Some(PressureLimits {
                starting_occupancy: budget.starting_occupancy,
                sgpr: budget.pressure_limit.sgprs,
                vgpr: budget.pressure_limit.vgprs,
                sgpr_critical: budget.critical_limit.sgprs,
                vgpr_critical: budget.critical_limit.vgprs,
            }),
            passes: runs
                .iter()
                .map(|run| PassReport {
                    name: run.name.to_owned(),
                    changes: run.changes,
                    pressure: run.pressure,
                })
                .collect(),
            findings: context.findings,
            tuning: Tuning {
                // Without its IR, a function's attributes are not known.
                waves_per_eu: ir.function(&func.name).map(|_| abi.waves_per_eu),
                ..Tuning::default()
            },
            scratch: arrays,
            ..FunctionReport::new(&func.name, processor)
        };
        let mut shape = None;
        let mut locations = Vec::new();
        if stage != Stage::Generic {
            let outline = Outline::of(func);
            for place in shape.insert(analysis::shape(&outline, target)).places() {
                let step = outline.steps.get(place.instruction as usize);
                let trailer = step.map(|step| func.insts[Inst::from_u32(step.address)].trailer);
                let location = trailer.and_then(|trailer| debug_location(func.text(trailer)));
                locations.push(location.map(str::to_owned));
            }
        }
        let is_callee = abi.kind == FunctionKind::Function && pipeline.allocates();
        let overwritten =
            (is_callee && func.stage() == Stage::PostRa).then(|| order::overwritten(func));
        Ok(Self { abi, used, report, shape, locations, overwritten })
    }

    /// Puts the shape in the report, with its source lines.
    pub fn report_shape(&mut self, ir: &IrModule<'_>) {
        let Some(mut shape) = self.shape.take() else { return };
        for (place, written) in shape.places().zip(&self.locations) {
            let location = written.as_deref().and_then(|written| ir.locate(written));
            place.source = location.map(|at| SourceLine { file: at.file, line: at.line });
        }
        self.report.set_shape(shape);
    }
}
