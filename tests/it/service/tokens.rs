//! Who may do what.

use std::sync::Arc;

use reqwest::blocking::RequestBuilder;

use super::{batch, good};
use crate::support::{Ask, Database, PROJECT, Server, column, repository};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Needs {
    Nothing,
    AnyToken,
    Read,
    Write,
}

/// Every operation of `openapi.yaml`, as a request that it can serve, with what it needs.
fn routes() -> Vec<(String, String, Needs)> {
    let document = std::fs::read_to_string(repository("openapi.yaml")).unwrap();
    let (mut routes, mut path) = (Vec::new(), "");
    for line in document.lines().take_while(|&line| line != "components:") {
        let key = line.trim().trim_end_matches(':');
        if line.starts_with("  /") {
            path = key;
        } else if ["get", "put", "post", "patch", "delete"]
            .iter()
            .any(|m| line == format!("    {m}:"))
        {
            let last = path.rsplit('/').next().unwrap();
            let needs = match (key, last) {
                (_, "healthz" | "readyz" | "metrics" | "occupancy" | "targets" | "passes") => {
                    Needs::Nothing
                }
                (_, "projects") => Needs::Nothing,
                ("post", "analyze" | "opt" | "explain" | "advise") => Needs::AnyToken,
                ("get", _) | (_, "compare") => Needs::Read,
                _ => Needs::Write,
            };
            let query = match last {
                "occupancy" => "?target=gfx942",
                "modules" => "?name=fir",
                "compare" => "?base=a&head=a",
                "diff" => "?module=fir&base=a",
                "changes" | "explain" | "advise" if key == "get" => "?module=fir&kernel=fir",
                _ => "",
            };
            let filled =
                path.replace("{project}", "demo").replace("{commit}", "a").replace("{id}", "1");
            routes.push((key.to_uppercase(), filled + query, needs));
        }
    }
    assert!(routes.len() >= 20, "{routes:?}");
    routes
}

/// A server with the commit `a` in `demo`, and no tokens yet.
fn server() -> Server {
    let server = Server::start();
    server.upload("a", "name=fir&branch=main&wait=90", good()).expect(200);
    server
}

/// Checks every route's status for one caller: 2xx for what it may do, else the refusal.
#[track_caller]
fn check(
    server: &Server,
    sign: impl Fn(RequestBuilder) -> RequestBuilder,
    may: &[Needs],
    refusal: u16,
) {
    for (method, path, needs) in routes() {
        let body = match &*method {
            "PUT" if path.ends_with("/profile") => br#"{"launches": []}"#.to_vec(),
            "PUT" | "PATCH" => b"{}".to_vec(),
            "POST" if path.ends_with("/repeats") => b"{}".to_vec(),
            "POST" if path.ends_with("/batch") => batch(&[("fir", good())]).into(),
            "POST" if !path.contains("/compare") => good(),
            _ => Vec::new(),
        };
        let answer = sign(server.request(&method, &path)).body(body).ask();
        if needs == Needs::Nothing || may.contains(&needs) {
            assert!([200, 202, 204].contains(&answer.status), "{method} {path}: {}", answer.text);
        } else {
            assert_eq!(answer.status, refusal, "{method} {path}");
            assert_eq!(answer.header("www-authenticate") == "Bearer", refusal == 401);
        }
    }
}

#[test]
fn every_route_holds_each_caller_to_its_token() {
    use Needs::*;
    let server = server();
    check(&server, |request| request, &[AnyToken, Read, Write], 0);
    let database = server.database();
    let [write, read] = ["write", "read"].map(|scope| database.token("demo", scope));
    let other = database.token("other", "write");

    check(&server, |request| request, &[], 401);
    check(&server, |request| request.bearer_auth(&other), &[AnyToken], 403);
    check(&server, |request| request.bearer_auth(&read), &[AnyToken, Read], 403);
    check(&server, |request| request.bearer_auth(&write), &[AnyToken, Read, Write], 0);

    let listed = |request: RequestBuilder| column(&request.ask().expect(200)["projects"], "name");
    let list = || server.request("GET", "/v1/projects");
    assert_eq!([listed(list()), listed(list().bearer_auth(&other))], ["", "other"]);
    // Whether a private project exists is not told.
    server.get("/v1/projects/none").expect(401);
    server.request("GET", "/v1/projects/none").bearer_auth(&other).ask().expect(403);

    let publish = server.request("PATCH", PROJECT).bearer_auth(&write).body(r#"{"public": true}"#);
    assert_eq!(publish.ask().expect(200)["public"], true);
    check(&server, |request| request, &[Read], 401);
    check(&server, |request| request.bearer_auth(&other), &[AnyToken, Read], 403);
    assert_eq!([listed(list()), listed(list().bearer_auth(&other))], ["demo", "demo other"]);
}

#[test]
fn a_cookie_only_ever_reads() {
    let server = server();
    let cookie =
        format!("theme=dark; wavegauge_token={}", server.database().token("demo", "write"));
    let from = |origin: &str, request: RequestBuilder| {
        request.header("cookie", &cookie).header("origin", origin)
    };
    check(&server, |request| from(&server.url, request), &[Needs::AnyToken, Needs::Read], 403);
    server.request("GET", PROJECT).header("cookie", &cookie).ask().expect(200);
    let cross_site = from("https://elsewhere.example", server.request("POST", "/v1/analyze"));
    cross_site.body(good()).ask().expect(401);
}

#[test]
fn a_token_is_stored_hashed_and_revoking_the_last_does_not_reopen_the_service() {
    let server = server();
    let database = server.database();
    let create =
        ["token", "create", "--project", "demo", "--scope", "read", "--label", "wall screen"];
    let token = database.run(&create).ok();
    let mut session = database.session();
    assert_eq!(session.count(&format!("tokens where sha256 = sha256('{token}')")), 1);
    assert_eq!(session.count(&format!("tokens where tokens::text like '%{}%'", &token[3..])), 0);
    let listing = database.run(&["token", "list"]).ok();
    assert!(listing.contains("wall screen") && !listing.contains(&token), "{listing}");

    let read = || server.request("GET", PROJECT).bearer_auth(&token).ask();
    read().expect(200);
    database.run(&["token", "revoke", "1"]).ok();
    read().expect_problem(401, "revoked");
    server.get(PROJECT).expect(401);
    assert_eq!(database.run(&["token", "revoke", "2"]).status, 2);
}

#[test]
fn an_open_service_refuses_a_foreign_host_or_origin() {
    let server = server();
    let with = |name, value: &str| server.request("GET", PROJECT).header(name, value).ask();
    with("host", "rebound.example").expect_problem(403, "Host");
    with("host", "localhost:1234").expect(200);
    for origin in ["https://elsewhere.example", "http://127.0.0.1:1", "null"] {
        with("origin", origin).expect_problem(403, "Origin");
    }
    with("origin", &server.url).expect(200);

    // With tokens, it may stand behind a proxy under any name.
    let token = server.database().token("demo", "read");
    let proxied = server.request("GET", PROJECT).header("host", "ci.example");
    proxied.bearer_auth(token).ask().expect(200);
}

#[test]
fn any_other_address_needs_tokens_or_no_auth() {
    let database = Arc::new(Database::new());
    let refused = database.run(&["serve", "--listen", "0.0.0.0:0"]);
    assert!(refused.status == 2 && refused.stderr.contains("--no-auth"), "{refused:?}");

    database.token("demo", "read");
    Server::on(&database, &["--listen", "0.0.0.0:0"]).get(PROJECT).expect(401);
    let open = Server::on(&database, &["--no-auth"]);
    open.request("GET", PROJECT).header("host", "ci.example").ask().expect(200);
    open.request("GET", PROJECT).header("origin", "https://elsewhere.example").ask().expect(403);
}

#[test]
fn a_browser_is_given_a_cookie_that_is_no_token_and_ends_with_it() {
    let server = server();
    let token = server.database().token("demo", "write");
    let form = format!("token={token}&next=/");
    let answer = server.raw(&format!(
        "POST /token HTTP/1.1\r\nHost: localhost\r\nOrigin: http://localhost\r\nConnection: close\r\n\
         Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}\r\n\r\n{form}",
        form.len()
    ));
    assert!(!answer.contains(&token[3..]), "{answer}");
    let value = answer.split_once("wavegauge_token=").unwrap().1.split(';').next().unwrap();
    let read = || {
        server.request("GET", PROJECT).header("cookie", format!("wavegauge_token={value}")).ask()
    };
    read().expect(200);
    server.request("GET", PROJECT).bearer_auth(value).ask().expect(401);
    server.database().run(&["token", "revoke", "1"]).ok();
    read().expect(401);
}

#[test]
fn an_open_service_refuses_what_a_proxy_forwards_unless_told_not_to() {
    for (flags, status) in [(&[][..], 403), (&["--no-auth"], 200)] {
        let server = Server::with(flags);
        for header in ["x-forwarded-for", "forwarded", "x-real-ip", "via"] {
            let put = server.request("PUT", &format!("{PROJECT}/commits/a")).body("{}");
            put.header(header, "192.0.2.9").ask().expect(status);
        }
        let as_nginx =
            |path| server.raw(&format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n"));
        assert!(as_nginx("/v1/projects").starts_with(&format!("HTTP/1.0 {status}")));
        assert!(as_nginx("/healthz").starts_with("HTTP/1.0 200"));
    }
}
