use serde_json::json;

use super::browser::Browser;
use super::{demo, with_regression};
use crate::support::{Server, example, repository};

const SELECTED: &str = "#listing [aria-selected=true]";

#[test]
fn from_a_project_to_a_trend_to_a_comparison_to_the_peak() {
    let Some(mut browser) = Browser::start() else { return };
    let server = demo();
    browser.open(&server, "/");
    browser.text(".pill", "regression");
    browser.follow("main a", "examples");
    browser.text(".verdict h2", "Regression: 1 kernel got worse");
    assert!(browser.text("#spilling li", "fir").contains("28spilled"));

    browser.follow(".tabs a", "Trends");
    browser.press("/");
    browser.type_text("GEMM gfx942");
    browser.leave().press("Enter");
    browser.text("footer", "1 kernel");
    browser.follow("tbody a", "sgemm");
    // The fourth of twelve commits.
    let point = browser.point("#trend .u-over", "", 3.5 / 12.0);
    browser.leave().click_at(point);
    assert_eq!(
        browser.path(),
        "/projects/examples/compare?base=nbody-8-bodies&head=sgemm-6x8-tile"
    );

    browser.follow("#kernels a", "sgemm");
    let route = "/v1/projects/examples/commits/sgemm-6x8-tile/explain?module=sgemm";
    let peak = server.get(route).expect(200)["peak"].take();
    browser.text(SELECTED, peak["text"].as_str().unwrap());
    browser.text("#live h3", &format!("Live at the peak: {} VGPRs", peak["registers"]));
    browser.text("#difference section:first-child", "sgemm.hip:20");
    assert_eq!(browser.evaluate("document.querySelectorAll('#curves canvas').length"), 4);

    // The keyboard moves the selection, and the URL brings another reader to the same place.
    let next = peak["line"].as_u64().unwrap() + 1;
    browser.focus("#listing");
    browser.press("ArrowDown");
    browser.text("#live h3", &format!("Live at line {next}"));
    let shared = browser.path();
    browser.open(&server, &shared);
    assert_eq!(browser.text(&format!("{SELECTED} .line"), ""), next.to_string());
    browser.click("[data-file]", "Scalar");
    browser.text("#live h3", "SGPRs");

    browser.open(&server, "/projects/examples/trend?module=fir&kernel=fir");
    browser.focus("#trend");
    (0..3).for_each(|_| browser.press("ArrowLeft"));
    assert!(browser.text("#readout", "fir-40-taps").contains("regressed"));
    browser.leave().press("Enter");
    assert!(browser.text("#kernels", "fir").contains("spills"));

    // Nothing is wider than a phone.
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    for page in ["", "/kernels", "/commits", "/compare", "/trend?module=fir&kernel=fir"] {
        browser.open(&server, &format!("/projects/examples{page}"));
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 375"), true, "{page}");
    }
    browser.expect_no_errors();
}

#[test]
fn names_stay_text_and_a_read_token_opens_its_project() {
    const NAME: &str = "<script>alert(1)</script><img src=x>";
    let Some(mut browser) = Browser::start() else { return };
    let rename = |mir: String| {
        let mir = mir.replace("@sgemm(", &format!("@\"{NAME}\"("));
        let renamed = mir.replace("name:            sgemm", &format!("name: '{NAME}'"));
        renamed
            .replace("GLOBAL_LOAD_DWORDX4 renamable", "GLOBAL_LOAD_DWORDX4 /* <img> */ renamable")
    };
    let server = with_regression(rename, "%22%3E%3Cimg%20src%3Dx%3E");
    let token = server.database().token("demo", "read");

    browser.open(&server, "/projects/demo/kernels?search=%22%3E%3Cimg");
    browser.text(".notice", "needs a token");
    browser.type_text(&token);
    browser.follow("button", "Continue");
    assert!(browser.errors.drain(..).all(|error| error.contains("401")));
    assert_eq!(browser.evaluate("document.cookie"), "");

    let mut check = |selector: &str, link: &str, label: &str| {
        browser.text(selector, NAME);
        assert_eq!(
            browser.evaluate("document.querySelectorAll('main :is(script, img)').length"),
            0
        );
        browser.follow(link, label);
    };
    check("tbody a", "tbody a", NAME);
    check("h1", ".tabs a", "Overview");
    check(".verdict a", ".verdict a", "Open the comparison");
    check("#kernels a", "#kernels a", NAME);
    browser.text("#listing", "/* <img> */");
    browser.text("h1", NAME);
    assert_eq!(browser.evaluate("document.querySelectorAll('main :is(script, img)').length"), 0);

    // The cookie also serves the page's own posts.
    browser.follow("nav a", "Analyse");
    browser.focus("textarea");
    let pasted = String::from_utf8(example("allocated/before/sgemm.mir")).unwrap();
    browser.evaluate(&format!("document.activeElement.value = {}", json!(rename(pasted))));
    browser.click("#upload button", "Analyse");
    browser.text("#functions option", NAME);
    browser.expect_no_errors();

    browser.follow("nav a", "Token");
    browser.follow("#forget", "");
    browser.text("h2", "No project is public");
}

#[test]
fn one_off_files_of_any_length_and_the_calculator() {
    let Some(mut browser) = Browser::start() else { return };
    let server = Server::start();
    browser.open(&server, "/analyze?target=gfx90a&vgprs=130&agprs=&workgroup_size=256");
    assert!(browser.text("#answer", "3of 8 waves").contains("128 VGPRs would give 4."));

    let choose = |browser: &mut Browser, paths: &[&std::path::Path]| {
        let find = json!({"expression": "document.querySelector('[type=file]')"});
        let input = browser.call("Runtime.evaluate", find)["result"]["objectId"].take();
        browser.call("DOM.setFileInputFiles", json!({"objectId": input, "files": paths}));
    };
    let binary = repository("examples/binaries/after/fir.hsaco");
    choose(&mut browser, &[&binary]);
    browser.text("#advice", "no MIR");
    choose(&mut browser, &[&repository("examples/after/fir.mir"), &binary]);
    browser.text("#advice", "over the allocator's budget of 64");
    browser.text("#figures", "measured");

    let long = tempfile::NamedTempFile::new().unwrap();
    let body = "    S_NOP 0\n".repeat(99_999);
    let text =
        format!("# -mcpu=gfx942\n---\nname: long\nbody: |\n  bb.0:\n{body}    S_ENDPGM 0\n...\n");
    std::fs::write(&long, text).unwrap();
    choose(&mut browser, &[long.path()]);
    browser.text(SELECTED, "S_NOP");
    browser.focus("#listing");
    browser.press("End");
    assert!(browser.text(SELECTED, "S_ENDPGM").starts_with("100005"));
    assert_eq!(
        browser.evaluate("document.querySelectorAll('#listing [role=option]').length < 60"),
        true
    );
    browser.expect_no_errors();

    browser.focus("textarea");
    browser.type_text("---\nname: f\nbody: |\n  bb.0:\n    %0 = = COPY\n...\n");
    browser.click("#upload button", "Analyse");
    assert!(browser.text("#status.failed", "line 5").contains("%0 = = COPY"));
}
