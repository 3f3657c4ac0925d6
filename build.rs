//! Tells Cargo of the migrations, which are compiled in, and keeps sqlx's macros off the network.

fn main() {
    println!("cargo::rerun-if-changed=migrations");
    // Only `tools/check-queries.sh` sets this. Any other build takes the queries' types from `.sqlx`,
    // whatever `DATABASE_URL` is.
    println!("cargo::rerun-if-env-changed=WAVEGAUGE_DESCRIBE_QUERIES");
    let offline = std::env::var_os("WAVEGAUGE_DESCRIBE_QUERIES").is_none();
    println!("cargo::rustc-env=SQLX_OFFLINE={offline}");
}
