//! Converts what an earlier release stored and SQL alone cannot. It is safe to interrupt, and to run twice at once.

use super::comparison::inheritance::{self, Certainty};
use super::store::{Result, Store};

pub async fn convert(store: &Store) -> Result<()> {
    let commits = store.unconverted_commits().await?;
    for (project, commit) in &commits {
        // They keep the figures that they showed, which came from the nearest ancestor with results.
        let project = store.project(project).await?;
        let commit = store.commit_by_id(*commit).await?;
        inheritance::settle(store, &project, &commit, Certainty::Nearest).await?;
    }
    if !commits.is_empty() {
        store.finish_conversions().await?;
    }
    Ok(())
}
