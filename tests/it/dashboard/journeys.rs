//! A stored history, as a reader goes through it.

use fantoccini::key::Key;

use super::browser::{in_each_browser, in_the_dark, on_a_phone};
use super::{FIR, SELECTED, demo, with_regression};
use crate::support::{Server, example, run, wavegauge};

#[test]
fn from_a_project_to_a_trend_to_a_comparison_to_the_peak() {
    let server = demo();
    let route = "/v1/projects/examples/commits/sgemm-6x8-tile/explain?module=sgemm";
    let peak = server.get(route).expect(200)["peak"].take();
    in_each_browser(|browser| {
        browser.open(&server, "/");
        browser.text(".pill", "regression");
        browser.follow("main a", "examples");
        browser.text(".verdict h2", "Regression: 1 kernel got worse");
        browser.text(".verdict p", "Covered: 6 kernels judged");
        assert!(browser.text("#spilling li", "fir").contains("28spilled"));
        browser.text(
            "#badge pre",
            &format!("[![wavegauge]({}/projects/examples/badge.svg)]", server.url),
        );

        browser.follow(".tabs a", "Trends");
        browser.type_text("/GEMM gfx942");
        browser.leave().type_text(&Key::Enter);
        browser.text("footer", "1 kernel");
        browser.back();
        browser.text("footer", "6 kernels");
        assert_eq!(browser.value("[type=search]"), "");
        browser.follow("tbody a", "sgemm");
        browser.text("#trend figcaption", "Registers92");
        // The fourth of twelve commits.
        let point = browser.point("#trend .u-over", "", 3.5 / 12.0);
        browser.leave().drag(&[[point; 2]]);
        assert_eq!(
            browser.path(),
            "/projects/examples/compare?base=nbody-8-bodies&head=sgemm-6x8-tile"
        );

        browser.follow("#kernels a", "sgemm");
        browser.text(SELECTED, peak["text"].as_str().unwrap());
        browser.text("#live h3", &format!("Live at the peak: {} VGPRs", peak["registers"]));
        browser.text("#difference section:first-child", "sgemm.hip:20");
        browser.text("#figures", "forecast ");
        assert_eq!(browser.count("#curves canvas"), 4);

        // The keyboard moves the selection, and the URL brings another reader to the same place.
        let next = peak["line"].as_u64().unwrap() + 1;
        browser.focus("#listing");
        browser.type_text(&Key::Down);
        browser.text("#live h3", &format!("Live at line {next}"));
        let shared = browser.path();
        browser.open(&server, &shared);
        assert_eq!(browser.text(&format!("{SELECTED} .line"), ""), next.to_string());
        browser.click("[data-file]", "Scalar");
        browser.text("#live h3", "SGPRs");

        browser.open(&server, "/projects/examples/trend?module=fir&kernel=fir");
        browser.focus("#trend");
        browser.type_text(&Key::Left.repeat(3));
        assert!(browser.text("#readout", "fir-40-taps").contains("regressed"));
        browser.leave().type_text(&Key::Enter);
        assert!(browser.text("#kernels", "fir").contains("spills"));
    });
}

#[test]
fn a_binary_shows_its_loops_spills_cure_and_difference() {
    let server = demo();
    in_each_browser(|browser| {
        browser.open(&server, &format!("{FIR}&base=first-kernels"));
        browser.text("#cures code", "amdgpu_waves_per_eu");
        browser.click("#cures button", "Copy");
        browser.wait("getSelection().toString().includes('amdgpu_waves_per_eu')");
        browser.click("#of-code", "");
        browser.text("#advice", "In the compiled code");
        browser.text("#advice li", "long-cheap-range In the MIR, ");
        browser.text("#cures code", "amdgpu_waves_per_eu");
        let asked =
            "performance.getEntriesByType('resource').filter(e => e.name.includes('/advise'))";
        assert_eq!(browser.evaluate(&format!("{asked}.length")), 1);
        browser.click("#spills td:last-child a", "");
        assert!(browser.text(SELECTED, "reload").contains("buffer_load_dword"));
        browser.text("#diff-note", "added");
        browser.text("#diff h2", "in the compiled code");
        browser.text("#diff-sides", "The base, first-kernels");
        browser.text("#diff-rows .current .source", "fir.hip:");
        let note = browser.text("#diff-note", "Change ");
        let top = browser.wait("document.getElementById('diff-rows').scrollTop");
        browser.click("#next-change", "");
        browser.wait(&format!("document.getElementById('diff-rows').scrollTop > {top}"));
        assert_ne!(browser.text("#diff-note", "Change "), note);

        // A zoomed chart follows the selection, and zooming out chooses nothing.
        let [from, to] = [0.1, 0.3].map(|across| browser.point("#pressure .u-over", "", across));
        browser.drag(&[[from, to]]);
        browser.wait("!document.getElementById('pressure').ariaLabel.includes('from line 1 ')");
        browser.type_text(&Key::End);
        let last = browser.text(&format!("{SELECTED} .line"), "");
        browser.wait(&format!(
            "document.getElementById('pressure').ariaLabel.includes('to line {last}.')"
        ));
        let middle = browser.point("#pressure .u-over", "", 0.5);
        browser.drag(&[[middle; 2]; 2]);
        browser.wait("document.getElementById('pressure').ariaLabel.includes('from line 1 ')");
        browser.wait("new Promise((wake) => setTimeout(wake, 600, true))");
        assert_eq!(browser.text(&format!("{SELECTED} .line"), ""), last);

        for (wrong, part) in [("line=x", "line"), ("line=9999999", "line"), ("base=absent", "base")]
        {
            browser.open(&server, &format!("{FIR}&{wrong}"));
            browser.text("#status", &format!("Shown without the link's {part}"));
            browser.text("#live h3", "Live at the peak");
            assert!(!browser.text("#status", "").contains("deserialize"));
        }

        // The peak is chosen already, and still comes into view.
        let peak = browser.text(&format!("{SELECTED} .line"), "");
        let is_in_view = format!(
            "(([from, to]) => from <= {peak} && {peak} <= to)(document.getElementById('pressure').ariaLabel.match(/\\d+/g).map(Number))"
        );
        let [from, to] = [0.95, 0.99].map(|across| browser.point("#pressure .u-over", "", across));
        browser.drag(&[[from, to]]);
        browser.wait(&format!("!{is_in_view}"));
        browser.click("#to-peak", "");
        browser.wait(&is_in_view);
    });
}

#[test]
fn the_library_and_the_tiles_open_the_kernels_that_they_count() {
    let server = demo();
    in_each_browser(|browser| {
        browser.open(&server, "/projects/examples?commit=histogram-8-copies");
        let full = browser.text(".tile:nth-child(2) b", "");
        browser.follow(".tile", "At full occupancy");
        assert_eq!(browser.count("tbody tr").to_string(), full);
        browser.follow(".tabs a", "Library");
        browser.text(".heading", "histogram-8-copies");
        assert!(browser.text("#library tbody tr:first-child", "sgemm").contains("58.0%"));
        assert!(browser.text("#library tr", "histogram<…>").contains("6.0%"));
        browser.text("#library .all", "2 to 8 waves");
        browser.follow("#library .all a", "2 kernels");
        browser.text("footer", "2 kernels");

        browser.follow(".chips a", "Most VGPRs");
        browser.click(".menu summary", "main");
        browser.follow(".menu a", "less-lds");
        browser.text(".chips [aria-current]", "Most VGPRs");

        browser.open(&server, "/projects/examples/compare");
        assert!(browser.count("#commits option") > 10);
        browser.paste("[name=head]", " sgemm- ");
        browser.follow("form.inline button", "Compare");
        browser.text(".notice", "is ambiguous");
        assert_eq!(browser.value("[name=head]"), "sgemm-");
    });
}

#[test]
fn a_step_of_the_overviews_charts_opens_its_comparison() {
    let server = demo();
    in_each_browser(|browser| {
        browser.open(&server, "/projects/examples");
        browser.text("#readout", "sgemm-8x8-tile");
        browser.text("#totals figcaption", "Kernels that spill1");
        browser.click("#totals-targets button", "gfx942");
        browser.text("#totals figcaption", "Kernels that spill0");
        browser.text("#totals figcaption", "Mean waves per SIMD5.67");
        // The ninth of twelve commits.
        let point = browser.point("#totals .u-over", "", 8.5 / 12.0);
        browser.leave().drag(&[[point; 2]]);
        assert_eq!(browser.path(), "/projects/examples/compare?head=fir-40-taps");
        browser.text("#by-target tbody tr:first-child", "0 → 28");
        browser.text(".groups", "[spills] fir: 1 kernel on gfx90a");
        browser.text("#kernels .cure code", "amdgpu_waves_per_eu");
        assert!(!browser.text("main", "wavegauge diff").contains('`'));

        browser.follow("#kernels a", "fir");
        // The listing is MIR, which has no spills yet.
        browser.text("#pressure-form", "in the MIR as posted");
        let spilling = browser.text("#loops .loop", "fir.hip:");
        assert!(spilling.contains("Scratch0 → 28") && spilling.contains("Bound by"), "{spilling}");
        assert!(spilling.contains("in flight for") && browser.count("#loops .bars .was") > 1);
        browser.follow(".heading a", "histogram-4-copies");
        browser.text("h1", "histogram-4-copies");

        browser.open(&server, "/projects/examples?commit=wider-blur");
        browser.text("#readout", "wider-blur");
    });
}

#[test]
fn a_removed_kernel_leads_back_to_its_comparison_and_its_trend_says_that_it_is_gone() {
    let server = demo();
    in_each_browser(|browser| {
        browser.open(&server, "/projects/examples/compare?branch=cleanup");
        browser.text(".reasons code", "missing-module");
        browser.follow("#kernels a", "blur");
        browser.follow(".heading a", "Comparison");
        browser.text(".verdict", "Compared remove-blur with sgemm-8x8-tile");
        browser.follow("#kernels a", "blur");
        browser.follow(".heading a", "Trend");
        browser.text("#events li", "VGPRs 21 → 37");
        browser.follow("#events li:first-child a", "Compare");
        browser.text("#kernels", "removed");
    });
}

#[test]
fn over_plain_http_a_rows_accept_command_is_copied_and_accepts_that_row() {
    let server = Server::with(&["--no-auth"]);
    for (commit, version, parent) in [("a", "before", ""), ("b", "after", "a")] {
        for (module, path) in
            [("fir", "binaries/{}/fir.hsaco"), ("sgemm", "allocated/{}/sgemm.mir")]
        {
            let query = format!("name={module}&branch=main&parent={parent}&wait=90");
            server.upload(commit, &query, example(&path.replace("{}", version))).expect(200);
        }
    }
    in_each_browser(|browser| {
        browser.open_by_name(&server, "/projects/demo/compare");
        assert_eq!(browser.evaluate("isSecureContext"), false);
        // Nothing was tried for a binary when the page was made.
        browser.text("[data-cure] code", "");
        browser.wait("!document.body.textContent.includes('Looking for one')");
        browser.click(".accept summary", "");
        browser.click(".accept button", "Copy");
        browser.text(".accept button", "Copied");
        let copied = browser.clipboard();

        let checkout = tempfile::tempdir().unwrap();
        let command = copied.replace("gauge.test", "127.0.0.1").replace("''", "Meant.");
        let words = command.split_whitespace().skip(1);
        let said = run(wavegauge().current_dir(&checkout).args(words)).ok();
        assert!(said.contains("Added 1 waiver") && said.contains("Not accepted: 1"), "{said}");
    });
}

#[test]
fn the_apis_page_follows_the_colour_scheme_and_its_sample_comparison_works() {
    let Some(mut browser) = in_the_dark() else { return };
    let server = with_regression(|mir| mir, "sgemm");
    browser.open(&server, "/docs/");
    assert_eq!(browser.count("html.dark-mode"), 1);
    let post = "#operations-history-compare_under_policy";
    browser.click(&format!("{post} button"), "compare");
    browser.click(&format!("{post} button"), "Try it out");
    for (name, value) in [("project", "demo"), ("head", "b")] {
        browser.focus(&format!("{post} [data-param-name={name}] input:enabled"));
        browser.type_text(value);
        browser.wait(&format!("document.activeElement.getAttribute('value') == '{value}'"));
    }
    browser.click(&format!("{post} .execute"), "");
    browser.text(".live-responses-table", "\"regression\"");
}

#[test]
fn nothing_is_wider_than_a_phone() {
    let Some(mut browser) = on_a_phone() else { return };
    let server = demo();
    let pages =
        ["", "/library", "/kernels", "/commits", "/compare", "/trend?module=fir&kernel=fir"];
    let pages = pages.map(|page| format!("/projects/examples{page}"));
    for page in pages
        .into_iter()
        .chain(["/analyze".to_owned(), format!("{FIR}&base=first-kernels&code=true")])
    {
        browser.open(&server, &page);
        if page.contains("code") {
            browser.text("#diff-note", "added");
            browser.text("#diff-rows .added", "");
            assert_eq!(browser.count("#diff-rows .half + .half"), 0);
        }
        assert_eq!(browser.count(".brand[aria-label]"), 1);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 375"), true, "{page}");
    }
}

#[test]
fn names_stay_text_and_a_read_token_opens_its_project_until_it_is_forgotten() {
    const NAME: &str = "<script>alert(1)</script><img src=x>";
    let rename = |mir: String| {
        let mir = mir.replace("@sgemm(", &format!("@\"{NAME}\"("));
        let renamed = mir.replace("name:            sgemm", &format!("name: '{NAME}'"));
        renamed
            .replace("GLOBAL_LOAD_DWORDX4 renamable", "GLOBAL_LOAD_DWORDX4 /* <img> */ renamable")
    };
    let server = with_regression(rename, "%22%3E%3Cimg%20src%3Dx%3E");
    let token = server.database().token("demo", "read");
    let pasted = rename(String::from_utf8(example("allocated/before/sgemm.mir")).unwrap());
    in_each_browser(|browser| {
        browser.open(&server, "/projects/demo/kernels?search=%22%3E%3Cimg");
        browser.text(".notice", "needs a token");
        browser.paste("[name=token]", &token);
        browser.follow("button", "Continue");
        assert_eq!(browser.evaluate("document.cookie"), "");

        for (selector, link, label) in [
            ("tbody a", "tbody a", NAME),
            ("h1", ".tabs a", "Library"),
            ("#library", ".tabs a", "Overview"),
            (".verdict a", ".verdict a", "Open the comparison"),
            ("#kernels a", "#kernels a", NAME),
            ("h1", "nav a", "Analyse"),
        ] {
            browser.text(selector, if selector == "#library" { "alert(1)" } else { NAME });
            if label == "Analyse" {
                browser.text("#listing", "/* <img> */");
            }
            assert_eq!(browser.count("main :is(script, img[src=x])"), 0);
            browser.follow(link, label);
        }
        // The cookie also serves the page's own posts.
        browser.paste("textarea", &pasted);
        browser.click("#upload button", "Analyse");
        browser.text("#functions option", NAME);

        browser.open(&server, "/projects/demo");
        browser.follow("nav a", "Token");
        browser.follow("#forget", "");
        browser.text("h2", "No project is public");
        browser.back();
        browser.back();
        browser.text(".notice", "needs a token");
    });
}
