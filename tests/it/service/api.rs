//! The routes that store nothing, and what all routes share.

use std::io::Write;

use crate::support::{Ask, PROJECT, Server, column, repository};

#[test]
fn the_calculator_and_the_lists_answer() {
    let server = Server::start();
    let occupancy = server.get("/v1/occupancy?target=gfx942&sgprs=92").expect(200);
    assert_eq!(occupancy["waves"], 7);
    server.get("/v1/occupancy?target=gfx9999").expect_problem(422, "gfx9999");
    assert!(column(&server.get("/v1/targets").expect(200)["targets"], "name").contains("gfx942"));
}

#[test]
fn every_refusal_is_a_problem_that_names_its_cause() {
    let server = Server::start();
    server.get("/v2/nothing").expect_problem(404, "no such route");
    server.get(PROJECT).expect_problem(404, "no project");
    server.get("/v1/jobs/7").expect_problem(404, "no job 7");
    server.get("/v1/jobs/seven").expect_problem(400, "seven");
    server.get("/v1/occupancy?target=gfx942&vgprs=many").expect_problem(400, "vgprs");
    let wrong_method = server.get("/v1/analyze");
    wrong_method.expect_problem(405, "method not allowed");
    assert_eq!(wrong_method.header("allow"), "POST");

    let file = super::good();
    server.upload("a", "variant=x", &file).expect_problem(400, "name");
    server.upload("a", "name=", &file).expect_problem(422, "name is empty");
    server.upload("a", "name=a%00b", &file).expect_problem(422, "control character");
    server.upload("a%20b", "name=m", &file).expect_problem(422, "commit id");
    server.upload("a", "name=m&wait=301", &file).expect_problem(422, "300");
    server.upload("a", "name=m&committed_at=noon", &file).expect_problem(400, "committed_at");
    server.upload("a", "name=m&dynamic-lds=1", &file).expect_problem(400, "dynamic_lds");
    let encoded = |encoding| {
        let request = server.request("POST", "/v1/analyze").header("content-encoding", encoding);
        request.body(file.clone()).ask()
    };
    encoded("br").expect_problem(415, "gzip or zstd");
    encoded("gzip").expect_problem(400, "not valid gzip");
    encoded("zstd").expect_problem(400, "not valid zstd");
    assert_eq!(server.database().session().count("projects"), 0);
}

#[test]
fn the_api_describes_itself() {
    let server = Server::start();
    let committed = std::fs::read_to_string(repository("openapi.yaml")).unwrap();
    assert!(server.get("/openapi.yaml").text == committed);
    assert!(server.get("/docs").text.contains("swagger-ui"));
    assert!(server.get("/docs/swagger-initializer.js").text.contains("openapi.yaml"));
}

#[test]
fn a_body_gives_the_same_report_however_it_is_sent() {
    let (server, file) = (Server::start(), super::good());
    let plain = server.post("/v1/analyze", &file).expect(200);
    assert_eq!(column(&plain["functions"], "name"), "fir");
    assert_eq!(plain["functions"][0]["resources"]["vgprs"], 56);

    let request = || server.request("POST", "/v1/analyze");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&file).unwrap();
    let zstd = zstd::encode_all(&file[..], 1).unwrap();
    for sent in [
        request().header("content-type", "application/x-www-form-urlencoded").body(file.clone()),
        request().header("content-encoding", "GZIP").body(gzip.finish().unwrap()),
        request().header("content-encoding", "zstd").body(zstd),
        request().multipart(super::form([file.clone()])),
    ] {
        assert_eq!(sent.ask().expect(200), plain);
    }
    let table = request().header("accept", "text/plain").body(file).ask();
    assert!(table.header("content-type").starts_with("text/plain") && table.text.contains("fir"));
    assert_eq!(server.database().session().count("blobs"), 0);
}

#[test]
fn bad_mir_gets_its_line_and_column() {
    let server = Server::start();
    let answer = server.post("/v1/analyze?target=gfx90a", super::BROKEN);
    let problem = answer.expect_problem(422, "line 5");
    assert_eq!((&problem["line"], &problem["kind"]), (&5.into(), &"bad-input".into()));
    assert_eq!(problem["source_line"], "    %0 = = 1");
    assert!(problem["column"].as_u64() > Some(4));
}

#[test]
fn opt_gives_mir_that_can_be_analysed() {
    let server = Server::start();
    let mir = server.post("/v1/opt?passes=none", super::good());
    mir.expect(200);
    assert_eq!(server.post("/v1/analyze", mir.text).expect(200)["functions"][0]["name"], "fir");
    server.post("/v1/opt?passes=no-such-pass", super::good()).expect_problem(422, "no-such-pass");
}
