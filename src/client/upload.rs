//! Posting modules in few requests: those that the service has by their hashes, and small ones together.

use std::cmp::Reverse;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use inventory::Module;
use rayon::prelude::*;
use reqwest::Method;
use reqwest::blocking::multipart;
use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http::Run;
use super::{Failure, Result, Service};

const ZSTD_LEVEL: i32 = 1;
/// A larger module repays a request of its own.
const SMALL_BYTES: usize = 128 << 10;
/// Of files. In base64, and with what is said of them, they still fit in a JSON body.
const BATCH_BYTES: usize = 1 << 20;

type Files<'a> = (&'a Module, Vec<Vec<u8>>);

#[derive(Default)]
pub struct Sent {
    pub modules: usize,
    /// Those of them that the service had already.
    pub known: usize,
    pub bytes: usize,
}

/// The modules of one run.
pub struct Uploader<'a> {
    pub service: &'a Service,
    pub run: &'a Run,
    pub compiler: Option<&'a str>,
}

impl Uploader<'_> {
    /// As many requests are made at a time as the caller's pool has threads.
    pub fn post(&self, modules: Vec<Files<'_>>, sent: &mut Sent) -> Result<()> {
        let known = self.repeat(&modules)?;
        sent.modules += modules.len();
        sent.known += known.iter().filter(|&&is_known| is_known).count();
        let new = modules.into_iter().zip(known).filter(|(_, is_known)| !is_known);
        let mut new = Vec::from_iter(new.map(|(module, _)| module));
        // The largest first, so that no worker is left to finish one alone.
        new.sort_by_key(|module| Reverse(size(module)));

        let mut requests: Vec<Vec<Files<'_>>> = Vec::new();
        let mut room = 0;
        for module in new {
            let size = size(&module) + self.describe(module.0, Vec::new()).to_string().len();
            match requests.last_mut() {
                Some(batch) if size <= room.min(SMALL_BYTES) => {
                    batch.push(module);
                    room -= size;
                }
                _ => {
                    requests.push(vec![module]);
                    room = if size <= SMALL_BYTES { BATCH_BYTES - size } else { 0 };
                }
            }
        }
        let send = |modules: Vec<Files<'_>>| match <[_; 1]>::try_from(modules) {
            Ok([(module, files)]) => self.upload(module, files),
            Err(batch) => self.upload_batch(&batch),
        };
        sent.bytes += requests.into_iter().par_bridge().map(send).sum::<Result<usize>>()?;
        Ok(())
    }

    fn describe(&self, module: &Module, files: Vec<String>) -> Value {
        let Module { name, variant, options, .. } = module;
        let compiler = self.compiler;
        json!({"name": name, "variant": variant, "compiler": compiler, "options": options, "files": files})
    }

    fn list(&self, modules: &[Files<'_>], spell: fn(&Vec<u8>) -> String) -> Value {
        let describe =
            |(module, files): &Files<'_>| self.describe(module, files.iter().map(spell).collect());
        json!({"run": self.run.id, "modules": modules.par_iter().map(describe).collect::<Vec<_>>()})
    }

    /// Posts those of the modules that the service has the files of, and says which those were.
    fn repeat(&self, modules: &[Files<'_>]) -> Result<Vec<bool>> {
        let Self { service, run, .. } = self;
        let body = self.list(modules, |file| hex::encode(Sha256::digest(file)));
        let route = ["commits", &run.commit, "repeats"];
        let answer = service.send(|| service.request(Method::POST, &route).json(&body))?;
        let answer: Value = service.json(answer)?;
        Ok((0..modules.len()).map(|index| answer["jobs"][index].is_i64()).collect())
    }

    /// Says how many bytes it took.
    fn upload_batch(&self, modules: &[Files<'_>]) -> Result<usize> {
        let Self { service, run, .. } = self;
        let json = self.list(modules, |file| BASE64_STANDARD.encode(file)).to_string();
        let body = zstd::bulk::compress(json.as_bytes(), ZSTD_LEVEL).map_err(Failure::bad_input)?;
        service.send(|| {
            service
                .request(Method::POST, &["commits", &run.commit, "batch"])
                .header(CONTENT_TYPE, "application/json")
                .header(CONTENT_ENCODING, "zstd")
                .body(body.clone())
        })?;
        Ok(body.len())
    }

    /// Says how many bytes it took.
    fn upload(&self, module: &Module, files: Vec<Vec<u8>>) -> Result<usize> {
        let Self { service, run, compiler } = *self;
        let (content_type, body) = pack(files).map_err(|error| module.fault(error))?;
        let slot = [
            ("name", Some(&*module.name)),
            ("variant", module.variant.as_deref()),
            ("compiler", compiler),
            ("run", Some(&run.id)),
        ];
        service
            .send(|| {
                service
                    .request(Method::POST, &["commits", &run.commit, "modules"])
                    .query(&slot)
                    .query(&module.options)
                    .header(CONTENT_TYPE, &content_type)
                    .header(CONTENT_ENCODING, "zstd")
                    .body(body.clone())
            })
            .map_err(|failure| Failure {
                message: module.fault(failure.message).message,
                ..failure
            })?;
        Ok(body.len())
    }
}

fn size((_, files): &Files<'_>) -> usize {
    files.iter().map(Vec::len).sum()
}

/// A module's files as a compressed body, and its content type.
fn pack(files: Vec<Vec<u8>>) -> io::Result<(String, Vec<u8>)> {
    // The service stores this form without compressing the file again.
    if let [file] = &files[..] {
        return Ok(("application/octet-stream".into(), zstd::bulk::compress(file, ZSTD_LEVEL)?));
    }
    let part = |file: Vec<u8>| multipart::Part::bytes(file).file_name("file");
    let form = files.into_iter().fold(multipart::Form::new(), |form, f| form.part("file", part(f)));
    let content_type = format!("multipart/form-data; boundary={}", form.boundary());
    Ok((content_type, zstd::encode_all(form.into_reader(), ZSTD_LEVEL)?))
}
