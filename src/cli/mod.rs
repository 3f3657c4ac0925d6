//! The command line: one file a subcommand.

mod accept;
mod admin;
mod advise;
mod analyze;
mod bisect;
mod blame;
mod case;
mod compare;
mod database;
mod diff;
mod disassemble;
mod explain;
mod files;
mod flags;
mod init;
mod listing;
mod occupancy;
mod opt;
mod policy;
mod reduce;
mod runtime;
mod serve;
mod subject;
mod submit;
mod token;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::client::{Failure, Status};

pub type Outcome = Result<Status, Failure>;

#[derive(Parser)]
#[command(version, about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Report the occupancy, registers and spills of each function in files, folders or packages.
    Analyze(analyze::Arguments),
    /// Show where a kernel's register pressure comes from.
    Explain(explain::Arguments),
    /// Say what to change so that a kernel gets more waves or fewer spills.
    Advise(advise::Arguments),
    /// Align two versions of a kernel's instructions, loop by loop.
    Diff(diff::Arguments),
    /// Print a binary's instructions, as llvm-objdump does.
    Disassemble(disassemble::Arguments),
    /// Print the MIR after the passes.
    Opt(opt::Arguments),
    /// Work out occupancy from register counts, LDS and workgroup size.
    Occupancy(occupancy::Arguments),
    /// Write a CI workflow and a policy into the repository that we are in.
    Init(init::Arguments),
    /// Post a build's kernels to the service, for the commit that is checked out.
    Submit(submit::Arguments),
    /// Compare a commit with its baseline, two local files or folders, or two compilers on the same LLVM IR.
    Compare(compare::Arguments),
    /// Write waivers into the policy for the regressions that `compare` finds.
    Accept(accept::Arguments),
    /// Name the pass of llc that makes a kernel worse, or with one compiler, show the pressure after each pass.
    Blame(blame::Arguments),
    /// Cut LLVM IR down to a small test of a regression between two compilers.
    Reduce(reduce::Arguments),
    #[command(name = crate::client::compilers::reduce::TEST_COMMAND, hide = true)]
    ReduceTest(reduce::TestArguments),
    /// Run the service: the API, the dashboard and workers.
    Serve(serve::Arguments),
    /// Run more workers on the service's database.
    Worker(worker::Arguments),
    /// Make, list and revoke access tokens.
    Token(token::Arguments),
    /// Delete a project, prune old branches, or analyse stored modules again.
    Admin(admin::Arguments),
    /// Print a script that completes these commands in a shell.
    Completions { shell: clap_complete::Shell },
}

/// Runs the `wavegauge` command on the process's arguments.
pub fn run_command_line() -> ExitCode {
    #[expect(
        deprecated,
        reason = "the provider with post-quantum key exchange takes minutes to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let outcome: Outcome = match Arguments::parse().command {
        Command::Analyze(arguments) => analyze::run(arguments),
        Command::Explain(arguments) => explain::run(arguments),
        Command::Advise(arguments) => advise::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Disassemble(arguments) => disassemble::run(arguments),
        Command::Opt(arguments) => opt::run(arguments),
        Command::Occupancy(arguments) => occupancy::run(arguments),
        Command::Submit(arguments) => submit::run(arguments),
        Command::Init(arguments) => init::run(arguments),
        Command::Completions { shell } => completions(shell),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Accept(arguments) => accept::run(arguments),
        Command::Blame(arguments) => blame::run(arguments),
        Command::Reduce(arguments) => reduce::run(arguments),
        Command::ReduceTest(arguments) => reduce::test(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Worker(arguments) => worker::run(arguments),
        Command::Token(arguments) => token::run(arguments),
        Command::Admin(arguments) => admin::run(arguments),
    };
    let status = outcome.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        failure.status
    });
    ExitCode::from(status as u8)
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "wavegauge", &mut script);
    files::print(&String::from_utf8_lossy(&script)).map(|()| Status::Success)
}
