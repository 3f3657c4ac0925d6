//! `wavegauge advise`: what to change for more waves or fewer spills, with no server.

use std::path::PathBuf;

use analyzer::advise::{self, Advice, AdviceQuestion, Base, Language, SINK_FLAG};
use analyzer::explain::Question;
use formats::FileKind;
use model::{Change, Limits, Report};

use super::flags::{AnalysisFlags, Format, one_of};
use super::subject::Modules;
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
    /// An earlier version of FILE, to say which changed input to put back.
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// Another file of the base's module.
    #[arg(long, value_name = "FILE", requires = "base")]
    base_attach: Vec<PathBuf>,
    /// A symbol or demangled name. By default, every kernel, or with --base, those that got worse.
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
    let Arguments { path, attach, base, base_attach, kernel, analysis, llc, .. } = &arguments;
    let base = base.as_deref().map(|base| (base, &**base_attach));
    let mut about = Question { kernel: kernel.clone(), ..Question::default() };
    let modules = Modules::read((path, attach), base, &mut about, &analysis.options(), llc)?;
    let base =
        modules.base.as_ref().map(|it| Base::new(it.subject().report, &modules.former_names));
    let question = AdviceQuestion { kernel: about.kernel, language: arguments.language };
    let mut advice = advise::advise_against(
        modules.head.subject(),
        base.as_ref(),
        &question,
        &Limits::default(),
    )
    .map_err(|error| files::in_file(path, error))?;
    if arguments.verify {
        verify(&mut advice, &arguments)?;
    }
    files::print(&match arguments.format {
        Format::Text if base.is_some() && advice.functions.is_empty() => {
            "No kernel has fewer waves, more spills or more scratch than in the base.\n".to_owned()
        }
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
    let build = |llc: &Llc, source: Vec<u8>| -> Result<Report, Failure> {
        let built = llc.lower(path, [vec![source], launches.clone()].concat(), options)?;
        let built = Vec::from_iter(built.iter().map(Vec::as_slice));
        analyzer::analyze(&built, options, &Limits::default())
            .map_err(|error| files::in_file(path, error))
    };
    // The flag is for the whole module, so one build serves every kernel.
    let is_sinking = |change| matches!(change, Change::SinkIntoLoop(_));
    let mut all = advice.functions.iter().flat_map(|kernel| &kernel.options);
    let sunk = match all.any(|option| is_sinking(option.change)) {
        true => build(&llc.with_flag(SINK_FLAG), source.clone())?.functions,
        false => Vec::new(),
    };
    for kernel in &mut advice.functions {
        let name = kernel.name.clone();
        kernel.verify(options.rules.unwrap_or_default(), |option| {
            let built = match &option.attribute {
                Some(attribute) => {
                    &build(llc, llc.with_attribute(path, &source, &name, attribute)?)?.functions
                }
                None if is_sinking(option.change) => &sunk,
                None => return Ok(None),
            };
            let built = built.iter().find(|each| each.name == name).cloned();
            built.map(Some).ok_or_else(|| files::in_file(path, "llc left the kernel out"))
        })?;
    }
    Ok(())
}
