-- A branch's line is its head's first parents, apart from these steps across unknown ancestry.
create table branch_gaps (
    branch_id bigint not null references branches on delete cascade,
    commit_id bigint not null,
    -- The commit before it in the line.
    previous_id bigint not null,
    primary key (branch_id, commit_id)
);

-- Its gaps are up to date, so a page of its line can be read without the rest.
alter table branches add walkable boolean not null default false;
