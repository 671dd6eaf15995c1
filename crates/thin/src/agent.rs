//! The Python agent for a Salt Bundle (`shim/agent`), as it is sent.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::archive;

/// For `python -c`. It asks for [`AS_SENT`].
pub(crate) static LOADER: LazyLock<String> = LazyLock::new(|| {
    let source = BASE64_STANDARD.encode(include_str!("../../../shim/loader.py"));
    format!("import base64; exec(base64.b64decode(\"{source}\"))")
});

/// An empty line ends it.
pub(crate) static AS_SENT: LazyLock<String> =
    LazyLock::new(|| archive::as_lines(include_bytes!(concat!(env!("OUT_DIR"), "/agent.tar.gz"))) + "\n");
