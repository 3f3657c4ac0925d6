-- The report without its passes and findings, in the same form. It is what a comparison parses.
-- Null for a report from before this column, which then stands in for it.
alter table results add outline bytea;
alter table results alter outline set storage external;
