-- The answers of `model`'s rules, so that SQL has no rules of its own.
alter table page_kernels add sgpr_headroom bigint, add spills boolean, add at_cliff boolean;

-- Rows from before are written again from their reports at the next start.
insert into conversions select distinct 'rows', result_id from result_pages where text_id is not null;

create or replace view kernels as
select result_id, first + place_in_page as position, k.*
from result_pages join page_kernels k using (page_id);

create or replace view wavegauge_views.kernel_history as
select c.time, p.name as project, b.name as branch, c.name as commit,
       m.name as module, m.target, m.variant, k.name as kernel, k.display_name, k.kind,
       k.basis, k.lower_bound, r.rules, coalesce(s.compiler, r.compiler) as compiler, r.revision,
       k.waves, k.waves_per_cu, k.limited_by, k.vgpr_headroom, k.lds_headroom,
       k.sgprs, k.vgprs, k.agprs, k.total_vgprs, k.lds_bytes, k.dynamic_lds_bytes,
       k.scratch_bytes, k.sgpr_spills, k.vgpr_spills, k.instructions,
       k.sgpr_pressure, k.vgpr_pressure, k.agpr_pressure,
       k.loops, k.matrix_instructions, k.lds_instructions, k.scratch_instructions,
       k.loads, k.load_bytes, k.stores, k.store_bytes,
       k.loop_instructions, k.loop_matrix, k.loop_scratch, k.loop_loads, k.loop_load_bytes,
       k.stub, k.loop_lds, k.loop_waits, k.loop_barriers, k.loop_sgpr_spills, k.loop_accumulator_copies,
       k.loop_flat, k.waterfall_loops, k.atomic_loops, k.loop_cycles, k.loop_matrix_cycles,
       k.loop_valu_cycles, k.loop_lds_cycles, k.loop_vmem_cycles, k.loop_salu_cycles, k.loop_cover_percent,
       k.template, k.sgpr_headroom, k.spills, k.at_cliff
from projects p
join commits c on c.project_id = p.id
join slots s on s.commit_id = c.id
join modules m on m.id = s.module_id and m.project_id = p.id
join results r on r.id = s.result_id
join kernels k on k.result_id = r.id and k.kind <> 'function'
left join branch_commits bc on bc.commit_id = c.id
left join branches b on b.id = bc.branch_id;

-- A stub does no work, so it is in no sum.
create or replace view wavegauge_views.commit_history as
select c.time, p.name as project, b.name as branch, c.name as commit, c.partial,
       jobs.modules, jobs.pending_modules, jobs.failed_modules,
       sums.kernels, sums.measured_kernels, sums.spilling_kernels, sums.unlaunchable_kernels,
       sums.mean_waves, sums.vgpr_spills, sums.scratch_bytes, stubs.stubs, sums.cliff_kernels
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
           count(*) filter (where k.spills) as spilling_kernels,
           count(*) filter (where k.at_cliff) as cliff_kernels,
           count(*) filter (where k.waves = 0) as unlaunchable_kernels,
           avg(k.waves)::double precision as mean_waves,
           sum(k.vgpr_spills)::bigint as vgpr_spills,
           sum(k.scratch_bytes)::bigint as scratch_bytes
    from slots s join kernels k on k.result_id = s.result_id and k.kind <> 'function'
    where s.commit_id = c.id and k.stub is distinct from 1
) sums on true
left join lateral (
    select count(*) as stubs
    from slots s join kernels k on k.result_id = s.result_id and k.kind <> 'function'
    where s.commit_id = c.id and k.stub = 1
) stubs on true;
