//! Other people's Postgres, and machines that fail: poolers, privileges, full disks and freezes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid};
use serde_json::json;

use super::good;
use crate::support::{
    Database, PROJECT, Process, Server, embedded_url, eventually, has_tool, repository, run, skip,
    wavegauge,
};

fn serve(folder: &Path) -> Command {
    let mut command = wavegauge();
    command.arg("serve").arg("--data-dir").arg(folder);
    command
}

/// Mounting and changing users take root, which CI has.
fn is_root() -> bool {
    let is_root = Uid::effective().is_root();
    if !is_root {
        skip("it needs root");
    }
    is_root
}

#[test]
fn it_works_behind_pgbouncer_in_session_mode() {
    if !has_tool("/usr/sbin/pgbouncer") {
        return;
    }
    let (data, folder) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let _keeper = Server::spawn(serve(data.path()).arg("--workers=0"));
    let (socket, here) = (data.path().join("postgres"), folder.path().display());
    let settings = format!(
        "[databases]\ngauge = host={} dbname=postgres user=wavegauge\n[pgbouncer]\nunix_socket_dir = {here}\n\
         listen_port = 6432\nauth_type = any\npool_mode = session\ndefault_pool_size = 40\n",
        socket.display()
    );
    std::fs::write(folder.path().join("pgbouncer.ini"), settings).unwrap();
    let mut bouncer = Command::new("/usr/sbin/pgbouncer");
    if Uid::effective().is_root() {
        for (folder, mode) in [(&data, 0o755), (&folder, 0o777)] {
            std::fs::set_permissions(folder, PermissionsExt::from_mode(mode)).unwrap();
        }
        bouncer.args(["--user", "postgres"]);
    }
    let mut bouncer = Process::spawn(bouncer.arg(folder.path().join("pgbouncer.ini")));
    bouncer.await_log("process up");

    let url = format!("postgres:///gauge?host={here}&port=6432&user=wavegauge&sslmode=disable");
    let server = Server::spawn(wavegauge().arg("serve").env("DATABASE_URL", url));
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    assert_eq!(server.compare("base=a&head=a")["verdict"], "pass");
}

#[test]
fn the_privileges_that_the_error_names_are_enough() {
    let database = Database::blank();
    let mut owner = database.session();
    owner.execute("create role guest login; revoke create on schema public from public");
    let url = database.url.replace("user=wavegauge", "user=guest");
    let refused = run(wavegauge().args(["token", "list"]).env("DATABASE_URL", &url));
    owner.execute(refused.stderr.split_once("run: ").unwrap().1);
    let server = Server::spawn(wavegauge().arg("serve").env("DATABASE_URL", &url));
    server.upload("a", "name=fir&wait=90", good()).expect(200);
}

#[test]
fn root_runs_a_postgres_that_lies_under_its_private_home() {
    if !is_root() {
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let programs = home.path().join("postgres-programs/bin");
    std::fs::set_permissions(&home, PermissionsExt::from_mode(0o700)).unwrap();
    let installed = run(Command::new("pg_config").arg("--bindir")).ok();
    run(Command::new("cp")
        .arg("-r")
        .arg(format!("{installed}/../."))
        .arg(programs.parent().unwrap()))
    .ok();
    let mut command = serve(home.path());
    let mut server = Server::spawn(command.env("WAVEGAUGE_POSTGRES_BIN", &programs));
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    server.process.terminate();
    assert_eq!(server.process.wait(), Some(0));
}

#[test]
fn plain_http_needs_no_certificates() {
    let (server, nothing) = (Server::start(), tempfile::tempdir().unwrap());
    let mut submit = wavegauge();
    submit
        .args(["submit", "--project=demo", "--commit=a", "--url", &server.url])
        .arg(repository("examples/before"));
    submit
        .env("SSL_CERT_DIR", nothing.path())
        .env("SSL_CERT_FILE", "/dev/null")
        .env("NO_PROXY", "*");
    run(submit.current_dir(nothing.path())).ok();
}

/// A server on a small disk of its own, and the path by which others reach its data folder.
fn on_a_small_disk(folder: &Path) -> Option<(Server, String)> {
    let in_own_mounts = |script: &str| {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", script, env!("CARGO_BIN_EXE_wavegauge")]).arg(folder);
        command.env_remove("DATABASE_URL");
        command
    };
    const MOUNT: &str = r#"mount -t tmpfs -o size=420m none "$1""#;
    if !in_own_mounts(MOUNT).output().is_ok_and(|output| output.status.success()) {
        skip("it cannot mount a small disk");
        return None;
    }
    let server =
        Server::spawn(&mut in_own_mounts(&format!(r#"{MOUNT}; exec "$0" serve --data-dir "$1""#)));
    let data = format!("/proc/{}/root{}", server.process.id(), folder.display());
    Some((server, data))
}

#[test]
fn pruning_works_when_something_else_has_taken_every_byte() {
    let folder = tempfile::tempdir().unwrap();
    let Some((server, data)) = on_a_small_disk(folder.path()) else { return };
    server.upload("a", "name=fir&branch=main&wait=90", good()).expect(200);
    for number in 0..8 {
        let mut noise = vec![0; 4 << 20];
        fastrand::Rng::with_seed(number).fill(&mut noise[64..]);
        server.upload("b", &format!("name=m{number}&branch=pull/1&wait=90"), noise).expect(422);
    }
    let mut other = std::fs::File::create(format!("{data}/other")).unwrap();
    assert!(std::io::copy(&mut std::io::repeat(1), &mut other).is_err());
    assert_eq!(nix::sys::statvfs::statvfs(&*data).unwrap().blocks_available(), 0);

    let pruned = run(wavegauge().args(["admin", "prune", "--days", "0", "--data-dir", &data])).ok();
    assert_eq!(pruned, "Deleted: branches 1, commits 1, results 8, files 8.");
    assert_eq!(server.compare("base=a&head=a")["verdict"], "pass");
}

#[test]
fn a_full_disk_refuses_uploads_while_reads_work_and_deleting_gives_the_room_back() {
    let folder = tempfile::tempdir().unwrap();
    let Some((server, data)) = on_a_small_disk(folder.path()) else { return };
    server.upload("a", "name=fir&wait=90", good()).expect(200);
    let mut random = fastrand::Rng::with_seed(1);
    let mut fill = |number: usize| {
        let mut noise = vec![0; 4 << 20];
        random.fill(&mut noise);
        // Its analysis then fails at once.
        noise[..64].fill(0);
        server.post(&format!("/v1/projects/large/commits/a/modules?name=m{number}"), noise)
    };
    let refusal = (0..200).map(&mut fill).find(|answer| answer.status != 202).unwrap();
    assert!(refusal.status == 507 && refusal.text.contains("disk is full"), "{refusal:?}");
    assert_eq!(server.compare("base=a&head=a")["verdict"], "pass");
    assert_eq!(server.get("/readyz").status, 507);

    let free = || nix::sys::statvfs::statvfs(&*data).unwrap().blocks_available();
    let before = free();
    run(wavegauge().args(["admin", "delete-project", "large", "--yes", "--data-dir", &data])).ok();
    assert!(free() > before + 2000, "{before} blocks were free, and {} are", free());
    assert_eq!([fill(0).status, server.get("/readyz").status], [202, 200]);
}

#[test]
fn recording_commits_does_not_collide_with_deleting_their_project() {
    let (server, done) = (Server::start(), AtomicBool::new(false));
    server.put_commit("first", json!({})).expect(200);
    std::thread::scope(|scope| {
        let post = |thread: usize| {
            for number in (0..5000).take_while(|_| !done.load(Ordering::Relaxed)) {
                let commit = format!("c{thread}-{number}");
                let put =
                    server.put_commit(&commit, json!({"branch": "main", "parents": ["first"]}));
                let completed = server.post(&format!("{PROJECT}/commits/{commit}/complete"), "");
                assert!(
                    [put.status, completed.status].iter().all(|status| [200, 404].contains(status)),
                    "{put:?} {completed:?}"
                );
            }
        };
        (0..3).for_each(|thread| drop(scope.spawn(move || post(thread))));
        let delete = || server.database().run(&["admin", "delete-project", "demo", "--yes"]);
        let deletions = Vec::from_iter((0..12).map(|_| delete()));
        done.store(true, Ordering::Relaxed);
        assert!(
            deletions.iter().all(|run| run.status == 0 || run.stderr.contains("no project")),
            "{deletions:#?}"
        );
    });
}

#[test]
fn a_request_in_flight_gets_a_503_when_postgres_freezes() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::spawn(serve(folder.path()).arg("--workers=0"));
    server.upload("a", "name=fir", good()).expect(202);
    let mut session = crate::support::Session::open(&embedded_url(folder.path(), "postgres"));
    session.execute("begin; lock table commits");
    let postmaster =
        std::fs::read_to_string(folder.path().join("postgres/data/postmaster.pid")).unwrap();
    let postmaster = postmaster.lines().next().unwrap();
    let signal = |signal: Signal| {
        let children =
            std::fs::read_to_string(format!("/proc/{postmaster}/task/{postmaster}/children"))
                .unwrap();
        for id in [postmaster].into_iter().chain(children.split_whitespace()) {
            let _ = kill(Pid::from_raw(id.parse().unwrap()), signal);
        }
    };
    std::thread::scope(|scope| {
        let request = scope.spawn(|| server.get(&format!("{PROJECT}/commits")));
        eventually("the request waits", || session.count("pg_locks where not granted") > 0);
        signal(Signal::SIGSTOP);
        let answer = request.join();
        let alive = server.get("/healthz").status;
        signal(Signal::SIGCONT);
        let answer = answer.unwrap();
        assert!(
            answer.status == 503 && answer.text.contains("stopped answering") && alive == 200,
            "{answer:?}"
        );
    });
    session.execute("rollback");
    eventually("it serves again", || server.get(&format!("{PROJECT}/commits")).status == 200);
}
