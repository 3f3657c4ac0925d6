-- What other dashboards may rely on. Columns are only ever added, at the end.
-- A view reads with its owner's rights, so a role that is granted this schema sees no token and no file.

create schema wavegauge_views;

-- Where each branch stands.
create view wavegauge_views.branch_heads as
select c.time, p.name as project, b.name as branch, c.name as commit,
       b.name = p.default_branch as is_default
from branches b
join projects p on p.id = b.project_id
join commits c on c.id = b.head_id;

-- One row for each kernel or shader, commit, and branch that the commit was posted to.
create view wavegauge_views.kernel_history as
select c.time, p.name as project, b.name as branch, c.name as commit,
       m.name as module, m.target, m.variant, k.name as kernel, k.display_name, k.kind,
       k.basis, k.lower_bound, r.rules, coalesce(s.compiler, r.compiler) as compiler, r.revision,
       k.waves, k.waves_per_cu, k.limited_by, k.vgpr_headroom, k.lds_headroom,
       k.sgprs, k.vgprs, k.agprs, k.total_vgprs, k.lds_bytes, k.dynamic_lds_bytes,
       k.scratch_bytes, k.sgpr_spills, k.vgpr_spills, k.instructions,
       k.sgpr_pressure, k.vgpr_pressure, k.agpr_pressure
from projects p
join commits c on c.project_id = p.id
join slots s on s.commit_id = c.id
join modules m on m.id = s.module_id and m.project_id = p.id
join results r on r.id = s.result_id
join kernels k on k.result_id = r.id and k.kind <> 'function'
left join branch_commits bc on bc.commit_id = c.id
left join branches b on b.id = bc.branch_id;

-- One row for each commit and branch. The sums are made only for the commits that a query keeps.
create view wavegauge_views.commit_history as
select c.time, p.name as project, b.name as branch, c.name as commit, c.partial,
       jobs.modules, jobs.pending_modules, jobs.failed_modules,
       sums.kernels, sums.measured_kernels, sums.spilling_kernels, sums.unlaunchable_kernels,
       sums.mean_waves, sums.vgpr_spills, sums.scratch_bytes
from projects p
join commits c on c.project_id = p.id and c.uploaded_at is not null
left join branch_commits bc on bc.commit_id = c.id
left join branches b on b.id = bc.branch_id
left join lateral (
    select count(*) as modules, count(*) - count(r.revision) as pending_modules,
           count(r.error) as failed_modules
    from slots s join results r on r.id = s.result_id
    where s.commit_id = c.id
) jobs on true
left join lateral (
    select count(*) as kernels,
           count(*) filter (where k.basis = 'measured') as measured_kernels,
           count(*) filter (where k.vgpr_spills > 0) as spilling_kernels,
           count(*) filter (where k.waves = 0) as unlaunchable_kernels,
           avg(k.waves)::double precision as mean_waves,
           sum(k.vgpr_spills)::bigint as vgpr_spills,
           sum(k.scratch_bytes)::bigint as scratch_bytes
    from slots s join kernels k on k.result_id = s.result_id and k.kind <> 'function'
    where s.commit_id = c.id
) sums on true;

-- The modules that each project has ever had, to fill a list from without reading the history.
create view wavegauge_views.modules as
select p.name as project, m.name as module, m.target, m.variant
from modules m
join projects p on p.id = m.project_id;
