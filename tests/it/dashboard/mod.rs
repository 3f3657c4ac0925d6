//! The dashboard in a real browser, its pages over HTTP, the explain routes and the SQL views.

mod browser;
mod explain;
mod faults;
mod history;
mod journeys;
mod library;
mod one_off;
mod pages;
mod views;

use crate::support::{Answer, Server, example};

const SELECTED: &str = "#listing [aria-selected=true]";

const FIR: &str = "/projects/examples/commits/fir-40-taps/kernel?module=fir&kernel=fir";

#[track_caller]
fn expect_page(answer: Answer, status: u16, text: &str) {
    answer.expect(status);
    assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
    assert!(answer.text.contains(text), "no {text:?} in {}", answer.text);
}

/// A server with the demo's history, all of it analysed.
fn demo() -> Server {
    let server = Server::with(&["--demo"]);
    server.finish_jobs();
    server
}

/// A server whose commit `b` gives `sgemm` the larger tile, and so fewer waves than its parent `a`.
fn with_regression(rename: impl Fn(String) -> String, module: &str) -> Server {
    let server = Server::start();
    for (commit, version, parent) in [("a", "before", ""), ("b", "after", "a")] {
        let mir = String::from_utf8(example(&format!("allocated/{version}/sgemm.mir"))).unwrap();
        let query = format!("name={module}&branch=main&parent={parent}&wait=90");
        server.upload(commit, &query, rename(mir)).expect(200);
    }
    server
}
