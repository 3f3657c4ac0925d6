//! The client against a stand-in that answers as a troubled service or a proxy would.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use super::Workspace;

const OK: &str = "200 OK\r\nContent-Type: application/json";
const BUSY: &str = "503 Service Unavailable\r\nRetry-After: 0";
const TOO_MANY: &str = "429 Too Many Requests\r\nRetry-After: 0";
const NO_ROUTE: &str = "404 Not Found";
/// The connection is closed with no answer.
const DROPPED: &str = "";

/// Gives each answer in turn, and then the heads of the requests that it got.
fn stand_in(answers: &'static [&str]) -> (Workspace, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let here = Workspace::client_of(&format!("http://{}/prefix/", listener.local_addr().unwrap()));
    let answer = move |status: &&str| {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).unwrap(), 0);
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        stream.read_exact(&mut vec![0; length.map_or(0, |n| n.parse().unwrap())]).unwrap();
        if *status != DROPPED {
            let detail = if *status == NO_ROUTE { "there is no such route" } else { "because" };
            let body = format!(r#"{{"completed_shards": [], "detail": "{detail}"}}"#);
            let headers = format!("Connection: close\r\nContent-Length: {}", body.len());
            write!(stream.get_mut(), "HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").unwrap();
        }
        head
    };
    (here, std::thread::spawn(move || answers.iter().map(answer).collect()))
}

#[test]
fn uploads_are_compressed_and_retried_and_completion_comes_last() {
    let (mut here, requests) = stand_in(&[OK, OK, OK, OK, TOO_MANY, DROPPED, OK, OK]);
    here.variables.push(("WAVEGAUGE_TOKEN", "secret\n".to_owned()));
    here.expect("submit build --commit c1 --dynamic-lds 64", 0, &["Submitted 1 module"]);

    let requests = requests.join().unwrap();
    let routes: Vec<_> = requests.iter().map(|head| head.split(" HTTP").next().unwrap()).collect();
    let commit = "/prefix/v1/projects/demo/commits/c1";
    let run = routes[7].split_once("&run=").unwrap().1;
    let upload = format!("POST {commit}/modules?name=fir&run={run}&dynamic_lds=64");
    let complete = format!("POST {commit}/complete?shard=all&run={run}");
    let repeats = format!("POST {commit}/repeats");
    let put = format!("PUT {commit}");
    assert_eq!(routes[..3], [&put, "GET /prefix/v1/projects/demo", &put]);
    assert_eq!(routes[3..], [&repeats, &upload, &upload, &upload, &complete]);
    assert!(requests[5].contains("content-encoding: zstd\r\n"));
    assert!(requests.iter().all(|head| head.contains("authorization: Bearer secret\r\n")));
}

#[test]
fn a_service_that_lacks_a_route_is_called_too_old() {
    let (here, requests) = stand_in(&[OK, OK, OK, NO_ROUTE]);
    here.expect("submit build --commit c1", 2, &["the service is older"]);
    assert!(requests.join().unwrap()[3].contains("/repeats"));
}

#[test]
fn only_a_verdict_from_the_service_passes() {
    let cases: [(&[&str], i32, &str); 7] = [
        (&["200 OK\r\nWavegauge-Verdict: pass"], 0, "because"),
        (&[OK], 4, "no verdict"),
        (&["200 OK\r\nContent-Type: text/html"], 4, "a web page"),
        (&["302 Found\r\nLocation: /login"], 4, "redirects to /login"),
        (&[BUSY, BUSY], 4, "503 Service Unavailable: because"),
        (&[DROPPED, DROPPED], 4, "cannot reach the service at http://127.0.0.1:"),
        (&["401 Unauthorized"], 2, "because (set WAVEGAUGE_TOKEN)"),
    ];
    for (answers, status, message) in cases {
        let (here, requests) = stand_in(answers);
        here.expect("compare --head c1 --retries 1", status, &[message]);
        assert_eq!(requests.join().unwrap().len(), answers.len());
    }
}

#[test]
fn settings_that_cannot_work_are_usage_errors() {
    let here = Workspace::new();
    here.expect("compare --head c1", 2, &["--project"]);
    here.expect("compare --head c1 --project p --url ftp:none", 2, &["not an http"]);
    here.expect("compare --head c1 --project p --rules llvm-22", 2, &["apply to local files"]);
}
