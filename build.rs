//! Indexes the instruction tables, tells Cargo of the files that are compiled in, and keeps sqlx's macros off the network.

#[path = "src/target/isa/build_index.rs"]
mod build_index;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=migrations");
    // Only `tools/check-queries.sh` sets this. Any other build takes the queries' types from `.sqlx`,
    // whatever `DATABASE_URL` is.
    println!("cargo::rerun-if-env-changed=WAVEGAUGE_DESCRIBE_QUERIES");
    let offline = std::env::var_os("WAVEGAUGE_DESCRIBE_QUERIES").is_none();
    println!("cargo::rustc-env=SQLX_OFFLINE={offline}");
    // Each shared library adds a twentieth to the time of a short run, and this one only unwinds.
    let target = std::env::var("TARGET").expect("Cargo sets it");
    if target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    let out = std::env::var_os("OUT_DIR").expect("Cargo sets it");
    build_index::write("src/target/isa".as_ref(), out.as_ref())
}
