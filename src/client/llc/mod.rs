//! Turns LLVM IR into MIR and a code object with the user's own llc, and assembly into a code object. Only the command line does
//! this: the server never starts a compiler.

mod assembler;
mod attribute;
mod handoff;
mod retarget;
#[cfg(test)]
mod tests;
mod tool;

use std::path::{Path, PathBuf};

use formats::{FileKind, kind};
use inventory::Module;
use model::text::decode;
use model::{Error, Options, Result};

use retarget::Retargeted;
use tool::{find_on_path, run};

const STOP_FOR_MIR: &str = "-stop-before=machine-scheduler";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Llc {
    /// The llc that compiles LLVM IR, with llvm-mc or clang beside it for assembly. By default, one of LLVM 19 or later on the PATH.
    #[arg(long = "llc", value_name = "PROGRAM", env = "WAVEGAUGE_LLC")]
    program: Option<PathBuf>,
    /// Run no llc and no assembler, as a job that holds secrets must not on a fork's files. What needs one is unread.
    #[arg(long)]
    no_tools: bool,
    #[arg(skip)]
    flag: Option<&'static str>,
}

impl Llc {
    /// The same llc, to be run with one more flag.
    pub fn with_flag(&self, flag: &'static str) -> Self {
        Self { flag: Some(flag), ..self.clone() }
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
                    kept.push(file.map_err(|error| failure(path, error))?);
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
            let (mir, object) = compiled.map_err(|error| failure(path, error))?;
            files.insert(0, mir);
            files.extend(object);
        }
        Ok(files)
    }

    /// The MIR of a file of LLVM IR; any other file as it is.
    pub fn to_mir(&self, path: &Path, file: Vec<u8>, options: &Options) -> Result<Vec<u8>> {
        if !is_ir(&file) {
            return Ok(file);
        }
        Ok(self.compile(&file, options, None, false).map_err(|error| failure(path, error))?.0)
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
            .find()
            .and_then(|llc| attribute::set(&as_text(&llc, source)?, function, attribute));
        changed.map(String::into_bytes).map_err(|error| failure(path, error))
    }

    fn check_tools_may_run(&self) -> Result<()> {
        if self.no_tools || tool::is_privileged_job_for_a_fork() {
            return Err(Error::unsupported(
                "it needs llc or an assembler, and this job runs no tools: compile it in the job that builds",
            ));
        }
        Ok(())
    }

    fn find(&self) -> Result<PathBuf> {
        self.check_tools_may_run()?;
        self.program.clone().or_else(|| find_on_path("llc")).ok_or_else(|| {
            Error::bad_option("LLVM IR needs llc, and none is on the PATH: name one with --llc")
        })
    }

    fn compile(
        &self,
        source: &[u8],
        options: &Options,
        fallback_target: Option<&str>,
        wants_object: bool,
    ) -> Result<(Vec<u8>, Option<Vec<u8>>)> {
        let llc = self.find()?;
        let text = as_text(&llc, source)?;
        let is_bitcode = kind(source) == FileKind::Bitcode;
        let module = Retargeted::new(&text, options, fallback_target)?;
        let flags =
            |output| module.flags.iter().map(String::as_str).chain(self.flag).chain([output]);
        let to_mir = |input: &[u8]| run(&llc, flags(STOP_FOR_MIR), input);

        if let Some(marked) = handoff::mark(&module.text, module.target, true)? {
            // Only recent releases have a constraint for "a VGPR or an AGPR".
            let mir = to_mir(marked.as_bytes()).or_else(|error| {
                let marked = handoff::mark(&module.text, module.target, false)?.ok_or(error)?;
                to_mir(marked.as_bytes())
            })?;
            // The markers copy nothing, so llc's own code for them would be wrong.
            return Ok((handoff::to_pseudos(&decode(&mir))?.into_bytes(), None));
        }

        // Text loses the order of uses, which can sway the code, so bitcode goes in as it came.
        let input = if is_bitcode && module.text == text { source } else { module.text.as_bytes() };
        // Inline assembly is only parsed when an object is written.
        let to_object = || match text.contains("asm") {
            true => tool::assemble(&llc, flags("-filetype=obj"), &text, input),
            false => run(&llc, flags("-filetype=obj"), input),
        };
        let (mir, object) = rayon::join(
            || to_mir(input),
            || (wants_object && module.is_hsa()).then(to_object).transpose(),
        );
        Ok((mir?, object?))
    }
}

fn as_text(llc: &Path, source: &[u8]) -> Result<String> {
    match kind(source) {
        FileKind::Bitcode => disassemble(llc, source),
        _ => Ok(decode(source).into_owned()),
    }
}

fn is_ir(file: &[u8]) -> bool {
    matches!(kind(file), FileKind::LlvmIr | FileKind::Bitcode)
}

fn failure(path: &Path, error: Error) -> Error {
    let name = model::text::printable(&path.display().to_string());
    let tool_output = error.tool_output.as_ref().map(|said| said.replace("<stdin>", &name).into());
    Error { tool_output, ..error }.in_file(path)
}

/// With no pass to run, llc prints the module as the first document of a MIR file.
fn disassemble(llc: &Path, bitcode: &[u8]) -> Result<String> {
    let mir = run(llc, ["-start-before=finalize-isel", "-stop-before=finalize-isel"], bitcode)?;
    let mir = decode(&mir);
    let lines = mir.lines().skip(1).map_while(|line| line.strip_prefix("  "));
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}
