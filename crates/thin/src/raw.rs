//! Commands that go straight to the login shell.

use brine_transport::{Channel, Connection, Exit, OUTPUT_LIMIT, Output, Terminal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Error, Launch};

const SUDO_PROMPT: &[u8] = b"[sudo] password for ";

/// Runs `command` as the login user whatever `launch.sudo` says, as Salt does.
///
/// Under a terminal the command may call sudo itself, whose prompt is answered once.
pub async fn raw_shell(connection: &Connection, launch: &Launch, command: &str) -> Result<Output, Error> {
    raw_shell_telling(connection, launch, command, |_, _| ()).await
}

/// As [`raw_shell`]. `tell` gets each piece of the output as it comes, and whether it is of stderr.
pub async fn raw_shell_telling(
    connection: &Connection,
    launch: &Launch,
    command: &str,
    mut tell: impl FnMut(&[u8], bool),
) -> Result<Output, Error> {
    if !launch.tty {
        return Ok(connection.run_telling(command, Terminal::None, tell).await?);
    }
    let Channel { mut reader, mut writer, process } = connection.exec(command, Terminal::Raw).await?;
    let mut stdout = Vec::new();
    let mut answered = false;
    while let Ok(count @ 1..) = reader.read_buf(&mut stdout).await {
        tell(&stdout[stdout.len() - count..], false);
        if stdout.len() > OUTPUT_LIMIT {
            return Err(brine_transport::Error::TooMuchOutput { limit: OUTPUT_LIMIT }.into());
        }
        if let Some(start) = pending_prompt(&stdout) {
            let password = launch.password.as_ref().ok_or(Error::SudoNeedsPassword)?;
            if std::mem::replace(&mut answered, true) {
                return Err(Error::SudoWrongPassword);
            }
            stdout.truncate(start);
            // If this fails the command has ended, and its status tells how.
            let _ = writer.write_all(format!("{}\n", password.expose()).as_bytes()).await;
        }
    }
    match process.exit().await {
        Exit::Lost => Err(brine_transport::Error::Lost.into()),
        exit => Ok(Output { stdout, stderr: process.stderr_tail().into_bytes(), exit }),
    }
}

/// Where sudo's prompt starts, if `output` ends with it.
fn pending_prompt(output: &[u8]) -> Option<usize> {
    let line = output.rsplitn(2, |&byte| byte == b'\n').next().filter(|_| output.ends_with(b": "))?;
    line.starts_with(SUDO_PROMPT).then(|| output.len() - line.len())
}
