use brine_transport::{Channel, Connection, Exit, Terminal};
use tokio::io::{AsyncWriteExt, copy, sink};

use crate::{Ending, Error, shim};

/// Adds a line to the login user's `authorized_keys`, unless its key is there.
pub async fn authorize_key(connection: &Connection, public_key: &str) -> Result<(), Error> {
    let Channel { mut reader, mut writer, process } = connection.exec(&shim::authorization(), Terminal::None).await?;
    // If either fails the script has ended, and its status tells how.
    let _ = writer.write_all(format!("{}\n", public_key.trim()).as_bytes()).await;
    drop(writer);
    let _ = copy(&mut reader, &mut sink()).await;
    match process.exit().await {
        Exit::Code(0) => Ok(()),
        exit => Err(Error::KeyNotDeployed(Ending { exit, said: process.stderr_tail() })),
    }
}
