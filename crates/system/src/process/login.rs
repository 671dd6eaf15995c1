//! Finds out what PAM and a user's profile set up for a login, by asking `su`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use brine_error::{Error, Result};
use rustix::process::{Resource, Rlimit};

use crate::Reader;
use crate::accounts::User;
use crate::child::{Launch, Limit, Status, Variables, which};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The first NUL ends whatever the profile prints.
const REPORT: &str = r"printf '\0'; cat /proc/self/limits; printf '\0'; env -0 || cat /proc/self/environ";

/// Lists the resources under their names in `/proc/self/limits`.
const RESOURCES: [(&str, Resource); 16] = [
    ("Max cpu time", Resource::Cpu),
    ("Max file size", Resource::Fsize),
    ("Max data size", Resource::Data),
    ("Max stack size", Resource::Stack),
    ("Max core file size", Resource::Core),
    ("Max resident set", Resource::Rss),
    ("Max processes", Resource::Nproc),
    ("Max open files", Resource::Nofile),
    ("Max locked memory", Resource::Memlock),
    ("Max address space", Resource::As),
    ("Max file locks", Resource::Locks),
    ("Max pending signals", Resource::Sigpending),
    ("Max msgqueue size", Resource::Msgqueue),
    ("Max nice priority", Resource::Nice),
    ("Max realtime priority", Resource::Rtprio),
    ("Max realtime timeout", Resource::Rttime),
];

#[derive(Default)]
pub struct Login {
    pub variables: Variables,
    pub limits: Vec<Limit>,
}

impl Login {
    /// Logs in as `user` with `shell`. Only root can do that without a password, and only root can become another.
    pub fn of(reader: &Reader, user: &User, shell: &str) -> Result<Self> {
        if !rustix::process::geteuid().is_root() {
            return Ok(Self::default());
        }
        let fault =
            |cause: String| Error::new(format!("cannot read the login environment of {}: su {cause}", user.name));
        let su = which("su").ok_or_else(|| fault("is not installed".into()))?;
        let launch = Launch::plain(su, &["-s", shell, "-", &user.name, "-c", REPORT], Some(TIMEOUT));
        let output = reader.children().run(launch).map_err(|cause| fault(format!("cannot be run: {cause}")))?;
        match output.status {
            Status::TimedOut => Err(fault(format!("did not finish within {} seconds", TIMEOUT.as_secs()))),
            Status::Exited(0) => Self::parse(&output.stdout)
                .ok_or_else(|| fault("ran no command; does the user's profile exit or start another shell?".into())),
            status => Err(fault(format!("{status}: {}", output.stderr_text()))),
        }
    }

    fn parse(report: &[u8]) -> Option<Self> {
        let mut parts = report.split_inclusive(|&byte| byte == 0).filter_map(|part| part.strip_suffix(b"\0")).skip(1);
        let limits = String::from_utf8_lossy(parts.next()?).lines().filter_map(limit).collect();
        let variable = |entry: &[u8]| {
            let mut sides = entry.splitn(2, |&byte| byte == b'=').map(|side| OsStr::from_bytes(side).to_owned());
            sides.next().zip(sides.next())
        };
        let variables: Variables = parts.filter_map(variable).collect();
        (!variables.is_empty()).then_some(Self { variables, limits })
    }
}

fn limit(line: &str) -> Option<Limit> {
    let (rest, resource) = RESOURCES.iter().find_map(|&(name, resource)| Some((line.strip_prefix(name)?, resource)))?;
    // The word "unlimited" stands for no number.
    let mut values = rest.split_whitespace().map(|value| value.parse().ok());
    Some((resource, Rlimit { current: values.next()?, maximum: values.next()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_read_from_between_the_noise_of_the_profile() {
        let login = Login::parse(b"Hello\n\0Limit Soft\nMax open files  777  unlimited  files\n\0A=b=c\0Bye").unwrap();
        assert_eq!(login.limits, [(Resource::Nofile, Rlimit { current: Some(777), maximum: None })]);
        assert_eq!(login.variables, [("A".into(), "b=c".into())].into());
        assert!(Login::parse(b"Hello\n").is_none() && Login::parse(b"\0\0").is_none());
    }
}
