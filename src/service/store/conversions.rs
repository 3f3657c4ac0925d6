//! The list of what an upgrade has yet to convert.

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

    /// The results whose reports hold their own functions.
    pub async fn unconverted_reports(&self) -> Result<Vec<i64>> {
        let query =
            sqlx::query_scalar!("select id from conversions where kind = 'report' order by id");
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Cuts one of those into pages, unless another process has. Its revision and its figures stay.
    pub async fn convert_report(&self, id: i64) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        cleanup::hold_off(&mut transaction).await?;
        let claim = sqlx::query_scalar!(
            "with claimed as (delete from conversions where kind = 'report' and id = $1 returning id)
             select report from results join claimed using (id)",
            id
        );
        if let Some(report) = claim.fetch_optional(&mut *transaction).await?.flatten() {
            let packed = blocking(move || Packed::report(reports::unpack(&report)?)).await?;
            let update =
                sqlx::query!("update results set report = $2 where id = $1", id, packed.report);
            update.execute(&mut *transaction).await?;
            // Its rows of figures were a page of its own, under its id.
            let old_rows = sqlx::query!(
                "with old as (delete from result_pages where result_id = $1 returning page_id)
                 delete from pages where id in (select page_id from old) and sha256 is null",
                id
            );
            old_rows.execute(&mut *transaction).await?;
            pages::replace(&mut transaction, id, &packed.pages).await?;
        }
        Ok(transaction.commit().await?)
    }
}
