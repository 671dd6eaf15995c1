//! The shim's text, and the command line that carries it through any login shell.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{Error, Launch, Sudo, archive};

static START: LazyLock<String> = LazyLock::new(|| fold(include_str!("../../../shim/start.sh")));
static DEPLOY: LazyLock<String> = LazyLock::new(|| fold(include_str!("../../../shim/deploy.sh")));

pub(crate) fn command(launch: &Launch, marker: &str, opening: &[u8]) -> Result<String, Error> {
    let prompt = sudo_prompt(marker);
    let mut words = Vec::new();
    if let Some(sudo) = &launch.sudo {
        words.push("sudo");
        match launch.password {
            Some(_) => words.extend(["-S", "-p", &prompt]),
            None => words.push("-n"),
        }
        if let Sudo::User(user) = sudo {
            words.extend(["-u", plain("sudo_user", user)?]);
        }
        words.push("--");
    }
    let thin_dir = plain("thin_dir", launch.thin_dir.as_deref().unwrap_or_default())?;
    let thin_dir = thin_dir.strip_prefix("~/").unwrap_or(thin_dir);
    let encoding = if launch.tty { "base64" } else { "raw" };
    let flag = |on| if on { "1" } else { "" };
    let opening = BASE64_STANDARD.encode(opening);
    words.extend(["/bin/sh", "-c", &START, "brine", marker, archive::version(), archive::RUNNER_SIZE]);
    words.extend([encoding, thin_dir, flag(launch.wipe), flag(launch.regen), &opening]);
    Ok(words.into_iter().fold("exec".to_owned(), |line, word| line + " " + &quote(word)))
}

pub(crate) fn authorization() -> String {
    format!("exec /bin/sh -c {}", quote(&fold(include_str!("../../../shim/authorize.sh"))))
}

pub(crate) fn sudo_prompt(marker: &str) -> String {
    format!("{marker}-password:")
}

/// The line that the shim reads when it finds no runner.
pub(crate) fn deployment(tty: bool) -> String {
    format!("digest={} length={}; {}\n", archive::SHA256, archive::as_sent(tty).len(), *DEPLOY)
}

/// sudo quotes the whole command when it refuses it.
pub(crate) fn elide(said: &str) -> String {
    let shorten = |line: &str| match line.split_once("/bin/sh -c marker=") {
        Some((before, _)) => format!("{before}/bin/sh -c ..."),
        None => line.to_owned(),
    };
    said.lines().map(shorten).collect::<Vec<_>>().join("\n")
}

/// No quoting carries a line break through csh.
fn plain<'a>(setting: &'static str, value: &'a str) -> Result<&'a str, Error> {
    if value.contains(char::is_control) {
        return Err(Error::BadSetting { setting, value: value.to_owned() });
    }
    Ok(value)
}

/// One word for sh, fish and csh alike. Inside single quotes fish still reads `\`, and csh `!`.
fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return word.to_owned();
    }
    let mut quoted = String::from("'");
    for c in word.chars() {
        match c {
            '\'' | '\\' | '!' => quoted.extend(['\'', '\\', c, '\'']),
            _ => quoted.push(c),
        }
    }
    quoted + "'"
}

/// A script as one line, without its comments.
fn fold(script: &str) -> String {
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let continues =
        |line: &str| matches!(line.rsplit(' ').next(), Some("{" | "(" | "then" | "else" | "do" | "in" | ";;"));
    lines.flat_map(|line| [line, if continues(line) { " " } else { "; " }]).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn every_login_shell_passes_words_unchanged() {
        let words = [START.as_str(), "", r#"a'b\'c\\ !x $y `z` "q" ~ * é"#];
        let line = format!("exec printf {} {}", quote("%s|"), words.map(quote).join(" "));
        for shell in ["sh", "bash", "fish", "tcsh"] {
            match Command::new(shell).arg("-c").arg(&line).output() {
                Ok(output) => assert_eq!(String::from_utf8_lossy(&output.stdout), words.join("|") + "|", "{shell}"),
                Err(_) if std::env::var_os("CI").is_none() => eprintln!("skipped: there is no {shell}"),
                Err(error) => panic!("CI needs {shell}: {error}"),
            }
        }
    }
}
