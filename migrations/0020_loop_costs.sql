-- What loops cost, and stubs. Results from before have nulls until they are analysed again.
alter table page_kernels
    add stub bigint,
    add loop_lds bigint,
    add loop_waits bigint,
    add loop_barriers bigint,
    add loop_sgpr_spills bigint,
    add loop_accumulator_copies bigint,
    add loop_flat bigint,
    add waterfall_loops bigint,
    add atomic_loops bigint,
    add loop_cycles bigint,
    add loop_matrix_cycles bigint,
    add loop_valu_cycles bigint,
    add loop_lds_cycles bigint,
    add loop_vmem_cycles bigint,
    add loop_salu_cycles bigint,
    add loop_cover_percent bigint;
