-- Makes the role `grafana`, which can read the views and nothing else. It is safe to repeat.
-- Run it with psql 15 or later, with the role's password in GRAFANA_PASSWORD.
\set ON_ERROR_STOP on
\set password ''
\getenv password GRAFANA_PASSWORD

select 'do $$ begin raise ''set GRAFANA_PASSWORD''; end $$' where :'password' = '' \gexec
select 'create role grafana' where not exists (select from pg_roles where rolname = 'grafana') \gexec
alter role grafana login password :'password';
grant usage on schema wavegauge_views to grafana;
grant select on all tables in schema wavegauge_views to grafana;
