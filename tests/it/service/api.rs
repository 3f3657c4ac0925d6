//! The routes that store nothing, and what all routes share.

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
