//! Makes one report of a module's files: resources are the binary's, pressure is the MIR's, and
//! dynamic LDS and workgroup size are the launch file's.

use std::borrow::Cow;

use backend::Pipeline;
use formats::{Binary, BinaryFile, FileKind, Kernel, Launch};
use model::text::decode;
use model::{
    Basis, Error, Finding, FindingCode, FunctionKind, FunctionReport, Limits, Options, Report,
    Resources, Result, ScratchKind, Stage, TargetReport, WithinReach, figures,
};
use rustc_hash::FxHashMap;
use target::{Bounds, Budget, LaunchBound, RegisterCounts, Target, TargetId, TargetSources};

use super::module::{Analyzed, settle};
use super::{Analysis, Versions};

/// A module's files, read and found to be for one processor.
pub struct ModuleFiles<'a> {
    mir: Option<Cow<'a, str>>,
    /// With the id of the target that was chosen.
    binary: Option<(&'a [u8], FileKind, String)>,
    launch: Option<Launch>,
    /// The request, with the other files' target where the MIR names none.
    options: Options,
}

impl<'a> ModuleFiles<'a> {
    pub fn read(files: &[&'a [u8]], options: &Options, limits: &Limits) -> Result<Self> {
        let (mut mir, mut binaries, mut launch) = (None, None, None);
        for (index, &file) in files.iter().enumerate() {
            let kind = formats::kind(file);
            let in_file = |error: Error| match files.len() {
                1 => error,
                all => {
                    let message = format!("file {} of {all}: {}", index + 1, error.message);
                    Error { message, ..error }
                }
            };
            let (what, is_second) = match kind {
                _ if kind.is_binary() => ("binary", binaries.replace((file, kind)).is_some()),
                FileKind::LaunchFile => {
                    ("launch file", launch.replace(Launch::read(file).map_err(in_file)?).is_some())
                }
                FileKind::Unknown | FileKind::Container
                    if let Some(what) = formats::describe(file) =>
                {
                    return Err(in_file(Error::unsupported(what)));
                }
                FileKind::LlvmIr | FileKind::Bitcode if files.len() > 1 => {
                    let what =
                        "it is LLVM IR, which has no registers yet: give its MIR or its binary";
                    return Err(in_file(Error::unsupported(what)));
                }
                FileKind::Unknown | FileKind::Container if files.len() > 1 => {
                    let what = "it is not AMDGPU MIR, assembly, a code object, an offload bundle or a Triton launch file";
                    return Err(in_file(Error::unsupported(what)));
                }
                // The MIR reader best says what is wrong with anything else.
                _ => ("MIR file", mir.replace(decode(file)).is_some()),
            };
            if is_second {
                let fault = format!("a module has one {what} at most, and this is the second");
                return Err(in_file(Error::bad_input(fault)));
            }
        }
        let mut module = Self { mir, binary: None, launch, options: options.clone() };
        if binaries.is_some() || module.launch.is_some() {
            module.agree_on_target(binaries, limits)?;
        }
        Ok(module)
    }

    fn agree_on_target(
        &mut self,
        binary: Option<(&'a [u8], FileKind)>,
        limits: &Limits,
    ) -> Result<()> {
        Pipeline::parse(self.options.passes.as_deref().unwrap_or("default"))?;
        let in_mir =
            self.mir.as_ref().and_then(|mir| Analysis::first_target(mir, &Options::default()));
        let requested = self.options.target.as_deref().filter(|id| !id.trim().is_empty());
        let mut claims = Vec::from_iter(requested.map(|id| ("the request", id.trim())));
        claims.extend(in_mir.map(|target| ("the MIR", target.name())));
        claims.extend(self.launch.as_ref().map(|launch| ("the launch file", &*launch.target)));

        let fallback = claims.first().map(|claim| claim.1);
        let ids = binary
            .map(|(bytes, kind)| BinaryFile { bytes, kind, fallback }.targets(limits))
            .transpose()?;
        // A binary may be for a processor that we have no model of, and can be chosen by its name.
        let is_the_binarys =
            |id: &str| ids.iter().flatten().any(|own| processor(own) == processor(id.trim()));
        if requested.is_some_and(|id| TargetId::new(id).processor().is_ok() || !is_the_binarys(id))
        {
            TargetSources { requested, ..TargetSources::default() }.resolve()?;
        }
        if let Some(((bytes, kind), ids)) = binary.zip(ids) {
            self.binary = Some((bytes, kind, choose(ids, fallback)?));
        }
        claims.extend(self.binary.as_ref().map(|(.., id)| ("the binary", &**id)));
        for pair in claims.windows(2) {
            let [(one, first), (other, second)] = [pair[0], pair[1]];
            if processor(first) != processor(second) {
                return Err(disagreement(format!(
                    "{one} is for {first:.80}, but {other} for {second:.80}"
                )));
            }
        }
        if in_mir.is_none() {
            self.options.target = claims.first().map(|claim| claim.1.to_owned());
        }
        Ok(())
    }

    /// The target as a slot names it. Builds for `xnack+` and `xnack-` are two modules.
    pub fn target_id(&self) -> Option<String> {
        if let Some((.., id)) = &self.binary {
            return Some(id.clone());
        }
        let Some(mir) = &self.mir else { return self.options.target.clone() };
        let target = Analysis::first_target(mir, &self.options)?;
        let requested = TargetId::new(self.options.target.as_deref().unwrap_or_default());
        Some(requested.spelled_for(target.processor))
    }

    /// The MIR, and the options under which it is analysed.
    pub fn mir(&self) -> Option<(&str, &Options)> {
        self.mir.as_deref().map(|mir| (mir, &self.options))
    }

    pub fn has_launch_file(&self) -> bool {
        self.launch.is_some()
    }

    /// The binary, and the id of the target that is read from it.
    pub fn binary(&self) -> Option<(BinaryFile<'_>, &str)> {
        let (bytes, kind, id) = self.binary.as_ref()?;
        Some((BinaryFile { bytes, kind: *kind, fallback: Some(id) }, id))
    }

    /// The budget of a kernel in a module that has no MIR.
    pub fn binary_budget(&self, name: &str, limits: &Limits) -> Result<Budget> {
        let mut kernels = Vec::new();
        if let Some((file, id)) = self.binary() {
            TargetId::new(id).processor()?;
            self.add_binary(&file.read(id, None, limits)?, &mut kernels)?;
        }
        let kernel = kernels.iter().find(|kernel| kernel.report.name == name);
        kernel.map(|kernel| kernel.budget).ok_or_else(|| Error::internal("a kernel has no code"))
    }

    pub fn analyze(&self, limits: &Limits) -> Result<Report> {
        self.analyze_beside(&Versions::new(None), limits)
    }

    pub(super) fn analyze_beside(&self, versions: &Versions, limits: &Limits) -> Result<Report> {
        if self.mir.is_none() && self.binary.is_none() {
            return Err(Error::bad_input(
                "the module has no code: a launch file goes with its kernel's MIR or binary",
            ));
        }
        let mut functions = Vec::new();
        let mut searched = Vec::new();
        let mut unmodelled = Vec::new();
        let mut unread = Vec::new();
        let mut compiler = None;
        if let Some(mir) = &self.mir {
            let analysis = Analysis::new(mir, &self.options, limits)?;
            unread.clone_from(&analysis.module.unread);
            compiler = analysis.module.ir.compiler().map(str::to_owned);
            functions = analysis.run_beside(versions.forecasts.as_ref())?;
            if self.binary.is_none() && (self.launch.is_some() || is_tritons(&analysis.module)) {
                warn_of_triton_dump(&mut functions);
            }
            if self.options.reach {
                searched = analysis.with_min_pressure().run_beside(versions.forecasts.as_ref())?;
            }
        }
        if let Some((file, id)) = self.binary() {
            let binary = file.read(id, Some(&versions.surveys), limits)?;
            match TargetId::new(id).processor() {
                Ok(_) => self.add_binary(&binary, &mut functions)?,
                Err(_) => unmodelled
                    .extend(binary.kernels.iter().map(|kernel| self.without_model(kernel, id))),
            }
            compiler = binary.compiler.or(compiler);
            unread.extend(binary.unread);
        }
        if let Some(launch) = self.launch.as_ref().filter(|_| unmodelled.is_empty()) {
            self.add_launch(launch, &mut functions)?;
            if !searched.is_empty() {
                self.add_launch(launch, &mut searched)?;
            }
            compiler = launch.compiler.clone().or(compiler);
        }
        if let Some(launches) = &self.options.launches {
            let launch_of = launches.finder();
            let rules = self.options.rules.unwrap_or_default();
            for Analyzed { report, .. } in functions.iter_mut().chain(&mut searched) {
                target::relaunch(report, rules, launch_of(report));
            }
        }
        for Analyzed { report, .. } in &mut functions {
            let bound = LaunchBound::of(report, self.options.rules.unwrap_or_default());
            report.findings.extend(
                bound.map(|bound| Finding::new(FindingCode::NoLaunchBounds, bound.to_string())),
            );
        }
        for (function, searched) in functions.iter_mut().zip(&searched) {
            function.report.within_reach = within_reach(&function.report, &searched.report);
        }
        Ok(Report {
            analyzer: env!("CARGO_PKG_VERSION").to_owned(),
            rules: self.options.rules.unwrap_or_default(),
            compiler,
            functions: functions
                .into_iter()
                .map(|function| function.report)
                .chain(unmodelled)
                .collect(),
            unread,
        })
    }

    fn add_binary(&self, binary: &Binary, functions: &mut Vec<Analyzed>) -> Result<()> {
        let sources = TargetSources {
            cpu: Some(&binary.target_id),
            requested_features: self.options.features.as_deref(),
            rules: self.options.rules.unwrap_or_default(),
            ..TargetSources::default()
        };
        let requested = sources.resolve()?;
        let target_of = |kernel: &Kernel| Target {
            wave_size: kernel.wave_size,
            cu_mode: kernel.target.is_none_or(|target| target.cu_mode),
            ..requested
        };
        if self.mir.is_none() {
            functions
                .extend(binary.kernels.iter().map(|kernel| without_mir(kernel, target_of(kernel))));
        }

        let mut kernels: FxHashMap<&str, &Kernel> =
            binary.kernels.iter().map(|kernel| (&*kernel.name, kernel)).collect();
        for function in
            functions.iter_mut().filter(|function| function.report.kind == FunctionKind::Kernel)
        {
            let name = &*function.report.name;
            let kernel = kernels.remove(name).ok_or_else(|| {
                disagreement(format!(
                    "the MIR has the kernel '{name:.200}', but the binary does not"
                ))
            })?;
            check_wave_size(function, "the binary", kernel.wave_size)?;
            self.measure(function, kernel, target_of(kernel));
        }
        kernels.into_keys().min().map_or(Ok(()), |name| {
            Err(disagreement(format!(
                "the binary has the kernel '{name:.200}', but the MIR does not"
            )))
        })
    }

    /// Puts the compiled kernel's figures in place of any forecast.
    fn measure(&self, function: &mut Analyzed, kernel: &Kernel, target: Target) {
        let Analyzed { budget, report, .. } = function;
        let beyond = |reserved: u32, used: u32| if reserved > used { reserved } else { 0 };
        budget.target = Target { dynamic_vgpr_block: budget.target.dynamic_vgpr_block, ..target };
        budget.padding = RegisterCounts {
            sgprs: beyond(kernel.reserved.sgprs, kernel.sgprs),
            vgprs: beyond(kernel.reserved.vgprs, kernel.total_vgprs),
        };
        budget.required_workgroup_size =
            kernel.required_workgroup_size.or(budget.required_workgroup_size);

        report.target.cu_mode = target.cu_mode;
        report.findings.extend(other_build(report, kernel));
        self.take_figures(report, kernel);
        settle(report, budget, self.options.workgroup_size);
        // A log, or assembly with no metadata, states no bound.
        if kernel.max_workgroup_size.is_some() {
            report.findings.extend(target::launch_bound_too_large(report));
        }
    }

    /// What needs no model of the processor: registers, spills, scratch and LDS.
    fn without_model(&self, kernel: &Kernel, target_id: &str) -> FunctionReport {
        let cpu = processor(target_id).to_owned();
        let message = match &*cpu {
            formats::NO_PROCESSOR => {
                "it was built for no processor, so its occupancy is not known: \
                                      build it with -mcpu or --offload-arch"
                    .to_owned()
            }
            _ => format!(
                "{cpu} is not a processor that this release knows, so its occupancy is not known: upgrade wavegauge"
            ),
        };
        let mut report =
            blank_report(kernel, TargetReport { cpu, wave_size: kernel.wave_size, cu_mode: false });
        self.take_figures(&mut report, kernel);
        let launched = self.launch.as_ref().filter(|launch| launch.kernel == kernel.name);
        let stated = self.options.dynamic_lds.or(launched.map(|launch| launch.dynamic_lds_bytes));
        report.resources.dynamic_lds_bytes = stated.or(report.resources.dynamic_lds_bytes);
        report.findings.push(Finding::new(FindingCode::UnknownProcessor, message));
        report
    }

    fn take_figures(&self, report: &mut FunctionReport, kernel: &Kernel) {
        let dynamic_lds_bytes =
            report.resources.dynamic_lds_bytes.filter(|_| !kernel.uses_dynamic_lds);
        report.range = None;
        report.copies = kernel.copies;
        report.callee.clone_from(&kernel.callee);
        let mut in_mir = std::mem::replace(&mut report.scratch, kernel.scratch.clone());
        in_mir.retain(|each| each.kind == ScratchKind::PrivateArray && kernel.scratch_bytes > 0);
        formats::name_arrays(&mut report.scratch, &in_mir);
        report.findings.extend(kernel.findings.iter().cloned());
        report.basis = Basis::Measured;
        if let Some(shape) = &kernel.shape {
            report.set_shape(shape.clone());
        }
        if report.stage.is_none() {
            report.lds_arguments = kernel.lds_arguments;
        }
        report.fingerprint = kernel.fingerprint.map(|hash| format!("{hash:016x}"));
        report.callees_fingerprint = kernel.callees_fingerprint.map(|hash| format!("{hash:016x}"));
        report.resources = Resources {
            sgprs: Some(kernel.sgprs),
            vgprs: kernel.vgprs,
            agprs: kernel.agprs,
            total_vgprs: Some(kernel.total_vgprs),
            lds_bytes: Some(kernel.lds_bytes),
            dynamic_lds_bytes: self.options.dynamic_lds.or(dynamic_lds_bytes),
            scratch_bytes: Some(kernel.scratch_bytes),
            sgpr_spills: kernel.sgpr_spills,
            vgpr_spills: kernel.vgpr_spills,
            instructions: kernel.instructions,
        };
        report.findings.retain(|finding| finding.code != FindingCode::GenericStage);
        if kernel.uses_dynamic_stack && !report.lower_bound {
            report.lower_bound = true;
            let message = "the figures are a floor: the kernel's stack is sized at run time, \
                           as recursion and indirect or external calls need";
            report.findings.push(Finding::new(FindingCode::DynamicStack, message));
        }
    }

    fn add_launch(&self, launch: &Launch, functions: &mut [Analyzed]) -> Result<()> {
        let name = &launch.kernel;
        let function = functions.iter_mut().find(|function| function.report.name == *name);
        let function = function.ok_or_else(|| {
            disagreement(format!("the launch file is for '{name:.200}', which the module lacks"))
        })?;
        check_wave_size(function, "the launch file", launch.wave_size)?;
        let Analyzed { budget, report, .. } = function;
        report.tuning = launch.tuning;
        report.resources.dynamic_lds_bytes =
            self.options.dynamic_lds.or(Some(launch.dynamic_lds_bytes));
        settle(report, budget, self.options.workgroup_size.or(Some(launch.workgroup_size)));
        Ok(())
    }
}

/// By the end of its dump, or by its name for LDS, which is left if someone cuts that end off.
fn is_tritons(module: &formats::mir::Module<'_>) -> bool {
    module.is_triton_dump
        || memchr::memmem::find(module.ir.text.as_bytes(), b"@global_smem ").is_some()
}

/// Triton dumps MIR with one build of LLVM and compiles with another, so no forecast can tell what it ships.
fn warn_of_triton_dump(functions: &mut [Analyzed]) {
    let message = "Triton's dump is of another compile than the one that ships, whose registers \
                   can be far from these: attach the .hsaco from Triton's cache";
    for Analyzed { report, .. } in functions {
        if report.basis == Basis::Predicted {
            report.findings.push(Finding::new(FindingCode::TritonDump, message));
        }
    }
}

/// Says so if a kernel's MIR and its binary differ in what no later pass changes, or not by so much.
fn other_build(mir: &FunctionReport, kernel: &Kernel) -> Option<Finding> {
    mir.stage.filter(|&stage| stage != Stage::Generic)?;
    let mixes = mir.mix.zip(kernel.shape.as_ref()).map(|(mir, code)| (mir.all, code.mix.all));
    let is_far = |a: u32, b: u32| a.abs_diff(b) > 8 + a.max(b) / 4;
    let counts = mixes.into_iter().flat_map(|(mir, code)| {
        [
            ("matrix instructions", mir.matrix, code.matrix),
            ("bytes loaded", mir.load_bytes, code.load_bytes),
        ]
    });
    let lds = mir.resources.lds_bytes.map(|bytes| ("bytes of LDS", bytes, kernel.lds_bytes));
    // The forecast that is nearest to the binary. One that is in doubt may lie anywhere.
    let is_sure = mir.doubts().next().is_none() && kernel.callee.is_none();
    let vgprs = figures::VGPRS.range(mir).filter(|_| is_sure).map(|[least, most]| {
        ("VGPRs", kernel.total_vgprs.max(least).min(most), kernel.total_vgprs)
    });
    let (what, before, after) = lds
        .filter(|(_, a, b)| a != b)
        .into_iter()
        .chain(counts.chain(vgprs).filter(|&(_, a, b)| is_far(a, b)))
        .next()?;
    let message = format!(
        "the MIR and the binary are of different builds: the one has {before} {what}, and the other {after}"
    );
    Some(Finding::new(FindingCode::DifferentBuilds, message))
}

/// What a kernel or shader could have, from its report under the schedule with the fewest registers.
fn within_reach(function: &FunctionReport, searched: &FunctionReport) -> Option<WithinReach> {
    if function.kind == FunctionKind::Function
        || !matches!(function.stage, Some(Stage::Ssa | Stage::PreRa))
    {
        return None;
    }
    let (has, waves) = (function.occupancy.as_ref()?.waves, searched.occupancy.as_ref()?.waves);
    let gets = format!("this kernel gets {has} {}", if has == 1 { "wave" } else { "waves" });
    let note = if waves > has {
        format!(
            "{gets}; {waves} are within reach. Occupancy is not speed: that schedule hides less latency, so time both"
        )
    } else {
        format!("{gets}, and no schedule that we found gives more")
    };
    Some(WithinReach {
        waves,
        total_vgprs: searched.resources.total_vgprs?,
        vgpr_spills: searched.resources.vgpr_spills?,
        note,
    })
}

/// The entry of a kernel that is known from its binary alone, before it is measured.
fn without_mir(kernel: &Kernel, target: Target) -> Analyzed {
    let mut budget = Budget::new(target, &Default::default(), |_| None);
    let widest = budget.workgroup_sizes;
    let max = kernel.max_workgroup_size.filter(|&size| widest.contains(size)).unwrap_or(widest.max);
    budget.workgroup_sizes =
        kernel.required_workgroup_size.map_or(Bounds { min: 1, max }, Bounds::exactly);
    let (wave_size, cu_mode) = (target.wave_size, target.cu_mode);
    Analyzed::new(
        budget,
        blank_report(kernel, TargetReport { cpu: target.name().to_owned(), wave_size, cu_mode }),
    )
}

fn blank_report(kernel: &Kernel, target: TargetReport) -> FunctionReport {
    let resources = Resources { dynamic_lds_bytes: Some(0), ..Resources::default() };
    FunctionReport { resources, ..FunctionReport::new(&kernel.name, target) }
}

/// The id of the wanted target, among those of a bundle.
pub fn choose(all: Vec<String>, wanted: Option<&str>) -> Result<String> {
    let ids: Vec<&str> = all.iter().map(String::as_str).collect();
    let mut fitting: Vec<usize> = (0..ids.len()).collect();
    if let Some(wanted) = wanted.filter(|_| ids.len() > 1) {
        let (wanted_processor, wanted_settings) =
            (processor(wanted), TargetId::new(wanted).settings());
        fitting.retain(|&index| processor(ids[index]) == wanted_processor);
        if let Some(&exact) =
            fitting.iter().find(|&&index| TargetId::new(ids[index]).settings() == wanted_settings)
        {
            fitting = vec![exact];
        } else if fitting.len() > 1 {
            fitting.retain(|&index| {
                wanted_settings.iter().all(|s| TargetId::new(ids[index]).settings().contains(s))
            });
        }
    }
    let [index] = fitting[..] else {
        let absent = wanted.filter(|_| fitting.is_empty());
        return Err(Error::bad_option(format!(
            "the bundle has code for {}{}: choose one with --target (target= over HTTP)",
            ids.join(", "),
            absent.map_or(String::new(), |wanted| format!(", but not for {wanted:.80}")),
        )));
    };
    Ok(ids[index].to_owned())
}

/// Its usual name, or if we do not know it, the name as it is written.
fn processor(id: &str) -> &str {
    let id = TargetId::new(id);
    id.processor().map_or(id.processor_name(), |processor| processor.name)
}

fn check_wave_size(function: &Analyzed, file: &str, wave_size: u32) -> Result<()> {
    let own = function.budget.target.wave_size;
    if own == wave_size {
        return Ok(());
    }
    let error =
        disagreement(format!("its code has a wave size of {own}, but {file} has {wave_size}"));
    Err(error.in_function(&function.report.name))
}

fn disagreement(reason: String) -> Error {
    Error::bad_input(format!("the module's files do not belong together: {reason}"))
}
