//! Ends a command together with every process that it started.
//!
//! A process group is not enough: `timeout` makes a new group, and `su -c` and `setsid` make a new session. A process
//! belongs to the tree if its parent does, if a member leads its session, or if it has inherited the command's mark.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::spawn::Variables;

/// This variable has a value of its own in each command, by which processes that have lost their parent are found.
const MARK: &str = "BRINE_COMMAND";
/// `sudo` gets this long to pass a signal on to a command that this user cannot signal.
const RELAY_TIME: Duration = Duration::from_secs(2);
/// A process that is stuck in the kernel is waited for this long.
const EXIT_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);

pub(super) fn mark(variables: &mut Variables) {
    variables.insert(MARK.into(), format!("{:016x}", RandomState::new().hash_one(std::process::id())).into());
}

/// Kills the command `leader` and its tree, and returns whether they have all gone. Any process may call it, once it
/// has made sure that the id still means that command.
pub fn kill_tree(leader: u32) -> bool {
    let Some(leader) = i32::try_from(leader).ok().filter(|&id| id > 1).and_then(Pid::from_raw) else { return false };
    // A mark that this process has too was inherited from a command further out.
    let mark = mark_of(leader).filter(|mark| Some(mark) != mark_of(rustix::process::getpid()).as_ref());
    let mut tree = Tree { leader, mark, members: HashSet::new(), is_within_reach: true };
    tree.freeze();
    if !tree.is_within_reach {
        tree.signal(Signal::TERM);
        tree.signal(Signal::CONT);
        tree.wait(RELAY_TIME);
        tree.freeze();
    }
    tree.signal(Signal::KILL);
    // Without /proc, the group is all that can be found.
    let _ = kill_process_group(leader, Signal::KILL);
    tree.wait(if tree.is_within_reach { EXIT_TIME } else { RELAY_TIME })
}

struct Tree {
    leader: Pid,
    mark: Option<Vec<u8>>,
    members: HashSet<Pid>,
    is_within_reach: bool,
}

impl Tree {
    /// Stops each member as it is found, until no more turn up, so that none can start another unseen.
    fn freeze(&mut self) {
        let (own, started) = (rustix::process::getpid(), Instant::now());
        while started.elapsed() < EXIT_TIME {
            let count = self.members.len();
            for process in Process::all().filter(|process| process.id != own) {
                if !self.members.contains(&process.id) && self.holds(&process) {
                    self.members.insert(process.id);
                    self.is_within_reach &= kill_process(process.id, Signal::STOP) != Err(Errno::PERM);
                }
            }
            if self.members.len() == count {
                break;
            }
        }
    }

    fn holds(&self, process: &Process) -> bool {
        let mut relatives = [Some(process.id), process.parent, process.session].into_iter().flatten();
        relatives.any(|id| id == self.leader || self.members.contains(&id))
            || (self.mark.is_some() && mark_of(process.id) == self.mark)
    }

    fn signal(&self, signal: Signal) {
        for &member in &self.members {
            // It fails only if the process has gone or is another user's, and `wait` tells which.
            let _ = kill_process(member, signal);
        }
    }

    fn wait(&mut self, limit: Duration) -> bool {
        let started = Instant::now();
        loop {
            self.members.retain(|&member| Process::with_id(member).is_some_and(|process| !process.has_ended));
            if self.members.is_empty() || started.elapsed() >= limit {
                return self.members.is_empty();
            }
            std::thread::sleep(POLL);
        }
    }
}

struct Process {
    id: Pid,
    parent: Option<Pid>,
    session: Option<Pid>,
    has_ended: bool,
}

impl Process {
    fn all() -> impl Iterator<Item = Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::with_id(parse_id(entry.file_name().to_str()?)?))
    }

    fn with_id(id: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{}/stat", id.as_raw_nonzero())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The program's name comes first, in brackets, and may hold anything.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (state, parent, session) = (fields.next()?, fields.next()?, fields.nth(1)?);
        Some(Self { id, parent: parse_id(parent), session: parse_id(session), has_ended: matches!(state, "Z" | "X") })
    }
}

fn parse_id(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?)
}

fn mark_of(process: Pid) -> Option<Vec<u8>> {
    let variables = std::fs::read(format!("/proc/{}/environ", process.as_raw_nonzero())).ok()?;
    let mut entries = variables.split(|&byte| byte == 0);
    entries.find_map(|entry| Some(entry.strip_prefix(MARK.as_bytes())?.strip_prefix(b"=")?.to_vec()))
}
