//! The list of what an upgrade has yet to convert.

use std::sync::Arc;

use super::{Packed, Result, Store, blocking, cleanup, pages, reports};

impl Store {
    /// The partial commits from before inheritance was stored, oldest first, each with its project's name.
    pub async fn unconverted_commits(&self) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query!(
            "select p.name, c.id from conversions join commits c using (id) join projects p on p.id = c.project_id
             where kind = 'partial commit' order by c.time, c.id"
        );
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(|row| (row.name, row.id)).collect())
    }

    pub async fn finish_converting_commits(&self) -> Result<()> {
        sqlx::query!("delete from conversions where kind = 'partial commit'")
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The results whose reports hold their own functions, or whose rows of figures lack columns.
    pub async fn unconverted_reports(&self) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar!(
            "select id from conversions where kind in ('report', 'rows') order by id"
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Cuts one of those into new pages, unless another process has. Its revision and its figures stay.
    pub async fn convert_report(&self, id: i64) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        cleanup::hold_off(&mut transaction).await?;
        // The lock keeps a worker from finishing the result meanwhile.
        let claim = sqlx::query!(
            r#"with claimed as (delete from conversions where kind in ('report', 'rows') and id = $1 returning *)
               select report, exists (select from result_pages where result_id = id and text_id is not null) as "is_paged!"
               from results join claimed using (id) for no key update of results"#,
            id
        );
        let report = match claim.fetch_optional(&mut *transaction).await? {
            Some(row) if row.is_paged => {
                let outcome = self.outcomes(&[id]).await?.remove(&id);
                outcome.and_then(|outcome| outcome.ok()).map(Arc::unwrap_or_clone)
            }
            Some(row) => {
                blocking(move || row.report.as_deref().map(reports::unpack).transpose()).await?
            }
            None => None,
        };
        if let Some(report) = report {
            let packed = blocking(move || Packed::report(report)).await?;
            let update =
                sqlx::query!("update results set report = $2 where id = $1", id, packed.report);
            update.execute(&mut *transaction).await?;
            // No new result can share its old rows, so they go with the last result that has them.
            let old_rows = sqlx::query!(
                "with old as (delete from result_pages where result_id = $1 returning page_id)
                 delete from pages p where id in (select page_id from old)
                   and exists (select from page_kernels where page_id = p.id and spills is null)
                   and not exists (select from result_pages where page_id = p.id and result_id <> $1)",
                id
            );
            old_rows.execute(&mut *transaction).await?;
            pages::replace(&mut transaction, &[(id, &packed.pages)]).await?;
        }
        Ok(transaction.commit().await?)
    }
}
