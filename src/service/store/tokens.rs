//! Access tokens. Each is 256 random bits, so a plain SHA-256 is enough to keep it secret.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Error, Result, Store, names, projects};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum, sqlx::Type,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Scope {
    /// Read results and compare commits.
    Read,
    /// Also post commits and change the project's settings.
    Write,
}

/// What a token allows.
#[derive(Clone, Debug)]
pub struct Grant {
    /// The token's, as `wavegauge token list` has them.
    pub id: i64,
    pub label: Option<String>,
    pub project: String,
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize)]
pub struct Token {
    pub id: i64,
    pub project: String,
    pub scope: Scope,
    pub label: Option<String>,
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

impl Store {
    /// The new token's id and its secret, which is not stored.
    pub async fn create_token(
        &self,
        project: &str,
        scope: Scope,
        label: Option<&str>,
    ) -> Result<(i64, String)> {
        label.map(|label| names::label("label", label)).transpose()?;
        let mut random = [0; 32];
        getrandom::fill(&mut random).expect("the system has a source of randomness");
        let secret = format!("wg_{}", hex::encode(random));

        let mut transaction = self.pool.begin().await?;
        let project = projects::ensure(&mut transaction, project).await?;
        let id = sqlx::query_scalar!(
            "insert into tokens (project_id, scope, label, sha256) values ($1, $2, $3, $4) returning id",
            project,
            scope as Scope,
            label,
            &Sha256::digest(&secret)[..],
        )
        .fetch_one(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok((id, secret))
    }

    pub async fn tokens(&self, project: Option<&str>) -> Result<Vec<Token>> {
        let query = sqlx::query_as!(
            Token,
            r#"select t.id, p.name as project, t.scope as "scope: Scope", t.label, t.created_at,
                      t.revoked_at
               from tokens t join projects p on p.id = t.project_id
               where $1::text is null or p.name = $1 order by t.id"#,
            project,
        );
        Ok(query.fetch_all(&self.pool).await?)
    }

    pub async fn revoke_token(&self, id: i64) -> Result<()> {
        let query = sqlx::query!(
            "update tokens set revoked_at = coalesce(revoked_at, now()) where id = $1",
            id
        );
        match query.execute(&self.pool).await?.rows_affected() {
            0 => Err(Error::NotFound(format!("there is no token {id}"))),
            _ => Ok(()),
        }
    }

    /// Whether a token was ever made. Revoking the last one does not reopen the service.
    pub async fn has_tokens(&self) -> Result<bool> {
        let query = sqlx::query_scalar!(r#"select exists (select from tokens) as "any!""#);
        Ok(query.fetch_one(&self.pool).await?)
    }

    pub async fn grant(&self, secret: &str) -> Result<Option<Grant>> {
        self.find_grant(secret, false).await
    }

    /// A cookie only ever grants reading.
    pub async fn cookie_grant(&self, cookie: &str) -> Result<Option<Grant>> {
        let grant = self.find_grant(cookie, true).await?;
        Ok(grant.map(|grant| Grant { scope: Scope::Read, ..grant }))
    }

    /// What a browser holds in place of the token, since it sends its cookies to every port of a host. The token
    /// cannot be worked out from it. None if the token is unknown or revoked.
    pub async fn issue_cookie(&self, secret: &str) -> Result<Option<String>> {
        let cookie = format!("wgc_{}", hex::encode(Sha256::digest(format!("cookie {secret}"))));
        let query = sqlx::query!(
            "update tokens set cookie_sha256 = $2 where sha256 = $1 and revoked_at is null",
            &Sha256::digest(secret)[..],
            &Sha256::digest(&cookie)[..],
        );
        Ok((query.execute(&self.pool).await?.rows_affected() > 0).then_some(cookie))
    }

    async fn find_grant(&self, secret: &str, is_cookie: bool) -> Result<Option<Grant>> {
        let hash = Sha256::digest(secret);
        let query = sqlx::query_as!(
            Grant,
            r#"select t.id, t.label, p.name as project, t.scope as "scope: Scope"
               from tokens t join projects p on p.id = t.project_id
               where (t.sha256 = $1 or $2 and t.cookie_sha256 = $1) and t.revoked_at is null"#,
            &hash[..],
            is_cookie
        );
        Ok(query.fetch_optional(&self.pool).await?)
    }
}
