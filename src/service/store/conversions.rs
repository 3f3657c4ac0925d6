//! The list of what an upgrade has yet to convert.

use super::{Result, Store};

impl Store {
    /// The partial commits from before inheritance was stored, oldest first, each with its project's name.
    pub async fn unconverted_commits(&self) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query!(
            "select p.name, c.id from conversions join commits c using (id) join projects p on p.id = c.project_id
             where kind = 'partial commit' order by c.time, c.id"
        );
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(|row| (row.name, row.id)).collect())
    }

    pub async fn finish_conversions(&self) -> Result<()> {
        sqlx::query!("delete from conversions").execute(&self.pool).await?;
        Ok(())
    }
}
