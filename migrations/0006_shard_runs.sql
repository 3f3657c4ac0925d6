-- One attempt at posting a shard. A commit is not complete while any is open.
create table shard_runs (
    commit_id bigint not null references commits on delete cascade,
    run text collate "C" not null,
    shard text not null,
    -- How many shards the commit expected when the run began.
    shards integer,
    -- A replaced run is taken for dead, until it posts again.
    state text not null default 'open' check (state in ('open', 'replaced', 'complete')),
    primary key (commit_id, run)
);
