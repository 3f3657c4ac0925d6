//! The folder that holds a cluster and its socket, and commands that run on it.

use std::fs::{self, File, TryLockError};
use std::io::{Error, Result};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{Pid, Uid, User};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

const PORT: u16 = 5432;
const USER: &str = "wavegauge";

/// Mode 0700: its socket takes no password, so the folder's permissions are the access control.
#[derive(Debug)]
pub struct Cluster {
    folder: File,
    path: PathBuf,
}

impl Cluster {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let path = std::path::absolute(data_dir.join("postgres"))?;
        Ok(Self { folder: File::open(&path)?, path })
    }

    pub fn create(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join("postgres");
        fs::DirBuilder::new().mode(0o700).recursive(true).create(&path)?;
        // It may have been made beforehand, as a mounted volume is.
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700))?;
        // Postgres refuses to run as root. The folder's owner is who it runs as from then on.
        if path.metadata()?.uid() == 0 && Uid::effective().is_root() {
            let user = ["postgres", "nobody"].into_iter().find_map(|n| User::from_name(n).ok()?);
            let user =
                user.ok_or_else(|| Error::other("there is no user 'postgres' or 'nobody'"))?;
            chown(&path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Self::open(data_dir)
    }

    /// The major version that made the cluster, if it has been made.
    pub fn version(&self) -> Option<u32> {
        fs::read_to_string(self.path.join("data/PG_VERSION")).ok()?.trim().parse().ok()
    }

    /// Whether no Postgres of an earlier process is left. Ours inherits the lock that this takes, and so holds it
    /// for as long as any of its processes lives.
    pub fn try_lock(&self) -> Result<bool> {
        match self.folder.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The main process of the Postgres that last ran here, unless it has ended cleanly.
    pub fn postmaster(&self) -> Option<Pid> {
        let lines = fs::read_to_string(self.path.join("data/postmaster.pid")).ok()?;
        lines.lines().next()?.parse().ok().filter(|&id| id > 1).map(Pid::from_raw)
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    pub fn connect_options(&self) -> PgConnectOptions {
        PgConnectOptions::new_without_pgpass()
            .socket(self.short_path())
            .port(PORT)
            .ssl_mode(PgSslMode::Disable)
            .username(USER)
            .database("postgres")
    }

    /// Makes the cluster under another name first, so that an interruption leaves no half of one.
    pub fn initialize(&self, programs: &Path) -> Result<()> {
        let fresh = self.path.join("data.new");
        if fresh.exists() {
            fs::remove_dir_all(&fresh)?;
        }
        let mut initdb = self.command(programs.join("initdb"))?;
        initdb.arg("--pgdata").arg(self.short_path().join("data.new"));
        initdb.args(["--username", USER, "--auth=trust", "--encoding=UTF8", "--locale=C"]);
        let output = initdb.output()?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::other(format!("initdb failed: {}", said.trim())));
        }
        fs::rename(fresh, self.path.join("data"))?;
        self.folder.sync_all()
    }

    /// Whether the user that Postgres runs as may run these programs.
    pub fn can_run(&self, programs: &Path) -> bool {
        let run =
            self.command(programs.join("postgres")).and_then(|mut it| it.arg("--version").output());
        run.is_ok()
    }

    pub fn server(&self, programs: &Path) -> Result<Command> {
        let log = File::options().create(true).append(true).open(self.log())?;
        let mut postgres = self.command(programs.join("postgres"))?;
        postgres.arg("-D").arg(self.short_path().join("data")).arg("-k").arg(self.short_path());
        postgres.args(["-p", &PORT.to_string(), "-h", "", "-N", "300"]);
        postgres.args(["-c", "unix_socket_permissions=0700"]);
        // The log is recycled early, so that even a large deletion fits in the disk's reserve.
        postgres.args(["-c", "max_wal_size=96MB", "-c", "min_wal_size=48MB"]);
        postgres.stdout(log.try_clone()?).stderr(log);
        Ok(postgres)
    }

    /// The folder by way of our descriptor, which children inherit. That is short enough for a socket's
    /// path, and works for Postgres's user although a parent folder, such as root's home, is private.
    fn short_path(&self) -> PathBuf {
        match cfg!(target_os = "linux") {
            true => format!("/proc/self/fd/{}", self.folder.as_raw_fd()).into(),
            false => self.path.clone(),
        }
    }

    fn command(&self, program: PathBuf) -> Result<Command> {
        let mut command = Command::new(program);
        // In its own group, Postgres misses a terminal's Ctrl-C, and stays up while the service drains.
        command.stdin(Stdio::null()).current_dir("/").process_group(0).env("LC_ALL", "C");
        if Uid::effective().is_root() {
            let owner = self.folder.metadata()?;
            command.uid(owner.uid()).gid(owner.gid());
        }
        let folder = self.folder.as_raw_fd();
        #[allow(unsafe_code)]
        // SAFETY: the closure only makes system calls, and `self` keeps the descriptor open until the
        // child has started, as no command outlives it.
        unsafe {
            command.pre_exec(move || {
                let folder = BorrowedFd::borrow_raw(folder);
                fcntl(folder, FcntlArg::F_SETFD(FdFlag::empty()))?;
                // If we are killed, Postgres shuts down cleanly.
                #[cfg(target_os = "linux")]
                nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGINT)?;
                Ok(())
            });
        }
        Ok(command)
    }
}
