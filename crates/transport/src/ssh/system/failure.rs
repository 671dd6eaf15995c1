//! Turns the last words of the system's `ssh` into a typed error. It exits with 255 whatever went wrong, so its
//! wording is all there is to go by. Words that are not known here count as an outage.

use std::io;

use crate::ssh::options::SshOptions;
use crate::ssh::retry::{is_lasting_notice, is_passing_notice};
use crate::{Error, HostKeyError, last_lines};

const CHANGED_KEY: [&str; 2] = ["HOST IDENTIFICATION HAS CHANGED", "to avoid man-in-the-middle attacks"];
const BAD_OPTION: [&str; 5] =
    ["Bad configuration option", "command-line", "bad configuration options", "Bad owner or permissions", "Bad SSH2"];

/// Tells whether `ssh` went on with a host whose key it does not believe.
pub(super) fn doubts_host_key(log: &str) -> bool {
    CHANGED_KEY.iter().any(|words| log.contains(words))
}

/// Under `StrictHostKeyChecking=no`, `ssh` goes on even with a revoked key. brine does not.
pub(super) fn found_revoked_key(log: &str) -> bool {
    log.contains("REVOKED HOST KEY DETECTED")
}

pub(super) fn ran_out_of_tries(said: &str) -> bool {
    said.contains("Too many authentication failures")
}

pub(super) fn explain(options: &SshOptions, output: &str, sent_password: bool) -> Error {
    let has = |words: &str| output.contains(words);
    let lines = output.lines().filter(|line| !line.starts_with('@'));
    let (address, said) = (options.address(), last_lines(lines.collect::<Vec<_>>().join("\n").as_bytes()));
    let said = said.replace('\n', " ");
    if has("Host key verification failed") || has("Bad server host key") || found_revoked_key(output) {
        let what = match output {
            _ if found_revoked_key(output) || has("revoked by file") => "is revoked",
            _ if doubts_host_key(output) => "has changed",
            _ if has("Bad server host key") => "is too weak",
            _ => "is not known",
        };
        HostKeyError::Untrusted { name: address, said: format!("it {what}; ssh says: {said}") }.into()
    } else if is_passing_notice(output) {
        Error::Closed { address, said }
    } else if has("Permission denied (") || ran_out_of_tries(output) || is_lasting_notice(output) {
        let is_withheld = options.password.is_some() && doubts_host_key(output);
        let attempt = if is_withheld {
            "the password was withheld, because the host key has changed".to_owned()
        } else {
            format!("ssh says: {}", said.trim_end_matches('.'))
        };
        denied(options, attempt, sent_password)
    } else if has("Unable to negotiate") {
        Error::Handshake { address, cause: said }
    } else if BAD_OPTION.into_iter().any(has) {
        Error::SystemSshOptions { said }
    } else if has("Could not resolve hostname") {
        Error::Resolve { host: options.host.clone(), cause: io::Error::other(said) }
    } else if has("Connection refused") && options.proxy.is_none() {
        Error::Refused { address }
    } else if sent_password {
        Error::Closed { address, said }
    } else if has("_exchange_identification") && output.lines().all(is_about_hanging_up) {
        Error::Dropped { address }
    } else {
        Error::Connect { address, cause: io::Error::other(format!("ssh says: {said}")) }
    }
}

pub(super) fn denied(options: &SshOptions, attempt: String, refused_password: bool) -> Error {
    let (user, address) = (options.user.clone(), options.address());
    Error::Denied { user, address, attempts: vec![attempt], refused_password, untried: None }
}

fn is_about_hanging_up(line: &str) -> bool {
    line.trim().is_empty() || line.contains("Connection closed") || line.contains("Connection reset")
}
