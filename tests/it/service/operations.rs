//! Logs, metrics, and the commands that the containers run.

use std::sync::Arc;

use serde_json::Value;

use super::{BROKEN, good};
use crate::support::{Ask, Database, PROJECT, Server, eventually, repository, run};

#[test]
fn logs_are_structured_and_carry_the_request_id() {
    let server = Server::with(&["--log-format", "json"]);
    let token = server.database().token("demo", "read");
    let made = server.request("GET", PROJECT).bearer_auth(&token).ask();
    let given = server.request("GET", PROJECT).header("x-request-id", "build-17").ask();
    assert_eq!(given.header("x-request-id"), "build-17");

    let log = server.process.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for answer in [made, given] {
        let line = lines.iter().find(|line| line["span"]["id"] == answer.header("x-request-id"));
        let line = line.unwrap_or_else(|| panic!("{log}"));
        assert_eq!(
            (&line["status"], &line["span"]["path"]),
            (&answer.status.into(), &PROJECT.into())
        );
    }
    assert!(!log.contains(&token));
}

#[test]
fn metrics_count_requests_the_queue_and_jobs() {
    let server = Server::with(&["--workers", "0"]);
    server.upload("a", "name=good", good()).expect(202);
    server.upload("a", "name=bad&target=gfx90a", BROKEN).expect(202);
    let value = |text: &str, series: &str| {
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<f64>().ok())
    };
    let metrics = server.get("/metrics").text;
    let uploads = r#"wavegauge_http_requests_total{method="POST",route="/v1/projects/{project}/commits/{commit}/modules",status="202"}"#;
    assert_eq!(value(&metrics, uploads), Some(2.0), "{metrics}");
    assert_eq!(value(&metrics, r#"wavegauge_queue_jobs{state="queued"}"#), Some(2.0));
    assert!(value(&metrics, "wavegauge_queue_oldest_seconds") > Some(0.0));
    assert!(!metrics.contains("demo"));

    let worker =
        Server::spawn(server.database().wavegauge().args(["worker", "--listen", "127.0.0.1:0"]));
    for (series, expected) in [
        (r#"wavegauge_job_duration_seconds_count{outcome="done"}"#, 1.0),
        (r#"wavegauge_job_failures_total{kind="bad-input"}"#, 1.0),
        (r#"wavegauge_queue_jobs{state="queued"}"#, 0.0),
    ] {
        eventually(series, || value(&worker.get("/metrics").text, series) == Some(expected));
    }
}

#[test]
fn the_compose_files_commands_work_as_plain_processes() {
    let compose = std::fs::read_to_string(repository("docker-compose.yml")).unwrap();
    let commands: Vec<Vec<String>> = (compose.lines())
        .filter_map(|line| line.trim().strip_prefix("command: ").filter(|c| c.starts_with('[')))
        .map(|list| serde_json::from_str(&list.replace("0.0.0.0:8080", "127.0.0.1:0")).unwrap())
        .collect();
    let [api, worker] = &commands[..] else { panic!("{commands:?}") };
    let probe = compose.lines().find_map(|line| line.split_once("http://127.0.0.1:8080"));
    let probe = probe.unwrap().1.trim_end_matches(['"', ']']);

    let database = Arc::new(Database::blank());
    let token = database.token("demo", "write");
    let containers =
        [api, worker, worker].map(|command| Server::spawn(database.wavegauge().args(command)));
    for container in &containers {
        container.get(probe).expect(200);
    }
    let client = |arguments: &[&str]| {
        let mut command = crate::support::wavegauge();
        command.env("WAVEGAUGE_URL", &containers[0].url).env("WAVEGAUGE_TOKEN", &token);
        run(command.env("WAVEGAUGE_PROJECT", "demo").args(arguments))
    };
    for commit in ["before", "after"] {
        let path = format!("{PROJECT}/commits/{commit}/modules?name=fir");
        let file = crate::support::example(&format!("allocated/{commit}/fir.mir"));
        containers[0].request("POST", &path).bearer_auth(&token).body(file).ask().expect(202);
    }
    let gate = client(&["compare", "--base", "before", "--head", "after"]);
    assert!(gate.status == 1 && gate.stdout.contains("fir"), "{gate:?}");
}
