//! The thin archive that `build.rs` packed.

use std::env::consts::ARCH;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

/// The archive's SHA-256, in hex.
pub const SHA256: &str = env!("THIN_SHA256");
pub(crate) const RUNNER_SIZE: &str = env!("RUNNER_SIZE");

static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/thin.tar.gz"));
static AS_TEXT: LazyLock<String> = LazyLock::new(|| as_lines(PACKED));

pub(crate) fn as_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect()
}

/// The name of this runner's folder on a host.
pub fn version() -> &'static str {
    &SHA256[..32]
}

pub(crate) fn as_sent(tty: bool) -> &'static [u8] {
    if tty { AS_TEXT.as_bytes() } else { PACKED }
}

/// Whether the runner could work on a host whose `uname -sm` is `system`.
pub(crate) fn suits(system: &str) -> bool {
    // Rust and `uname` agree on the names of these; for other machines, trying will tell.
    let comparable = ["x86_64", "aarch64", "riscv64", "s390x"].contains(&ARCH);
    system.strip_prefix("Linux ").is_some_and(|machine| machine == ARCH || !comparable)
}
