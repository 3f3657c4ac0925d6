//! `wavegauge admin`: upkeep, straight in the database. It is safe beside a running service.

use std::io::Write;

use super::database::{DatabaseFlags, Role};
use super::{Failure, Outcome, Status};
use crate::service::Service;
use crate::service::comparison::inheritance;
use crate::service::store::{self, Pruning, Retention, Store};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Delete a project with its history, and revoke its tokens.
    DeleteProject {
        name: String,
        /// Confirm it. There is no undoing it.
        #[arg(long, required = true)]
        yes: bool,
    },
    /// Delete the old branches of pull and merge requests, their commits, and the files that no commit uses.
    Prune {
        /// Keep branches that have had a commit within this many days.
        #[arg(long, value_name = "N", default_value_t = 90)]
        #[arg(value_parser = clap::value_parser!(u32).range(..=36_500))]
        days: u32,
        /// Also delete the old branches that match, such as 'topic/*' or '*'. Default branches stay.
        #[arg(long = "branches", value_name = "PATTERN")]
        branches: Vec<String>,
        /// Also delete old commits that are on no branch, as those of tags are.
        #[arg(long)]
        branchless: bool,
        /// Also delete the files, but not the figures, of modules that were last posted this many days ago. Those of
        /// each branch's head stay.
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=36_500))]
        file_days: Option<u32>,
        /// Only this project's branches and files.
        #[arg(long, value_name = "NAME")]
        project: Option<String>,
        /// Count what would go, and delete nothing.
        #[arg(long)]
        dry_run: bool,
    },
    /// Queue the modules that an older wavegauge analysed. They run when workers are idle.
    Reanalyze {
        /// Only this project's.
        #[arg(long, value_name = "NAME")]
        project: Option<String>,
    },
}

pub fn run(arguments: Arguments) -> Outcome {
    let deletes = !matches!(arguments.action, Action::Reanalyze { .. });
    let role = if deletes { Role::Cleanup } else { Role::Admin };
    arguments.database.administer(role, async |Service { store, disk, .. }| {
        let output = match arguments.action {
            Action::DeleteProject { name, yes: _ } => {
                let deleted = store.delete_project(&store.project(&name).await?).await?;
                disk.reclaim(store).await?;
                format!("Deleted {name}: {}.", counts(deleted))
            }
            Action::Prune { days, branches, branchless, file_days, project, dry_run } => {
                // A head's files stay, so each must know which are its own.
                inheritance::settle_all(store).await?;
                let retention = Retention { days, branches, branchless, file_days };
                let deleted =
                    store.prune(project_id(store, project).await?, &retention, dry_run).await?;
                if !dry_run {
                    disk.reclaim(store).await?;
                }
                format!(
                    "{}: {}.",
                    if dry_run { "Would delete" } else { "Deleted" },
                    counts(deleted)
                )
            }
            Action::Reanalyze { project } => {
                let queued = store.reanalyze(project_id(store, project).await?).await?;
                format!("Results queued: {queued}.")
            }
        };
        writeln!(std::io::stdout(), "{output}").map_err(Failure::bad_input)?;
        Ok(Status::Success)
    })
}

async fn project_id(store: &Store, name: Option<String>) -> store::Result<Option<i64>> {
    match name {
        Some(name) => Ok(Some(store.project(&name).await?.id)),
        None => Ok(None),
    }
}

fn counts(Pruning { branches, commits, results, blobs }: Pruning) -> String {
    format!("branches {branches}, commits {commits}, results {results}, files {blobs}")
}
