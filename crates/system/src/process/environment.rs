//! The variables that a command starts with, and the search for its program.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use brine_error::{Result, fail};

use super::Command;
use crate::accounts::User;

pub(super) type Variables = BTreeMap<OsString, OsString>;

/// Searched after `PATH`, which for an SSH command often lacks the `sbin` folders.
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const LOCALE_VARIABLES: &str = "LANGUAGE LC_ADDRESS LC_COLLATE LC_CTYPE LC_IDENTIFICATION LC_MEASUREMENT LC_MESSAGES \
                                LC_MONETARY LC_NAME LC_NUMERIC LC_PAPER LC_TELEPHONE LC_TIME";
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);

static EXPORTED: Mutex<Variables> = Mutex::new(Variables::new());

/// Gives a variable to every command started from now on, even one with a clean environment.
pub fn export(name: impl Into<OsString>, value: impl Into<OsString>) {
    EXPORTED.lock().unwrap_or_else(PoisonError::into_inner).insert(name.into(), value.into());
}

/// The shell for a command that names none: the login's own, as in Salt.
pub fn default_shell() -> String {
    let is_shell = |shell: &String| !shell.ends_with("/nologin") && !shell.ends_with("/false");
    let shell = std::env::var("SHELL").ok().filter(is_shell);
    shell.filter(|shell| is_executable(Path::new(shell))).unwrap_or_else(|| "/bin/sh".into())
}

/// Where a program is, if it is installed.
pub fn which(program: impl AsRef<Path>) -> Option<PathBuf> {
    search(program.as_ref(), std::env::var_os("PATH").as_deref()).filter(|found| is_executable(found))
}

pub(super) fn locate(program: &Path, variables: &Variables) -> Option<PathBuf> {
    search(program, variables.get(OsStr::new("PATH")).map(OsString::as_os_str))
}

fn search(program: &Path, path: Option<&OsStr>) -> Option<PathBuf> {
    if program.as_os_str().as_bytes().contains(&b'/') {
        return Some(program.to_owned());
    }
    let folders = path.into_iter().chain([OsStr::new(STANDARD_PATH)]).flat_map(std::env::split_paths);
    folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(program)).find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok() && file.is_file()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Environment {
    pub given: Variables,
    pub is_clean: bool,
    pub keeps_locale: bool,
    pub path_prefix: Option<String>,
    pub login_shell: Option<String>,
}

impl Environment {
    pub fn resolve(&self, user: Option<&User>) -> Result<Variables> {
        if let Some(name) = self.given.keys().find(|name| name.is_empty() || name.as_bytes().contains(&b'=')) {
            fail!("'{}' cannot be the name of an environment variable", name.display());
        }
        let mut variables = if self.is_clean { Variables::new() } else { std::env::vars_os().collect() };
        variables.remove(OsStr::new("NOTIFY_SOCKET"));
        if !self.keeps_locale {
            variables.extend(LOCALE_VARIABLES.split(' ').map(|name| (name.into(), "C".into())));
        }
        if let Some(user) = user {
            variables.extend(self.login(user).unwrap_or_default());
            variables.extend(["USER", "LOGNAME"].map(|name| (name.into(), user.name.clone().into())));
            variables.insert("HOME".into(), user.home.clone().into());
        }
        // At level 0, a bash that sees `SSH_CLIENT` takes itself for sshd's child, and reads ~/.bashrc.
        if variables.contains_key(OsStr::new("SSH_CLIENT")) {
            variables.insert("SHLVL".into(), "1".into());
        }
        variables.extend(self.given.clone());
        if let Some(prefix) = &self.path_prefix {
            let rest = variables.remove(OsStr::new("PATH")).unwrap_or_else(|| STANDARD_PATH.into());
            variables.insert("PATH".into(), [prefix.into(), rest].join(OsStr::new(":")));
        }
        variables.extend(EXPORTED.lock().unwrap_or_else(PoisonError::into_inner).clone());
        Ok(variables)
    }

    /// What PAM and the user's profile set. Only root can ask without a password.
    fn login(&self, user: &User) -> Option<Variables> {
        if !rustix::process::geteuid().is_root() {
            return None;
        }
        let shell = self.login_shell.clone().unwrap_or_else(default_shell);
        // The first NUL ends whatever the profile prints.
        let report = r"printf '\0'; env -0 || cat /proc/self/environ";
        let su = Command::new("su").args(["-s", &shell, "-", &user.name, "-c", report]).keep_locale(true);
        let output = su.cwd("/").timeout(LOGIN_TIMEOUT).run().ok()?;
        let entry = |entry: &[u8]| {
            let mut parts = entry.splitn(2, |&byte| byte == b'=').map(|part| OsStr::from_bytes(part).to_owned());
            parts.next().zip(parts.next())
        };
        let entries = output.stdout.split_inclusive(|&byte| byte == 0).skip(1);
        Some(entries.filter_map(|text| entry(text.strip_suffix(b"\0")?)).collect())
    }
}
