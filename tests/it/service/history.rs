//! Commits, branches, trends, and the first bad commit.

use serde_json::{Value, json};

use super::{good, spilling};
use crate::support::{Ask, PROJECT, Server, column, example};

fn get(server: &Server, path: &str) -> Value {
    server.get(&format!("{PROJECT}/{path}")).expect(200)
}

fn trend(server: &Server, query: &str) -> String {
    column(&get(server, &format!("trends?wait=90&{query}"))["points"], "commit")
}

fn head(server: &Server) -> Value {
    get(server, "commits/main")["commit"].clone()
}

/// Follows a list's cursor to its end, and gives one field of each page.
fn pages(server: &Server, path: &str, list: &str, field: &str) -> Vec<String> {
    let mut page = get(server, path);
    let mut pages = vec![column(&page[list], field)];
    while let Some(cursor) = page["next_cursor"].as_str() {
        page = get(server, &format!("{path}&cursor={cursor}"));
        pages.push(column(&page[list], field));
    }
    pages
}

#[test]
fn a_trend_follows_ancestry_then_commit_time_then_first_upload() {
    let server = Server::start();
    for (commit, query) in [
        ("c", "branch=main&parent=b&committed_at=2026-01-01T00:00:00Z"),
        ("a", "branch=main&committed_at=2026-01-03T00:00:00Z"),
        ("b", "branch=main&parent=a&committed_at=2026-01-02T00:00:00Z"),
        // Nobody escapes the + that git prints.
        ("y", "branch=timed&committed_at=2026-01-01T12:00:00+00:00"),
        ("x", "branch=timed&committed_at=2026-01-01T13:00:00+02:00"),
        ("q", "branch=bare&parent="),
        ("p", "branch=bare"),
        ("q", "branch=bare"),
        ("f", "branch=fork&parent=b"),
    ] {
        server.upload(commit, &format!("name=fir&{query}"), good()).expect(202);
    }
    assert_eq!(trend(&server, ""), "a b c");
    assert_eq!(trend(&server, "branch=timed"), "x y");
    assert_eq!(trend(&server, "branch=bare"), "q p");
    assert_eq!(trend(&server, "branch=fork"), "a b f");
    assert_eq!(trend(&server, "since=2026-01-02"), "a b");
    assert_eq!(trend(&server, "branch=none"), "");
    assert_eq!(pages(&server, "trends?limit=2", "points", "commit"), ["b c", "a"]);
    assert_eq!(pages(&server, "commits?branch=main&limit=2", "commits", "commit"), ["c b", "a"]);
    assert_eq!(pages(&server, "commits?limit=5", "commits", "commit"), ["f p q a b", "y x c"]);
    assert_eq!(pages(&server, "branches?limit=3", "branches", "head"), ["p f c", "y"]);
}

#[test]
fn a_late_rerun_never_moves_a_branch_back_but_a_force_push_moves_it() {
    let server = Server::start();
    let push = |commit: &str, ancestry: &[&str], day: u32| {
        let time = format!("2026-01-{day:02}T00:00:00Z");
        let facts = json!({"branch": "main", "ancestry": ancestry, "committed_at": time});
        server.put_commit(commit, facts).expect(200);
        server.upload(commit, "name=fir", good()).expect(202);
        head(&server)
    };
    assert_eq!(push("a", &[], 1), "a");
    assert_eq!(push("c", &["b", "a"], 3), "c");
    assert_eq!(push("a", &[], 1), "c");
    assert_eq!(push("b", &["a"], 2), "c");
    assert_eq!(trend(&server, ""), "a b c");

    assert_eq!(push("amended", &["b", "a"], 4), "amended");
    assert_eq!(push("c", &["b", "a"], 3), "amended");
    assert_eq!(trend(&server, ""), "a b amended");
}

#[test]
fn the_latest_push_moves_a_branch_to_any_commit() {
    let server = Server::start();
    let push = |commit: &str, parents: &[&str], hour: u32| {
        let time = format!("2020-01-01T{hour:02}:00:00Z");
        let facts = json!({"branch": "main", "parents": parents, "pushed_at": time});
        server.put_commit(commit, facts).expect(200);
        server.upload(commit, "name=fir&branch=main", good()).expect(202);
        let line = trend(&server, "");
        assert_eq!(head(&server), line.rsplit(' ').next().unwrap());
        line
    };
    push("a", &[], 1);
    assert_eq!(push("b", &["a"], 2), "a b");
    assert_eq!(push("a", &[], 1), "a b", "a re-run");
    assert_eq!(push("a", &[], 4), "a", "a reset");
    assert_eq!(push("b", &["a"], 2), "a", "a re-run of what the reset undid");
    assert_eq!(push("c", &["b"], 3), "a", "a late build of what the reset undid");
    server.upload("topic", "name=fir&parent=c", good()).expect(202);
    assert_eq!(server.compare("head=topic")["base"], "a");

    assert_eq!(push("amended", &["a"], 5), "a amended");
    assert_eq!(push("c", &["b"], 6), "a b c", "an older fork is restored");
    assert_eq!(push("a", &[], 4), "a b c", "a re-run of the reset");
    assert_eq!(push("e", &["d"], 7), "a b c e", "a push across a gap");
    server.upload("f", "name=fir&branch=main&parent=e", good()).expect(202);
    assert_eq!(head(&server), "f", "a commit that names no push");

    // A wrong clock must not pin the branch.
    let future = json!({"branch": "main", "pushed_at": "9000-01-01T00:00:00Z"});
    server.put_commit("e", future).expect(200);
    assert_eq!(head(&server), "e");
    server.upload("g", "name=fir&branch=main&parent=e", good()).expect(202);
    assert_eq!(head(&server), "g");
    let no_branch = json!({"pushed_at": "2020-01-01T00:00:00Z"});
    server.put_commit("e", no_branch).expect_problem(422, "needs its branch");
}

#[test]
fn pages_of_a_branch_are_its_whole_line_however_its_commits_arrive() {
    let server = Server::start();
    let mut database = server.database().session();
    let mut random = fastrand::Rng::with_seed(7);
    for step in 0..120 {
        // Each commit's ancestors have lower numbers, and its clock is a little off.
        let number = random.u32(..step / 3 + 3);
        let older = (0..number).rev().filter(|_| random.u8(..8) > 0).map(|n| format!("c{n}"));
        let mut ancestry: Vec<String> = older.collect();
        ancestry.truncate(random.usize(..3));
        let time = format!("2026-01-01T00:{:02}:00Z", number + random.u32(..3));
        let branch = ["main", "topic"][random.usize(..2)];
        let facts = json!({"branch": branch, "ancestry": ancestry, "committed_at": time});
        server.put_commit(&format!("c{number}"), facts).expect(200);
        if step % 4 == 3 {
            let path = format!("commits?branch={branch}&limit=4");
            let walked = pages(&server, &path, "commits", "commit");
            database
                .execute(&format!("update branches set walkable = false where name = '{branch}'"));
            assert_eq!(walked, pages(&server, &path, "commits", "commit"), "step {step}");
        }
    }
    assert!(database.count("branch_gaps") > 0);
}

#[test]
fn ancestry_from_another_branch_closes_a_gap() {
    let server = Server::start();
    for (commit, query) in [("a", "branch=main"), ("b", "parent=a"), ("d", "branch=main&parent=c")]
    {
        server.upload(commit, &format!("name=fir&{query}"), good()).expect(202);
    }
    assert_eq!(trend(&server, ""), "a d");
    server.put_commit("f", json!({"branch": "topic", "ancestry": ["d", "c", "b"]})).expect(200);
    assert_eq!(trend(&server, ""), "a b d");
}

#[test]
fn a_page_reads_only_its_own_part_of_the_history() {
    let server = Server::start();
    for (commit, parent) in [("a", ""), ("b", "a"), ("d", "c"), ("e", "d"), ("f", "e")] {
        server.upload(commit, &format!("name=fir&branch=main&parent={parent}"), good()).expect(202);
    }
    // A row that cannot be decoded fails any request that reaches it.
    server.database().session().execute("update commits set parents = '{null}' where name = 'a'");
    assert_eq!(column(&get(&server, "commits?branch=main&limit=1")["commits"], "commit"), "f");
    assert_eq!(trend(&server, "kernel=fir&limit=1"), "f");
    server.get(&format!("{PROJECT}/commits?branch=main")).expect(500);
}

#[test]
fn a_commit_is_found_by_id_branch_or_unique_prefix() {
    let server = Server::start();
    server.put_commit("abcd11", json!({"branch": "topic/x", "parents": ["p1", "p2"]})).expect(200);
    server.put_commit("abcd22", json!({})).expect(200);
    for reference in ["abcd11", "abcd1", "topic%2Fx"] {
        assert_eq!(get(&server, &format!("commits/{reference}"))["commit"], "abcd11");
    }
    server.get(&format!("{PROJECT}/commits/abcd")).expect_problem(409, "ambiguous");
    server.get(&format!("{PROJECT}/commits/abc")).expect_problem(404, "no commit");

    // A merge keeps its second parent when an upload names only the first.
    server.upload("abcd11", "name=fir&parent=p1", good()).expect(202);
    assert_eq!(get(&server, "commits/abcd11")["parents"], json!(["p1", "p2"]));
}

#[test]
fn facts_that_cannot_be_true_are_refused_whole() {
    let server = Server::start();
    server.put_commit("c", json!({"ancestry": ["b", "a"]})).expect(200);
    let cycle = json!({"parents": ["c"], "branch": "main"});
    server.put_commit("a", cycle).expect_problem(409, "own ancestor");
    server.put_commit("d", json!({"ancestry": ["d"]})).expect_problem(409, "own ancestor");
    let at_odds = json!({"parents": ["c"], "ancestry": ["b"]});
    server.put_commit("d", at_odds).expect_problem(422, "first parent");
    server.put_commit("d", json!(["main"])).expect_problem(400, "JSON object");
    server.put_commit("d", json!({"parent": "c"})).expect_problem(422, "unknown field");
    assert_eq!(column(&get(&server, "commits")["commits"], "commit"), "c");
    assert_eq!(get(&server, "branches")["branches"], json!([]));
}

#[test]
fn kernels_are_filtered_and_paged() {
    let server = Server::start();
    for name in ["histogram", "blur"] {
        let query = format!("name={name}&branch=main&passes=none&wait=90");
        server.upload("a", &query, example(&format!("before/{name}.mir"))).expect(200);
    }
    let modules = pages(&server, "commits/a/kernels?limit=2", "kernels", "module");
    assert_eq!(modules, ["blur histogram", "histogram"]);
    let names = |query: &str| {
        column(&get(&server, &format!("commits/a/kernels?{query}"))["kernels"], "name")
    };
    assert_eq!(names("module=blur&functions=true"), "blur __clang_ocl_kern_imp_blur");
    assert_eq!(names("search=UNSIGNED+SHORT"), "_Z9histogramItLj1024EEvPKT_jjPj");
    assert_eq!(names("search=%25"), "");
    server.get(&format!("{PROJECT}/commits/a/kernels?cursor=x")).expect_problem(422, "cursor");

    let listed = get(&server, "commits/a/kernels?search=short");
    let display_name = listed["kernels"][0]["display_name"].as_str().unwrap();
    let by_name =
        server.request("GET", &format!("{PROJECT}/trends")).query(&[("kernel", display_name)]);
    assert_eq!(column(&by_name.ask().expect(200)["points"], "kernel"), names("search=short"));
    assert_eq!(trend(&server, ""), "a a a");
    assert_eq!(trend(&server, "target=gfx1030&functions=true"), "a a");
}

#[test]
fn a_trend_as_csv_keeps_names_as_text() {
    let server = Server::start();
    let query = "name=%3DSUM(A1),%22x%22&branch=main&committed_at=2026-01-01T00:00:00Z&wait=90";
    server.upload("a", query, good()).expect(200);
    let by_format = server.get(&format!("{PROJECT}/trends?format=csv"));
    let by_accept =
        server.request("GET", &format!("{PROJECT}/trends")).header("accept", "*/*;q=0.1, text/csv");
    assert_eq!(by_format.text, by_accept.ask().text);
    let mut table = csv::Reader::from_reader(by_format.text.as_bytes());
    let header = table.headers().unwrap().clone();
    let row = table.records().next().unwrap().unwrap();
    let cell = |name| &row[header.iter().position(|column| column == name).unwrap()];
    assert_eq!(
        ["time", "module", "vgprs"].map(cell),
        ["2026-01-01T00:00:00Z", "'=SUM(A1),\"x\"", "56"]
    );
}

#[test]
fn changes_name_the_first_bad_commit() {
    let server = Server::start();
    // CI skipped d.
    for (commit, ancestry, file) in [
        ("a", json!([]), good()),
        ("b", json!(["a"]), good()),
        ("c", json!(["b"]), spilling()),
        ("e", json!(["d", "c"]), good()),
    ] {
        server.put_commit(commit, json!({"branch": "main", "ancestry": ancestry})).expect(200);
        server.upload(commit, "name=fir", file).expect(202);
    }
    let changes = |range: &str| {
        get(&server, &format!("changes?module=fir&kernel=fir&wait=90{range}"))["changes"].clone()
    };
    let all = changes("");
    assert_eq!(
        ["commit", "previous", "skipped"].map(|field| column(&all, field)),
        ["c e", "b c", "0 1"]
    );
    let spills = json!({"figure": "vgpr_spills", "from": 0, "to": 28});
    assert!(all[0]["figures"].as_array().unwrap().contains(&spills), "{all}");
    assert_eq!(column(&changes("&from=a&to=c"), "commit"), "c");
    assert_eq!(column(&changes("&from=d"), "commit"), "e");
    assert_eq!(column(&changes("&to=b"), "commit"), "");
    server.get(&format!("{PROJECT}/changes?kernel=fir&from=e&to=b")).expect_problem(422, "history");
    server.get(&format!("{PROJECT}/changes?kernel=fur")).expect_problem(404, "fur");
}

#[test]
fn totals_sum_each_commit_by_group_and_count_stubs_apart() {
    let server = Server::start();
    let assembly = |instance: u32, instruction: &str| {
        let name = format!("_Z4scanILi{instance}EEvv");
        format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n.text\n.globl {name}\n.type {name},@function\n{name}:\n\
             {instruction}\ns_endpgm\n.size {name}, .-{name}\n.rodata\n.amdhsa_kernel {name}\n\
             .amdhsa_next_free_vgpr {instance}\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset {instance}\n.end_amdhsa_kernel\n"
        )
    };
    for (commit, query, fir) in
        [("a", "branch=dev", good()), ("b", "branch=dev&parent=a", spilling())]
    {
        server.upload(commit, &format!("name=fir&{query}"), fir).expect(202);
    }
    server.upload("b", "name=works", assembly(128, "s_nop 0")).expect(202);
    server.upload("b", "name=traps", assembly(8, "s_trap 2")).expect(202);

    let rows = &get(&server, "totals?branch=dev&by=target,template&wait=90")["totals"];
    let fields = ["commit", "target", "template", "kernels", "stubs", "spilling_kernels"];
    let rows = rows.as_array().unwrap();
    let table = Value::from_iter(rows.iter().map(|row| json!(fields.map(|field| &row[field]))));
    let expected = json!([
        ["a", "gfx90a", "fir", 1, 0, 0],
        ["b", "gfx90a", "fir", 1, 0, 1],
        ["b", "gfx942", "scan<…>", 1, 1, 0]
    ]);
    assert_eq!(table, expected);
    assert_eq!(rows[2]["mean_waves"], 4.0);
    assert_eq!(pages(&server, "totals?branch=dev&limit=1", "totals", "commit"), ["b", "a"]);

    let csv =
        server.request("GET", &format!("{PROJECT}/totals?branch=dev&target=gfx942&format=csv"));
    let csv = csv.send().unwrap().text().unwrap();
    assert!(
        csv.starts_with("commit,time,target,") && csv.ends_with(",,,,,1,1,1,0,0,4.0,0,0,0,2,1\n"),
        "{csv}"
    );
    server.get(&format!("{PROJECT}/totals?by=size")).expect_problem(422, "`by` takes");

    let mut session = server.database().session();
    assert_eq!(session.count("wavegauge_views.kernel_history where template = 'scan<…>'"), 2);
    assert_eq!(
        session.number("select stubs from wavegauge_views.commit_history where commit = 'b'"),
        1
    );
    assert_eq!(column(&get(&server, "changes?kernel=fir&branch=dev")["changes"], "commit"), "b");
}
