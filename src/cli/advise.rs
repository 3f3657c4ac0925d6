//! `wavegauge advise`: what to change for more waves or fewer spills, with no server.

use std::path::PathBuf;

use analyzer::advise::{self, Advice, AdviceQuestion, Language};
use formats::FileKind;
use model::Limits;

use super::flags::{AnalysisFlags, Format, one_of};
use super::subject::Module;
use super::{Failure, Outcome, Status, files};
use crate::client::Llc;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// MIR from before the scheduler, or LLVM IR. A binary gets less advice. - is standard input.
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Another file of the same module: its assembly, code object or Triton launch file.
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// A symbol or demangled name. By default, every kernel.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The language to write the changes in. By default, the one that the files show.
    #[arg(long, value_parser = one_of::<Language>())]
    language: Option<Language>,
    /// Compile each option with llc, and give its figures as measured. FILE must be LLVM IR.
    #[arg(long)]
    verify: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { path, attach, kernel, language, analysis, llc, .. } = &arguments;
    let question = &AdviceQuestion { kernel: kernel.clone(), language: *language };
    let module = Module::read((path, attach), kernel.as_deref(), &analysis.options(), llc)?;
    let mut advice = advise::advise(module.subject(), question, &Limits::default())
        .map_err(|error| files::in_file(path, error))?;
    if arguments.verify {
        verify(&mut advice, &arguments)?;
    }
    files::print(&match arguments.format {
        Format::Text => text::advise::text(&advice),
        Format::Json => files::json_line(&advice)?,
    })?;
    Ok(Status::Success)
}

fn verify(
    advice: &mut Advice,
    Arguments { path, attach, analysis, llc, .. }: &Arguments,
) -> Result<(), Failure> {
    let options = &analysis.options();
    let source =
        Some(path).filter(|path| path.is_file()).map(|path| files::read(path)).transpose()?;
    let source =
        source.filter(|file| matches!(formats::kind(file), FileKind::LlvmIr | FileKind::Bitcode));
    let source = source.ok_or_else(|| files::in_file(path, "--verify needs a file of LLVM IR"))?;
    let mut launches =
        attach.iter().map(|path| files::read(path)).collect::<Result<Vec<_>, _>>()?;
    launches.retain(|file| formats::kind(file) == FileKind::LaunchFile);
    for kernel in &mut advice.functions {
        let name = kernel.name.clone();
        kernel.verify(|attribute| {
            let changed = llc.with_attribute(path, &source, &name, attribute)?;
            let built = llc.lower(path, [vec![changed], launches.clone()].concat(), options)?;
            let report = analyzer::analyze(
                &Vec::from_iter(built.iter().map(Vec::as_slice)),
                options,
                &Limits::default(),
            );
            let mut functions =
                report.map_err(|error| files::in_file(path, error))?.functions.into_iter();
            functions
                .find(|each| each.name == name)
                .ok_or_else(|| files::in_file(path, "llc left the kernel out"))
        })?;
    }
    Ok(())
}
