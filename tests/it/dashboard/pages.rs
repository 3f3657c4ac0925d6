use std::sync::Arc;

use serde_json::json;

use super::{demo, with_regression};
use crate::support::{Answer, Ask, PROJECT, Server, column, example};

const PAGES: [&str; 7] = [
    "",
    "/kernels",
    "/commits",
    "/compare",
    "/trend?module=sgemm&kernel=sgemm",
    "/commits/b/kernel?module=sgemm&kernel=sgemm",
    "/badge.svg",
];

#[track_caller]
fn expect_page(answer: Answer, status: u16, text: &str) {
    answer.expect(status);
    assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
    assert!(answer.text.contains(text), "no {text:?} in {}", answer.text);
}

#[test]
fn pages_obey_the_rules_of_the_api() {
    let server = with_regression(|mir| mir, "sgemm");
    let [own, other] = ["demo", "other"].map(|project| server.database().token(project, "write"));
    let with_cookie = |path: &str, token: &str| {
        server.request("GET", path).header("cookie", format!("wavegauge_token={token}")).ask()
    };
    let paths = PAGES.map(|page| format!("/projects/demo{page}"));
    let explain = format!("{PROJECT}/commits/b/explain?module=sgemm");
    for path in paths.iter().chain([&explain]) {
        let statuses = ["", "stale", &other, &own].map(|token| with_cookie(path, token).status);
        assert_eq!(statuses, [401, 401, 403, 200], "{path}");
    }
    expect_page(server.get("/projects/absent"), 401, "needs a token");
    assert!(!with_cookie("/", &other).text.contains("/projects/demo"));
    server.post("/v1/explain", example("before/fir.mir")).expect(401);

    let enter = |token: &str, origin: &str| {
        let request = server.request("POST", "/token").header("origin", origin);
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        request.body(format!("token={token}")).ask()
    };
    expect_page(enter("stale", &server.url), 422, "unknown or revoked");
    let foreign = enter(&own, "http://localhost:1");
    assert_eq!((foreign.status, foreign.header("set-cookie")), (403, ""));

    let publish = server.request("PATCH", PROJECT).bearer_auth(&own).json(&json!({"public": true}));
    publish.ask().expect(200);
    assert!(paths.iter().all(|path| server.get(path).status == 200));
}

#[test]
fn empty_pending_and_failed_states_say_what_to_do() {
    let server = Server::with(&["--workers", "0"]);
    let page = |path: &str| server.get(&format!("/projects/demo{path}"));
    expect_page(server.get("/"), 200, "wavegauge submit");
    expect_page(page(""), 404, "There is no project");
    server.request("PATCH", PROJECT).json(&json!({})).ask().expect(200);
    PAGES[..4].iter().for_each(|path| expect_page(page(path), 200, "No commits yet"));
    expect_page(page("/badge.svg"), 200, "no data");

    server.upload("a", "name=sgemm&branch=main", example("allocated/before/sgemm.mir")).expect(202);
    expect_page(page(""), 200, "check that a worker runs");
    expect_page(page(PAGES[4]), 200, "still being analysed");
    expect_page(page("/badge.svg"), 200, "inconclusive");
    let explain = |module| server.get(&format!("{PROJECT}/commits/a/explain?module={module}"));
    explain("sgemm").expect_problem(409, "still being analysed");

    let _worker = server.database().worker(&[]);
    server.upload("a", "name=broken&wait=90", "---\nname: f\nbody: |\n  ?\n...\n").expect(422);
    expect_page(page(""), 200, "Mend the file");
    assert_eq!(explain("broken").expect(422)["line"], 4);
    expect_page(page("?branch=absent"), 404, "no branch");
    expect_page(page("/kernels?order=absent"), 400, "The URL is wrong");
    expect_page(page("/kernels?search=%00&offset=4294967295"), 200, "No kernel fits");
    expect_page(server.get("/analyze?target=gfx900&agprs=4"), 200, "gfx900 has no AGPRs");
}

#[test]
fn a_trend_marks_what_the_gate_calls_a_regression() {
    let server = demo();
    let commits = server.get("/v1/projects/examples/commits?branch=main").expect(200);
    let commits = column(&commits["commits"], "commit");
    let mut marks = 0;
    for module in ["sgemm", "fir", "nbody", "blur"] {
        let page = server.get(&format!("/projects/examples/trend?module={module}&kernel={module}"));
        let events: Vec<&str> = page.text.split("<li>").skip(1).collect();
        for commit in commits.split(' ') {
            let query = format!("head={commit}&module={module}&status=regressed");
            let gate = server.get(&format!("/v1/projects/examples/compare?{query}")).expect(200);
            let event = events.iter().find(|event| event.contains(&format!(">{commit}</a>")));
            let is_marked = event.is_some_and(|event| event.contains("pill regressed"));
            assert_eq!(is_marked, gate["kernels"] != json!([]), "{module} at {commit}");
            marks += usize::from(is_marked);
        }
    }
    assert!(marks >= 3);
    expect_page(server.get("/projects/examples/badge.svg"), 200, ">regression<");
    expect_page(server.get("/projects/examples/badge.svg?branch=less-lds"), 200, ">pass<");
}

#[test]
fn a_new_compiler_is_marked_and_the_demo_leaves_data_alone() {
    let server = with_regression(|mir| mir, "sgemm");
    let query = "name=sgemm&branch=main&parent=b&compiler=clang-23&wait=90";
    server.upload("c", query, example("allocated/after/sgemm.mir")).expect(200);
    let again = Server::on(&Arc::clone(server.database()), &["--demo"]);
    assert_eq!(column(&again.get("/v1/projects").expect(200)["projects"], "name"), "demo");
    expect_page(again.get(&format!("/projects/demo{}", PAGES[4])), 200, "New compiler: clang-23");
}
