//! Turns LLVM IR into MIR and a code object with the user's own llc, and assembly into a code object. Only the command line does
//! this: the server never starts a compiler.

mod assembler;
mod attribute;
mod handoff;
mod retarget;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use formats::{FileKind, kind};
use inventory::Module;
use model::text::decode;
use model::{Error, Options, Result};

use retarget::Retargeted;

/// The first LLVM whose MIR we read.
const OLDEST_RELEASE: u32 = 19;
const STOP_FOR_MIR: &str = "-stop-before=machine-scheduler";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Llc {
    /// The llc that compiles LLVM IR, with llvm-mc or clang beside it for assembly. By default, one of LLVM 19 or later on the PATH.
    #[arg(long = "llc", value_name = "PROGRAM", env = "WAVEGAUGE_LLC")]
    program: Option<PathBuf>,
}

impl Llc {
    /// The contents of a module's files, with any LLVM IR compiled.
    pub fn read(&self, module: &Module) -> Result<Vec<Vec<u8>>> {
        let (first, options) = (&module.files[0], &module.options);
        let files = module.read()?;
        if first.is_relocatable {
            // Its own code object would be called measured.
            return files.into_iter().map(|file| self.to_mir(&first.path, file, options)).collect();
        }
        self.lower(&first.path, files, options)
    }

    /// A module's files with any LLVM IR replaced by its MIR and, unless the module has one
    /// already, its code object. `path` names the module in messages.
    pub fn lower(
        &self,
        path: &Path,
        files: Vec<Vec<u8>>,
        options: &Options,
    ) -> Result<Vec<Vec<u8>>> {
        let (mut sources, mut kept) = (Vec::new(), Vec::new());
        for file in files {
            match kind(&file) {
                FileKind::LlvmIr | FileKind::Bitcode => sources.push(file),
                FileKind::Assembly => {
                    let file = assembler::assemble_if_unsure(
                        self.program.as_deref(),
                        path,
                        file,
                        options.target.as_deref(),
                    );
                    kept.push(file.map_err(|error| failure(path, &error))?);
                }
                _ => kept.push(file),
            }
        }
        let mut files = kept;
        if sources.is_empty() {
            return Ok(files);
        }
        let others: Vec<&[u8]> = files.iter().map(Vec::as_slice).collect();
        let (fallback, wants_object) = (
            analyzer::module_target(&others, options),
            !others.iter().any(|f| kind(f).is_binary()),
        );
        for source in sources {
            let compiled = self.compile(&source, options, fallback.as_deref(), wants_object);
            let (mir, object) = compiled.map_err(|error| failure(path, &error))?;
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
        Ok(self.compile(&file, options, None, false).map_err(|error| failure(path, &error))?.0)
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
        changed.map(String::into_bytes).map_err(|error| failure(path, &error))
    }

    fn find(&self) -> Result<PathBuf> {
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
        let (text, is_bitcode) = (as_text(&llc, source)?, kind(source) == FileKind::Bitcode);
        let module = Retargeted::new(&text, options, fallback_target)?;
        let run = |input: &[u8], output: &str| {
            run(&llc, module.flags.iter().map(String::as_str).chain([output]), input)
        };

        if let Some(marked) = handoff::mark(&module.text, module.target, true)? {
            // Only recent releases have a constraint for "a VGPR or an AGPR".
            let mir = run(marked.as_bytes(), STOP_FOR_MIR).or_else(|error| {
                let marked = handoff::mark(&module.text, module.target, false)?.ok_or(error)?;
                run(marked.as_bytes(), STOP_FOR_MIR)
            })?;
            // The markers copy nothing, so llc's own code for them would be wrong.
            return Ok((handoff::to_pseudos(&String::from_utf8_lossy(&mir))?.into_bytes(), None));
        }

        // Text loses the order of uses, which can sway the code, so bitcode goes in as it came.
        let input = if is_bitcode && module.text == text { source } else { module.text.as_bytes() };
        let (mir, object) = rayon::join(
            || run(input, STOP_FOR_MIR),
            || (wants_object && module.is_hsa()).then(|| run(input, "-filetype=obj")).transpose(),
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

fn failure(path: &Path, error: &Error) -> Error {
    let path = path.display().to_string();
    Error::bad_input(format!("{path}: {}", error.to_string().replace("<stdin>", &path)))
}

/// Distributions keep an old release as `llc` beside newer ones with their number in the name.
fn find_on_path(tool: &str) -> Option<PathBuf> {
    static FOUND: Mutex<BTreeMap<String, Option<PathBuf>>> = Mutex::new(BTreeMap::new());
    let search = || {
        let path = std::env::var_os("PATH")?;
        let find = |name: String| {
            let name = name + std::env::consts::EXE_SUFFIX;
            std::env::split_paths(&path)
                .map(|folder| folder.join(&name))
                .find(|file| file.is_file())
        };
        let plain = find(tool.to_owned());
        let numbered = || (OLDEST_RELEASE..=40).rev().find_map(|n| find(format!("{tool}-{n}")));
        let is_recent = |program: &PathBuf| release(program).is_some_and(|n| n >= OLDEST_RELEASE);
        plain.clone().filter(is_recent).or_else(numbered).or(plain)
    };
    FOUND
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(tool.to_owned())
        .or_insert_with(search)
        .clone()
}

fn release(llc: &Path) -> Option<u32> {
    let said = Command::new(llc).arg("--version").output().ok()?.stdout;
    String::from_utf8_lossy(&said).split_once(" version ")?.1.split('.').next()?.parse().ok()
}

/// With no pass to run, llc prints the module as the first document of a MIR file.
fn disassemble(llc: &Path, bitcode: &[u8]) -> Result<String> {
    let mir = run(llc, ["-start-before=finalize-isel", "-stop-before=finalize-isel"], bitcode)?;
    let mir = String::from_utf8_lossy(&mir);
    let lines = mir.lines().skip(1).map_while(|line| line.strip_prefix("  "));
    Ok(lines.flat_map(|line| [line, "\n"]).collect())
}

fn run<'a>(llc: &Path, flags: impl IntoIterator<Item = &'a str>, input: &[u8]) -> Result<Vec<u8>> {
    const SHOWN_LINES: usize = 12;
    let cannot_run = |cause| Error::bad_option(format!("cannot run {}: {cause}", llc.display()));
    let mut child = Command::new(llc)
        .args(flags)
        .args(["-o", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(cannot_run)?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If llc stops reading, its status and its message say why.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output().map_err(cannot_run)
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    // llc only warns of this, and goes on to compile for some other processor.
    if let Some((cpu, _)) = said.split_once(" is not a recognized processor") {
        return Err(Error::unsupported(format!(
            "{} does not know {}: name a newer llc with --llc",
            llc.display(),
            cpu.lines().last().unwrap_or(cpu)
        )));
    }
    if output.status.success() && !output.stdout.is_empty() {
        return Ok(output.stdout);
    }
    let said: String =
        said.lines().take(SHOWN_LINES).map(|line| format!("\n  {line:.400}")).collect();
    Err(Error::bad_input(format!("{} did not compile it ({}){said}", llc.display(), output.status)))
}
