//! Running a program that prints a roster.

use std::io::{self, Read};
use std::path::{self, Path};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, Place, text};

const MAX_OUTPUT: u64 = 256 << 20;

/// What the program printed, and a name for that. Its standard error is ours.
pub(super) fn output(program: &Path, arguments: &[&str], timeout: Duration) -> Result<(String, Place), Error> {
    let place = Place::file(program);
    // Absolute, so that a bare file name is not looked for on the PATH.
    let mut child = path::absolute(program)
        .and_then(|program| Command::new(program).args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).spawn())
        .map_err(|error| place.error(format!("cannot run the roster program: {error}")))?;
    let bytes = finish(&mut child, timeout).map_err(|error| {
        // Either fails only if the program has already ended.
        let _ = (child.kill(), child.wait());
        place.error(format!("the roster program failed: {error}"))
    })?;
    let source = Place::named(&format!("the output of {place}"));
    Ok((text::decode(bytes, &source)?, source))
}

fn finish(child: &mut Child, timeout: Duration) -> io::Result<Vec<u8>> {
    let started = Instant::now();
    let late = || io::Error::other(format!("it did not end within {timeout:?} (roster_timeout)"));
    let mut stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.take(MAX_OUTPUT);
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
    })?;
    let bytes = receiver.recv_timeout(timeout).map_err(|_| late())??;
    if bytes.len() as u64 == MAX_OUTPUT {
        return Err(io::Error::other(format!("it printed {} MiB or more", MAX_OUTPUT >> 20)));
    }
    // A program nearly always ends as its output does, so this rarely goes round.
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(bytes),
            Some(status) => return Err(io::Error::other(status.to_string())),
            None if started.elapsed() > timeout => return Err(late()),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
}
