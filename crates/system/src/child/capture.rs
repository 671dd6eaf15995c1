//! Feeding a command and collecting what it prints, on one thread.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::output::{OUTPUT_LIMIT, Output, Status};
use super::search::which;
use super::spawn::{Launch, null};
use super::tree::kill_tree;

/// How long after a command's end its children may still add to the output.
const LINGER: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// A piece of what a command has printed.
pub struct Printed<'a> {
    pub pid: u32,
    pub is_stderr: bool,
    /// Empty once, when no more will follow.
    pub bytes: &'a [u8],
}

pub type Listener = dyn Fn(Printed<'_>) + Send + Sync;

pub struct Pipes<'a> {
    stdin: Option<PipeWriter>,
    unsent: &'a [u8],
    streams: [Stream; 2],
}

impl<'a> Pipes<'a> {
    /// Our ends, and the child's.
    pub fn open(input: &'a [u8], merges_stderr: bool) -> io::Result<(Self, [OwnedFd; 3])> {
        let (child_stdin, stdin) = if input.is_empty() {
            (null()?, None)
        } else {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&writer, true)?;
            (reader.into(), Some(writer))
        };
        let (stdout, child_stdout) = Stream::open()?;
        let (stderr, child_stderr) =
            if merges_stderr { (Stream::default(), child_stdout.try_clone()?) } else { Stream::open()? };
        Ok((Self { stdin, unsent: input, streams: [stdout, stderr] }, [child_stdin, child_stdout, child_stderr]))
    }

    fn are_closed(&self) -> bool {
        self.stdin.is_none() && self.streams.iter().all(|stream| stream.pipe.is_none())
    }

    /// Waits until a pipe is ready, for `pause` at most, and moves what can be moved.
    fn pump(&mut self, pause: Duration) -> io::Result<()> {
        let readers = self.streams.iter().flat_map(|stream| &stream.pipe).map(|pipe| PollFd::new(pipe, PollFlags::IN));
        let mut pipes: Vec<_> =
            readers.chain(self.stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT))).collect();
        match poll(&mut pipes, Timespec::try_from(pause).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(cause) => return Err(cause.into()),
        }
        self.send();
        self.streams.iter_mut().try_for_each(Stream::receive)
    }

    fn send(&mut self) {
        let Some(pipe) = &mut self.stdin else { return };
        match pipe.write(self.unsent) {
            Ok(count) => self.unsent = &self.unsent[count..],
            Err(cause) if is_transient(&cause) => {}
            // A command is free to stop reading.
            Err(_) => self.unsent = &[],
        }
        self.stdin.take_if(|_| self.unsent.is_empty());
    }
}

#[derive(Default)]
struct Stream {
    pipe: Option<PipeReader>,
    data: Vec<u8>,
    dropped: usize,
    /// The listener, the process, and whether this is its standard error, if what comes is passed on.
    live: Option<(Arc<Listener>, u32, bool)>,
}

impl Stream {
    fn open() -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        Ok((Self { pipe: Some(reader), ..Self::default() }, writer.into()))
    }

    fn receive(&mut self) -> io::Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        let mut buffer = [0; 16 << 10];
        match pipe.read(&mut buffer) {
            Ok(0) => self.pipe = None,
            Ok(count) => {
                let kept = count.min(OUTPUT_LIMIT - self.data.len());
                self.data.extend_from_slice(&buffer[..kept]);
                self.dropped = self.dropped.saturating_add(count - kept);
                self.pass_on(&buffer[..count]);
            }
            Err(cause) if is_transient(&cause) => {}
            Err(cause) => return Err(cause),
        }
        Ok(())
    }

    fn pass_on(&self, bytes: &[u8]) {
        if let (Some((listener, pid, is_stderr)), 0) = (&self.live, self.dropped) {
            listener(Printed { pid: *pid, is_stderr: *is_stderr, bytes });
        }
    }

    fn finish(mut self) -> Vec<u8> {
        self.pass_on(&[]);
        // A daemon has the other end, and would die of SIGPIPE at its next word if nobody read it.
        if let Some(pipe) = self.pipe.filter(|pipe| ioctl_fionbio(pipe, false).is_ok())
            && let Some(cat) = which("cat")
        {
            drop(Launch::plain(cat, &[], None).detach(Some(pipe.into())));
        }
        if self.dropped > 0 {
            self.data.extend(format!("\n[{} more bytes were left out]", self.dropped).bytes());
        }
        self.data
    }
}

fn is_transient(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

pub fn capture(
    child: &Child,
    mut pipes: Pipes<'_>,
    timeout: Option<Duration>,
    listener: Option<Arc<Listener>>,
) -> io::Result<Output> {
    for (stream, is_stderr) in pipes.streams.iter_mut().zip([false, true]) {
        stream.live = listener.clone().map(|listener| (listener, child.id(), is_stderr));
    }
    let status = attend(child, &mut pipes, timeout).inspect_err(|_| _ = kill_tree(child.id()))?;
    let ended = Instant::now();
    while !pipes.are_closed() && ended.elapsed() < LINGER {
        pipes.pump(LONGEST_PAUSE)?;
    }
    let is_cut = pipes.streams.iter().any(|stream| stream.dropped > 0);
    let [stdout, stderr] = pipes.streams.map(Stream::finish);
    Ok(Output { pid: child.id(), status, stdout, stderr, is_cut })
}

/// Serves the pipes until the command ends, which their closing neither promises nor is needed for.
fn attend(child: &Child, pipes: &mut Pipes<'_>, timeout: Option<Duration>) -> io::Result<Status> {
    let started = Instant::now();
    let mut pause = SHORTEST_PAUSE;
    loop {
        let can_block = pipes.are_closed() && timeout.is_none();
        if let Some(status) = status_of(child, can_block)? {
            return Ok(status);
        }
        if timeout.is_some_and(|limit| started.elapsed() >= limit) {
            kill_tree(child.id());
            return Ok(Status::TimedOut);
        }
        if pipes.are_closed() {
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        } else {
            pipes.pump(LONGEST_PAUSE)?;
        }
    }
}

/// Leaves the child unreaped, so that its id stays its own.
fn status_of(child: &Child, blocks: bool) -> io::Result<Option<Status>> {
    let mut options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    options.set(WaitIdOptions::NOHANG, !blocks);
    let ended = retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(child)), options))?;
    Ok(ended.and_then(|end| end.exit_status().map(Status::Exited).or(end.terminating_signal().map(Status::Signalled))))
}
