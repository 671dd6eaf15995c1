//! Asks the name service through `getent`, which a static program cannot do by itself.

use std::time::Duration;

use brine_error::{Result, fail};

use crate::child::{Children, Launch, Status, which};

const TIMEOUT: Duration = Duration::from_secs(30);
/// `getent` exits with this status if there is no such entry.
const NOT_FOUND: i32 = 2;

/// Returns the entries of `database` for `key`, or all of them, or `None` if there are none. A source that is too slow
/// or fails is an error, since the entry may well exist. A machine without `getent` has no sources to ask.
pub fn getent(database: &str, key: Option<&str>) -> Result<Option<String>> {
    ask("getent", &["--", database].into_iter().chain(key).collect::<Vec<_>>(), NOT_FOUND)
}

/// Returns the numbers of a user's groups, between spaces.
pub(crate) fn group_ids(user: &str) -> Result<Option<String>> {
    // `id` exits with 1 for a group without a name, and lists the numbers all the same.
    ask("id", &["-G", "--", user], 1)
}

fn ask(program: &str, args: &[&str], tolerated: i32) -> Result<Option<String>> {
    let Some(path) = which(program) else { return Ok(None) };
    let line = format!("`{program} {}`", args.join(" ").replace("-- ", ""));
    let output = match Children::default().run(Launch::plain(path, args, Some(TIMEOUT))) {
        Ok(output) => output,
        Err(cause) => fail!("cannot run {line}: {cause}"),
    };
    match output.status {
        _ if output.is_cut => fail!("{line} printed more than brine can hold"),
        Status::Exited(code) if code == 0 || code == tolerated => {
            Ok(Some(output.stdout_text()).filter(|text| !text.is_empty()))
        }
        Status::TimedOut => fail!("{line} gave no answer within {} seconds", TIMEOUT.as_secs()),
        _ => fail!("{line} {}", output.failure()),
    }
}
