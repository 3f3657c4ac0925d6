use std::sync::Arc;

use serde_json::json;

use super::{demo, expect_page, with_regression};
use crate::support::{Ask, PROJECT, Server, column, example};

const PAGES: [&str; 8] = [
    "",
    "/kernels",
    "/commits",
    "/compare",
    "/trend?module=sgemm&kernel=sgemm",
    "/commits/b/kernel?module=sgemm&kernel=sgemm",
    "/library",
    "/totals.json",
];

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
    assert_eq!(with_cookie("/projects/demo", &own).header("cache-control"), "no-store");
    let [private, absent] =
        ["demo", "absent"].map(|project| server.get(&format!("/projects/{project}/badge.svg")));
    assert_eq!(
        (private.status, private.header("content-type"), &private.text),
        (200, "image/svg+xml", &absent.text)
    );
    expect_page(with_cookie("/projects/demo/badge.svg?branch=absent", &own), 200, ">unknown<");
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
    for path in &PAGES[..5] {
        expect_page(page(path), 200, "No commits yet");
    }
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
    expect_page(page("/kernels?order=absent"), 400, "<code>order</code> is not a value");
    expect_page(page("/trend?kernel=sgemm"), 400, "The link is not whole");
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

#[test]
fn behind_a_tls_proxy_the_cookie_is_secure_and_lasts_until_it_is_forgotten_or_revoked() {
    let server = with_regression(|mir| mir, "sgemm");
    let token = server.database().token("demo", "read");
    let client = crate::support::client_builder()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let post = |path: &str, body: String| {
        let request = client
            .post(format!("{}{path}", server.url))
            .header("host", "gauge.example")
            .header("origin", "https://gauge.example");
        request
            .header("content-type", "application/x-www-form-urlencoded")
            .header("cookie", format!("wavegauge_token={token}"))
            .body(body)
            .ask()
    };
    let answer = post("/token", format!("token={token}"));
    let (cookie, attributes) = answer.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "Max-Age=7776000; Path=/; HttpOnly; SameSite=Lax; Secure");
    assert!(cookie.starts_with("wavegauge_token=") && !cookie.contains(&token), "{cookie}");
    assert!(
        post("/token", String::new())
            .header("set-cookie")
            .starts_with("wavegauge_token=; Max-Age=0;")
    );
    let compare = || post(&format!("{PROJECT}/compare?head=b"), String::new()).status;
    assert_eq!(compare(), 200);
    server.database().run(&["token", "revoke", "1"]).ok();
    assert_eq!(compare(), 401);
}

#[test]
fn a_module_that_failed_has_kernels_that_are_not_compared_and_a_stray_browser_gets_a_page() {
    let server = with_regression(|mir| mir, "sgemm");
    server.upload("c", "name=sgemm&branch=main&parent=b&wait=90", "").expect(422);
    for query in ["base=b&head=c", "base=c&head=b"] {
        assert_eq!(column(&server.compare(query)["kernels"], "status"), "uncompared");
    }
    assert_eq!(server.compare("base=b&head=c")["coverage"]["not_judged"], 1);
    expect_page(server.get("/projects/demo/compare?head=c"), 200, "cannot tell [failed-job]");
    expect_page(
        server
            .request("GET", "/projects/demo/nowhere")
            .header("accept", "text/html,*/*;q=0.8")
            .ask(),
        404,
        "<h1>Not Found",
    );
    server.get("/nowhere").expect_problem(404, "no such route");
    let docs = server.get("/docs/").text;
    assert!(docs.contains("<title>API · wavegauge") && docs.contains("<a href=\"/\""), "{docs}");
}

#[test]
fn a_trend_pages_both_ways_and_marks_a_regression_at_the_edge() {
    let server = with_regression(|mir| mir, "sgemm");
    // After b come 999 more of the same, so b is the oldest of the first page.
    server.database().session().execute(
        "insert into commits (id, project_id, name, uploaded_at, parents) overriding system value
         select 100 + n, project_id, 'n' || n, now() + n * interval '1 ms', array[case n when 1 then id else 99 + n end]
         from commits, generate_series(1, 999) n where name = 'b';
         insert into slots (commit_id, module_id, result_id, upload_order)
         select 100 + n, module_id, result_id, 1 from slots join commits c on c.id = commit_id, generate_series(1, 999) n where name = 'b'",
    );
    server.put_commit("n999", json!({"branch": "main"})).expect(200);
    server
        .upload(
            "late",
            "name=sgemm&branch=main&parent=n999&wait=90",
            example("allocated/after/sgemm.mir"),
        )
        .expect(200);
    server.put_commit("unbuilt", json!({"parents": ["late"]})).expect(200);
    server
        .upload(
            "last",
            "name=sgemm&branch=main&parent=unbuilt&wait=90",
            example("allocated/before/sgemm.mir"),
        )
        .expect(200);

    let trend = |more: &str| server.get(&format!("/projects/demo{}{more}", PAGES[4]));
    expect_page(trend(""), 200, "a commit before this one that has no figures");
    expect_page(trend(""), 200, "until=last\" id=\"permalink\"");
    let edge = trend("&until=n999").text;
    assert!(edge.contains("pill regressed") && edge.contains("Newer commits"), "{edge}");
    assert!(!trend("&until=a").text.contains("pill regressed"));
    expect_page(trend("&until=a"), 200, "one point, at a. Other commits are on other pages.");
}

#[test]
fn a_slash_at_the_end_is_forgiven_and_leads_nowhere_else() {
    let server = with_regression(|mir| mir, "sgemm");
    expect_page(server.get("/projects/demo/kernels/?search=absent"), 200, "No kernel fits");
    let answer =
        server.raw("GET //other.test/ HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
    assert!(answer.contains("\r\nlocation: /\r\n"), "{answer}");
    server.get("/v1/projects/").expect_problem(404, "no such route");
}

#[test]
fn the_token_page_says_which_token_is_held() {
    let server = Server::start();
    let flags = ["token", "create", "--project", "demo", "--scope", "read", "--label", "<laptop>"];
    let token = server.database().run(&flags).ok();
    let page = server.request("GET", "/token").header("cookie", format!("wavegauge_token={token}"));
    expect_page(page.ask(), 200, "has token 1, “&#60;laptop&#62;”, for");
}

/// GitHub's proxy keeps an image unless it is told `no-cache`.
#[test]
fn an_image_proxy_asks_for_the_badge_each_time() {
    let server = with_regression(|mir| mir, "sgemm");
    let token = server.database().token("demo", "write");
    let badge = |verdict: &str| {
        let request = server.request("GET", "/projects/demo/badge.svg?branch=main");
        let request = request.header("accept", "image/*").header("via", "HTTP/1.1 github-camo");
        let answer = request.header("if-modified-since", "Fri, 01 Jan 2100 00:00:00 GMT").ask();
        assert_eq!(answer.header("content-type"), "image/svg+xml");
        let directives = Vec::from_iter(answer.header("cache-control").split(", "));
        assert!(directives.contains(&"no-cache"), "{directives:?}");
        assert_eq!(["expires", "set-cookie"].map(|name| answer.header(name)), ["", ""]);
        expect_page(answer, 200, &format!(">{verdict}<"));
    };
    badge("unknown");
    let publish = server.request("PATCH", PROJECT).bearer_auth(&token);
    publish.json(&json!({"public": true})).ask().expect(200);
    badge("regression");
    let mend = format!("{PROJECT}/commits/c/modules?name=sgemm&branch=main&parent=b&wait=90");
    let mend = server.request("POST", &mend).bearer_auth(&token);
    mend.body(example("allocated/before/sgemm.mir")).ask().expect(200);
    badge("pass");
}
