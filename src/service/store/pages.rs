//! Cuts a report's functions into pages, and stores those that no other result has.
//!
//! A page ends after a function whose name hashes to a multiple of its mean length. So a kernel that changes, comes or
//! goes touches only its own page, and the next commit shares all the others.

use std::io;

use model::FunctionReport;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::PgConnection;

use super::copy::Rows;
use super::{Result, figures, reports};

const MEAN_FUNCTIONS: i64 = 64;
/// Shorter pages would compress badly, and longer ones come of many functions with one name.
const FUNCTIONS: std::ops::Range<usize> = 16..512;

/// A page's JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Functions<T> {
    pub functions: T,
}

#[derive(Debug)]
pub(super) struct NewPage {
    functions: i32,
    rows_hash: Vec<u8>,
    text_hash: Vec<u8>,
    entries: Vec<u8>,
    rows: Rows,
}

impl NewPage {
    fn new(functions: &[FunctionReport]) -> io::Result<Self> {
        let entries = reports::pack(&Functions { functions })?;
        let rows = figures::rows(functions)?;
        Ok(Self {
            functions: functions.len() as i32,
            rows_hash: Sha256::digest(rows.as_bytes()).to_vec(),
            text_hash: Sha256::digest(&entries).to_vec(),
            entries,
            rows,
        })
    }
}

pub(super) fn cut(functions: Vec<FunctionReport>) -> io::Result<Vec<NewPage>> {
    let mut pages = Vec::new();
    let mut start = 0;
    for (end, function) in (1..).zip(&functions) {
        let may_end = figures::name_hash(&function.name) % MEAN_FUNCTIONS == 0;
        let enough = if may_end { FUNCTIONS.start } else { FUNCTIONS.end };
        if end - start >= enough || end == functions.len() {
            pages.push(&functions[start..end]);
            start = end;
        }
    }
    pages.into_par_iter().map(NewPage::new).collect()
}

/// The caller holds off clean-ups, which would delete a page that is found and not yet used.
pub(super) async fn replace(
    connection: &mut PgConnection,
    results: &[(i64, &[NewPage])],
) -> Result<()> {
    // Other results may share an old page, so it is left to a clean-up.
    let ids = Vec::from_iter(results.iter().map(|&(id, _)| id));
    let forget = sqlx::query!("delete from result_pages where result_id = any ($1)", &ids);
    forget.execute(&mut *connection).await?;

    let mut pages = Vec::new();
    let mut owners = Vec::new();
    let mut firsts = Vec::new();
    for &(id, own) in results {
        let mut first = 0;
        for page in own {
            pages.push(page);
            owners.push(id);
            firsts.push(first);
            first += page.functions;
        }
    }
    let column = |of: fn(&NewPage) -> &[u8]| Vec::from_iter(pages.iter().map(|page| of(page)));
    let rows_hashes = column(|page| &page.rows_hash);
    let text_hashes = column(|page| &page.text_hash);
    // In order of hash, so that two jobs that share pages cannot deadlock.
    let texts = sqlx::query!(
        "insert into page_texts (sha256, entries)
         select * from unnest($1::bytea[], $2::bytea[]) order by 1 on conflict do nothing",
        &text_hashes as _,
        column(|page| &page.entries) as _,
    );
    texts.execute(&mut *connection).await?;
    let insert = sqlx::query!(
        r#"insert into pages (sha256) select * from unnest($1::bytea[]) order by 1
           on conflict do nothing returning id, sha256 as "sha256!""#,
        &rows_hashes as _,
    );
    let new = insert.fetch_all(&mut *connection).await?;
    let rows = FxHashMap::from_iter(pages.iter().map(|page| (&page.rows_hash, &page.rows)));
    let new = Vec::from_iter(new.iter().map(|page| (page.id, rows[&page.sha256])));
    figures::insert(connection, &new).await?;

    let link = sqlx::query!(
        "insert into result_pages
         select result, first, functions, (select id from pages where sha256 = rows_hash),
                (select id from page_texts where sha256 = text_hash)
         from unnest($1::bigint[], $2::integer[], $3::bytea[], $4::bytea[], $5::integer[])
             page (result, first, rows_hash, text_hash, functions)",
        &owners,
        &firsts,
        &rows_hashes as _,
        &text_hashes as _,
        &Vec::from_iter(pages.iter().map(|page| page.functions))
    );
    link.execute(connection).await?;
    Ok(())
}
