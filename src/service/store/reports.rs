//! Reading reports. Each is JSON, compressed with zstd, and its functions are in the pages that `pages` cuts.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use model::{Error as AnalysisError, FunctionReport, Report};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::contents::ZSTD_LEVEL;
use super::pages::Functions;
use super::{Result, Store, blocking};

pub type Outcome<T = Arc<Report>> = Result<T, AnalysisError>;

/// A report with no functions.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub head: Report,
}

/// A report with the functions of some of its pages, and the position of each of those in the whole.
struct Excerpt {
    report: Report,
    positions: Vec<usize>,
}

pub(super) fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(&serde_json::to_vec(value)?, ZSTD_LEVEL)
}

pub(super) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> io::Result<T> {
    // Making a context costs more than unpacking a small report.
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::default());
    let mut json = String::new();
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok();
        zstd::Decoder::with_context(packed, context).read_to_string(&mut json)
    })?;
    Ok(serde_json::from_str(&json)?)
}

impl Store {
    /// The outcomes of those of the results that have one.
    pub async fn outcomes(&self, ids: &[i64]) -> Result<FxHashMap<i64, Outcome>> {
        let excerpts = self.excerpts(ids.iter().map(|&id| (id, 0..i32::MAX)).collect()).await?;
        let whole = |excerpt: Excerpt| Arc::new(excerpt.report);
        Ok(excerpts.into_iter().map(|(id, outcome)| (id, outcome.map(whole))).collect())
    }

    /// For each result and position, the report with that function alone. Only the pages that hold them are read.
    pub async fn entries(&self, wanted: &[(i64, usize)]) -> Result<Vec<Option<Report>>> {
        let ranges =
            wanted.iter().map(|&(id, position)| (id, position as i32..position as i32 + 1));
        let excerpts = self.excerpts(ranges.collect()).await?;
        let alone = |(id, position): &(i64, usize)| {
            let Excerpt { report, positions } = excerpts.get(id)?.as_ref().ok()?;
            let function = &report.functions[positions.binary_search(position).ok()?];
            Some(Report { functions: vec![function.clone()], ..report.without_functions() })
        };
        Ok(wanted.iter().map(alone).collect())
    }

    /// `wanted` is results, each with the positions of some of its functions.
    async fn excerpts(
        &self,
        wanted: Vec<(i64, Range<i32>)>,
    ) -> Result<FxHashMap<i64, Outcome<Excerpt>>> {
        let (ids, starts, ends): (Vec<i64>, Vec<i32>, Vec<i32>) =
            wanted.into_iter().map(|(id, range)| (id, range.start, range.end)).collect();
        let results = sqlx::query!(
            r#"select id, report, error as "error: Json<AnalysisError>", firsts, pages
               from results left join (
                   select result_id as id, array_agg(first order by first) as firsts,
                          array_agg(text_id order by first) as pages
                   from (select distinct p.* from unnest($1::bigint[], $2::integer[], $3::integer[]) wanted (id, start, stop)
                         join result_pages p on result_id = id and first < stop and first + functions > start
                         where text_id is not null) found
                   group by result_id) paged using (id)
               where id = any ($1) and revision is not null"#,
            &ids,
            &starts,
            &ends,
        );
        let results = results.fetch_all(&self.pool).await?;
        let pages =
            Vec::from_iter(results.iter().flat_map(|row| row.pages.iter().flatten().copied()));
        let texts = sqlx::query!("select id, entries from page_texts where id = any ($1)", &pages);
        let texts = texts.fetch_all(&self.pool).await?;

        // Rayon's global pool, so that a read never waits behind an analysis.
        let work = move || -> io::Result<_> {
            // A page that results share is parsed once, and the last to take it makes no copy.
            let parsed = texts.into_par_iter().map(|text| {
                let page: Functions<Vec<FunctionReport>> = unpack(&text.entries)?;
                Ok((text.id, Arc::new(page.functions)))
            });
            let parsed: FxHashMap<i64, _> = parsed.collect::<io::Result<_>>()?;
            let pages_of = |ids: &Option<Vec<i64>>| {
                Vec::from_iter(ids.iter().flatten().map(|id| parsed.get(id).cloned()))
            };
            let pages = Vec::from_iter(results.iter().map(|row| pages_of(&row.pages)));
            drop(parsed);
            let outcomes = results.into_par_iter().zip(pages).map(|(row, pages)| match row.error {
                Some(error) => Ok((row.id, Err(error.0))),
                None => {
                    let pages = row.firsts.into_iter().flatten().zip(pages);
                    Ok((row.id, Ok(Excerpt::new(&row.report.unwrap_or_default(), pages)?)))
                }
            });
            outcomes.collect()
        };
        Ok(blocking(work).await?)
    }
}

impl Excerpt {
    /// Each page comes with the position of its first function.
    fn new(
        head: &[u8],
        pages: impl Iterator<Item = (i32, Option<Arc<Vec<FunctionReport>>>)>,
    ) -> io::Result<Self> {
        let mut report = unpack::<Head>(head)?.head;
        let mut positions = Vec::new();
        for (first, page) in pages {
            let page = page.ok_or_else(|| io::Error::other("a page of a report is gone"))?;
            positions.extend(first as usize..first as usize + page.len());
            report.functions.extend(Arc::unwrap_or_clone(page));
        }
        Ok(Self { report, positions })
    }
}
