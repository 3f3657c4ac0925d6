alter table commits
    -- The ancestors that touch none of the policy's `[baseline] sources`, as the uploader's git had it.
    add unchanged text[] not null default '{}',
    -- The commit that a partial one has its other slots from. Null until that is known.
    add inherits_from bigint,
    -- The files that that commit left unread or excluded.
    add inherited_files json;
create index commits_by_source on commits (inherits_from) where inherits_from is not null;

-- Apart from `slots`, as trends and the views have a module only where it was posted.
create table inherited_slots (
    commit_id bigint not null references commits on delete cascade,
    module_id bigint not null references modules on delete cascade,
    result_id bigint not null references results,
    compiler text,
    -- The commit that it was posted to.
    posted_to text not null,
    contested boolean not null,
    primary key (commit_id, module_id)
);
create index inherited_slots_by_module on inherited_slots (module_id);
create index inherited_slots_by_result on inherited_slots (result_id);

-- The run that posted it, and that run's variant. Together they say which unread file a later run replaces.
alter table slots add run text;
alter table shard_runs add variant text;

-- Every slot of a commit: its own, and those that it inherits and has not posted.
create view commit_slots as
select s.commit_id, s.module_id, s.result_id, s.compiler, s.run, null as inherited_from,
       exists (select from slot_claims claim
               where (claim.commit_id, claim.module_id) = (s.commit_id, s.module_id)
                 and claim.shard = any (c.completed_shards)
               having count(distinct claim.result_id) > 1) as contested
from slots s join commits c on c.id = s.commit_id
union all
select i.commit_id, i.module_id, i.result_id, i.compiler, null, i.posted_to, i.contested
from inherited_slots i
join commits c on c.id = i.commit_id and c.partial
join modules m on m.id = i.module_id
where not exists (select from slots s where (s.commit_id, s.module_id) = (i.commit_id, i.module_id))
  -- A file too broken to name its target is mended by the module for any.
  and (m.target <> '' or not exists (
      select from modules own join slots s on s.module_id = own.id and s.commit_id = i.commit_id
      where (own.project_id, own.name, own.variant) = (m.project_id, m.name, m.variant)));

-- A kernel trace that came with a commit off the default branch, and counts for that commit alone.
create table commit_profiles (
    commit_id bigint primary key references commits on delete cascade,
    profile json not null
);

-- What the next start has yet to convert, as SQL cannot. A row goes when that is done.
create table conversions (
    kind text not null,
    id bigint not null,
    primary key (kind, id)
);
insert into conversions select 'partial commit', id from commits where partial;
