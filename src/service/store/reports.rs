//! Reports as they are stored: JSON, compressed with zstd. The functions are in `pages`, or in the report itself if it
//! is from before those.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use compare::{EntryPage, WholeEntries};
use model::{Error as AnalysisError, FunctionReport, Report};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::pages::Functions;
use super::uploads::ZSTD_LEVEL;
use super::{Result, Store, blocking};

pub type Outcome<T = Arc<Report>> = Result<T, AnalysisError>;

/// A report as a comparison takes it.
pub type Outlined = (Arc<Report>, Arc<WholeEntries>);

/// A report whose functions are in pages. A release that has no pages fails on it, and cannot take it for an empty one.
#[derive(Serialize, Deserialize)]
struct Head {
    head: Report,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Whole,
    Outline,
}

/// A result as it is stored, with the pages that were asked for.
struct Stored {
    report: Vec<u8>,
    outline: Option<Vec<u8>>,
    /// Each with the position of its first function. Empty if the report holds its own functions.
    pages: Vec<(usize, Arc<Page>)>,
}

struct Page {
    /// In the detail that was asked for.
    functions: Vec<u8>,
    whole: Arc<EntryPage>,
}

pub(super) fn pack(value: &impl Serialize) -> io::Result<Vec<u8>> {
    zstd::bulk::compress(&serde_json::to_vec(value)?, ZSTD_LEVEL)
}

pub(super) fn pack_head(head: Report, is_paged: bool) -> io::Result<Vec<u8>> {
    if is_paged { pack(&Head { head }) } else { pack(&head) }
}

fn unpack(packed: &[u8]) -> io::Result<String> {
    // Making a context costs more than unpacking a small report.
    thread_local!(static CONTEXT: RefCell<DCtx<'static>> = RefCell::default());
    CONTEXT.with_borrow_mut(|context| {
        context.reset(ResetDirective::SessionOnly).ok();
        let mut json = String::new();
        zstd::Decoder::with_context(packed, context).read_to_string(&mut json)?;
        Ok(json)
    })
}

fn parse<T: DeserializeOwned>(packed: &[u8]) -> io::Result<T> {
    Ok(serde_json::from_str(&unpack(packed)?)?)
}

impl Stored {
    /// With the functions of the pages that were read, and the position of each.
    fn parse(&self) -> io::Result<(Report, Vec<usize>)> {
        if self.pages.is_empty() {
            let report: Report = parse(self.outline.as_ref().unwrap_or(&self.report))?;
            let positions = (0..report.functions.len()).collect();
            return Ok((report, positions));
        }
        let (mut report, mut positions) = (parse::<Head>(&self.report)?.head, Vec::new());
        let pages = self.pages.par_iter().map(|(_, page)| parse(&page.functions));
        let pages: Vec<Functions<Vec<FunctionReport>>> = pages.collect::<io::Result<_>>()?;
        report.functions.reserve_exact(pages.iter().map(|page| page.functions.len()).sum());
        for (&(first, _), page) in self.pages.iter().zip(pages) {
            positions.extend(first..first + page.functions.len());
            report.functions.extend(page.functions);
        }
        Ok((report, positions))
    }

    fn into_whole_entries(self) -> WholeEntries {
        WholeEntries(match self.pages.is_empty() {
            false => {
                self.pages.iter().map(|(first, page)| (*first, Arc::clone(&page.whole))).collect()
            }
            true => vec![(0, Arc::new(EntryPage::new(move || unpack(&self.report))))],
        })
    }
}

impl Store {
    /// The outcomes of those of the results that have one.
    pub async fn outcomes(&self, ids: &[i64]) -> Result<FxHashMap<i64, Outcome>> {
        let wanted = ids.iter().map(|&id| (id, 0..i32::MAX));
        self.read(wanted, Detail::Whole, |_, stored| Ok(Arc::new(stored.parse()?.0))).await
    }

    /// The same, for a comparison.
    pub async fn outlines(&self, ids: &[i64]) -> Result<FxHashMap<i64, Outcome<Outlined>>> {
        let read = |_, stored: Stored| {
            Ok((Arc::new(stored.parse()?.0), Arc::new(stored.into_whole_entries())))
        };
        self.read(ids.iter().map(|&id| (id, 0..i32::MAX)), Detail::Outline, read).await
    }

    /// For each result and position, the report with that function alone. Only the pages that hold them are read.
    pub(super) async fn entries(
        &self,
        wanted: &[(i64, usize)],
        detail: Detail,
    ) -> Result<Vec<Option<Report>>> {
        let mut by_result: FxHashMap<i64, Vec<usize>> = FxHashMap::default();
        wanted.iter().for_each(|&(id, position)| by_result.entry(id).or_default().push(position));
        let read = move |id, stored: Stored| {
            let (report, positions) = stored.parse()?;
            let alone = |&position| {
                let functions =
                    vec![report.functions[positions.binary_search(&position).ok()?].clone()];
                Some((position, Report { functions, ..report.without_functions() }))
            };
            Ok(FxHashMap::from_iter(by_result[&id].iter().filter_map(alone)))
        };
        let ranges =
            wanted.iter().map(|&(id, position)| (id, position as i32..position as i32 + 1));
        let found = self.read(Vec::from_iter(ranges), detail, read).await?;
        let report =
            |(id, position): &(i64, usize)| found.get(id)?.as_ref().ok()?.get(position).cloned();
        Ok(wanted.iter().map(report).collect())
    }

    /// `wanted` is results, each with the positions of some of its functions.
    async fn read<T: Send + 'static>(
        &self,
        wanted: impl IntoIterator<Item = (i64, Range<i32>)>,
        detail: Detail,
        read: impl Fn(i64, Stored) -> io::Result<T> + Send + Sync + 'static,
    ) -> Result<FxHashMap<i64, Outcome<T>>> {
        let (ids, starts, ends): (Vec<i64>, Vec<i32>, Vec<i32>) =
            wanted.into_iter().map(|(id, range)| (id, range.start, range.end)).collect();
        let rows = sqlx::query!(
            r#"select id, report, case when $4 then outline end as outline,
                      error as "error: Json<AnalysisError>", firsts, pages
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
            detail == Detail::Outline,
        )
        .fetch_all(&self.pool)
        .await?;
        let pages = Vec::from_iter(rows.iter().flat_map(|row| row.pages.iter().flatten().copied()));
        let pages = self.pages(&pages, detail).await?;

        // Rayon's global pool, so that a read never waits behind an analysis.
        let outcomes = rows.into_par_iter().map(move |row| {
            if let Some(error) = row.error {
                return Ok((row.id, Err(error.0)));
            }
            let gone = || io::Error::other("a page of a report is gone");
            let mut own = Vec::new();
            for (first, id) in row.firsts.into_iter().flatten().zip(row.pages.into_iter().flatten())
            {
                own.push((first as usize, Arc::clone(pages.get(&id).ok_or_else(gone)?)));
            }
            let report = row.report.unwrap_or_default();
            let stored = Stored { report, outline: row.outline, pages: own };
            Ok((row.id, Ok(read(row.id, stored)?)))
        });
        Ok(blocking(move || outcomes.collect::<io::Result<_>>()).await?)
    }

    async fn pages(&self, ids: &[i64], detail: Detail) -> Result<FxHashMap<i64, Arc<Page>>> {
        let query = sqlx::query!(
            "select id, entries, case when $2 then outline end as outline from page_texts where id = any ($1)",
            ids,
            detail == Detail::Outline
        );
        let pages = query.fetch_all(&self.pool).await?.into_iter().map(|row| {
            let functions = row.outline.unwrap_or_else(|| row.entries.clone());
            let whole = Arc::new(EntryPage::new(move || unpack(&row.entries)));
            (row.id, Arc::new(Page { functions, whole }))
        });
        Ok(pages.collect())
    }
}
