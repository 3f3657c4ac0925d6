//! A kernel that got worse never passes, however it is packed and whatever lies beside it.

use std::io::Write;

use fastrand::Rng;
use liblzma::stream::{LzmaOptions, Stream};
use liblzma::write::XzEncoder;

use super::packages::{ar, fir, tar, zip, zstd};
use super::{Workspace, kernel};
use crate::support::repository;

/// A file's name and its contents.
type Packed = (String, Vec<u8>);

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(repository(&format!("tests/binaries/{name}"))).unwrap()
}

fn bundle(code: &[u8]) -> Vec<u8> {
    [&formats::bundle_header("gfx90a", code.len()), code].concat()
}

/// The code object, in one of the files that can hold one.
fn holder(code: &[u8], rng: &mut Rng) -> Packed {
    let spelled: String = code.iter().skip(8).map(|byte| format!("\\{byte:02X}")).collect();
    let (name, bytes) = match rng.u8(..9) {
        0 => ("k.hsaco", code.to_vec()),
        1 => (".k.co", code.to_vec()),
        2 => ("k.hipfb", bundle(code)),
        3 => ("k.so", [&fixture("host.o"), code].concat()),
        4 => ("k.dll", [b"MZ\0\0", code, b"data"].concat()),
        5 => ("k.bin", [&fixture("gfx1100.o"), code].concat()),
        6 => ("k.run", [&b"#!/bin/sh\n".repeat(20), code].concat()),
        7 => {
            ("k.mlir", format!("gpu.binary @k [\"\\7FELF\\02\\01\\01@{spelled}\"]\n").into_bytes())
        }
        _ => {
            let plain = bundle(code);
            let header = [&b"CCOB\x01\0\x01\0"[..], &(plain.len() as u32).to_le_bytes(), &[0; 8]];
            ("k.o", [header.concat(), zstd(&plain)].concat())
        }
    };
    (name.to_owned(), bytes)
}

/// Other kernels, under a name that the planted file's module has or starts with.
fn decoy(rng: &mut Rng) -> Packed {
    let (name, bytes) = match rng.u8(..5) {
        0 => ("k.co", fixture("gfx942.hsaco")),
        1 => ("k.s", kernel("decoy", 40).into_bytes()),
        2 => ("k.so.1", fixture("host.o")),
        3 => ("k.obj", fixture("gfx942.o")),
        _ => ("k.txt", b"notes".to_vec()),
    };
    (name.to_owned(), bytes)
}

fn pack((name, bytes): Packed, rng: &mut Rng) -> Packed {
    fn written<W: Write>(mut encoder: W, bytes: &[u8]) -> W {
        encoder.write_all(bytes).unwrap();
        encoder
    }
    let (other, decoy) = decoy(rng);
    let mut members = [(&*name, &*bytes), (&*other, &*decoy)];
    rng.shuffle(&mut members);
    let fast = flate2::Compression::fast();
    let (ending, packed) = match rng.u8(..13) {
        0 => (
            ".gz",
            written(flate2::write::GzEncoder::new(Vec::new(), fast), &bytes).finish().unwrap(),
        ),
        1 => (
            ".z",
            written(flate2::write::ZlibEncoder::new(Vec::new(), fast), &bytes).finish().unwrap(),
        ),
        2 => (".zst", [&b"\x50\x2a\x4d\x18\x04\0\0\0skip"[..], &zstd(&bytes)].concat()),
        3 => (".xz", written(XzEncoder::new(Vec::new(), 0), &bytes).finish().unwrap()),
        4 => {
            let stream = Stream::new_lzma_encoder(&LzmaOptions::new_preset(0).unwrap()).unwrap();
            (".lzma", written(XzEncoder::new_stream(Vec::new(), stream), &bytes).finish().unwrap())
        }
        5 => {
            let encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            (".bz2", written(encoder, &bytes).finish().unwrap())
        }
        6 => return ("k.tar".into(), members.map(|(name, bytes)| tar(name, bytes)).concat()),
        7 => {
            return (
                "k.a".into(),
                ar(&members.map(|(name, bytes)| (&name[..name.len().min(15)], bytes))),
            );
        }
        8 => return ("k.whl".into(), zip(&members)),
        9 => return ("k.zip".into(), [&b"#!/usr/bin/env python3\n"[..], &zip(&members)].concat()),
        10 => return ("k.zip".into(), members.map(|member| zip(&[member])).concat()),
        11 => return ("k.tar".into(), tar(&format!(".cache/{name}"), &bytes)),
        _ => {
            // The writer refuses two members of one name, so they get it afterwards.
            let mut packed = zip(&[("twin-1", members[0].1), ("twin-2", members[1].1)]);
            for at in Vec::from_iter(memchr::memmem::find_iter(&packed, b"twin-2")) {
                packed[at + 5] = b'1';
            }
            return ("k.zip".into(), packed);
        }
    };
    (name + ending, packed)
}

/// Writes one side. The seed decides all but the planted kernel. Returns whether the outermost file was damaged.
fn build(here: &Workspace, side: &str, code: &[u8], seed: u64) -> bool {
    let rng = &mut Rng::with_seed(seed);
    let mut packed = holder(code, rng);
    for _ in 0..rng.u8(..5) {
        packed = pack(packed, rng);
    }
    let (name, mut bytes) = packed;
    let is_damaged = rng.u8(..8) == 0 && !name.ends_with(".z");
    bytes[0] ^= u8::from(is_damaged);
    let folder = format!("{side}/{}", rng.choice(["", ".hidden/", "a/b/"]).unwrap());
    let (other, decoy) = decoy(rng);
    here.write(&format!("{folder}{other}"), decoy);
    here.write(&format!("{folder}{name}"), bytes);
    here.write(&format!("{side}/steady.s"), kernel("steady", 40));
    is_damaged
}

#[test]
fn a_regression_in_any_nest_of_containers_never_passes() {
    let rounds = std::env::var("NESTS").map_or(80, |count| count.parse().unwrap());
    let mut regressions = 0;
    for seed in 0..rounds {
        let here = Workspace::new();
        build(&here, "base", &fir("before"), seed);
        let is_damaged = build(&here, "head", &fir("after"), seed);
        let run = here.run("compare base head");
        // Two files that would be one module are refused.
        let may_refuse = is_damaged || run.stderr.contains("would both be module");
        let is_right = run.status == 1 || (may_refuse && [2, 3].contains(&run.status));
        assert!(is_right, "seed {seed}: {run:#?}\n{}", here.run("submit --dry-run head").stdout);
        regressions += u64::from(run.status == 1);
    }
    assert!(regressions > rounds * 2 / 3, "only {regressions} were read");
}
