-- A comparison reads the reports themselves, so their shortened copies go.
alter table results drop outline;
alter table page_texts drop outline;

-- The reports that hold their own functions are cut into pages at the next start.
insert into conversions
select 'report', id from results r
where report is not null
  and not exists (select from result_pages where result_id = r.id and text_id is not null);
