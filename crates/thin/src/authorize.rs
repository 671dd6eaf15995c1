use std::time::Duration;

use brine_transport::{Channel, Connection, Exit, Terminal};
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::time::timeout;

use crate::{Ending, Error, shim};

/// Adds a line to the login user's `authorized_keys`, unless its key is there.
pub async fn authorize_key(connection: &Connection, public_key: &str, patience: Duration) -> Result<(), Error> {
    let Channel { mut reader, mut writer, process } = connection.exec(&shim::authorization(), Terminal::None).await?;
    let adding = async {
        // If either fails the script has ended, and its status tells how.
        let _ = writer.write_all(format!("{}\n", public_key.trim()).as_bytes()).await;
        drop(writer);
        let _ = copy(&mut reader, &mut sink()).await;
        process.exit().await
    };
    let timed_out = |_| Error::Timeout { waiting_for: "the login shell", after: patience, said: process.stderr_tail() };
    match timeout(patience, adding).await.map_err(timed_out)? {
        Exit::Code(0) => Ok(()),
        exit => Err(Error::KeyNotDeployed(Ending { exit, said: process.stderr_tail() })),
    }
}
