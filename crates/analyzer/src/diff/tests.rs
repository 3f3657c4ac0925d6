use model::Options;

use super::*;

fn assembly(code: &str) -> Vec<u8> {
    format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n.type k,@function\nk:\n{code}\ns_endpgm\n.amdhsa_kernel k
         .amdhsa_next_free_vgpr 64\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 64\n.end_amdhsa_kernel\n"
    )
    .into_bytes()
}

fn between(base: &str, head: &str, page: Page) -> Diff {
    let (options, limits) = (Options::default(), Limits::default());
    let read =
        |code| ([assembly(code)], crate::analyze(&[&assembly(code)], &options, &limits).unwrap());
    let sides = [read(base), read(head)];
    let [base, head] =
        sides.each_ref().map(|(files, report)| Subject { files, options: &options, report });
    diff(base, head, &DiffQuestion::default().into(), page, &limits).unwrap()
}

#[test]
fn register_numbers_and_labels_are_no_change_but_a_width_is() {
    let base =
        ".La: global_load_dwordx2 v[2:3], v0, s[0:1]\nv_add_f32 v4, -v2, v3\ns_cbranch_scc1 .La";
    let head =
        ".Lb: global_load_dwordx2 v[8:9], v1, s[2:3]\nv_add_f32 v5, -v9, v8\ns_cbranch_scc1 .Lb";
    assert_eq!(between(base, head, Page::default()).changes, [0; 0]);
    let wider = between(base, &head.replace("v1, s[2:3]", "v[0:1], off"), Page::default());
    assert_eq!((wider.changes, wider.removed, wider.added), (vec![0], 1, 1));
}

#[test]
fn a_waits_count_is_a_change() {
    assert_eq!(between("s_waitcnt vmcnt(3)", "s_waitcnt vmcnt(0)", Page::default()).changes, [0]);
}

#[test]
fn a_new_loop_leaves_the_others_paired() {
    let looped = |name: &str, body: &str| {
        format!(".L{name}: {}s_cbranch_scc1 .L{name}\n", format!("{body}\n").repeat(4))
    };
    let (sum, fill) = (looped("a", "v_add_f32 v1, v1, v2"), looped("b", "ds_write_b32 v0, v1"));
    let reloading = sum.replace("s_cbranch", "scratch_load_dword v2, off, off\ns_cbranch");
    let found = between(&sum, &(fill + &reloading), Page { offset: Some(9), limit: Some(1) });
    let scratch = |side: &Option<LoopReport>| side.as_ref().map(|it| it.mix.scratch);
    let loops = Vec::from_iter(
        found.loops.iter().map(|pair| (pair.row, scratch(&pair.base), scratch(&pair.head))),
    );
    assert_eq!(loops, [(0, None, Some(0)), (5, Some(0), Some(1))]);
    assert_eq!((found.row_count, found.added, found.removed), (12, 6, 0));
    assert!(
        matches!(&found.rows[..], [DiffRow { base: None, head: Some(row), same: false }] if row.text.starts_with("scratch_load"))
    );
}

#[test]
fn long_listings_that_share_little_are_still_aligned_whole() {
    let code = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        String::from_iter((0..20_000).map(|_| format!("v_add_f32 v0, {}, v0\n", rng.u8(..60))))
    };
    let found = between(&code(1), &code(2), Page::default());
    let heads = found.rows.iter().filter_map(|row| Some(row.head.as_ref()?.index));
    assert!(heads.eq(0..20_001) && found.added == found.removed);
}
