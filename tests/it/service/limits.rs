//! Each limit refuses what is past it, and nothing that is within it.

use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use crate::support::Database;
use std::io::{Cursor, Write};

use reqwest::blocking::Body;
use serde_json::json;

use super::{SlowUpload, distinct, form, good};
use crate::support::{Answer, Ask, PROJECT, Server, eventually, example};
use crate::support::{repository, run, wavegauge};

#[track_caller]
fn expect_busy(answer: &Answer, text: &str) {
    answer.expect_problem(429, text);
    assert_ne!(answer.header("retry-after"), "");
}

#[test]
fn body_size_before_and_after_decompression() {
    let size = good().len();
    let server = Server::with(&["--max-body-bytes", &size.to_string()]);
    let request = || server.request("POST", "/v1/analyze");
    let packed = |file: Vec<u8>| {
        request()
            .header("content-encoding", "zstd")
            .body(zstd::encode_all(&file[..], 1).unwrap())
            .ask()
    };
    server.post("/v1/analyze", good()).expect(200);
    packed(good()).expect(200);

    server.post("/v1/analyze", distinct(0)).expect_problem(413, &size.to_string());
    packed(distinct(0)).expect_problem(413, "decompressed");
    let without_length = Body::new(Cursor::new(distinct(0)));
    request().body(without_length).ask().expect_problem(413, "limit");
    // The refusal reaches a client that is still sending.
    server.upload("a", "name=big", vec![b' '; 20 << 20]).expect_problem(413, "limit");
}

#[test]
fn a_zstd_frame_is_held_to_the_size_that_it_states() {
    let size = good().len();
    let server = Server::with(&["--max-body-bytes", &size.to_string()]);
    let send = |body: Vec<u8>| {
        server.request("POST", "/v1/analyze").header("content-encoding", "zstd").body(body).ask()
    };
    let frame = |file: &[u8]| zstd::bulk::compress(file, 1).unwrap();
    let report = send(frame(&good())).expect(200);
    send(frame(&distinct(0))).expect_problem(413, "decompressed");

    let halves = [frame(&good()[..size / 2]), frame(&good()[size / 2..])].concat();
    assert_eq!(send(halves).expect(200), report);
    send(frame(&good()).repeat(2)).expect_problem(413, "decompressed");

    // A frame of 256 to 65,791 bytes has its size, less 256, in the two after the magic and the flags.
    for stated in [999u16, 1001] {
        let mut false_frame = frame(&good()[..1000]);
        assert_eq!(false_frame[5..7], 744u16.to_le_bytes());
        false_frame[5..7].copy_from_slice(&(stated - 256).to_le_bytes());
        send(false_frame).expect_problem(400, "not valid zstd");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn small_bodies_that_unpack_to_gigabytes_are_refused_and_take_no_memory() {
    let server = Server::start();
    let frames = zstd::encode_all(&vec![0; 16 << 20][..], 1).unwrap().repeat(1000);
    let before = server.process.peak_memory();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            let request = server.request("POST", "/v1/analyze").header("content-encoding", "zstd");
            scope.spawn(|| request.body(frames.clone()).ask().expect_problem(413, "268435456"));
        }
    });
    // A quarter of what one such body would take, if it were kept up to the limit.
    assert!(server.process.peak_memory() < before + 64);
}

#[test]
fn the_window_of_a_zstd_body() {
    let server = Server::start();
    let send = |window_log| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(&good()).unwrap();
        let request = server.request("POST", "/v1/analyze").header("content-encoding", "zstd");
        request.body(encoder.finish().unwrap()).ask()
    };
    send(23).expect(200);
    send(24).expect_problem(400, "too much memory");
}

#[test]
fn parts() {
    let server = Server::with(&["--max-parts", "2"]);
    let files = [example("before/fir.mir"), example("binaries/before/fir.hsaco"), good()];
    let send = |count| {
        let request = server.request("POST", "/v1/analyze?passes=none");
        request.multipart(form(files[..count].to_vec())).ask()
    };
    send(2).expect(200);
    send(3).expect_problem(413, "2 files");
}

#[test]
fn the_analyzers_limits_hold_for_requests_and_for_jobs() {
    let mir = example("before/blur.mir");
    let bundle = std::fs::read(repository("tests/binaries/both.hipfb")).unwrap();
    let lenient = Server::start();
    for (flag, value, file, target) in [
        ("--max-functions", "1", &mir, "gfx1030"),
        ("--max-blocks", "1", &mir, "gfx1030"),
        ("--max-register-number", "10", &mir, "gfx1030"),
        ("--max-nesting", "1", &mir, "gfx1030"),
        ("--max-name-bytes", "8", &mir, "gfx1030"),
        // More than the file's own size.
        ("--max-bundle-bytes", &(bundle.len() + 1).to_string(), &bundle, "gfx942"),
    ] {
        let server = Server::with(&[flag, value]);
        let options = format!("target={target}&passes=none");
        let (path, query) = (format!("/v1/analyze?{options}"), format!("name=m&wait=90&{options}"));
        for answer in [server.post(&path, file), server.upload("a", &query, file)] {
            assert_eq!(answer.expect(422)["kind"], "too-large", "{flag}: {}", answer.text);
        }
        lenient.post(&path, file).expect(200);
    }
}

#[test]
fn a_job_has_its_workers_limits_and_is_tried_again_when_posted_again() {
    let server = Server::with(&["--workers", "0"]);
    let mut strict = server.database().worker(&["--max-name-bytes", "2"]);
    assert_eq!(server.upload("a", "name=fir&wait=90", good()).expect(422)["kind"], "too-large");
    strict.terminate();
    strict.wait();
    let _lenient = server.database().worker(&[]);
    server.upload("a", "name=fir&wait=90", good()).expect(200);
}

#[test]
fn each_documented_flag_has_its_variable_and_its_default() {
    let page = std::fs::read_to_string(repository("docs/limits.md")).unwrap();
    let help = run(wavegauge().args(["serve", "-h"])).ok();
    let help = help.split_once("\nLimits:").unwrap().1;
    let rows: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `--")).collect();
    assert_eq!(rows.len(), help.matches("[env: ").count());
    for row in rows {
        let (flag, cells) = row.split_once("` | ").unwrap();
        let default = cells.split_once(" |").unwrap().0.replace(',', "");
        let default: u64 = match default.split_once(' ') {
            Some((number, "MiB")) => number.parse::<u64>().unwrap() << 20,
            Some((number, "GiB")) => number.parse::<u64>().unwrap() << 30,
            _ => default.trim_end_matches(" s").parse().unwrap(),
        };
        let variable = flag.to_uppercase().replace('-', "_");
        let entry = help.split_once(&format!("--{flag} <")).unwrap().1;
        let expected = format!("WAVEGAUGE_{variable}=] [default: {default}]");
        assert!(entry.split_once("[env: ").unwrap().1.starts_with(&expected), "{flag}: {entry}");
    }
}

#[test]
fn the_length_of_each_name() {
    let server = Server::start();
    for (most, path) in [
        (128, "@/commits/a/complete"),
        (128, "demo/commits/@/complete"),
        (128, "demo/commits/a/modules?name=m&parent=@"),
        (512, "demo/commits/a/modules?name=@"),
        (512, "demo/commits/a/modules?name=m&variant=@"),
        (512, "demo/commits/a/modules?name=m&branch=@"),
        (512, "demo/commits/a/modules?name=m&compiler=@"),
        (512, "demo/commits/a/modules?name=m&run=@"),
        (512, "demo/commits/a/complete?shard=@"),
    ] {
        let post = |length| {
            server.post(&format!("/v1/projects/{}", path.replace('@', &"x".repeat(length))), "")
        };
        assert!(post(most).status < 300, "{path}");
        post(most + 1).expect_problem(422, &most.to_string());
    }
}

#[test]
fn a_commits_parents_ancestry_and_shards() {
    let server = Server::start();
    for (field, most) in [("parents", 100), ("ancestry", 10_000), ("shards", 10_000)] {
        let put = |count: u32| {
            let ids: Vec<String> = (0..count).map(|number| format!("c{number}")).collect();
            let value = if field == "shards" { json!(count) } else { json!(ids) };
            server.put_commit(field, json!({field: value}))
        };
        put(most).expect(200);
        put(most + 1).expect_problem(422, &most.to_string());
    }
}

#[test]
fn the_size_of_a_json_body() {
    let server = Server::start();
    let patch = |size: usize| {
        server.request("PATCH", PROJECT).body(format!("{{{}}}", " ".repeat(size - 2))).ask()
    };
    patch(2 << 20).expect(200);
    patch((2 << 20) + 1).expect_problem(413, "2097152");
}

#[test]
fn a_register_with_a_huge_number_is_refused() {
    let mir = "---\nname: f\nbody: |\n  bb.0:\n    %4000000000:vgpr_32 = IMPLICIT_DEF\n...\n";
    let problem = Server::start().post("/v1/analyze?target=gfx90a", mir).expect(422);
    assert_eq!(problem["kind"], "too-large");
}

#[test]
fn queue_depth_is_each_projects_own() {
    let server = Server::with(&["--workers", "0", "--max-queue", "2"]);
    for number in 0..2 {
        server.upload("a", &format!("name=m{number}"), distinct(number)).expect(202);
    }
    expect_busy(&server.upload("b", "name=m2", distinct(2)), "queue");
    assert_eq!(server.database().session().count("commits"), 1);
    // Neither a module that adds no job nor another project is held up.
    server.upload("b", "name=m0", distinct(0)).expect(202);
    server.post("/v1/projects/other/commits/a/modules?name=m", good()).expect(202);
}

#[test]
fn uploads_in_flight() {
    let server = Server::with(&["--max-uploads", "1"]);
    let [mut obstacle, mut database] = [(); 2].map(|()| server.database().session());
    obstacle.execute("begin; lock projects");
    std::thread::scope(|scope| {
        scope.spawn(|| server.upload("a", "name=fir", good()).expect(202));
        let waiting = "pg_locks where relation = 'projects'::regclass and not granted";
        eventually("it waits", || database.count(waiting) == 1);
        let second = server.post("/v1/analyze", good());
        obstacle.execute("commit");
        expect_busy(&second, "in flight");
    });
    server.post("/v1/analyze", good()).expect(200);
}

#[test]
fn slow_bodies_keep_no_upload_out() {
    let (server, file) = (Server::start(), good());
    let mut slow =
        Vec::from_iter((0..130).map(|_| SlowUpload::begin(&server, "/v1/analyze", file.len())));
    server.upload("a", "name=fir", &file).expect(202);
    slow[0].send(&file);
    assert_eq!(slow.swap_remove(0).status(), 200);
}

#[test]
fn a_body_that_trickles_is_given_up() {
    let server = Server::with(&["--body-timeout", "0.5"]);
    let mut upload = SlowUpload::begin(&server, "/v1/analyze", 200);
    let mut sender = upload.0.try_clone().unwrap();
    std::thread::spawn(move || {
        while sender.write_all(b" ").is_ok() {
            std::thread::sleep(Duration::from_millis(100));
        }
    });
    upload.send(b" ");
    assert_eq!(upload.status(), 408);
}

#[test]
fn unfinished_headers_do_not_use_up_the_descriptors_for_good() {
    let database = Database::new();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -n 256; exec "$0" serve --header-timeout 1"#]);
    command.arg(env!("CARGO_BIN_EXE_wavegauge")).env("DATABASE_URL", &database.url);
    let server = Server::spawn(&mut command);
    let stall = |_| {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.write_all(b"GET /healthz HTTP/1.1\r\nHost: loc").unwrap();
        stream
    };
    let _stalled = Vec::from_iter((0..270).map(stall));
    server.get("/healthz").expect(200);
}

#[test]
fn memory_of_uploads_in_flight() {
    let server = Server::with(&["--max-body-bytes", "100000", "--max-upload-memory", "300000"]);
    let (mut slow, another) = (Vec::new(), || server.post("/v1/analyze", good()));
    // A slow upload can itself be the one refused, so they are added until another request is.
    let refusal = (0..100).find_map(|_| {
        let mut upload = SlowUpload::begin(&server, "/v1/analyze", 100_000);
        upload.send(&[b' '; 99_000]);
        slow.push(upload);
        Some(another()).filter(|answer| answer.status == 429)
    });
    expect_busy(&refusal.expect("the memory never filled"), "memory");
    assert!(slow.len() >= 2);
    drop(slow);
    eventually("the memory is given back", || another().status == 200);
}

#[test]
fn what_a_body_unpacks_to_counts_toward_the_memory() {
    let server = Server::with(&["--max-body-bytes", "100000", "--max-upload-memory", "300000"]);
    let mut file = good();
    file.resize(99_000, b'\n');
    let packed = zstd::encode_all(&file[..], 1).unwrap();
    // An upload keeps its memory until it is stored.
    let [mut obstacle, mut database] = [(); 2].map(|()| server.database().session());
    obstacle.execute("begin; lock projects");
    let send = |path: &str| {
        server.request("POST", path).header("content-encoding", "zstd").body(packed.clone()).ask()
    };
    std::thread::scope(|scope| {
        let upload = || send(&format!("{PROJECT}/commits/a/modules?name=m")).expect(202);
        let _uploads = [(); 2].map(|()| scope.spawn(upload));
        let waiting = "pg_locks where relation = 'projects'::regclass and not granted";
        eventually("both wait", || database.count(waiting) == 2);
        let third = send("/v1/analyze");
        obstacle.execute("commit");
        expect_busy(&third, "memory");
    });
    send("/v1/analyze").expect(200);
}

#[test]
fn a_body_that_stalls_gives_up_its_place() {
    let server = Server::with(&["--body-timeout", "0.1"]);
    assert_eq!(SlowUpload::begin(&server, "/v1/analyze", 1000).status(), 408);
}

#[test]
fn requests_a_second() {
    let server = Server::with(&["--max-request-rate", "1"]);
    let mut answers = std::iter::repeat_with(|| server.get("/v1/passes")).take(100);
    expect_busy(&answers.find(|answer| answer.status != 200).unwrap(), "a second");
    for probe in ["/healthz", "/readyz"].repeat(3) {
        server.get(probe).expect(200);
    }
    eventually("the next second comes", || server.get("/v1/passes").status == 200);
}
