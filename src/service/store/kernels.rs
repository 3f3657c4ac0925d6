//! A commit's kernels: their figures, or their reports a page at a time.

use model::FunctionReport;

use super::{Error, KernelRow, Paged, Result, Slot, Store, names};

pub struct KernelFilter<'a> {
    /// A symbol or a demangled name.
    pub kernel: Option<&'a str>,
    /// Text in its own or its module's name, in either case.
    pub search: Option<&'a str>,
    /// Device functions count too.
    pub functions: bool,
}

impl Store {
    /// The kernels and shaders that have every word of `search` in their own, their module's or their target's name.
    pub async fn kernel_rows(&self, slots: &[Slot], search: &str) -> Result<Vec<KernelRow>> {
        let label = |slot: &Slot| {
            let [target, variant] =
                [&slot.target, &slot.variant].map(|it| it.as_deref().unwrap_or(""));
            format!("{} {target} {variant}", slot.name)
        };
        // The columns are those of the table of figures, so this is checked only when it runs.
        let query = sqlx::query_as(
            "select place - 1 as slot, kernels.*
             from unnest($1::bigint[], $2::text[]) with ordinality slot (result_id, module, place)
             join kernels using (result_id)
             where kind <> 'function' and not exists (
                 select from unnest($3::text[]) word
                 where strpos(lower(concat_ws(' ', module, name, display_name)), lower(word)) = 0)",
        )
        .bind(Vec::from_iter(slots.iter().map(|slot| slot.job)))
        .bind(Vec::from_iter(slots.iter().map(label)))
        .bind(Vec::from_iter(search.split_whitespace().map(names::storable)));
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// In the order of the slots, then of each report.
    pub async fn kernels<'a>(
        &self,
        slots: &'a [Slot],
        query: KernelFilter<'_>,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<Paged<(&'a Slot, FunctionReport)>> {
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
            query.kernel.map(names::storable),
            query.search.map(names::storable),
            i64::from(limit) + 1
        )
        .fetch_all(&self.pool)
        .await?;
        let found = found.into_iter().map(|row| (&slots[row.slot as usize], row.position));
        let page =
            Paged::of(found.collect(), limit, |(slot, at)| format!("{}.{at}", slot.module_id));

        let wanted = Vec::from_iter(page.items.iter().map(|&(slot, at)| (slot.job, at as usize)));
        let entries = self.entries(&wanted).await?;
        let pairs = page.items.into_iter().zip(entries);
        let kernels =
            pairs.filter_map(|((slot, _), report)| Some((slot, report?.functions.pop()?)));
        Ok(Paged { items: kernels.collect(), next: page.next })
    }
}
