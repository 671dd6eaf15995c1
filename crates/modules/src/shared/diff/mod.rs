//! Unified diffs, as Salt reports them.

mod matcher;

use std::ops::Range;

use self::matcher::{Run, common_runs};
use crate::shared::encoding::Encoding;

/// What stands in for a diff under `show_changes: False`.
pub const HIDDEN: &str = "<show_changes=False>";
/// How much of a file tells whether it is text.
pub const SAMPLE_LENGTH: usize = 512;
const CONTEXT: usize = 3;

/// The change from one file's content to another's.
pub fn describe(old: &[u8], new: &[u8]) -> String {
    match (is_binary(old), is_binary(new)) {
        (true, true) => "Replace binary file".into(),
        (true, false) => "Replace binary file with text file".into(),
        (false, true) => "Replace text file with binary file".into(),
        (false, false) => unified(&lines(old), &lines(new)).concat(),
    }
}

/// Salt's test: a NUL near the start, or more than three in ten bytes there that text would not have.
pub fn is_binary(content: &[u8]) -> bool {
    let sample = content.get(..SAMPLE_LENGTH).unwrap_or(content);
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|fault| fault.error_len().is_none());
    let is_odd = |byte: &&u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => false,
        other => other.is_ascii() || !is_utf8,
    };
    sample.contains(&0) || sample.iter().filter(is_odd).count() * 10 > sample.len() * 3
}

fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').collect()
}

/// Old lines that give way to new ones.
struct Change {
    old: Range<usize>,
    new: Range<usize>,
}

/// The lines of the diff. Those that quote the files end as they do there; the others end in a newline.
pub fn unified(old: &[&[u8]], new: &[&[u8]]) -> Vec<String> {
    let mut changes = Vec::new();
    let mut done = (0, 0);
    for run in common_runs(old, new).into_iter().chain([Run { old: old.len(), new: new.len(), length: 0 }]) {
        if done != (run.old, run.new) {
            changes.push(Change { old: done.0..run.old, new: done.1..run.new });
        }
        done = (run.old + run.length, run.new + run.length);
    }
    let mut diff = if changes.is_empty() { Vec::new() } else { vec!["--- \n".into(), "+++ \n".into()] };
    for hunk in changes.chunk_by(|first, next| next.old.start - first.old.end <= 2 * CONTEXT) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let (before, after) = (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let span = |start: usize, end: usize| describe_span(start - before..end + after);
        let spans = (span(first.old.start, last.old.end), span(first.new.start, last.new.end));
        diff.push(format!("@@ -{} +{} @@\n", spans.0, spans.1));
        let mut shown = first.old.start - before;
        for change in hunk {
            diff.extend(marked(' ', &old[shown..change.old.start]));
            diff.extend(marked('-', &old[change.old.clone()]));
            diff.extend(marked('+', &new[change.new.clone()]));
            shown = change.old.end;
        }
        diff.extend(marked(' ', &old[shown..shown + after]));
    }
    diff
}

fn describe_span(lines: Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        length => format!("{},{length}", lines.start + 1),
    }
}

fn marked(mark: char, lines: &[&[u8]]) -> impl Iterator<Item = String> {
    lines.iter().map(move |line| match str::from_utf8(line) {
        Ok(text) => format!("{mark}{text}"),
        Err(_) => format!("{mark}{}", Encoding::Latin1.decode(line)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line, and the diff's lines are run together.
    fn diff(old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|text| text.as_bytes().chunks(1).collect::<Vec<_>>());
        unified(&old, &new).into_iter().skip(2).collect::<String>().replace('\n', "")
    }

    #[test]
    fn hunks_are_those_of_pythons_difflib() {
        assert_eq!(diff("abc", "abc"), "");
        assert_eq!(diff("", "a"), "@@ -0,0 +1 @@+a");
        assert_eq!(diff("abcdefgh", "XbcdefgY"), "@@ -1,8 +1,8 @@-a+X b c d e f g-h+Y");
        assert_eq!(diff("abcdefghi", "XbcdefghY"), "@@ -1,4 +1,4 @@-a+X b c d@@ -6,4 +6,4 @@ f g h-i+Y");
        // The longest run wins, though three single lines could have been kept.
        assert_eq!(diff("aXbYcde", "deabc"), "@@ -1,7 +1,5 @@-a-X-b-Y-c d e+a+b+c");
    }

    #[test]
    fn content_that_is_not_utf8_is_text_unless_it_is_mostly_so() {
        assert_eq!(describe(b"caf\xe9\n", b"tea"), "--- \n+++ \n@@ -1 +1 @@\n-café\n+tea");
        assert_eq!(describe(b"\xe9\xe9a", "ééé".as_bytes()), "Replace binary file with text file");
        assert_eq!(describe(b"a\0", b"b\0"), "Replace binary file");
    }
}
