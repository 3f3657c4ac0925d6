//! Converts what an earlier release stored and SQL alone cannot. It is safe to interrupt, and to run twice at once.

use super::comparison::inheritance::{self, Certainty};
use super::store::{Error, Result, Store};

pub async fn convert(store: &Store) -> Result<()> {
    let reports = store.unconverted_reports().await?;
    if !reports.is_empty() {
        tracing::info!(reports = reports.len(), "converting what an earlier release stored");
    }
    for result in reports {
        match store.convert_report(result).await {
            // It stays as it is, and must not keep all the others from being served.
            Err(error @ Error::Damaged(_)) => {
                tracing::warn!(result, %error, "a report was not converted")
            }
            outcome => outcome?,
        }
    }

    let commits = store.unconverted_commits().await?;
    for (project, commit) in &commits {
        // They keep the figures that they showed, which came from the nearest ancestor with results.
        let project = store.project(project).await?;
        let commit = store.commit_by_id(*commit).await?;
        inheritance::settle(store, &project, &commit, Certainty::Nearest).await?;
    }
    if !commits.is_empty() {
        store.finish_converting_commits().await?;
    }
    Ok(())
}
