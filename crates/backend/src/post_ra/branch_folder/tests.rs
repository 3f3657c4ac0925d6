use formats::mir::with_body;

use crate::testing::{check_program, check_random_programs, opcodes_by_block, optimize};

const SQUARE: &str = "$vgpr1 = V_MUL_LO_U32_e64 $vgpr0, $vgpr0, implicit $exec";
const NEGATE: &str = "$vgpr1 = V_NOT_B32_e32 $vgpr1, implicit $exec";

fn diamond(first: &str, second: &str) -> String {
    format!(
        "bb.0:
        liveins: $vgpr0, $vgpr1, $sgpr0
        S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc
        S_CBRANCH_SCC1 %bb.2, implicit $scc
        bb.1:
        liveins: $vgpr0, $vgpr1
        {first}
        S_BRANCH %bb.3
        bb.2:
        liveins: $vgpr0, $vgpr1
        {second}
        bb.3:
        liveins: $vgpr1
        S_ENDPGM 0, implicit $vgpr1"
    )
}

/// The opcodes after the pass, each cut to its second word.
fn folded(body: &str) -> String {
    let opcodes = opcodes_by_block(body, "gfx90a", "branch-folder");
    opcodes
        .split(' ')
        .map(|opcode| opcode.split('_').nth(1).unwrap_or(opcode))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_common_prefix_is_hoisted_up_to_a_nomerge_instruction() {
    let flagged = NEGATE.replace("= ", "= nomerge ");
    let arms = |first: &str, second: &str| {
        folded(&diamond(
            &format!("{SQUARE}\n{first}\nS_NOP 1"),
            &format!("{SQUARE}\n{second}\nS_NOP 2"),
        ))
    };
    assert_eq!(arms(NEGATE, NEGATE), "CMP MUL NOT CBRANCH | NOP BRANCH | NOP | ENDPGM");
    for (first, second) in [(NEGATE, &*flagged), (&flagged, NEGATE)] {
        assert_eq!(arms(first, second), "CMP MUL CBRANCH | NOT NOP BRANCH | NOT NOP | ENDPGM");
    }
}

#[test]
fn nothing_that_writes_the_condition_is_hoisted() {
    let arm = |id| format!("$sgpr1 = S_NOT_B32 7, implicit-def dead $scc\nS_NOP {id}");
    assert_eq!(
        folded(&diamond(&arm(1), &arm(2))),
        "CMP CBRANCH | NOT NOP BRANCH | NOT NOP | ENDPGM"
    );
}

#[test]
fn a_common_tail_is_merged_back_to_a_nomerge_instruction() {
    let arms = |square: &str| {
        folded(&diamond(
            &format!("S_NOP 1\n{square}\n{NEGATE}"),
            &format!("S_NOP 2\n{SQUARE}\n{NEGATE}"),
        ))
    };
    assert_eq!(arms(SQUARE), "CMP CBRANCH | NOP BRANCH | NOP | MUL NOT ENDPGM");
    assert_eq!(
        arms(&SQUARE.replace("= ", "= nomerge ")),
        "CMP CBRANCH | NOP MUL BRANCH | NOP MUL | NOT ENDPGM"
    );
}

#[test]
fn a_merged_tail_lists_what_it_reads_and_both_of_its_accesses() {
    let arm = |id| {
        format!(
            "S_NOP {id}\nDS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0, implicit $exec :: (store (s32), align {id}, addrspace 3)"
        )
    };
    let mir = optimize(&with_body(&diamond(&arm(8), &arm(16))), "gfx90a", "branch-folder");
    let shared = mir.rsplit("  bb.").next().unwrap();
    assert!(
        ["liveins: $vgpr0, $vgpr1", "align 8", "align 16"].iter().all(|text| shared.contains(text)),
        "{mir}"
    );
}

#[test]
fn empty_and_unreachable_blocks_and_needless_branches_go() {
    assert_eq!(folded(&diamond("", "")), "CMP ENDPGM");
    assert_eq!(folded(&diamond("", NEGATE)), "CMP CBRANCH | NOT | ENDPGM");
    let body = "bb.0:
        %0:sreg_32 = S_MOV_B32 0
        S_BRANCH %bb.2
        bb.1:
        %1:sreg_32 = S_MOV_B32 1
        bb.2:
        %2:sreg_32 = PHI %0, %bb.0, %1, %bb.1
        S_ENDPGM 0, implicit %2";
    assert_eq!(folded(body), "MOV | PHI ENDPGM");
}

/// Allocated code with any shape of forward branches, from so few instructions that blocks often start or end alike.
fn allocated_program(seed: u64) -> String {
    const INSTS: [&str; 6] = [
        SQUARE,
        NEGATE,
        "$vgpr0 = nomerge V_XOR_B32_e32 $vgpr0, $vgpr1, implicit $exec",
        "$sgpr0 = S_ADD_I32 $sgpr0, 3, implicit-def $scc",
        "$sgpr0 = S_CSELECT_B32 $sgpr0, 5, implicit $scc",
        "S_NOP 0, implicit $vgpr1, implicit $sgpr0",
    ];
    let (mut random, mut lines) = (fastrand::Rng::with_seed(seed), Vec::new());
    let last = random.u32(2..9);
    let mut usual = || {
        (0..random.u32(..4))
            .map(|_| INSTS[random.usize(..INSTS.len())])
            .collect::<Vec<_>>()
            .join("\n")
    };
    let (prefix, suffix, middles) = (usual(), usual(), [usual(), usual(), String::new()]);
    for block in 0..=last {
        lines.push(format!("bb.{block}:\nliveins: $vgpr0, $vgpr1, $sgpr0, $scc"));
        let pieces = [&prefix, &middles[random.usize(..3)], &suffix];
        lines.extend(pieces.into_iter().filter(|_| random.u32(..4) > 0).cloned());
        if block == last || random.u32(..8) == 0 {
            lines.push("S_ENDPGM 0, implicit $vgpr0, implicit $vgpr1, implicit $sgpr0".into());
            continue;
        }
        if random.bool() {
            lines.push(format!(
                "S_CBRANCH_SCC{} %bb.{}, implicit $scc",
                random.u32(..2),
                random.u32(block + 1..=last)
            ));
        }
        if random.bool() {
            lines.push(format!("S_BRANCH %bb.{}", random.u32(block + 1..=last)));
        }
    }
    with_body(&lines.join("\n"))
}

#[test]
fn random_programs_keep_their_meaning() {
    assert!(check_random_programs("none", "branch-folder", 60) > 30);
    let out_of_ssa = "phi-node-elimination,twoaddressinstruction,register-coalescer";
    assert!(check_random_programs(out_of_ssa, "branch-folder", 60) > 30);
    let shrinks = |program: &String| {
        let after = check_program(program, "branch-folder");
        after.matches("implicit $exec").count() < program.matches("implicit $exec").count()
    };
    assert!((0..400).map(allocated_program).filter(shrinks).count() > 150);
}
