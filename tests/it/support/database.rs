//! One Postgres for the whole run, which `wavegauge serve` keeps, and a fresh database for each test.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::runtime::{Builder, Runtime};

use super::{Process, Run, run, wavegauge, without_settings};

/// A static is never dropped, so a shell cleans up when our end of its standard input closes.
const KEEPER: &str = r#""$0" serve --listen 127.0.0.1:0 --workers 0 --data-dir "$1" &
trap '' INT; read -r _; kill $!; wait; rm -rf "$1""#;

static CLUSTER: LazyLock<(PathBuf, Process)> = LazyLock::new(|| {
    let folder = tempfile::Builder::new().prefix("wavegauge-tests-").tempdir().unwrap().keep();
    let mut shell = without_settings(Command::new("sh"));
    shell.args(["-c", KEEPER, env!("CARGO_BIN_EXE_wavegauge")]).arg(&folder).stdin(Stdio::piped());
    let mut keeper = Process::spawn(&mut shell);
    keeper.await_log("listening on");

    // Tests of durability start a Postgres of their own.
    let mut session = Session::open(&embedded_url(&folder, "postgres"));
    session.execute("alter system set fsync = off");
    session.execute("select pg_reload_conf()");
    session.execute("create database migrated");
    run(wavegauge().args(["token", "list"]).env("DATABASE_URL", embedded_url(&folder, "migrated")))
        .ok();
    (folder, keeper)
});

/// The URL of a database in a data folder's Postgres.
pub fn embedded_url(data_dir: &Path, database: &str) -> String {
    let socket = data_dir.join("postgres");
    format!(
        "postgres:///{database}?host={}&port=5432&user=wavegauge&sslmode=disable",
        socket.display()
    )
}

pub struct Database {
    pub url: String,
    name: String,
}

impl Database {
    /// With the current schema, and no rows.
    pub fn new() -> Self {
        Self::from_template("migrated")
    }

    /// With no schema.
    pub fn blank() -> Self {
        Self::from_template("template0")
    }

    fn from_template(template: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::administer(&format!("create database {name} template {template}"));
        Self { url: embedded_url(&CLUSTER.0, &name), name }
    }

    fn administer(sql: &str) {
        Session::open(&embedded_url(&CLUSTER.0, "postgres")).execute(sql);
    }

    /// Cuts every connection and refuses new ones, or takes them again.
    pub fn set_reachable(&self, reachable: bool) {
        let name = &self.name;
        Self::administer(&format!("alter database {name} allow_connections {reachable}"));
        if !reachable {
            Self::administer(&format!(
                "select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}'"
            ));
        }
    }

    pub fn session(&self) -> Session {
        Session::open(&self.url)
    }

    /// The binary, set to use this database.
    pub fn wavegauge(&self) -> Command {
        let mut command = wavegauge();
        command.env("DATABASE_URL", &self.url);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        run(self.wavegauge().args(arguments))
    }

    /// Makes a token with the scope `read` or `write`.
    pub fn token(&self, project: &str, scope: &str) -> String {
        self.run(&["token", "create", "--project", project, "--scope", scope]).ok()
    }

    /// Starts `wavegauge worker`.
    pub fn worker(&self, flags: &[&str]) -> Process {
        let mut worker = Process::spawn(self.wavegauge().arg("worker").args(flags));
        worker.await_log("taking jobs");
        worker
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            Self::administer(&format!("drop database {} with (force)", self.name));
        }
    }
}

/// One connection, for tests that look at or meddle with what is stored.
pub struct Session {
    connection: PgConnection,
    runtime: Runtime,
}

impl Session {
    pub fn open(url: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Self { connection: runtime.block_on(PgConnection::connect(url)).unwrap(), runtime }
    }

    /// Runs one or more statements.
    #[track_caller]
    pub fn execute(&mut self, sql: &str) {
        let statements = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut self.connection);
        self.runtime.block_on(statements).unwrap();
    }

    /// The one number that a query gives.
    #[track_caller]
    pub fn number(&mut self, query: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("select ({query})::bigint")));
        self.runtime.block_on(query.fetch_one(&mut self.connection)).unwrap()
    }

    /// The rows of a table, which may be followed by a `where`.
    #[track_caller]
    pub fn count(&mut self, table: &str) -> i64 {
        self.number(&format!("select count(*) from {table}"))
    }
}
