//! The service over HTTP: the real binary on a real Postgres.

mod api;
mod baselines;
mod faults;
mod history;
mod hosting;
mod inconclusive;
mod limits;
mod operations;
mod release;
mod shards;
mod storage;
mod teams;
mod tokens;
mod upkeep;
mod uploads;

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::multipart::{Form, Part};
use serde_json::{Value, json};

use crate::support::{Server, example};

const BROKEN: &str = "---\nname: f\nbody: |\n  bb.0:\n    %0 = = 1\n...\n";

/// The kernel `fir` for gfx90a, measured, with no spills.
fn good() -> Vec<u8> {
    example("allocated/before/fir.mir")
}

/// The same kernel with spills.
fn spilling() -> Vec<u8> {
    example("allocated/after/fir.mir")
}

/// [`good`] in other bytes, so that it has a job and a result of its own.
fn distinct(number: usize) -> Vec<u8> {
    [good(), format!("# {number}\n").into()].concat()
}

/// The body of a `batch`, from modules' names and files.
fn batch(modules: &[(&str, Vec<u8>)]) -> String {
    let describe = |(name, file): &(&str, Vec<u8>)| json!({"name": name, "files": [BASE64_STANDARD.encode(file)]});
    json!({"modules": Value::from_iter(modules.iter().map(describe))}).to_string()
}

fn form(files: impl IntoIterator<Item = Vec<u8>>) -> Form {
    files.into_iter().fold(Form::new(), |form, file| form.part("file", Part::bytes(file)))
}

/// An upload that has sent its headers, and that the server has begun to read.
struct SlowUpload(TcpStream);

impl SlowUpload {
    fn begin(server: &Server, path: &str, length: usize) -> Self {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        let headers = "Host: localhost\r\nConnection: close\r\nExpect: 100-continue";
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {length}\r\n\r\n")
            .unwrap();
        let mut interim = *b"HTTP/1.1 100 Continue\r\n\r\n";
        stream.read_exact(&mut interim).unwrap();
        assert!(interim.starts_with(b"HTTP/1.1 100"), "{}", String::from_utf8_lossy(&interim));
        Self(stream)
    }

    fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    fn status(mut self) -> u16 {
        let mut start = *b"HTTP/1.1 200";
        self.0.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).parse().unwrap()
    }
}
