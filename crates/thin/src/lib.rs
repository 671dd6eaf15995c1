//! Starts the runner on a host, deploying it first if need be.
//!
//! [`start`] hands the shim (`shim/start.sh`) to the login shell and follows what it says until the runner greets.
//! The runner is called as `brine-runner MARKER OPENING ENCODING FOLDER`, and greets with the line `MARKER ready`.

mod archive;
mod authorize;
mod error;
mod handshake;
mod launch;
mod raw;
mod shim;
mod terminal;

use brine_transport::{ChannelReader, ChannelWriter, Connection, Process};

pub use archive::SHA256;
pub use authorize::authorize_key;
pub use error::{Ending, Error};
use handshake::Handshake;
pub use launch::{Launch, Sudo};
pub use raw::raw_shell;

/// A runner that has greeted.
#[derive(Debug)]
pub struct Link {
    pub reader: ChannelReader,
    /// Shutting it down or dropping it ends the runner's input, under a terminal too.
    pub writer: ChannelWriter,
    /// The exit status and the last of stderr. A wipe is done only when the exit is known.
    pub process: Process,
    /// Whether the thin had to be sent.
    pub deployed: bool,
    /// Folders that were passed over, where the user would want to know.
    pub warnings: Vec<String>,
}

/// `opening` reaches the runner in base64 on its command line, so it must be short and hold no secret.
pub async fn start(connection: &Connection, launch: &Launch, opening: &[u8]) -> Result<Link, Error> {
    match Handshake::perform(connection, launch, opening).await {
        Err(error @ Error::NoGreeting { .. }) => {
            tracing::info!("{error}; deploying it again");
            Handshake::perform(connection, &Launch { regen: true, ..launch.clone() }, opening).await
        }
        outcome => outcome,
    }
}
