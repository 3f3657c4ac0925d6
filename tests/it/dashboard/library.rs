//! Thousands of kernels for several targets: every count on a page is the length of the list that it opens.

use std::collections::BTreeMap;

use super::browser::{Browser, in_the_dark, on_a_phone};
use crate::support::{PROJECT, Server, run, wavegauge};

const TARGETS: [&str; 3] = ["gfx900", "gfx942", "gfx1030"];
const TEMPLATES: [&str; 4] = ["scan", "sort", "gemm", "fill"];
const KERNELS: usize = 700;

/// Assembly for one target. The next release changes a seventh of the kernels, drops ten and adds ten.
fn library(target: &str, is_next: bool) -> String {
    let mut code = format!(".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n");
    let mut metadata = String::new();
    let wave_size = if target == "gfx1030" { 32 } else { 64 };
    for number in if is_next { 10..KERNELS + 10 } else { 0..KERNELS } {
        let is_changed = is_next && number % 7 == 0;
        let seed = (number + KERNELS * usize::from(is_changed)) * target.len();
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let vgprs = random.u32(8..=128);
        let sgprs = random.u32(16..=96);
        let [spills, sgpr_spills] = [9, 11].map(|odds| u32::from(random.u32(..odds) == 0) * 12);
        let lds = random.choice([0, 0, 0, 4000, 16384, 20000]).unwrap();
        let body = if random.u32(..20) == 0 {
            "s_trap 2".into()
        } else {
            format!("v_mov_b32 v{}, 0", vgprs - 1)
        };
        let template = TEMPLATES[number % TEMPLATES.len()];
        let name = format!(
            "_Z4{template}I62a_policy_whose_name_is_much_longer_than_a_phone_could_ever_fitLi{number}EEvv"
        );
        let split = if target == "gfx942" {
            format!(".amdhsa_accum_offset {}", vgprs.next_multiple_of(4))
        } else {
            String::new()
        };
        code += &format!(
            ".text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:\n  {body}\n  s_endpgm\n\
             .size {name}, .-{name}\n.rodata\n.p2align 6\n.amdhsa_kernel {name}\n  .amdhsa_next_free_vgpr {vgprs}\n  \
             .amdhsa_next_free_sgpr {}\n  .amdhsa_group_segment_fixed_size {lds}\n  {split}\n.end_amdhsa_kernel\n",
            sgprs - 6
        );
        metadata += &format!(
            "  - .name: {name}\n    .symbol: {name}.kd\n    .vgpr_count: {vgprs}\n    .sgpr_count: {sgprs}\n    \
             .vgpr_spill_count: {spills}\n    .sgpr_spill_count: {sgpr_spills}\n    .group_segment_fixed_size: {lds}\n    \
             .private_segment_fixed_size: {}\n    .max_flat_workgroup_size: 256\n    .wavefront_size: {wave_size}\n",
            4 * spills
        );
    }
    format!("{code}.amdgpu_metadata\n---\namdhsa.kernels:\n{metadata}...\n.end_amdgpu_metadata\n")
}

fn first_number(text: &str) -> usize {
    let number = text.split_whitespace().find_map(|word| word.replace(',', "").parse().ok());
    number.unwrap_or_else(|| panic!("no number in {text:?}"))
}

/// Opens the page, holds each of its counts to its list, and says how many there were.
fn check_counts(browser: &mut Browser, server: &Server, page: &str) -> usize {
    browser.open(server, page);
    let counts = browser.wait(
        "[...document.querySelectorAll('.counts, .chips a')].filter((it) => /\\d/.test(it.textContent))
             .map((it) => [it.textContent, it.closest('a').getAttribute('href')])",
    );
    let counts: Vec<[String; 2]> = serde_json::from_value(counts).unwrap();
    for [text, url] in &counts {
        let list = server.get(url).text;
        let rows = list.matches("<th scope=\"row\"><a class=\"name\"").count();
        let footer = list.split_once("<footer>").map_or("0", |(_, footer)| footer);
        let shown = footer.split("</span>").next().unwrap().replace("<span>", "");
        let all = first_number(shown.rsplit(" of ").next().unwrap());
        assert_eq!([all, rows], [first_number(text), first_number(text).min(100)], "{text}: {url}");
    }
    counts.len()
}

#[test]
fn every_count_equals_the_list_that_it_opens_and_what_the_command_line_says() {
    let Some(mut browser) = in_the_dark() else { return };
    let server = Server::start();
    let build = tempfile::tempdir().unwrap();
    for target in TARGETS {
        server.upload("old", "name=lib&branch=main", library(target, false));
        server.upload("new", "name=lib&branch=main&parent=old", library(target, true));
        std::fs::write(build.path().join(format!("{target}.s")), library(target, true)).unwrap();
    }
    server.finish_jobs();

    for (page, least) in [
        ("", 6),
        ("/library", 50),
        ("/library?search=so+17", 4),
        ("/library?target=gfx900&search=7", 8),
        ("/compare", 25),
    ] {
        let counts = check_counts(&mut browser, &server, &format!("/projects/demo{page}"));
        assert!(counts >= least, "{page} has {counts}");
    }

    // The tiles, the charts, the API, the views and the command line have one rule.
    browser.open(&server, "/projects/demo");
    let totals = server.get(&format!("{PROJECT}/totals")).expect(200);
    let mut session = server.database().session();
    for (tile, chart, column, flag) in [
        ("Spilling", "that spill", "spilling_kernels", "--spills"),
        ("At a cliff", "at a cliff", "cliff_kernels", "--near-cliff"),
    ] {
        let listed =
            run(wavegauge().arg("analyze").arg(build.path()).args([flag, "--format", "json"])).ok();
        let view =
            format!("select {column} from wavegauge_views.commit_history where commit = 'new'");
        let counts = BTreeMap::from([
            (
                "tile",
                first_number(
                    &browser
                        .text(".tile", tile)
                        .replace(tile, "")
                        .replace(char::is_alphabetic, " "),
                ),
            ),
            (
                "chart",
                first_number(
                    browser
                        .text("#totals figcaption:has(b:not(:empty))", chart)
                        .rsplit(chart)
                        .next()
                        .unwrap(),
                ),
            ),
            ("totals", totals["totals"][1][column].as_u64().unwrap() as usize),
            ("view", session.number(&view) as usize),
        ]);
        let expected = listed.matches("\"kind\":\"kernel\"").count();
        assert!(
            expected > 100 && counts.values().all(|&count| count == expected),
            "{expected}: {counts:?}"
        );
    }

    browser.open(&server, "/projects/demo/kernels?order=at-cliff&target=gfx900");
    browser.text("[data-label='To spare']", "0 SGPRs");
    browser.text("[data-label='SGPR spills']", "12");
    browser.open(&server, "/projects/demo/library");
    browser.text("#library tbody tr:first-child .all", "spilling");
    browser.click("#rows .menu summary", "Target");
    browser.follow("#rows .menu a", "gfx942");
    assert_eq!(browser.text("#library thead", ""), "Templategfx942");
    drop(browser);

    let Some(mut phone) = on_a_phone() else { return };
    phone.open(&server, "/projects/demo/kernels?search=gemm+gfx942+694");
    phone.follow("tbody a", "Explain");
    phone.text("h1", "694>");
    let is_whole = "(it => it.scrollHeight <= it.clientHeight + 1)(document.querySelector('h1'))";
    assert_eq!(phone.evaluate(is_whole), true);
}
