//! `wavegauge explain`: where a kernel's pressure comes from, with no server.

use std::path::PathBuf;

use analyzer::explain::{self, Page, Question, RegisterFile};
use model::Limits;

use super::flags::{AnalysisFlags, Format, one_of};
use super::subject::{Module, Modules};
use super::{Failure, Outcome, Status, files};
use crate::client::Llc;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// MIR, LLVM IR, assembly, a code object, a library, a package or a folder. - is standard input.
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Another file of the same module: its assembly, code object or Triton launch file.
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// An earlier version of FILE, to show what is new at the peak.
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// Another file of the base's module.
    #[arg(long, value_name = "FILE", requires = "base")]
    base_attach: Vec<PathBuf>,
    /// A symbol or demangled name. By default, the module's worst-off kernel.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
    #[arg(long, value_name = "NAME")]
    base_kernel: Option<String>,
    /// Whose peak to explain. By default vector, unless only SGPRs limit the kernel.
    #[arg(long, value_name = "FILE", value_parser = one_of::<RegisterFile>())]
    registers: Option<RegisterFile>,
    /// List the values that are live at this line, rather than at the peak. A binary has an instruction a line, from 1.
    #[arg(long, value_name = "N")]
    line: Option<u32>,
    /// Look at the binary's instructions, even where the module has MIR.
    #[arg(long)]
    code: bool,
    /// Give every value and source line a row. JSON always does.
    #[arg(long)]
    all: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    analysis: AnalysisFlags,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { path, attach, base, base_attach, all, format, llc, .. } = arguments;
    let Arguments { kernel, base_kernel, registers, line, code, .. } = arguments;
    let mut question = Question { kernel, base_kernel, registers, line, code, brief: false };
    let options = arguments.analysis.options();
    if question.base_kernel.is_some() && base.is_none() {
        return Err(Failure::bad_input("--base-kernel needs --base"));
    }
    let base = base.as_deref().map(|base| (base, &*base_attach));
    let Modules { head, base, .. } =
        Modules::read((&path, &attach), base, &mut question, &options, &llc)?;
    let base = base.as_ref().map(Module::subject);
    let explanation =
        explain::explain(head.subject(), base, &question, Page::default(), &Limits::default())
            .map_err(|error| files::in_file(&path, error))?;
    files::print(&match format {
        Format::Text => text::explain::text(&explanation, all),
        Format::Json => files::json_line(&explanation)?,
    })?;
    Ok(Status::Success)
}
