//! The analysis of one MIR file: each function on its own and in parallel, then the call graph.

use std::sync::Arc;

use analysis::{Abi, Floor, ResourceUse, findings};
use backend::Pipeline;
use formats::mir::{Document, Module};
use ir::Function;
use model::{
    Basis, Error, Finding, FindingCode, FunctionReport, Limits, Options, Resources, Result, Stage,
};
use rustc_hash::FxHashMap;
use target::{Budget, Target, TargetSources, Usage};

use super::causes::CallGraph;
use super::forecast::Forecast;
use super::order::{self, Compiled, Parsed, Step};
use super::reuse::{Forecasts, Key, Reuse};
use super::{range, threads};

/// The input that repays a thread: starting one takes time, and its heap takes megabytes of the memory bound.
const READ_BYTES_A_THREAD: usize = 16 << 20;
const COMPILE_BYTES_A_THREAD: usize = 4 << 20;

/// A function's report, with what is needed to work out its occupancy again from other figures.
pub struct Analyzed {
    pub budget: Budget,
    pub report: FunctionReport,
    /// How many more VGPRs than forecast the compiler may want.
    pub margin: u32,
    pub clustered_loads: u32,
}

impl Analyzed {
    pub fn new(budget: Budget, report: FunctionReport) -> Self {
        Self { budget, report, margin: 0, clustered_loads: 0 }
    }
}

/// The kernels to compile, by name, each with any attribute to give it in place of its own.
pub struct Trial {
    pub attributes: FxHashMap<String, Option<[String; 2]>>,
}

/// A MIR file, split into documents, with the request that it came in.
pub struct Analysis<'s> {
    pub module: Arc<Module<'s>>,
    trial: Option<Trial>,
    options: &'s Options,
    limits: &'s Limits,
    pipeline: Pipeline,
    bytes: usize,
}

impl<'s> Analysis<'s> {
    pub fn new(source: &'s str, options: &'s Options, limits: &'s Limits) -> Result<Self> {
        let pipeline = Pipeline::parse(options.passes.as_deref().unwrap_or("default"))?;
        Ok(Self {
            module: Arc::new(Module::split(source, limits)?),
            trial: None,
            options,
            limits,
            pipeline,
            bytes: source.len(),
        })
    }

    /// The target of a file's first function, without parsing its body.
    pub fn first_target(source: &str, options: &Options) -> Option<Target> {
        let limits = Limits::default();
        let analysis = Analysis::new(source, options, &limits).ok()?;
        let ir = &analysis.module.ir;
        let attributes =
            ir.function(&analysis.module.documents[0].name()?).map(|first| ir.attributes(first));
        let cpu = attributes.and_then(|attributes| attributes.get("target-cpu").copied());
        TargetSources { cpu, ..analysis.target_sources() }.resolve().ok()
    }

    /// One function, as it was posted.
    pub fn parse(&self, name: &str) -> Result<Function<'s>> {
        let document =
            self.module.documents.iter().find(|each| each.name().is_some_and(|own| own == name));
        document.ok_or_else(|| Error::internal("a function has no MIR"))?.parse(self.limits)
    }

    /// The same file and request, for some kernels and the functions that they call.
    pub fn trial(&self, trial: Trial, pipeline: Pipeline) -> Self {
        Self { module: Arc::clone(&self.module), trial: Some(trial), pipeline, ..*self }
    }

    /// In the file's order.
    fn documents(&self) -> Result<Vec<&Document<'s>>> {
        let all = &self.module.documents;
        let Some(trial) = &self.trial else { return Ok(all.iter().collect()) };
        let places = FxHashMap::from_iter(
            all.iter().enumerate().filter_map(|(at, each)| Some((each.name()?, at))),
        );
        let mut wanted = vec![false; all.len()];
        let mut pending = Vec::from_iter(trial.attributes.keys().cloned());
        while let Some(name) = pending.pop() {
            let Some(&at) = places
                .get(self.module.ir.resolve(&name))
                .filter(|&&at| !std::mem::replace(&mut wanted[at], true))
            else {
                continue;
            };
            if all[at].may_call() {
                let func = all[at].parse(self.limits)?;
                let calls = func.all_insts().filter(|&inst| func.opcode(inst).is_call());
                pending.extend(calls.filter_map(|inst| Some(func.callee(inst)?.into_owned())));
            }
        }
        Ok(all
            .iter()
            .zip(wanted)
            .filter_map(|(document, is_wanted)| is_wanted.then_some(document))
            .collect())
    }

    /// What the request and the file as a whole say of the target.
    pub fn target_sources(&self) -> TargetSources<'s> {
        TargetSources {
            requested: self.options.target.as_deref(),
            requested_features: self.options.features.as_deref(),
            triple: self.module.ir.triple,
            comments: self.module.preamble,
            rules: self.options.rules.unwrap_or_default(),
            ..TargetSources::default()
        }
    }

    /// Each function after its passes.
    pub fn optimize(&self) -> Result<Vec<Function<'s>>> {
        let compiled = self.compile_all(None, true)?;
        Ok(compiled.into_iter().filter_map(|each| each.func).collect())
    }

    /// The error is that of the first function to fail.
    fn compile_all(&self, reuse: Option<Reuse<'_>>, keep_code: bool) -> Result<Vec<Compiled<'s>>> {
        let ir = &self.module.ir;
        let recall = |key: &Key<'_, 's>| {
            Ok::<_, Error>(
                key.recall(ir, self.limits)?.map(|it| Compiled { forecast: it, func: None }),
            )
        };
        let compile = |Parsed { mut func, mut key }: Parsed<'_, 's>| {
            if let Some(key) = &mut key
                && key.add_calls(&func, ir)
                && let Some(known) = recall(key)?
            {
                return Ok(known);
            }
            let forecast = self.forecast(&mut func).map_err(|it| it.in_function(&func.name))?;
            if let Some(key) = key {
                key.keep(&forecast);
            }
            Ok(Compiled { forecast, func: keep_code.then_some(func) })
        };
        let start = |document| {
            self.limits.deadline.check()?;
            let key = reuse.as_ref().and_then(|reuse| reuse.key(document, ir));
            if let Some(known) = key.as_ref().map(recall).transpose()?.flatten() {
                return Ok(Step::Done(Box::new(known)));
            }
            let func = document.parse(self.limits)?;
            let waits = self.pipeline.allocates()
                && !order::known_calls(&func, ir).is_empty()
                && matches!(func.stage(), Stage::Ssa | Stage::PreRa);
            let parsed = Parsed { func, key };
            Ok(if waits {
                Step::Waiting(parsed.into())
            } else {
                Step::Done(compile(parsed)?.into())
            })
        };
        let documents = self.documents()?;
        threads::up_to(self.useful_threads(), || {
            order::finish(threads::map(documents, start)?, ir, compile)
        })
    }

    fn useful_threads(&self) -> usize {
        let each =
            if self.pipeline.is_empty() { READ_BYTES_A_THREAD } else { COMPILE_BYTES_A_THREAD };
        self.module.documents.len().min(self.bytes / each)
    }

    fn forecast(&self, func: &mut Function<'s>) -> Result<Forecast> {
        let ir = &self.module.ir;
        let attribute =
            self.trial.as_ref().and_then(|trial| trial.attributes.get(&*func.name)?.as_ref());
        let abi = Abi::with_attribute(func, ir, self.target_sources(), attribute)?;
        if attribute.is_some() {
            func.info.occupancy = func.info.occupancy.and(Some(abi.budget.starting_occupancy));
        }
        Forecast::new(func, ir, abi, &self.pipeline, self.limits.deadline)
    }

    /// The same file and request, under the pipeline that looks for the fewest registers.
    pub fn with_min_pressure(self) -> Self {
        Self { pipeline: Pipeline::MinPressure, ..self }
    }

    pub fn run(&self) -> Result<Vec<Analyzed>> {
        self.run_beside(None)
    }

    /// Takes from `forecasts` those that it has, and adds the rest.
    pub fn run_beside(&self, forecasts: Option<&Forecasts>) -> Result<Vec<Analyzed>> {
        let reuse = forecasts.filter(|_| self.trial.is_none()).map(|forecasts| {
            let is_min_pressure = matches!(self.pipeline, Pipeline::MinPressure);
            let request = (self.target_sources(), self.options.pipeline(), is_min_pressure);
            forecasts.under(&format!("{request:?}"))
        });
        let mut functions = Vec::new();
        let mut uses = Vec::new();
        for Compiled { mut forecast, .. } in self.compile_all(reuse, false)? {
            forecast.report_shape(&self.module.ir);
            functions.push((forecast.abi, forecast.report));
            uses.push(forecast.used);
        }
        let names = Vec::from_iter(functions.iter().map(|(_, report)| report.name.as_str()));
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            return Err(Error::bad_input("the file defines this function twice").in_function(name));
        }
        let graph = CallGraph::new(&names, uses);
        let mut analyzed = Vec::new();
        for (index, (abi, mut report)) in functions.into_iter().enumerate() {
            report.callee = graph.heaviest_callee(index, abi.budget.target);
            report.scratch = graph.scratch(index, report.scratch);
            analyzed.push(self.finish(&abi, report, &graph.uses[index]));
        }
        Ok(analyzed)
    }

    /// Fills in the figures, which take in the function's callees.
    fn finish(&self, abi: &Abi, mut report: FunctionReport, used: &ResourceUse) -> Analyzed {
        let budget = abi.budget;
        let target = budget.target;
        let has_dynamic_lds = used.uses_dynamic_lds || abi.lds_arguments > 0;
        let dynamic_lds_bytes = self.options.dynamic_lds.or((!has_dynamic_lds).then_some(0));
        report.lds_arguments =
            Some(abi.lds_arguments).filter(|&count| count > 0 && !used.uses_dynamic_lds);
        report.resources =
            Resources { lds_bytes: Some(abi.lds_bytes), dynamic_lds_bytes, ..Resources::default() };
        if report.stage == Some(Stage::Generic) {
            let message = "this MIR is from before instruction selection, so only its pressure is known: \
                           dump it with -stop-before=machine-scheduler";
            report.findings.push(Finding::new(FindingCode::GenericStage, message));
            return Analyzed::new(budget, report);
        }
        report.resources = Resources {
            sgprs: Some(target.total_sgprs(used.sgprs, used.uses_vcc, used.uses_flat_scratch)),
            vgprs: Some(used.vgprs),
            agprs: Some(used.agprs),
            total_vgprs: Some(target.total_vgprs(used.vgprs, used.agprs)),
            scratch_bytes: Some(used.scratch_bytes),
            sgpr_spills: Some(used.sgpr_spills),
            vgpr_spills: Some(used.vgpr_spills),
            instructions: Some(used.instructions),
            ..report.resources
        };
        report.basis = if used.is_final { Basis::Measured } else { Basis::Predicted };
        if let Some(mix) = &mut report.mix {
            mix.basis = report.basis;
            mix.from_mir = true;
        }
        report.lower_bound = used.floor.is_some();
        report.findings.extend(used.floor.as_ref().map(floor_finding));
        let forecast = range::of(&report, &budget, &self.module.ir, used)
            .filter(|_| report.basis == Basis::Predicted);
        report.range = forecast.map(|(range, _)| range);
        settle(&mut report, &budget, self.options.workgroup_size);
        if report.basis == Basis::Measured {
            report.findings.extend(target::launch_bound_too_large(&report));
        }
        Analyzed {
            budget,
            report,
            margin: forecast.map_or(0, |(_, margin)| margin),
            clustered_loads: used.clustered_loads,
        }
    }
}

/// Works out the occupancy from a report's resources, with the findings that rest on it. It runs
/// again when a binary or a launch file changes those resources.
pub fn settle(report: &mut FunctionReport, budget: &Budget, workgroup_size: Option<u32>) {
    let resources = report.resources;
    let (Some(sgprs), Some(total_vgprs)) = (resources.sgprs, resources.total_vgprs) else { return };
    let usage = Usage {
        sgprs,
        total_vgprs,
        lds_bytes: resources.lds_bytes.unwrap_or(0),
        dynamic_lds_bytes: resources.dynamic_lds_bytes.unwrap_or(0),
        workgroup_size,
    };
    report.occupancy = Some(budget.occupancy(&usage));
    if let Some(range) = &mut report.range {
        let [fewest, most] = range.total_vgprs;
        range.waves = [most, fewest]
            .map(|total_vgprs| budget.occupancy(&Usage { total_vgprs, ..usage }).waves);
    }
    report.findings.retain(|finding| {
        use FindingCode::{DynamicLdsUnknown, LaunchBoundTooLarge, SgprCliff};
        !matches!(finding.code, DynamicLdsUnknown | LaunchBoundTooLarge | SgprCliff)
    });
    report.findings.extend(findings::sgpr_cliff(budget, &usage));
    if resources.dynamic_lds_bytes.is_none() {
        let message = "LDS is sized at launch and no size was given, so the real occupancy may be lower: \
                       pass --dynamic-lds (dynamic_lds= over HTTP), or attach Triton's launch file";
        report.findings.push(Finding::new(FindingCode::DynamicLdsUnknown, message));
    }
}

fn floor_finding(floor: &Floor) -> Finding {
    let (code, cause) = match floor {
        Floor::ExternalCall(name) => (
            FindingCode::ExternalCall,
            format!("a call to '{name:.200}', which is not in this module"),
        ),
        Floor::IndirectCall => (FindingCode::IndirectCall, "a call through a pointer".to_owned()),
        Floor::Recursion => (FindingCode::Recursion, "a recursive call".to_owned()),
        Floor::DynamicStack => (
            FindingCode::DynamicStack,
            "a stack object whose size is only known at run time".to_owned(),
        ),
    };
    Finding::new(code, format!("the figures are a floor: the function reaches {cause}"))
}
