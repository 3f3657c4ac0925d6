//! `wavegauge diff`: two versions of a kernel's listing, aligned.

use std::path::PathBuf;

use analyzer::diff::{self, DiffQuestion};
use analyzer::explain::Page;
use model::Limits;

use super::flags::{AnalysisFlags, Format};
use super::subject::Modules;
use super::{Outcome, Status, files};
use crate::client::Llc;
use crate::text;

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier version: a binary, assembly, MIR, a package or a folder.
    base: PathBuf,
    /// The later version.
    head: PathBuf,
    /// A symbol or demangled name. By default, the kernel that grew most.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The kernel's name in the base. By default, that of the kernel that a comparison pairs it with.
    #[arg(long, value_name = "NAME")]
    base_kernel: Option<String>,
    /// Show the instructions that are the same too. JSON always does.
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
    let Arguments { base, head, kernel, base_kernel, all, format, analysis, llc } = arguments;
    let mut question = DiffQuestion { kernel, base_kernel }.into();
    let options = analysis.options();
    let modules = Modules::read((&head, &[]), Some((&base, &[])), &mut question, &options, &llc)?;
    let base = modules.base.as_ref().unwrap_or(&modules.head);
    let found = diff::diff(
        base.subject(),
        modules.head.subject(),
        &question,
        Page::default(),
        &Limits::default(),
    );
    let found = found.map_err(|error| files::in_file(&head, error))?;
    files::print(&match format {
        Format::Text => text::diff::text(&found, all),
        Format::Json => files::json_line(&found)?,
    })?;
    Ok(Status::Success)
}
