//! `wavegauge serve` on a free loopback port, and a client for it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{Database, Process, eventually};

/// The project that [`Server::upload`] and its like use.
pub const PROJECT: &str = "/v1/projects/demo";

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let client = client_builder().pool_max_idle_per_host(0);
    client.timeout(Duration::from_secs(120)).build().unwrap()
});

pub fn client_builder() -> ClientBuilder {
    #[expect(deprecated, reason = "it is the one that the binary uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy()
}

pub struct Server {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    pub process: Process,
    database: Option<Arc<Database>>,
}

impl Server {
    /// On a database of its own.
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// On a database of its own, with more flags.
    pub fn with(flags: &[&str]) -> Self {
        Self::on(&Arc::new(Database::new()), flags)
    }

    pub fn on(database: &Arc<Database>, flags: &[&str]) -> Self {
        let server = Self::spawn(database.wavegauge().arg("serve").args(flags));
        Self { database: Some(Arc::clone(database)), ..server }
    }

    /// Runs a `serve` command, and waits until it listens.
    pub fn spawn(command: &mut Command) -> Self {
        // Tests run side by side, so none takes every core.
        command.env("WAVEGAUGE_LISTEN", "127.0.0.1:0").env("WAVEGAUGE_THREADS", "2");
        let mut process = Process::spawn(command);
        let address = process.await_log("listening on http://");
        let port = address.split('"').next().unwrap().rsplit(':').next().unwrap();
        Self { url: format!("http://127.0.0.1:{port}"), process, database: None }
    }

    pub fn database(&self) -> &Arc<Database> {
        self.database.as_ref().expect("the server was given a database")
    }

    /// Finish it with [`Ask::ask`].
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        CLIENT
            .request(Method::from_bytes(method.as_bytes()).unwrap(), format!("{}{path}", self.url))
    }

    /// Sends the text of a request that closes its connection, and gives that of the answer.
    pub fn raw(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    pub fn get(&self, path: &str) -> Answer {
        self.request("GET", path).ask()
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.request("POST", path).body(body.as_ref().to_vec()).ask()
    }

    /// Posts a module to a commit of [`PROJECT`]. The query is such as `name=fir&branch=main`.
    pub fn upload(&self, commit: &str, query: &str, file: impl AsRef<[u8]>) -> Answer {
        self.post(&format!("{PROJECT}/commits/{commit}/modules?{query}"), file)
    }

    /// Describes a commit of [`PROJECT`].
    pub fn put_commit(&self, commit: &str, facts: Value) -> Answer {
        self.request("PUT", &format!("{PROJECT}/commits/{commit}")).json(&facts).ask()
    }

    pub fn finish_jobs(&self) {
        let mut session = self.database().session();
        eventually("the jobs are done", || {
            session.count("results where state in ('queued', 'running')") == 0
        });
    }

    /// A comparison in [`PROJECT`], once its jobs are done. The query is such as `base=a&head=b`.
    #[track_caller]
    pub fn compare(&self, query: &str) -> Value {
        self.get(&format!("{PROJECT}/compare?wait=90&{query}")).expect(200)
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub trait Ask {
    fn ask(self) -> Answer;
}

impl Ask for RequestBuilder {
    fn ask(self) -> Answer {
        let response = self.send().unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Answer { status, headers, text: response.text().unwrap() }
    }
}

impl Answer {
    /// Checks the status, and gives the body's JSON, or null if it is of another type.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.2000}", self.text);
        match self.header("content-type").contains("json") {
            true => serde_json::from_str(&self.text).unwrap(),
            false => Value::Null,
        }
    }

    /// Checks that this is an RFC 9457 problem with the status, whose detail has `text`.
    #[track_caller]
    pub fn expect_problem(&self, status: u16, text: &str) -> Value {
        let problem = self.expect(status);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(problem["status"], status);
        assert!(problem["detail"].as_str().unwrap().contains(text), "no {text:?} in {problem}");
        problem
    }

    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// One field of each object in a list, as text with spaces between.
#[track_caller]
pub fn column(list: &Value, field: &str) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list.as_array().unwrap().iter().map(|row| text(&row[field])).collect::<Vec<_>>().join(" ")
}
