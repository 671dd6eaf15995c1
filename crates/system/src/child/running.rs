//! Keeps track of the commands that a job is waiting for.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, WaitOptions, waitpid};

use super::capture::{Listener, Pipes, Printed, capture};
use super::output::Output;
use super::spawn::Launch;
use super::tree;

/// A step in the life of a command that is waited for. Each `Starting` is followed by `NotStarted`, or by `Started`
/// and then `Ended`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChildEvent {
    Starting,
    NotStarted,
    Started(u32),
    Ended(u32),
}

type Watcher = dyn Fn(ChildEvent) + Send + Sync;

#[derive(Default)]
pub struct Children {
    /// None of these is reaped while it is listed, so its id cannot come to mean another process.
    running: Mutex<Vec<u32>>,
    listener: Mutex<Option<Arc<Listener>>>,
    watcher: Mutex<Option<Arc<Watcher>>>,
}

impl Children {
    pub fn listen(&self, listener: impl Fn(Printed<'_>) + Send + Sync + 'static) {
        *self.listener.lock() = Some(Arc::new(listener));
    }

    pub fn watch(&self, watcher: impl Fn(ChildEvent) + Send + Sync + 'static) {
        *self.watcher.lock() = Some(Arc::new(watcher));
    }

    /// Holds the list throughout, so that no command is seen to end before its whole tree has gone.
    pub fn kill_all(&self) {
        for &pid in self.running.lock().iter() {
            tree::kill_tree(pid);
        }
    }

    /// Runs a command to its end.
    pub fn run(&self, mut launch: Launch) -> io::Result<Output> {
        let (input, timeout) = (std::mem::take(&mut launch.stdin), launch.timeout);
        let listener = self.listener.lock().clone().filter(|_| launch.is_live);
        let (pipes, stdio) = Pipes::open(&input, launch.merges_stderr)?;
        tree::mark(&mut launch.variables);

        self.tell(ChildEvent::Starting);
        let started = {
            let mut running = self.running.lock();
            launch.start(stdio).inspect(|child| running.push(child.id()))
        };
        let child = started.inspect_err(|_| self.tell(ChildEvent::NotStarted))?;
        self.tell(ChildEvent::Started(child.id()));

        let listed = Listed(self, child.id());
        let output = capture(&child, pipes, timeout, listener);
        drop(listed);
        // A killed process that is stuck in the kernel must not hold up the job.
        let _ = waitpid(Some(Pid::from_child(&child)), WaitOptions::NOHANG);
        output
    }

    pub fn adopt<T>(&self, pid: u32, work: impl FnOnce() -> T) -> T {
        self.tell(ChildEvent::Starting);
        self.running.lock().push(pid);
        self.tell(ChildEvent::Started(pid));
        let _listed = Listed(self, pid);
        work()
    }

    pub fn is_listening(&self) -> bool {
        self.listener.lock().is_some()
    }

    pub fn pass_on(&self, printed: Printed<'_>) {
        let listener = self.listener.lock().clone();
        if let Some(listener) = listener {
            listener(printed);
        }
    }

    fn tell(&self, event: ChildEvent) {
        let watcher = self.watcher.lock().clone();
        if let Some(watcher) = watcher {
            watcher(event);
        }
    }
}

/// Takes a command off the list when it is dropped.
struct Listed<'a>(&'a Children, u32);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        let Self(children, pid) = *self;
        let mut running = children.running.lock();
        if let Some(position) = running.iter().position(|&listed| listed == pid) {
            running.remove(position);
        }
        drop(running);
        children.tell(ChildEvent::Ended(pid));
    }
}
