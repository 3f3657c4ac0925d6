//! `wavegauge disassemble`: a binary's instructions, as llvm-objdump prints them.

use std::path::PathBuf;

use inventory::Build;
use model::text::printable;
use model::{Error, Limits, Options};

use super::{Failure, Outcome, Status, files};
use crate::client::Llc;

#[derive(clap::Args)]
pub struct Arguments {
    /// A code object, a bundle, a library, a package or a folder.
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Only the function with this symbol or demangled name, and those that it calls.
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Only the code for this processor.
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    #[command(flatten)]
    llc: Llc,
}

pub fn run(Arguments { path, kernel, target, llc }: Arguments) -> Outcome {
    let options = Options { target, ..Options::default() };
    let build = Build::find(std::slice::from_ref(&path), None, &options, &[])?
        .require_modules(path.display())?;
    let mut functions = 0;
    let mut unread = build.files.unread.clone();
    for module in &build.modules {
        let contents = llc.read(module)?;
        let contents = Vec::from_iter(contents.iter().map(Vec::as_slice));
        let mut heading = Some(format!(
            "\n{}:\t{}\n",
            printable(&module.name),
            printable(module.target().unwrap_or_default())
        ));
        let mut print = |text: &str| {
            files::print(&(heading.take().unwrap_or_default() + text))
                .map_err(|failure| Error::internal(failure.message))
        };
        match analyzer::disassemble(
            &contents,
            &module.options,
            kernel.as_deref(),
            &Limits::default(),
            &mut print,
        ) {
            Ok(printed) => functions += printed,
            Err(error) if build.modules.len() == 1 => return Err(module.fault(error).into()),
            Err(error) => unread.push(model::Unread {
                path: module.name.clone(),
                module: module.name.clone(),
                why: error.to_string(),
            }),
        }
    }
    files::warn_of_unread(&unread);
    match kernel {
        Some(name) if functions == 0 => {
            Err(Failure::bad_input(format!("{} has no function '{name}'", path.display())))
        }
        _ => Ok(if unread.is_empty() { Status::Success } else { Status::Inconclusive }),
    }
}
