-- Commits only refer to results: a module that a commit leaves unchanged costs one row of `slots`.

create table projects (
    id bigint generated always as identity primary key,
    name text collate "C" not null unique,
    default_branch text collate "C" not null default 'main',
    public boolean not null default false,
    created_at timestamptz not null default now()
);

-- A token outlives its project, revoked, so that deleting a project never reopens the service.
create table tokens (
    id bigint generated always as identity primary key,
    project_id bigint references projects on delete set null,
    scope text not null check (scope in ('read', 'write')),
    label text,
    sha256 bytea not null unique,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

create table commits (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects on delete cascade,
    name text collate "C" not null,
    -- Ids in this table, the first parent first. Empty if they are not known.
    parents bigint[] not null default '{}',
    committed_at timestamptz,
    -- When it was first posted. Null for a commit that is only known as another's ancestor.
    uploaded_at timestamptz,
    time timestamptz generated always as (coalesce(committed_at, uploaded_at)) stored,
    shards integer check (shards > 0),
    completed_shards text[] not null default '{}',
    -- The slots that it omits are its baseline's.
    partial boolean not null default false,
    unique (project_id, name)
);
create index commits_by_time on commits (project_id, time, id) where uploaded_at is not null;

create table branches (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects on delete cascade,
    name text collate "C" not null,
    head_id bigint not null references commits on delete cascade,
    -- When a commit was last added.
    updated_at timestamptz not null default now(),
    unique (project_id, name)
);
create index branches_by_head on branches (head_id);

-- Every commit that was posted with the branch's name, even if a force-push has dropped it since.
create table branch_commits (
    branch_id bigint not null references branches on delete cascade,
    commit_id bigint not null references commits on delete cascade,
    primary key (branch_id, commit_id)
);
create index branch_commits_by_commit on branch_commits (commit_id);

-- An uploaded file, by the SHA-256 of its contents.
create table blobs (
    sha256 bytea primary key,
    size bigint not null,
    zstd bytea not null
);
alter table blobs alter zstd set storage external;

-- One module's files and options, the job that analyses them, and its outcome.
-- The outcome of a later analyzer revision replaces that of an earlier one.
create table results (
    id bigint generated always as identity primary key,
    -- The SHA-256 of the files' hashes and the options.
    key bytea not null unique,
    files bytea[] not null,
    options json not null,

    state text not null default 'queued' check (state in ('queued', 'running', 'done', 'failed')),
    -- The project whose turn in the queue the job takes. Null for work in the background.
    lane bigint,
    turn smallint not null default 0,
    attempts integer not null default 0,
    queued_at timestamptz not null default now(),
    started_at timestamptz,
    finished_at timestamptz,

    -- The analyzer revision that made the outcome. Null until there is one.
    revision integer,
    rules text,
    compiler text,
    -- The report's JSON, compressed with zstd.
    report bytea,
    error json,
    check ((revision is null) = (report is null and error is null)),
    check (report is null or error is null)
);
alter table results alter report set storage external;
create index results_unfinished on results (lane, turn) where state in ('queued', 'running');
create index results_queued on results (turn) where state = 'queued';

-- The projects that have posted a result's files, and so may see its job.
create table result_projects (
    result_id bigint not null references results on delete cascade,
    project_id bigint not null references projects on delete cascade,
    primary key (result_id, project_id)
);

-- The figures of each function of a report, for trends and searches.
create table kernels (
    result_id bigint not null references results on delete cascade,
    -- Its place in the report's `functions`, from 0.
    position integer not null,
    name text not null,
    display_name text not null,
    -- Hashes of the two names, which may be too long to index.
    name_hash bigint not null,
    display_hash bigint not null,
    kind text not null,
    basis text not null,
    lower_bound boolean not null,
    waves bigint,
    waves_per_cu bigint,
    sgprs bigint,
    vgprs bigint,
    agprs bigint,
    total_vgprs bigint,
    lds_bytes bigint,
    dynamic_lds_bytes bigint,
    scratch_bytes bigint,
    sgpr_spills bigint,
    vgpr_spills bigint,
    instructions bigint,
    sgpr_pressure bigint,
    vgpr_pressure bigint,
    agpr_pressure bigint,
    limited_by text[] not null,
    vgpr_headroom bigint,
    lds_headroom bigint,
    primary key (result_id, position)
);
create index kernels_by_name on kernels (name_hash, result_id);
create index kernels_by_display_name on kernels (display_hash, result_id);

-- What stays the same of a slot from commit to commit. An unknown target or no variant is ''.
create table modules (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects on delete cascade,
    name text collate "C" not null,
    target text collate "C" not null,
    variant text collate "C" not null,
    unique (project_id, name, target, variant)
);

-- Drawn when a request begins, so that a slow upload cannot overwrite one that began later.
create sequence upload_order;

create table slots (
    commit_id bigint not null references commits on delete cascade,
    module_id bigint not null references modules on delete cascade,
    result_id bigint not null references results,
    upload_order bigint not null,
    -- As the uploader named it. It overrides the result's.
    compiler text,
    primary key (commit_id, module_id)
);
create index slots_by_module on slots (module_id);
create index slots_by_result on slots (result_id, module_id);
