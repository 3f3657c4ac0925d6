//! What a release promised still holds: its database opens whole, and no route, field or flag is lost.
//! `tests/releases/record.sh` says how the fixtures are made.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::good;
use crate::support::{Ask, Database, PROJECT, Server};
use crate::support::{column, eventually, repository, run, wavegauge};

const VIEWS: [&str; 4] = ["branch_heads", "kernel_history", "commit_history", "modules"];

/// A folder of `tests/releases` for each storage format.
const RELEASES: [&str; 2] = ["0.1.0", "format-2"];

fn fixture(release: &str, name: &str) -> String {
    let packed =
        std::fs::read(repository(&format!("tests/releases/{release}/{name}.zst"))).unwrap();
    String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap()
}

/// The release's database, not yet migrated, with its results marked as those of `revision`.
fn restore(release: &str, revision: i64) -> Arc<Database> {
    let database = Database::blank();
    database.session().execute(&fixture(release, "database.sql"));
    let relabel = format!("update results set revision = {revision} where revision is not null");
    database.session().execute(&relabel);
    Arc::new(database)
}

fn todays_revision() -> i64 {
    let server = Server::start();
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    server.database().session().number("select revision from results")
}

/// The places where `now` lacks something of `then`. Objects may have gained fields.
fn differences(then: &Value, now: &Value, place: &str) -> Vec<String> {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => (then.iter())
            .flat_map(|(key, value)| match now.get(key) {
                Some(_) if key == "revision" => Vec::new(),
                // A release counted them in its reports, but not in its rows.
                Some(_) if key == "loops" && value.is_null() => Vec::new(),
                Some(new) => differences(value, new, &format!("{place}.{key}")),
                None => vec![format!("{place}.{key} is gone")],
            })
            .collect(),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => (0..then.len())
            .flat_map(|at| differences(&then[at], &now[at], &format!("{place}[{at}]")))
            .collect(),
        _ if then == now => Vec::new(),
        _ => vec![format!("{place} was {then}, and is {now}")],
    }
}

#[track_caller]
fn check_verdicts(server: &Server, token: &str) {
    let compare = |query: &str| {
        let request = server.request("GET", &format!("{PROJECT}/compare?{query}"));
        request.bearer_auth(token).ask().expect(200)
    };
    let unchanged = compare("head=sharded");
    assert_eq!([&unchanged["verdict"], &unchanged["base"]], ["pass", "first"]);
    assert_eq!(unchanged["summary"]["unchanged"], 3);
    let partial = compare("head=topic");
    assert_eq!([&partial["verdict"], &partial["base"]], ["regression", "sharded"]);
    assert_eq!(partial["kernels"][0]["head"]["resources"]["vgpr_spills"], 28);
    assert_eq!(partial["summary"]["unchanged"], 2);
    assert!(column(&compare("head=broken")["reasons"], "code").contains("failed-job"));
    assert_eq!(compare("head=unfinished")["verdict"], "inconclusive");
}

#[test]
fn the_releases_database_gives_the_answers_that_it_gave() {
    for release in RELEASES {
        // Taken for today's, its results are read as they were stored.
        let database = restore(release, todays_revision());
        let mut session = database.session();
        for view in VIEWS {
            // What was not known may be, once the rows are written again from the reports.
            let was = "jsonb_strip_nulls(to_jsonb(v)) as was";
            let rows = format!("select {was} from wavegauge_views.{view} v");
            session.execute(&format!("create temp table {view} as {rows}"));
        }
        let server = Server::on(&database, &["--workers", "0"]);
        for unconverted in
            ["conversions", "pages where sha256 is null", "page_kernels where at_cliff is null"]
        {
            assert_eq!(session.count(unconverted), 0, "{release}");
        }

        for view in VIEWS {
            let rows = session.count(&format!("pg_temp.{view}"));
            let same = format!("select from wavegauge_views.{view} v where to_jsonb(v) @> was");
            let kept = session.count(&format!("pg_temp.{view} where exists ({same})"));
            assert!(rows > 0);
            assert_eq!(
                [kept, session.count(&format!("wavegauge_views.{view}"))],
                [rows; 2],
                "{view}"
            );
        }
        let answers = fixture(release, "answers.tsv");
        let mut lost = Vec::new();
        for line in answers.lines() {
            let [token, path, then] = line.split('\t').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let now = server.request("GET", path).bearer_auth(token).ask().expect(200);
            lost.extend(differences(&serde_json::from_str(then).unwrap(), &now, path));
        }
        assert!(lost.is_empty(), "{lost:#?}");

        let reader = answers.split('\t').next().unwrap();
        check_verdicts(&server, reader);
        server.get(PROJECT).expect(401);
        server.get("/v1/projects/open").expect(200);
        server.request("PATCH", PROJECT).bearer_auth(reader).json(&json!({})).ask().expect(403);
        assert_eq!(session.count("tokens where revoked_at is not null"), 1);
    }
}

#[test]
fn the_releases_files_are_analysed_again_and_its_commits_can_be_finished() {
    for release in RELEASES {
        let database = restore(release, 0);
        let server = Server::on(&database, &[]);
        assert_eq!(database.run(&["admin", "reanalyze"]).ok(), "Results queued: 6.");
        // A seventh was still queued when the dump was made.
        let mut session = database.session();
        eventually("all are analysed", || session.count("results where revision > 0") == 7);
        assert_eq!(session.count("results where state = 'failed'"), 1);
        let token = database.token("demo", "write");
        check_verdicts(&server, &token);

        let post = |route: &str| {
            server
                .request("POST", &format!("{PROJECT}/commits/unfinished/{route}"))
                .bearer_auth(&token)
        };
        post("modules?name=more&run=a2&wait=90").body(good()).ask().expect(200);
        post("complete?shard=a&run=a2").ask().expect(200);
        assert_eq!(post("complete?shard=b").ask().expect(200)["status"], "complete");
    }
}

/// Everything in an OpenAPI document that a program can depend on, a line each, with references followed.
fn api_promises(yaml: &str) -> BTreeSet<String> {
    fn walk(root: &Value, node: &Value, place: &str, within: &[&str], out: &mut BTreeSet<String>) {
        let Some(fields) = node.as_object() else { return };
        for (key, value) in fields {
            let mut descend = |node: &Value, step: &str| {
                out.insert(format!("{place}{step}"));
                walk(root, node, &format!("{place}{step}"), within, out);
            };
            match (key.as_str(), value) {
                ("$ref", Value::String(name)) if !within.contains(&name.as_str()) => {
                    let target = root.pointer(&name[1..]).unwrap();
                    walk(root, target, place, &[within, &[name]].concat(), out);
                }
                ("parameters", Value::Array(list)) => {
                    list.iter()
                        .for_each(|it| descend(it, &format!(" {} {}", it["in"], it["name"])));
                }
                ("allOf" | "oneOf" | "anyOf", Value::Array(list)) => {
                    list.iter().for_each(|it| descend(it, ""));
                }
                ("properties", Value::Object(map)) => {
                    map.iter().for_each(|(name, it)| descend(it, &format!(" .{name}")));
                }
                ("type" | "enum", Value::Array(list)) => {
                    list.iter().for_each(|it| descend(&Value::Null, &format!(" {key} {it}")));
                }
                ("type", _) => descend(&Value::Null, &format!(" type {value}")),
                (_, Value::Object(_)) => descend(value, &format!(" {key}")),
                _ => {}
            }
        }
    }
    let document: Value = yaml_serde::from_str(yaml).unwrap();
    let mut promises = BTreeSet::new();
    walk(&document, &document["paths"], "", &[], &mut promises);
    promises
}

#[test]
fn no_route_parameter_field_or_value_of_the_release_is_lost() {
    for release in RELEASES {
        let then = api_promises(&fixture(release, "openapi.yaml"));
        let now = api_promises(&std::fs::read_to_string(repository("openapi.yaml")).unwrap());
        assert!(then.iter().any(|line| line.ends_with(r#".verdict enum "inconclusive""#)));
        let lost: Vec<_> = then.difference(&now).take(30).collect();
        assert!(lost.is_empty(), "{lost:#?}");
    }
}

/// The commands, flags, variables and values in a `--help`, a line each.
fn command_promises(help: &str) -> BTreeSet<String> {
    let (mut promises, mut flag) = (BTreeSet::new(), "");
    for line in help.lines().map(str::trim) {
        let after = |label: &str| line.split_once(label).and_then(|it| it.1.split(']').next());
        if let Some(value) = line.strip_prefix("- ") {
            let value = value.split(':').next().filter(|value| !value.contains(' '));
            promises.extend(value.map(|value| format!("{flag} {value}")));
        } else if line.starts_with('-') {
            for name in
                line.split([' ', ',']).filter(|w| !w.is_empty()).take_while(|w| w.starts_with('-'))
            {
                flag = name;
                promises.insert(name.to_owned());
            }
        }
        let values = after("[possible values: ").into_iter().flat_map(|list| list.split(", "));
        let variable = after("[env: ").map(|name| name.trim_end_matches('='));
        promises.extend(values.chain(variable).map(|value| format!("{flag} {value}")));
    }
    promises
}

#[test]
fn no_command_flag_or_variable_of_the_release_is_lost() {
    for release in RELEASES {
        let mut checked = BTreeSet::new();
        for section in format!("\n{}", fixture(release, "help.txt")).split("\n$ ").skip(1) {
            let (command, help) = section.split_once('\n').unwrap();
            let now = run(wavegauge().args(command.split_whitespace()).arg("--help")).ok();
            let (then, now) = (command_promises(help), command_promises(&now));
            let lost: Vec<_> = then.difference(&now).collect();
            assert!(lost.is_empty(), "wavegauge {command} has lost {lost:?}");
            checked.extend(then);
        }
        for kind in ["--dry-run", "--format junit", "--rules llvm-22", "--url WAVEGAUGE_URL"] {
            assert!(checked.contains(kind), "{kind}");
        }
    }
}
