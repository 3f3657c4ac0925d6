-- Only the order of pushes tells a reset to an older commit from that commit's late build.
alter table branch_commits
    -- When the branch was last set to the commit, if the uploader said.
    add pushed_at timestamptz,
    add posted_at timestamptz not null default now();
