//! Which commit and branch a page is about, and where its links lead.

use serde_json::json;

use super::{demo, expect_page, with_regression};
use crate::support::{Ask, Server, client_builder, example};

#[test]
fn a_lists_address_names_its_commit() {
    let server = with_regression(|mir| mir, "sgemm");
    let client = client_builder().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    for page in ["/projects/demo/kernels?search=gemm", "/projects/demo/library?target=gfx942"] {
        for commit in ["", "&commit=main"] {
            let answer = client.get(format!("{}{page}{commit}", server.url)).ask();
            assert_eq!(answer.header("location"), format!("{page}&commit=b"));
        }
        expect_page(server.get(&format!("{page}&commit=a")), 200, "the latest</a>");
    }
}

#[test]
fn a_commit_is_shown_on_a_branch_that_has_it() {
    let server = demo();
    let page = |path: &str| server.get(&format!("/projects/examples{path}"));
    let on = |branch: &str| format!("Branch</span><span class=\"clip\">{branch}<");
    expect_page(page("?commit=histogram-2-copies"), 200, &on("less-lds"));
    expect_page(page("?commit=update-ci&branch=less-lds"), 200, &on("less-lds"));
    expect_page(page("?commit=remove-blur&branch=less-lds"), 200, &on("cleanup"));

    let commits = page("/commits?commit=wider-blur").text;
    assert!(commits.contains(">wider-blur<") && !commits.contains(">update-ci<"), "{commits}");
    assert!(commits.contains("Newer commits") && !page("/commits").text.contains("Newer commits"));
}

#[test]
fn a_trend_needs_no_default_branch() {
    for branch in ["&branch=topic", ""] {
        let server = Server::start();
        for (commit, version, parent) in [("a", "before", ""), ("b", "after", "a")] {
            let query = format!("name=fir&parent={parent}&wait=90{branch}");
            server
                .upload(commit, &query, example(&format!("allocated/{version}/fir.mir")))
                .expect(200);
        }
        for until in ["", "&until=b"] {
            let trend = server.get(&format!("/projects/demo/trend?module=fir&kernel=fir{until}"));
            expect_page(trend, 200, "VGPR spills 0 → 28");
        }
        let totals = server.get("/projects/demo/totals.json").expect(200);
        assert_eq!(totals["steps"][1]["targets"]["gfx90a"]["spilling_kernels"], 1);
        expect_page(server.get("/projects/demo/commits"), 200, ">a</a>");
    }
}

#[test]
fn past_partial_commits_a_point_opens_its_own_change_alone() {
    let server = Server::start();
    let post = |commit: &str, module: &str, version: &str| {
        let file = example(&format!("allocated/{version}/{module}.mir"));
        server.upload(commit, &format!("name={module}&branch=main&wait=90"), file).expect(200);
    };
    post("a", "fir", "before");
    post("a", "sgemm", "before");
    for (commit, parent, module) in [("b", "a", "sgemm"), ("c", "b", "fir")] {
        let facts =
            json!({"branch": "main", "parents": [parent], "before": parent, "partial": true});
        server.put_commit(commit, facts).expect(200);
        post(commit, module, "after");
    }
    let trend = server.get("/projects/demo/trend?module=fir&kernel=fir");
    assert!(!trend.text.contains("has no figures"), "{}", trend.text);
    expect_page(trend, 200, "href=\"/projects/demo/compare?base=b&#38;head=c\"");
    expect_page(server.get("/projects/demo/compare?base=b&head=c"), 200, "1 kernel got worse");
}

#[test]
fn a_sum_that_lacks_a_module_is_marked() {
    let server = with_regression(|mir| mir, "sgemm");
    server.upload("b", "name=broken&wait=90", "").expect(422);
    let totals = server.get("/projects/demo/totals.json").expect(200);
    assert_eq!(crate::support::column(&totals["steps"], "is_incomplete"), "false true");
}
