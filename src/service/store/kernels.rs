//! A commit's kernels, a page at a time.

use model::FunctionReport;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::reports::Detail;
use super::{Error, Page, Result, Slot, Store, names};

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct KernelQuery {
    /// Only this module.
    pub module: Option<String>,
    /// Only this target.
    pub target: Option<String>,
    /// Only this variant.
    pub variant: Option<String>,
    /// Only the kernel with this symbol or demangled name.
    pub kernel: Option<String>,
    /// Only kernels with this text in their own or their module's name, in either case.
    pub search: Option<String>,
    /// List device functions as well as kernels and shaders.
    #[serde(default)]
    pub functions: bool,
}

/// A report's entry, and the slot that it is from.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Kernel {
    pub module: String,
    /// The slot's target.
    pub module_target: Option<String>,
    pub variant: Option<String>,
    pub compiler: Option<String>,
    #[serde(flatten)]
    pub function: FunctionReport,
}

impl Store {
    /// By module, target and variant, then in the order of each report.
    pub async fn kernels(
        &self,
        mut slots: Vec<Slot>,
        query: &KernelQuery,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Page<Kernel>> {
        let fits = |wanted: &Option<String>, value: Option<&str>| {
            wanted.as_deref().is_none_or(|wanted| wanted == value.unwrap_or_default())
        };
        slots.retain(|slot| {
            fits(&query.module, Some(&slot.name))
                && fits(&query.target, slot.target.as_deref())
                && fits(&query.variant, slot.variant.as_deref())
        });
        let after = |cursor: &str| {
            let (module, position) = cursor.split_once('.')?;
            let (module, position): (i64, i32) = (module.parse().ok()?, position.parse().ok()?);
            Some((slots.iter().position(|slot| slot.module_id == module)?, position))
        };
        let (first, position) =
            cursor.map_or(Some((0, -1)), after).ok_or_else(Error::bad_cursor)?;
        let slots = &slots[first..];

        let results: Vec<i64> = slots.iter().map(|slot| slot.job).collect();
        let modules: Vec<String> = slots.iter().map(|slot| slot.name.clone()).collect();
        // The recursion goes page by page and stops at the limit, however large a module is and whatever the plan.
        let found = sqlx::query!(
            r#"select place - 1 as "slot!", position as "position!"
             from unnest($1::bigint[], $2::text[]) with ordinality slot (id, module, place), lateral (
                 with recursive walk (first, positions, found) as (
                     select -1, '{}'::integer[], 0
                     union all
                     select page.first, page.positions, found + cardinality(page.positions)
                     from walk, lateral (
                         select p.first, array(
                             select p.first + place_in_page from page_kernels
                             where page_id = p.page_id and (place > 1 or p.first + place_in_page > $3)
                               and ($4 or kind <> 'function') and ($5::text is null or $5 in (name, display_name))
                               and ($6::text is null or
                                    strpos(lower(concat_ws(E'\n', module, name, display_name)), lower($6)) > 0)
                             order by place_in_page limit $7) as positions
                         from (select * from result_pages r
                               where result_id = slot.id and r.first > walk.first
                                 and (place > 1 or r.first + functions > $3)
                               order by r.first limit 1) p
                         offset 0) page
                     where found < $7)
                 select unnest(positions) as position from walk) kernels
             order by place, position limit $7"#,
            &results,
            &modules,
            position,
            query.functions,
            query.kernel.as_deref().map(names::storable),
            query.search.as_deref().map(names::storable),
            i64::from(limit) + 1
        )
        .fetch_all(&self.pool)
        .await?;
        let found = found.into_iter().map(|row| (&slots[row.slot as usize], row.position));
        let page =
            Page::of(found.collect(), limit, |(slot, at)| format!("{}.{at}", slot.module_id));

        let wanted = Vec::from_iter(page.items.iter().map(|&(slot, at)| (slot.job, at as usize)));
        let entries = self.entries(&wanted, Detail::Whole).await?;
        let kernels = page.items.into_iter().zip(entries).filter_map(|((slot, _), report)| {
            Some(Kernel {
                module: slot.name.clone(),
                module_target: slot.target.clone(),
                variant: slot.variant.clone(),
                compiler: slot.compiler.clone(),
                function: report?.functions.pop()?,
            })
        });
        Ok(Page { items: kernels.collect(), next: page.next })
    }
}
