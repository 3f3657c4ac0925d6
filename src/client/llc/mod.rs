//! Turns LLVM IR into MIR and a code object with the user's own llc, and assembly into a code object. Only the command line does
//! this: the server never starts a compiler.

mod assembler;
mod attribute;
mod builds;
mod handoff;
pub mod ir_text;
mod retarget;
#[cfg(test)]
mod tests;
mod tool;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use formats::{FileKind, kind};
use inventory::Module;
use model::text::decode;
use model::{Error, ErrorKind, Options, Result};
use serde::{Deserialize, Serialize};
use target::isa::Dialect;

use builds::Builds;
use retarget::Retargeted;
pub use tool::{Tool, beside, find_on_path, in_one_line};

const STOP_FOR_MIR: &str = "-stop-before=machine-scheduler";
const DEFAULT_TIMEOUT_SECONDS: u32 = 600;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Llc {
    /// The llc that compiles LLVM IR, with llvm-mc or clang beside it for assembly. By default, one of LLVM 19 or later on the PATH.
    #[arg(long = "llc", value_name = "PROGRAM", env = "WAVEGAUGE_LLC")]
    pub(super) program: Option<PathBuf>,
    /// More flags for llc, as a shell would split them.
    #[arg(long = "llc-flags", value_name = "TEXT", allow_hyphen_values = true)]
    pub(super) flags: Option<Flags>,
    /// How long one run of llc may take. By default, 600.
    #[arg(long = "llc-timeout", value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Run no llc and no assembler, as a job that holds secrets must not on a fork's files. What needs one is unread.
    #[arg(long)]
    no_tools: bool,
    /// If it has these, IR becomes finished code alone, with no MIR.
    #[arg(skip)]
    builds: Option<Arc<Builds>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Flags(Vec<String>);

impl std::str::FromStr for Flags {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        shlex::split(text).map(Self).ok_or("a quote is not closed")
    }
}

/// An llc that is set to one module's target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub tool: Tool,
    is_hsa: bool,
    /// Whether we can follow the loops in its machine code.
    is_decoded: bool,
}

impl Compiler {
    /// A code object, or what says more: assembly where we have no decoder, and a shader's allocated MIR.
    /// `input` is `text`, or its bitcode.
    pub fn finish(&self, flags: &[String], text: &str, input: &[u8]) -> Result<Vec<u8>> {
        let tool = self.tool.with(flags);
        if !self.is_hsa {
            return tool.with(["-stop-after=stack-frame-layout"]).run(input);
        }
        let tool = tool.with([if self.is_decoded { "-filetype=obj" } else { "-filetype=asm" }]);
        // Inline assembly is only parsed when finished code is written.
        if text.contains("asm") { tool.assemble(text, input) } else { tool.run(input) }
    }
}

/// A module of LLVM IR, ready for its compiler.
pub struct Source {
    pub compiler: Compiler,
    pub text: String,
    /// Text loses the order of uses, which can sway the code, so bitcode goes in as it came.
    bitcode: Option<Vec<u8>>,
    target: target::Target,
}

impl Source {
    pub fn input(&self) -> &[u8] {
        self.bitcode.as_deref().unwrap_or(self.text.as_bytes())
    }
}

impl Llc {
    /// The same llc, to be run with one more flag.
    pub fn with_flag(&self, flag: &str) -> Self {
        let mut llc = self.clone();
        llc.flags.get_or_insert_default().0.push(flag.to_owned());
        llc
    }

    /// The same llc as one side of a comparison, which needs only its finished code and keeps that for the next.
    pub(super) fn for_comparison(&self) -> Result<Self> {
        Ok(Self { builds: Some(Arc::new(Builds::of(&self.tool()?))), ..self.clone() })
    }

    /// Whether the two are known to give the same code.
    pub(super) fn is_same_compiler(&self, other: &Self) -> bool {
        let identity = |llc: &Self| llc.builds.as_ref()?.identity();
        identity(self).is_some_and(|own| Some(own) == identity(other))
    }

    /// The contents of a module's files, with any LLVM IR compiled.
    pub fn read(&self, module: &Module) -> Result<Vec<Vec<u8>>> {
        let first = &module.files[0];
        let options = &module.options;
        let files = module.read()?;
        if first.is_relocatable {
            // Its own code object would be called measured.
            return files
                .into_iter()
                .map(|file| self.to_mir(first.path(), file, options))
                .collect();
        }
        self.lower(first.path(), files, options)
    }

    /// A module's files with any LLVM IR replaced by its MIR and, unless the module has one
    /// already, its code object. `path` names the module in messages.
    pub fn lower(
        &self,
        path: &Path,
        files: Vec<Vec<u8>>,
        options: &Options,
    ) -> Result<Vec<Vec<u8>>> {
        let mut sources = Vec::new();
        let mut kept = Vec::new();
        for file in files {
            match kind(&file) {
                FileKind::LlvmIr | FileKind::Bitcode => sources.push(file),
                FileKind::Assembly => {
                    let file = assembler::assemble_if_unsure(self, file, options.target.as_deref());
                    kept.push(file.map_err(|error| self.failure(path, error))?);
                }
                _ => kept.push(file),
            }
        }
        let mut files = kept;
        if sources.is_empty() {
            return Ok(files);
        }
        let others: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let fallback = analyzer::module_target(&others, options);
        let wants_object = !others.iter().any(|file| kind(file).is_binary());
        for source in sources {
            let compiled = self.compile(&source, options, fallback.as_deref(), wants_object);
            let (code, object) = compiled.map_err(|error| self.failure(path, error))?;
            files.insert(0, code);
            files.extend(object);
        }
        Ok(files)
    }

    /// The MIR of a file of LLVM IR; any other file as it is.
    pub fn to_mir(&self, path: &Path, file: Vec<u8>, options: &Options) -> Result<Vec<u8>> {
        if !is_ir(&file) {
            return Ok(file);
        }
        Ok(self.compile(&file, options, None, false).map_err(|error| self.failure(path, error))?.0)
    }

    /// The text of a module of LLVM IR, with an attribute given to one function.
    pub fn with_attribute(
        &self,
        path: &Path,
        source: &[u8],
        function: &str,
        attribute: &[String; 2],
    ) -> Result<Vec<u8>> {
        let changed = self
            .tool()
            .and_then(|llc| attribute::set(&as_text(&llc, source)?, function, attribute));
        changed.map(String::into_bytes).map_err(|error| self.failure(path, error))
    }

    fn check_tools_may_run(&self) -> Result<()> {
        if self.no_tools || tool::is_privileged_job_for_a_fork() {
            return Err(Error::unsupported(
                "it needs llc or an assembler, and this job runs no tools: compile it in the job that builds",
            ));
        }
        Ok(())
    }

    fn time_limit(&self) -> Duration {
        Duration::from_secs(self.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into())
    }

    pub(super) fn tool(&self) -> Result<Tool> {
        self.check_tools_may_run()?;
        let program = self.program.clone().or_else(|| find_on_path("llc")).ok_or_else(|| {
            Error::bad_option("LLVM IR needs llc, and none is on the PATH: name one with --llc")
        })?;
        Ok(Tool {
            program,
            flags: self.flags.clone().unwrap_or_default().0,
            time_limit: self.time_limit(),
        })
    }

    /// `fallback_target` is the processor of the module's other files.
    pub(super) fn prepare(
        &self,
        file: &[u8],
        options: &Options,
        fallback_target: Option<&str>,
    ) -> Result<Source> {
        let own = self.tool()?;
        let text = as_text(&own, file)?;
        let module = Retargeted::new(&text, options, fallback_target)?;
        let is_hsa = module.is_hsa();
        // The user's flags come last, so that they win.
        let tool = Tool { flags: [module.flags, own.flags].concat(), ..own };
        let is_untouched_bitcode = kind(file) == FileKind::Bitcode && module.text == text;
        Ok(Source {
            compiler: Compiler { tool, is_hsa, is_decoded: Dialect::of(module.target).is_some() },
            text: module.text,
            bitcode: is_untouched_bitcode.then(|| file.to_vec()),
            target: module.target,
        })
    }

    /// The file's MIR and its code object, or the one of the two that is called for.
    fn compile(
        &self,
        file: &[u8],
        options: &Options,
        fallback_target: Option<&str>,
        wants_object: bool,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let source = self.prepare(file, options, fallback_target)?;
        let Source { compiler, text, target, .. } = &source;
        let to_mir = |input: &[u8]| compiler.tool.with([STOP_FOR_MIR]).run(input);

        if let Some(marked) = handoff::mark(text, *target, true)? {
            // Only recent releases have a constraint for "a VGPR or an AGPR".
            let mir = to_mir(marked.as_bytes()).or_else(|error| {
                let marked = handoff::mark(text, *target, false)?.ok_or(error)?;
                to_mir(marked.as_bytes())
            })?;
            // The markers copy nothing, so llc's own code for them would be wrong.
            return Ok((handoff::to_pseudos(&decode(&mir))?.into_bytes(), None));
        }

        let finish = || compiler.finish(&[], text, source.input());
        if let Some(builds) = self.builds.as_ref().filter(|_| wants_object) {
            return Ok((builds.get_or_make(&compiler.tool.flags, source.input(), finish)?, None));
        }
        let (mir, object) = rayon::join(
            || to_mir(source.input()),
            || (wants_object && compiler.is_hsa).then(finish).transpose(),
        );
        Ok((mir?, object?))
    }

    pub(super) fn failure(&self, path: &Path, mut error: Error) -> Error {
        let name = model::text::printable(&path.display().to_string());
        if let Some(said) = &mut error.tool_output {
            *said = said.replace("<stdin>", &name).into();
            // With flags it is the compiler that is on trial, and what it refuses must not stop the rest.
            if self.flags.is_some() && error.kind == ErrorKind::BadInput {
                error.kind = ErrorKind::Unsupported;
            }
        }
        error.in_file(path)
    }
}

/// `LLVM 22.1.8`, if it says. Fails if it cannot be run, or does not take its flags.
pub fn version(llc: &Tool) -> Result<Option<String>> {
    let said = match llc.with(["--version"]).run(&[]) {
        Err(error) if error.kind == ErrorKind::BadOption => return Err(error),
        said => said.unwrap_or_default(),
    };
    let number = |line: &str| Some(format!("LLVM {}", line.split_once("LLVM version ")?.1));
    Ok(decode(&said).lines().find_map(number))
}

fn as_text(llc: &Tool, file: &[u8]) -> Result<String> {
    if kind(file) != FileKind::Bitcode {
        return Ok(decode(file).into_owned());
    }
    // With no pass to run, llc prints the module as it came.
    let flags = ["-start-before=finalize-isel", "-stop-before=finalize-isel"].map(String::from);
    let mir = Tool { flags: flags.into(), ..llc.clone() }.run(file)?;
    Ok(ir_text::in_mir(&decode(&mir)))
}

pub fn is_ir(file: &[u8]) -> bool {
    matches!(kind(file), FileKind::LlvmIr | FileKind::Bitcode)
}
