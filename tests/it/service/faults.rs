//! A 202 means stored: what happens when a server, a worker or Postgres dies.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use nix::sys::signal::{SIGKILL, SIGSTOP, kill};
use nix::unistd::Pid;

use super::{SlowUpload, batch, distinct, good};
use crate::support::{Database, PROJECT, Server, Session};
use crate::support::{column, embedded_url, eventually, run, wavegauge};

/// A dead worker's jobs are taken up after a second.
const QUICK_RECOVERY: [&str; 2] = ["--worker-timeout", "1"];

fn embedded(data_dir: &Path) -> Server {
    Server::spawn(wavegauge().arg("serve").arg("--data-dir").arg(data_dir).args(QUICK_RECOVERY))
}

fn upload(server: &Server, numbers: std::ops::Range<usize>) {
    for number in numbers {
        server.upload("a", &format!("name=m{number}"), distinct(number)).expect(202);
    }
}

/// Until the session commits, a worker that starts a job is stuck reading its files.
fn stall_workers(database: &Database) -> Session {
    let mut session = database.session();
    session.execute("begin; lock blobs");
    session
}

#[track_caller]
fn check_each_is_stored_once(server: &Server, mut database: Session, count: i64) {
    let comparison = server.compare("base=a&head=a");
    assert_eq!(comparison["verdict"], "pass", "{}", comparison["reasons"]);
    assert_eq!(comparison["summary"]["unchanged"], count);
    assert_eq!(["slots", "results", "kernels"].map(|table| database.count(table)), [count; 3]);
}

#[test]
fn nothing_accepted_is_lost_when_the_server_or_its_postgres_is_killed() {
    // Under root, Postgres's own user cannot enter this folder by its path.
    let folder = tempfile::tempdir().unwrap();
    let mut server = embedded(folder.path());
    upload(&server, 0..8);
    server.process.kill();

    let mut server = embedded(folder.path());
    upload(&server, 8..16);
    let lock = std::fs::read_to_string(folder.path().join("postgres/data/postmaster.pid")).unwrap();
    kill(Pid::from_raw(lock.lines().next().unwrap().parse().unwrap()), SIGKILL).unwrap();
    server.process.await_log("starting Postgres again");
    eventually("the service is ready", || server.get("/readyz").status == 200);
    // A backend of the killed Postgres may outlive it for a moment, and a request that meets it is told to retry.
    for number in 16..20 {
        let post = || server.upload("a", &format!("name=m{number}"), distinct(number));
        eventually("the upload is accepted", || post().status == 202);
    }
    check_each_is_stored_once(&server, Session::open(&embedded_url(folder.path(), "postgres")), 20);

    server.process.terminate();
    assert_eq!(server.process.wait(), Some(0));
    assert!(!folder.path().join("postgres/data/postmaster.pid").exists());
}

#[test]
fn a_data_folder_has_one_server_but_other_commands_share_it() {
    let parent = tempfile::tempdir().unwrap();
    // Longer than a socket's path may be.
    let folder = parent.path().join("a folder, with 'odd' characters ".repeat(4).trim());
    let command =
        |arguments: &[&str]| run(wavegauge().args(arguments).arg("--data-dir").arg(&folder));
    let lonely = command(&["worker"]);
    assert!(lonely.status == 2 && lonely.stderr.contains("no server runs there"), "{lonely:?}");
    command(&["token", "create", "--project", "before", "--scope", "read"]).ok();

    let mut server = embedded(&folder);
    let second = command(&["serve", "--listen", "127.0.0.1:0"]);
    assert!(second.status == 2 && second.stderr.contains("another wavegauge"), "{second:?}");
    assert!(command(&["token", "list"]).ok().contains("before"));
    server.get("/readyz").expect(200);
    server.process.terminate();
    server.process.wait();
}

#[test]
fn three_workers_share_the_queue_and_take_up_a_killed_ones_job() {
    let server = Server::with(&["--workers", "0"]);
    upload(&server, 0..9);
    let (mut stall, mut database) = (stall_workers(server.database()), server.database().session());
    let flags = [&QUICK_RECOVERY[..], &["--workers", "1"]].concat();
    let mut workers = [(); 3].map(|()| server.database().worker(&flags));
    eventually("each worker has a job", || database.count("results where state = 'running'") == 3);
    workers[0].kill();
    stall.execute("commit");

    check_each_is_stored_once(&server, database, 9);
    workers[1..].iter_mut().for_each(|worker| drop(worker.await_log("job done")));
    assert!(server.database().session().count("results where attempts > 1") >= 1);
}

#[test]
fn small_modules_share_a_job_and_each_is_taken_up_if_its_worker_dies() {
    let server = Server::with(&["--workers", "0"]);
    let modules = Vec::from_iter(["a", "b", "c"].into_iter().zip((0..).map(distinct)));
    server.post(&format!("{PROJECT}/commits/a/batch"), batch(&modules)).expect(200);
    let mut database = server.database().session();
    assert_eq!(database.count("graphile_worker.jobs"), 1);
    let mut stall = stall_workers(server.database());
    let mut worker = server.database().worker(&QUICK_RECOVERY);
    eventually("all start", || database.count("results where state = 'running'") == 3);
    worker.kill();
    stall.execute("commit");

    let _worker = server.database().worker(&QUICK_RECOVERY);
    check_each_is_stored_once(&server, database, 3);
    assert_eq!(server.database().session().count("results where attempts = 2"), 3);
}

#[test]
fn a_job_that_keeps_killing_its_worker_is_failed_after_three_tries() {
    let server = Server::with(&["--workers", "0"]);
    upload(&server, 0..1);
    let mut stall = stall_workers(server.database());
    for attempt in 1..=3 {
        let mut worker = server.database().worker(&QUICK_RECOVERY);
        eventually("the job starts", || {
            server.get("/v1/jobs/1").expect(200)["attempts"] == attempt
        });
        worker.kill();
    }
    stall.execute("commit");

    let _worker = server.database().worker(&QUICK_RECOVERY);
    let job = server.get("/v1/jobs/1?wait=90").expect(200);
    assert!(job["error"]["detail"].as_str().unwrap().contains("3 times"), "{job}");
}

#[test]
fn jobs_that_a_worker_died_under_run_alone_so_that_only_the_culprit_is_blamed() {
    let server = Server::with(&["--workers", "0"]);
    upload(&server, 0..2);
    let (mut stall, mut database) = (stall_workers(server.database()), server.database().session());
    let flags = [&QUICK_RECOVERY[..], &["--workers", "2"]].concat();
    let mut worker = server.database().worker(&flags);
    eventually("both jobs start", || database.count("results where attempts = 1") == 2);
    worker.kill();

    let _worker = server.database().worker(&flags);
    let retaken = "graphile_worker.jobs where locked_by is not null and last_error is not null";
    eventually("both are taken up", || database.count(retaken) == 2);
    eventually("one starts", || database.count("results where attempts = 2") > 0);
    stall.execute("commit");
    assert_eq!(server.compare("base=a&head=a")["verdict"], "pass");
    assert_eq!(database.count("results a, results b where a.finished_at <= b.started_at"), 1);
}

#[test]
fn a_job_that_runs_too_long_is_stopped_and_is_tried_again_when_posted_again() {
    let hasty = Server::with(&["--job-timeout", "0.000001"]);
    let problem = hasty.upload("a", "name=fir&wait=90", good()).expect_problem(422, "time limit");
    assert_eq!(problem["kind"], "timeout");
    let database = Arc::clone(hasty.database());
    drop(hasty);
    Server::on(&database, &[]).upload("a", "name=fir&wait=90", good()).expect(200);
}

#[test]
fn without_its_database_the_service_answers_503_and_recovers() {
    let server = Server::with(&QUICK_RECOVERY);
    upload(&server, 0..4);
    server.database().set_reachable(false);
    for answer in [server.get("/readyz"), server.get(PROJECT), server.upload("a", "name=m", good())]
    {
        answer.expect_problem(503, "database");
        assert_ne!(answer.header("retry-after"), "");
    }
    server.get("/healthz").expect(200);
    assert!(server.get("/metrics").text.contains("wavegauge_database_up 0"));

    server.database().set_reachable(true);
    upload(&server, 4..8);
    check_each_is_stored_once(&server, server.database().session(), 8);
}

#[test]
fn sigterm_finishes_the_requests_and_jobs_under_way() {
    let mut server = Server::with(&["--workers", "1"]);
    let (mut stall, mut database) = (server.database().session(), server.database().session());
    stall.execute("begin; lock page_kernels");
    upload(&server, 0..2);
    eventually("a job runs", || database.count("results where state = 'running'") == 1);
    let file = distinct(2);
    let path = format!("{PROJECT}/commits/a/modules?name=late&wait=300");
    let mut slow = SlowUpload::begin(&server, &path, file.len());

    server.process.terminate();
    server.process.await_log("draining");
    slow.send(&file);
    assert_eq!(slow.status(), 202);
    stall.execute("commit");
    assert_eq!(server.process.wait(), Some(0));
    assert_eq!(
        ["done", "queued"].map(|state| database.count(&format!("results where state = '{state}'"))),
        [1, 2]
    );
}

#[test]
fn a_second_signal_ends_the_drain_and_loses_nothing() {
    let mut server = Server::with(&QUICK_RECOVERY);
    let (mut stall, mut database) = (server.database().session(), server.database().session());
    stall.execute("begin; lock page_kernels");
    upload(&server, 0..1);
    eventually("the job runs", || database.count("results where state = 'running'") == 1);
    server.process.terminate();
    server.process.await_log("draining");
    server.process.terminate();
    assert_eq!(server.process.wait(), Some(130));
    stall.execute("commit");
    check_each_is_stored_once(&Server::on(server.database(), &QUICK_RECOVERY), database, 1);
}

#[test]
fn servers_can_start_and_migrate_at_once() {
    let database = Arc::new(Database::blank());
    let servers = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| Server::on(&database, &[])))
            .map(|start| start.join().unwrap())
    });
    servers[0].upload("a", "name=fir&wait=90", good()).expect(200);
    assert_eq!(column(&servers[2].get("/v1/projects").expect(200)["projects"], "name"), "demo");
}

#[test]
fn a_database_that_cannot_be_used_is_named_as_the_cause() {
    let database = Database::new();
    database
        .session()
        .execute("insert into _sqlx_migrations values (9999, 'later', now(), true, '', 0)");
    let newer = database.run(&["serve"]);
    assert!(newer.status == 2 && newer.stderr.contains("newer wavegauge"), "{newer:?}");
    database.set_reachable(false);
    assert_eq!(database.run(&["worker"]).status, 4);
    let mistyped = run(wavegauge().arg("worker").env("DATABASE_URL", "me:secret@db"));
    assert!(mistyped.status == 2 && !mistyped.stderr.contains("secret"), "{mistyped:?}");
}

#[test]
fn a_postgres_that_outlives_its_server_and_does_not_stop_is_ended() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = embedded(folder.path());
    upload(&server, 0..3);
    // A shutdown waits for every backend, so one that is stopped makes it hang, as one in recovery can.
    let mut session = Session::open(&embedded_url(folder.path(), "postgres"));
    let backend = Pid::from_raw(session.number("pg_backend_pid()") as i32);
    kill(backend, SIGSTOP).unwrap();
    server.process.kill();

    let mut server = embedded(folder.path());
    server.process.await_log("left behind");
    check_each_is_stored_once(&server, Session::open(&embedded_url(folder.path(), "postgres")), 3);
}

#[test]
fn a_postgres_folder_that_was_made_beforehand_is_closed_to_others() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = folder.path().join("postgres");
    std::fs::create_dir(&postgres).unwrap();
    std::fs::set_permissions(&postgres, PermissionsExt::from_mode(0o755)).unwrap();
    let _server = embedded(folder.path());
    for path in [postgres.join(".s.PGSQL.5432"), postgres] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[test]
fn a_data_folder_that_is_named_beats_the_database_of_the_environment() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    upload(&server, 0..1);
    let scratch = folder.path().to_str().unwrap();
    let database = server.database();
    for arguments in [
        ["admin", "delete-project", "demo", "--yes", "--data-dir", scratch],
        ["admin", "--data-dir", scratch, "delete-project", "demo", "--yes"],
    ] {
        assert!(database.run(&arguments).stderr.contains("there is no project"));
    }
    let both =
        database.run(&["token", "list", "--data-dir", scratch, "--database-url", &database.url]);
    assert!(both.status == 2 && both.stderr.contains("two databases"), "{both:?}");
    server.get(PROJECT).expect(200);
}
