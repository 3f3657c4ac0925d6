use std::fmt::Write;

use formats::mir::{parse_function, with_body};
use ir::{Block, Edge, Function, Operand};
use model::{Basis, Deadline, FunctionReport, Limits, Options};
use target::isa::{Bank, LaneMask, Op, PhysReg};

use super::*;

/// Blocks with random edges, that write and read random halves of four registers.
fn random_function(rng: &mut fastrand::Rng) -> String {
    let (blocks, mut body) = (rng.usize(1..12), String::new());
    for block in 0..blocks {
        let successors: Vec<String> =
            (0..rng.usize(..3)).map(|_| format!("%bb.{}", rng.usize(..blocks))).collect();
        writeln!(body, "bb.{block}:\nsuccessors: {}", successors.join(", ")).unwrap();
        for _ in 0..rng.usize(..4) {
            let reg =
                format!("%{}{}:vreg_64", rng.usize(..4), ["", ".sub0", ".sub1"][rng.usize(..3)]);
            writeln!(
                body,
                "S_NOP 0, {} {reg}",
                ["implicit", "implicit", "implicit-def", "implicit-def undef"][rng.usize(..4)]
            )
            .unwrap();
        }
    }
    with_body(&body)
}

/// The blocks that `from` reaches without passing through `avoided`.
fn reached(func: &Function<'_>, from: Block, avoided: Option<Block>) -> Vec<Block> {
    let (mut seen, mut pending) = (Vec::new(), vec![from]);
    while let Some(block) = pending.pop() {
        if Some(block) != avoided && !seen.contains(&block) {
            seen.push(block);
            pending.extend(func.successors(block));
        }
    }
    seen
}

#[test]
fn dominators_and_loops_agree_with_their_definitions() {
    let mut rng = fastrand::Rng::with_seed(1);
    for text in std::iter::repeat_with(|| random_function(&mut rng)).take(400) {
        let func = parse_function(&text);
        let cfg = Cfg::new(&func);
        let dominators = DomTree::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        for &above in &cfg.reverse_postorder {
            let bypassing = reached(&func, func.entry(), Some(above));
            let latches: Vec<Block> = cfg
                .predecessors(above)
                .iter()
                .copied()
                .filter(|each| cfg.is_reachable(*each) && !bypassing.contains(each))
                .collect();
            let headed = loops.iter().find(|&each| loops.header(each) == above);
            assert_eq!(headed.is_some(), !latches.is_empty(), "{text}");
            for &below in &cfg.reverse_postorder {
                assert_eq!(
                    dominators.dominates(above, below),
                    !bypassing.contains(&below),
                    "{text}"
                );
                let is_member = below == above
                    || reached(&func, below, Some(above)).iter().any(|each| latches.contains(each));
                assert!(
                    headed.is_none_or(|each| loops.contains(each, below) == is_member),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn liveness_agrees_with_plain_iteration() {
    let mut rng = fastrand::Rng::with_seed(2);
    for text in std::iter::repeat_with(|| random_function(&mut rng)).take(400) {
        let func = parse_function(&text);
        let liveness = Liveness::new(&func, &Cfg::new(&func), Deadline::NONE).unwrap();
        for vreg in func.vregs.keys() {
            let operands = |block: Block| {
                func.blocks[block]
                    .insts
                    .iter()
                    .flat_map(|&inst| func.vreg_operands(inst))
                    .filter(|each| each.0 == vreg)
                    .collect::<Vec<_>>()
            };
            let mut read = cranelift_entity::SecondaryMap::<Block, LaneMask>::new();
            let mut defined = read.clone();
            for &block in func.layout.iter().cycle().take(2 * func.layout.len().pow(2)) {
                let after =
                    func.successors(block).fold(LaneMask::NONE, |lanes, next| lanes | read[next]);
                read[block] = operands(block).iter().rev().fold(after, |live, &(_, lanes, reg)| {
                    match (reg.is_def(), reg.is_undef()) {
                        (false, _) => live | lanes,
                        (true, false) => live & !lanes,
                        (true, true) => LaneMask::NONE,
                    }
                });
                let writes = operands(block).into_iter().filter(|each| each.2.is_def());
                let at_end =
                    writes.fold(
                        defined[block],
                        |known, (_, lanes, reg)| if reg.is_undef() { lanes } else { known | lanes },
                    );
                func.successors(block).for_each(|next| defined[next] |= at_end);
            }
            for &block in &func.layout {
                let found = liveness.lanes_in(block, vreg);
                assert_eq!(
                    found,
                    read[block] & defined[block],
                    "{vreg:?} into {block:?} of\n{text}"
                );
            }
        }
    }
}

/// As a decoder makes it: blocks, edges and physical operands, with no text, header or `liveins`.
#[test]
fn a_function_with_no_mir_behind_it_has_loops_and_pressure() {
    let mut func = Function::new("");
    let blocks = [(); 3].map(|()| func.create_block());
    func.layout = blocks.to_vec();
    for (from, to) in [(0, 1), (1, 1), (1, 2)] {
        func.blocks[blocks[from]].successors.push(Edge { to: blocks[to], probability: None });
    }
    let v = |index| PhysReg::tuple(Bank::Vgpr, index, 1);
    // v0 is an argument that the loop reads, v1 passes through the loop, and v2 is read by nothing.
    let copies = [(1, 0), (2, 0), (3, 1)].map(|(to, from)| {
        func.build_inst(Op::COPY.opcode(), &[Operand::def(v(to)), Operand::use_of(v(from))])
    });
    blocks.iter().zip(copies).for_each(|(&block, inst)| func.blocks[block].insts.push(inst));

    let cfg = Cfg::new(&func);
    let loops = Loops::new(&cfg, &DomTree::new(&cfg));
    assert_eq!(blocks.map(|block| loops.depth(block)), [0, 1, 0]);
    let curve = PressureCurve::new(&func, &cfg, Deadline::NONE).unwrap();
    assert_eq!(copies.map(|inst| curve.at(inst).vgpr), [2, 3, 1]);
}

#[test]
fn a_loop_that_repeats_three_times_in_four_runs_four_times() {
    let text = with_body("bb.0:\nbb.1:\nsuccessors: %bb.1(3), %bb.2(1)\nbb.2:");
    let func = parse_function(&text);
    let cfg = Cfg::new(&func);
    let frequencies = block_frequencies(&func, &cfg, &Loops::new(&cfg, &DomTree::new(&cfg)));
    assert_eq!(
        func.layout.iter().map(|&block| frequencies[block]).collect::<Vec<_>>(),
        [1.0, 4.0, 1.0]
    );
}

#[test]
fn pressure_counts_lanes_as_llvm_does() {
    let cases = [
        (
            "one live lane of a tuple",
            "undef %0.sub1:vreg_128 = IMPLICIT_DEF\nS_NOP 0, implicit %0",
            1,
        ),
        (
            "a dead definition",
            "%0:vgpr_32 = IMPLICIT_DEF\ndead %1:vreg_64 = IMPLICIT_DEF\nS_NOP 0, implicit %0",
            3,
        ),
        (
            "a source that dies",
            "%0:vgpr_32 = IMPLICIT_DEF\n%1:vgpr_32 = COPY %0\nS_NOP 0, implicit %1",
            1,
        ),
        ("an early clobber", "%0:vgpr_32 = IMPLICIT_DEF\nearly-clobber %1:vgpr_32 = COPY %0", 2),
        (
            "a debug use",
            "%0:vgpr_32 = IMPLICIT_DEF\n%1:av_32 = IMPLICIT_DEF\nDBG_VALUE %0\nS_NOP 0, implicit undef %0",
            1,
        ),
        (
            "half of a register",
            "%0:vreg_64 = IMPLICIT_DEF\n%1:vreg_64 = IMPLICIT_DEF\nS_NOP 0, implicit %0.sub1_hi16",
            3,
        ),
        (
            "physical registers",
            "liveins: $vgpr9\n$vgpr0 = IMPLICIT_DEF\nS_NOP 0, implicit $vgpr0_vgpr1, implicit $vgpr9",
            2,
        ),
    ];
    for (what, body, vgprs) in cases {
        let text = with_body(&format!("bb.0:\n{body}"));
        let func = parse_function(&text);
        assert_eq!(
            PressureCurve::new(&func, &Cfg::new(&func), Deadline::NONE).unwrap().peak.vgpr,
            vgprs,
            "{what}"
        );
    }
}

fn analyze(text: &str, target: &str) -> Vec<FunctionReport> {
    let options = Options { target: Some(target.into()), ..Options::default() };
    analyzer::analyze(&[text.as_bytes()], &options, &Limits::default()).unwrap().functions
}

/// An allocated function that writes one VGPR and calls the others.
fn allocated(name: &str, vgpr: u32, stack: u32, callees: &[&str]) -> String {
    let calls: String = callees
        .iter()
        .map(|callee| {
            format!("$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, {callee}, csr_amdgpu\n")
        })
        .collect();
    with_body(&format!("bb.0:\n$vgpr{vgpr} = IMPLICIT_DEF\n{calls}"))
        .replace("name: f", &format!("name: {name}\nframeInfo:\n  stackSize: {stack}"))
}

#[test]
fn a_caller_takes_the_most_registers_and_the_deepest_stack() {
    let text = [
        allocated("top", 3, 16, &["@wide", "@deep"]),
        allocated("wide", 70, 8, &[]),
        allocated("deep", 1, 32, &["@wide"]),
    ]
    .concat();
    let top = &analyze(&text, "gfx900")[0];
    assert_eq!((top.resources.vgprs, top.resources.scratch_bytes), (Some(71), Some(56)));
    assert_eq!((top.basis, top.lower_bound), (Basis::Measured, false));
}

#[test]
fn calls_that_cannot_be_followed_make_a_floor() {
    for (callee, code) in
        [("@elsewhere", "external-call"), ("0", "indirect-call"), ("@top", "recursion")]
    {
        let top = &analyze(
            &[allocated("top", 3, 0, &["@middle"]), allocated("middle", 9, 0, &[callee])].concat(),
            "gfx900",
        )[0];
        assert_eq!((top.lower_bound, top.resources.vgprs), (true, Some(10)));
        assert!(
            top.findings.iter().any(|finding| finding.code.to_string() == code),
            "{:?}",
            top.findings
        );
    }
}

#[test]
fn spills_are_the_dwords_stored_to_spill_slots() {
    let store = |slot| {
        format!(
            "SCRATCH_STORE_DWORDX2_ST undef $vgpr0_vgpr1, 0, 0, implicit $exec, implicit $flat_scr :: (store (s64) into %stack.{slot}, addrspace 5)\n"
        )
    };
    let stack = "stack:\n  - { id: 0, type: spill-slot, size: 8 }\n  - { id: 1, size: 8 }\nbody:";
    let text =
        with_body(&format!("bb.0:\n{}{}{}", store(0), store(1), store(0))).replace("body:", stack);
    assert_eq!(analyze(&text, "gfx942")[0].resources.vgpr_spills, Some(4));
    let pending = text.replace(
        "SCRATCH_STORE_DWORDX2_ST undef $vgpr0_vgpr1,",
        "SI_SPILL_V64_SAVE undef $vgpr0_vgpr1, %stack.0,",
    );
    assert_eq!(analyze(&pending, "gfx942")[0].basis, Basis::Predicted);
}

#[test]
fn each_kernel_has_limits_of_its_own_in_either_order() {
    let kernel = |name: &str, lds: u32| {
        with_body("bb.0:\nS_ENDPGM 0").replace(
            "name: f",
            &format!(
                "name: {name}\nmachineFunctionInfo:\n  isEntryFunction: true\n  ldsSize: {lds}"
            ),
        )
    };
    let ir = "--- |\n  define amdgpu_kernel void @small() #0 {\n  }\n  define amdgpu_kernel void @large() #0 {\n  }\n  \
              attributes #0 = { \"amdgpu-flat-work-group-size\"=\"256,256\" }\n...\n";
    let (small, large) = (kernel("small", 64), kernel("large", 32768));
    let (forward, mut backward) = (
        analyze(&[ir, &small, &large].concat(), "gfx90a"),
        analyze(&[ir, &large, &small].concat(), "gfx90a"),
    );
    backward.reverse();
    assert_eq!(forward, backward);
    let limits: Vec<_> = forward
        .iter()
        .filter_map(|each| each.limits)
        .map(|each| (each.starting_occupancy, each.vgpr))
        .collect();
    assert_eq!(limits, [(8, 64), (2, 256)]);
}

#[test]
fn a_fingerprint_ignores_numbering_and_debug_lines_only() {
    let of = |body: &str| fingerprint(&parse_function(&with_body(&format!("bb.0:\n{body}"))));
    let plain = of("%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec");
    assert_eq!(
        plain,
        of("%8:vgpr_32 = V_MOV_B32_e32 1, implicit $exec, debug-location !3\nDBG_VALUE %8")
    );
    assert_ne!(plain, of("%0:vgpr_32 = V_MOV_B32_e32 2, implicit $exec"));
}

#[test]
fn a_caller_is_allocated_around_what_its_callee_really_overwrites() {
    let vgprs = |linkage: &str| {
        let ir = format!(
            "--- |\n  define amdgpu_kernel void @f() {{\n  }}\n  define {linkage} void @leaf() {{\n  }}\n...\n"
        );
        let caller = with_body(
            "bb.0:\n%0:vgpr_32 = GLOBAL_LOAD_DWORD undef $vgpr0_vgpr1, 0, 0, implicit $exec\n\
             dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, @leaf, csr_amdgpu\n%1:vgpr_32 = COPY %0\nS_ENDPGM 0, implicit %1",
        );
        let leaf = with_body(
            "bb.0:\n%0:vreg_96 = IMPLICIT_DEF\nS_NOP 0, implicit-def %0\nSI_RETURN implicit %0",
        )
        .replace("name: f", "name: leaf");
        analyze(&[ir, caller, leaf].concat(), "gfx900")[0].resources.vgprs
    };
    // The convention's first preserved VGPR is v40, and a weak callee may be replaced by any other.
    assert_eq!([vgprs(""), vgprs("weak")], [Some(4), Some(41)]);
}

#[test]
fn allocated_mir_is_measured_only_once_its_copies_and_returns_are_expanded() {
    let figures = |body: &str| {
        let report = analyze(&with_body(&format!("bb.0:\n{body}")), "gfx1201").remove(0);
        (<&str>::from(report.basis), report.resources.sgprs.unwrap())
    };
    assert_eq!(figures("$sgpr7 = S_MOV_B32 $sgpr0\nS_ENDPGM 0"), ("measured", 8));
    assert_eq!(figures("$sgpr7 = COPY $sgpr0\nS_ENDPGM 0"), ("predicted", 8));
    assert_eq!(figures("$sgpr7 = S_MOV_B32 0\nSI_RETURN"), ("predicted", 32));
}
