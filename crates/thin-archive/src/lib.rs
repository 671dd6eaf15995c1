//! The thin of this build: a `.tar.gz` that holds the runner. `build.rs` makes it.

pub static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin.tar.gz"));

/// The SHA-256 of [`PACKED`], in hex.
pub const SHA256: &str = env!("THIN_SHA256");

/// The runner's size in bytes, by which the shim tells a whole one from one that was cut short.
pub const RUNNER_SIZE: u64 = match u64::from_str_radix(env!("RUNNER_SIZE"), 10) {
    Ok(size) => size,
    Err(_) => panic!("build.rs sets a number"),
};
