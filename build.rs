//! Tells Cargo of the migrations, which are compiled in, keeps sqlx's macros off the network, and notes which revision
//! this is, for `init` to pin.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=migrations");
    // Only `tools/check-queries.sh` sets this. Any other build takes the queries' types from `.sqlx`,
    // whatever `DATABASE_URL` is.
    println!("cargo::rerun-if-env-changed=WAVEGAUGE_DESCRIBE_QUERIES");
    let offline = std::env::var_os("WAVEGAUGE_DESCRIBE_QUERIES").is_none();
    println!("cargo::rustc-env=SQLX_OFFLINE={offline}");

    let folder = format!("file://{}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rustc-env=WAVEGAUGE_SOURCE={}", revision(&folder).unwrap_or(folder));
    // In development, a new commit is not worth another build.
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"])
        .filter(|it| std::fs::exists(it).unwrap_or(false))
        && std::env::var("PROFILE").is_ok_and(|profile| profile == "release")
    {
        println!("cargo::rerun-if-changed={log}");
    }
}

/// This revision, as pip would be asked for it. None unless this folder is a checkout of its own.
fn revision(folder: &str) -> Option<String> {
    git(&["rev-parse", "--show-prefix"]).filter(String::is_empty)?;
    let commit = git(&["rev-parse", "HEAD"])?;
    let origin = git(&["config", "remote.origin.url"]).unwrap_or_default();
    let url = match origin.split_once("://") {
        // Without any name and password.
        Some(("https" | "http", rest)) => format!("https://{}", rest.rsplit('@').next()?),
        Some(_) => origin,
        None => match origin.strip_prefix("git@") {
            Some(rest) => format!("https://{}", rest.replacen(':', "/", 1)),
            None => folder.to_owned(),
        },
    };
    Some(format!("git+{url}@{commit}"))
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
