//! Changes to loops, and stubs.

use model::{FunctionMix, Mix};

use super::*;

const ALL: &str = "[gate]\nalso = ['loop-scratch', 'matrix-lost', 'narrower-loads']";

fn looped(name: &str, in_loops: Mix, outside: Mix) -> FunctionReport {
    let mut all = in_loops;
    all += outside;
    let scratch_depth = in_loops.scratch.min(2);
    let mix = FunctionMix {
        all,
        in_loops: Some(in_loops),
        in_callees: None,
        scratch_depth,
        basis: Basis::Measured,
        from_mir: false,
    };
    FunctionReport { mix: Some(mix), ..kernel(name, 40).body(&format!("{in_loops:?}")) }
}

fn stub(vgprs: u32) -> FunctionReport {
    FunctionReport { stub: true, ..kernel("k", vgprs) }
}

#[test]
fn a_change_to_a_loop_is_noted_and_gates_on_request() {
    let none = Mix::default();
    let (wide, narrow) =
        (Mix { loads: 1, load_bytes: 16, ..none }, Mix { loads: 4, load_bytes: 16, ..none });
    for (before, after, cause) in [
        (none, Mix { scratch: 1, ..none }, Cause::LoopScratch),
        (Mix { matrix: 8, ..none }, none, Cause::MatrixLost),
        (wide, narrow, Cause::NarrowerLoads),
    ] {
        let [base, head] = [before, after].map(|mix| move || looped("k", mix, none));
        assert_eq!(kernels([base()], [head()], "").kernels[0].noted, [cause]);
        check(base(), head(), "", "pass | k changed");
        check(base(), head(), ALL, &format!("regression | k regressed {}", cause.name()));
        check(head(), base(), ALL, "pass | k unchanged");
    }
}

#[test]
fn unrolling_is_no_loss() {
    let (none, matrix) = (Mix::default(), Mix { matrix: 8, ..Mix::default() });
    check(looped("k", matrix, none), looped("k", none, matrix), ALL, "pass | k unchanged");
    let loads = |loads| looped("k", Mix { loads, load_bytes: 16 * loads, ..none }, none);
    check(loads(1), loads(4), ALL, "pass | k unchanged");
}

#[test]
fn loops_that_are_gated_and_not_known_are_a_doubt() {
    let head = || looped("k", Mix::default(), Mix::default());
    check(kernel("k", 40), head(), "", "pass | k unchanged");
    check(kernel("k", 40), head(), ALL, "inconclusive | k unchanged | unknown-figure");
}

#[test]
fn spills_in_a_loop_come_first_and_say_where_they_are() {
    let (none, few, many) = (
        Mix::default(),
        Mix { scratch: 2, ..Mix::default() },
        Mix { scratch: 40, ..Mix::default() },
    );
    let head = [looped("a", none, many).spilling(20, 80), looped("b", few, none).spilling(1, 4)];
    let comparison = kernels([looped("a", none, none), looped("b", none, none)], head, "");
    assert_eq!(outline(&comparison), "regression | b regressed spills, a regressed spills");
    let text = render(&comparison, Format::Text);
    assert!(
        text.contains("2 of 2 scratch instructions are in loops, down to depth 2")
            && text.contains("no loop uses"),
        "{text}"
    );
}

#[test]
fn two_stubs_are_never_a_regression_and_a_new_one_is_stated() {
    check(
        stub(40),
        stub(200).spilling(9, 36),
        "[[budget]]\nmin_waves = 4",
        "pass | k changed |  | unused-budget",
    );
    check(kernel("k", 200), stub(8), "", "pass | k changed |  | became-stub");
    check(stub(8), kernel("k", 200), "", "pass | k changed");
}
