//! Creating a process. `std` cannot start a session or reset signals without a full fork, so the common case calls
//! `posix_spawn` itself.
#![allow(unsafe_code)]

use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_short, c_uint};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::{io, iter, process, ptr};

use rustix::process::Pid;

use super::environment::Variables;
use crate::fs::Mode;

const LAST_SIGNAL: c_int = 64;
/// How far to look for inherited descriptors on a kernel without `close_range`.
const DESCRIPTOR_SEARCH_LIMIT: c_int = 1024;

pub struct Credentials {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

/// A process with nothing left to look up.
pub struct Launch {
    pub program: PathBuf,
    pub name: OsString,
    pub args: Vec<OsString>,
    pub variables: Variables,
    pub cwd: PathBuf,
    pub credentials: Option<Credentials>,
    pub umask: Option<Mode>,
}

impl Launch {
    pub fn start(self, stdio: [OwnedFd; 3]) -> io::Result<Pid> {
        hide_inherited_descriptors();
        if self.credentials.is_none() && self.umask.is_none() { self.posix_spawn(&stdio) } else { self.fork(stdio) }
    }

    fn posix_spawn(self, stdio: &[OwnedFd; 3]) -> io::Result<Pid> {
        let (program, cwd) = (c_string(&self.program)?, c_string(&self.cwd)?);
        let args = iter::once(&self.name).chain(&self.args).map(c_string).collect::<io::Result<Vec<_>>>()?;
        let assignment = |(name, value): (&OsString, &OsString)| c_string([&**name, value].join(OsStr::new("=")));
        let variables = self.variables.iter().map(assignment).collect::<io::Result<Vec<_>>>()?;
        let (argv, envp) = (pointers(&args), pointers(&variables));
        let flags = libc::POSIX_SPAWN_SETSID as c_int | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK;

        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut signals, mut pid) = (MaybeUninit::uninit(), 0);
        let (actions, attributes, signals) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
        // SAFETY: each structure is initialised before it is used (which cannot fail on Linux) and destroyed once.
        // The strings, the null-terminated arrays and the descriptors outlive the call.
        unsafe {
            libc::posix_spawnattr_init(attributes);
            libc::posix_spawnattr_setflags(attributes, flags as c_short);
            libc::sigemptyset(signals);
            libc::posix_spawnattr_setsigmask(attributes, signals);
            libc::sigfillset(signals);
            libc::posix_spawnattr_setsigdefault(attributes, signals);
            libc::posix_spawn_file_actions_init(actions);
            let outcome = iter::zip(stdio, 0..)
                .try_for_each(|(from, to)| code(libc::posix_spawn_file_actions_adddup2(actions, from.as_raw_fd(), to)))
                .and_then(|()| code(libc::posix_spawn_file_actions_addchdir_np(actions, cwd.as_ptr())))
                .and_then(|()| {
                    code(libc::posix_spawn(
                        &mut pid,
                        program.as_ptr(),
                        actions,
                        attributes,
                        argv.as_ptr(),
                        envp.as_ptr(),
                    ))
                });
            libc::posix_spawn_file_actions_destroy(actions);
            libc::posix_spawnattr_destroy(attributes);
            outcome?;
        }
        Pid::from_raw(pid).ok_or_else(|| io::Error::other("no process was created"))
    }

    fn fork(self, [stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<Pid> {
        let mut command = process::Command::new(self.program);
        command.arg0(self.name).args(self.args).env_clear().envs(self.variables).current_dir(self.cwd);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let (credentials, umask) = (self.credentials, self.umask);
        // SAFETY: the hook only makes system calls, on memory that it owns; it neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(move || {
                rustix::process::setsid()?;
                let mut signals = MaybeUninit::uninit();
                libc::sigemptyset(signals.as_mut_ptr());
                libc::sigprocmask(libc::SIG_SETMASK, signals.as_ptr(), ptr::null_mut());
                for signal in 1..=LAST_SIGNAL {
                    libc::signal(signal, libc::SIG_DFL);
                }
                if let Some(umask) = umask {
                    libc::umask(umask.bits());
                }
                if let Some(Credentials { uid, gid, groups }) = &credentials
                    && (libc::setgroups(groups.len(), groups.as_ptr()) != 0
                        || libc::setgid(*gid) != 0
                        || libc::setuid(*uid) != 0)
                {
                    return Err(io::Error::last_os_error());
                }
                Ok(())
            });
        }
        Ok(Pid::from_child(&command.spawn()?))
    }
}

/// What Rust opens is closed on exec already, but not what this process was started with.
fn hide_inherited_descriptors() {
    // SAFETY: both calls only set a flag, and a descriptor that is not open is refused harmlessly.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3 as c_uint, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) != 0 {
            for descriptor in 3..DESCRIPTOR_SEARCH_LIMIT {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
        }
    }
}

fn code(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    CString::new(text.as_ref().as_bytes()).map_err(|_| io::Error::other("an argument or a variable holds a NUL byte"))
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect()
}
