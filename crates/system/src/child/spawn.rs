//! Creates a process.

use std::collections::BTreeMap;
use std::ffi::{OsString, c_int, c_uint};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use brine_value::Mode;
use rustix::process::{Gid, Resource, Rlimit, Uid, setrlimit, setsid, umask};
use rustix::thread::{set_thread_gid, set_thread_groups, set_thread_uid};

pub type Variables = BTreeMap<OsString, OsString>;
pub type Limit = (Resource, Rlimit);

const LAST_SIGNAL: c_int = 64;
/// A kernel without `close_range` is searched this far for inherited descriptors.
const DESCRIPTOR_SEARCH_LIMIT: c_int = 1024;

pub struct Credentials {
    pub uid: Uid,
    pub gid: Gid,
    pub groups: Vec<Gid>,
}

/// A process with nothing left to look up.
#[derive(Default)]
pub struct Launch {
    pub program: PathBuf,
    pub name: OsString,
    pub args: Vec<OsString>,
    pub variables: Variables,
    pub cwd: PathBuf,
    pub credentials: Option<Credentials>,
    pub limits: Vec<Limit>,
    pub umask: Option<Mode>,
    pub stdin: Vec<u8>,
    pub timeout: Option<Duration>,
    pub merges_stderr: bool,
    pub is_live: bool,
}

impl Launch {
    /// Describes a helper that runs as this process does, in the root folder.
    pub fn plain(program: PathBuf, args: &[&str], timeout: Option<Duration>) -> Self {
        Self {
            name: program.clone().into(),
            program,
            args: args.iter().map(OsString::from).collect(),
            variables: std::env::vars_os().collect(),
            cwd: "/".into(),
            timeout,
            ..Self::default()
        }
    }

    pub(super) fn start(self, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Child> {
        let mut command = Command::new(self.program);
        command.arg0(self.name).args(self.args).env_clear().envs(self.variables).current_dir(self.cwd);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let (credentials, limits, mask) = (self.credentials, self.limits, self.umask);
        // `std` has no stable way to set a session, a umask, limits or groups, so the child sets them itself.
        #[allow(unsafe_code)]
        // SAFETY: the hook only makes system calls, on memory that it owns. It neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                setsid()?;
                for signal in 1..=LAST_SIGNAL {
                    libc::signal(signal, libc::SIG_DFL);
                }
                // What Rust opens is closed on exec already, but not what this process was started with.
                if libc::syscall(libc::SYS_close_range, 3 as c_uint, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
                    for descriptor in 3..DESCRIPTOR_SEARCH_LIMIT {
                        libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
                    }
                }
                if let Some(mask) = mask {
                    umask(rustix::fs::Mode::from_raw_mode(mask.bits()));
                }
                limits.iter().try_for_each(|&(resource, limit)| setrlimit(resource, limit))?;
                // The child has one thread, so these apply to all of it.
                if let Some(Credentials { uid, gid, groups }) = &credentials {
                    set_thread_groups(groups)?;
                    set_thread_gid(*gid)?;
                    set_thread_uid(*uid)?;
                }
                Ok(())
            });
        }
        command.spawn()
    }

    /// Starts it without output, and returns its process id. It outlives this process.
    pub fn detach(self, stdin: Option<OwnedFd>) -> io::Result<u32> {
        let mut child = self.start([stdin.map_or_else(null, Ok)?, null()?, null()?])?;
        let pid = child.id();
        // Without the thread, the worst outcome is a zombie until this process ends.
        drop(std::thread::Builder::new().spawn(move || child.wait()));
        Ok(pid)
    }
}

pub(super) fn null() -> io::Result<OwnedFd> {
    match File::options().read(true).write(true).open("/dev/null") {
        Ok(null) => Ok(null.into()),
        // A bare root has no /dev. A pipe without a writer reads the same.
        Err(_) => Ok(io::pipe()?.0.into()),
    }
}
