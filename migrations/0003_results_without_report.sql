-- The few results that are pending or have failed, so that a commit's status need not read the others.
create index results_without_report on results (id) where report is null;
