//! The register classes and single instructions that random programs are made of.

pub const SCALAR: &str = "sreg_32";
pub const MASK: &str = "sreg_64_xexec";
pub const VECTOR: &str = "vgpr_32";
pub const PAIR: &str = "vreg_64_align2";
pub const QUAD: &str = "vreg_128_align2";
pub const CLASSES: [&str; 6] = [SCALAR, MASK, VECTOR, VECTOR, PAIR, QUAD];

/// Pure instructions. `{s}`, `{m}`, `{v}`, `{p}` and `{q}` stand for a value of each class, and `{i}` for a constant.
pub const PURE: &[(&str, &str)] = &[
    (SCALAR, "S_MOV_B32 {i}"),
    (SCALAR, "S_MUL_I32 {s}, {s}"),
    (SCALAR, "S_ADD_I32 {s}, {s}, implicit-def dead $scc"),
    (SCALAR, "S_LSHL_B32 {s}, {i}, implicit-def dead $scc"),
    (SCALAR, "S_GETREG_B32_const {i}"),
    (SCALAR, "COPY {s}"),
    (SCALAR, "COPY {m}.sub1"),
    (MASK, "REG_SEQUENCE {s}, %subreg.sub0, {s}, %subreg.sub1"),
    (
        "sreg_32_xm0_xexec",
        "S_LOAD_DWORD_IMM {m}, {o}, 0 :: (dereferenceable invariant load (s32), addrspace 4)",
    ),
    (VECTOR, "V_MOV_B32_e32 {i}, implicit $exec"),
    (VECTOR, "V_XOR_B32_e32 {v}, {v}, implicit $exec"),
    (VECTOR, "V_SUB_U32_e64 {v}, {v}, 0, implicit $exec"),
    (VECTOR, "V_SUBREV_U32_e64 {v}, {v}, 0, implicit $exec"),
    (VECTOR, "V_LSHLREV_B32_e32 {s}, {v}, implicit $exec"),
    (VECTOR, "V_MUL_LO_U32_e64 {p}.sub1, {q}.sub2, implicit $exec"),
    (VECTOR, "V_MBCNT_LO_U32_B32_e64 -1, {v}, implicit $exec"),
    (VECTOR, "nofpexcept V_ADD_F32_e64 1, {v}, 0, {v}, 0, 0, implicit $mode, implicit $exec"),
    (VECTOR, "nofpexcept V_FMAC_F32_e32 {v}, {v}, {v}, implicit $mode, implicit $exec"),
    (VECTOR, "V_DOT2C_I32_I16_e32 {v}, {v}, {v}, implicit $exec"),
    (VECTOR, "V_CNDMASK_B32_e64 0, {v}, 0, {v}, {m}, implicit $exec"),
    (VECTOR, "nomerge V_AND_B32_e32 {v}, {v}, implicit $exec"),
    (VECTOR, "nomerge REGALLOC_HANDOFF_VGPR {v}"),
    ("av_32", "nomerge REGALLOC_HANDOFF_AV {v}"),
    ("agpr_32", "nomerge REGALLOC_HANDOFF_AGPR {v}"),
    (VECTOR, "COPY {v}"),
    (VECTOR, "COPY {s}"),
    (VECTOR, "COPY {p}.sub0"),
    (VECTOR, "COPY {q}.sub3"),
    (VECTOR, "GLOBAL_LOAD_DWORD {p}, {o}, 0, implicit $exec :: (load (s32), addrspace 1)"),
    (VECTOR, "DS_READ_B32_gfx9 {v}, {o}, 0, implicit $exec :: (load (s32), addrspace 3)"),
    (PAIR, "COPY {p}"),
    (PAIR, "COPY {q}.sub2_sub3"),
    (PAIR, "REG_SEQUENCE {v}, %subreg.sub0, {v}, %subreg.sub1"),
    (PAIR, "REG_SEQUENCE {p}.sub1, %subreg.sub0, {p}.sub0, %subreg.sub1"),
    (PAIR, "V_LSHLREV_B64_e64 {v}, {p}, implicit $exec"),
    (QUAD, "REG_SEQUENCE {p}, %subreg.sub0_sub1, {v}, %subreg.sub2, {v}, %subreg.sub3"),
    (QUAD, "INSERT_SUBREG {q}, {v}, %subreg.sub1"),
    (QUAD, "GLOBAL_LOAD_DWORDX4 {p}, {o}, 0, implicit $exec :: (load (s128), addrspace 1)"),
];

/// Instructions with no result. `{o}` is a small offset.
pub const EFFECTS: &[&str] = &[
    "GLOBAL_STORE_DWORD {p}, {v}, {o}, 0, implicit $exec :: (store (s32), addrspace 1)",
    "GLOBAL_STORE_DWORDX2 {p}, {p}, {o}, 0, implicit $exec :: (store (s64), addrspace 1)",
    "GLOBAL_STORE_DWORD {p}, {v}, {o}, 0, implicit $exec :: (volatile store (s32), addrspace 1)",
    "DS_WRITE_B32_gfx9 {v}, {v}, {o}, 0, implicit $exec :: (store (s32), addrspace 3)",
    "S_NOP 0, implicit {v}, implicit {s}",
    "S_NOP 1, implicit {q}",
    "S_SETREG_B32_mode {s}, 2177, implicit-def $mode, implicit $mode",
];
