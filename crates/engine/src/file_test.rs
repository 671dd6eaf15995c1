//! Guards such as `test -f /etc/a`, which are common and need no shell.

use std::fs;
use std::path::Path;

/// What a shell would say to `command`, if it is one test of a literal, absolute path.
pub fn evaluate(command: &str) -> Option<bool> {
    let words: Vec<_> = command.trim_end_matches('\n').split(' ').filter(|word| !word.is_empty()).collect();
    let (["test", test @ ..] | ["[", test @ .., "]"]) = &words[..] else { return None };
    match test {
        ["!", operator, path] => holds(operator, path).map(|holds| !holds),
        [operator, path] => holds(operator, path),
        _ => None,
    }
}

fn holds(operator: &str, word: &str) -> Option<bool> {
    let path = literal(word)?;
    match operator {
        "-e" => Some(path.exists()),
        "-f" => Some(path.is_file()),
        "-d" => Some(path.is_dir()),
        "-h" | "-L" => Some(path.is_symlink()),
        "-s" => Some(fs::metadata(path).is_ok_and(|found| found.len() > 0)),
        _ => None,
    }
}

fn literal(word: &str) -> Option<&Path> {
    let unquoted = ['\'', '"'].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote));
    let text = unquoted.unwrap_or(word);
    let is_plain = text.starts_with('/') && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    // Much under these depends on which process asks.
    let is_personal = text.split('/').any(|part| ["dev", "proc"].contains(&part));
    (is_plain && !is_personal).then(|| Path::new(text))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::evaluate;

    #[test]
    fn the_answer_is_the_shells() {
        for path in ["/etc", "/etc/passwd", "/etc/passwd/", "'/etc/os-release'", "\"/bin/sh\"", "/bin", "/no/such"] {
            for operator in ["-e", "-f", "-d", "-h", "-L", "-s"] {
                for command in [format!("test {operator} {path}\n"), format!("[ !  {operator} {path} ]")] {
                    let status = Command::new("sh").args(["-c", &command]).status().unwrap();
                    assert_eq!(evaluate(&command), Some(status.success()), "{command}");
                }
            }
        }
    }

    #[test]
    fn all_else_is_left_to_the_shell() {
        let tests = [
            "-e a",
            "-e ~/a",
            "-e /a*",
            "-e /$A",
            "-e /a;",
            "-e /a\nb",
            "-e '/a",
            "-e /a -o -e /b",
            "-w /a",
            "-e /dev/stdin",
        ];
        for command in
            tests.map(|test| format!("test {test}")).into_iter().chain(["[ -e /a".into(), "! test -e /a".into()])
        {
            assert_eq!(evaluate(&command), None, "{command}");
        }
    }
}
