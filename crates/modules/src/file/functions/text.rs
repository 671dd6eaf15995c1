//! The functions that search and edit a file's text.

use brine_functions::arguments::{Ignored, MayBeEmpty, OneOrMany, Rest};
use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_system::fs::Permissions;
use brine_value::Value;

use crate::handles::Writes;
use crate::registry::register_functions;
use crate::shared::arguments::{BackupSuffix, UserPath};
use crate::shared::encoding::Encoding;
use crate::shared::pattern::{Pattern, PatternFlags};
use crate::shared::text::{Backup, Fallback, Substitution, TextFile, terminated};

register_functions! {
    /// Whether a regular expression matches in a file.
    "file.search" => search, Bare;
    /// Whether a file holds some text.
    "file.contains" => contains, Bare;
    /// Whether a regular expression matches in one of a file's lines.
    "file.contains_regex" => contains_regex, Bare;
    /// Replaces what a regular expression matches in a file, and returns the diff.
    "file.replace" => replace, Changes;
    /// Adds lines to the end of a file.
    "file.append" => append, Changes;
    /// Adds lines to the start of a file.
    "file.prepend" => prepend, Changes;
    /// Makes some lines the whole of a file.
    "file.write" => write, Changes;
}

arguments! {
    pub struct Search {
        /// The file's path.
        path: UserPath,
        /// A regular expression.
        pattern: String,
        /// The names of Python's flags; by default `MULTILINE`.
        flags: PatternFlags = PatternFlags::multiline(),
        /// The file is always read whole.
        _bufsize: Ignored,
        /// Whether a missing file gives false, and not an error.
        ignore_if_missing: bool = false,
        /// Whether to add `MULTILINE` to the flags.
        multiline: bool = false,
    }

    pub struct Contains {
        /// The file's path.
        path: UserPath,
        /// The text. White space around it does not count.
        text: String,
    }

    pub struct ContainsRegex {
        /// The file's path.
        path: UserPath,
        /// A regular expression.
        regex: Pattern,
        /// Characters to drop from the start of each line first.
        lchar: String = String::new(),
    }

    pub struct Replace {
        /// The file's path.
        path: UserPath,
        /// A regular expression.
        pattern: String,
        /// What replaces a match.
        repl: String,
        /// How many matches to replace; by default all.
        count: usize = 0,
        /// The names of Python's flags; by default `MULTILINE`.
        flags: PatternFlags = PatternFlags::multiline(),
        /// The file is always read whole.
        _bufsize: Ignored,
        /// Whether to add the text at the end if nothing matches.
        append_if_not_found: bool = false,
        /// Whether to add it at the start.
        prepend_if_not_found: bool = false,
        /// The text to add; by default `repl`.
        not_found_content: Option<MayBeEmpty>,
        /// The suffix for a copy of the old file, or false; by default `.bak`.
        backup: BackupSuffix = BackupSuffix::default(),
        /// Whether to leave the file as it is.
        dry_run: bool = false,
        /// Whether only to return if the pattern matches.
        search_only: bool = false,
        /// Whether to return the diff, or else only if there is one.
        show_changes: bool = true,
        /// Whether a missing file gives false, and not an error.
        ignore_if_missing: bool = false,
        /// The file always keeps its inode.
        _preserve_inode: Ignored,
        /// Whether backslashes in `repl` mean only themselves.
        backslash_literal: bool = false,
        /// The file's encoding.
        encoding: Option<Encoding>,
    }

    pub struct Lines {
        /// The file's path.
        path: UserPath,
        /// The lines.
        lines: Rest,
        /// The lines, where one would otherwise be taken for a named argument.
        args: OneOrMany<Value>,
    }
}

fn search(_: &Context, search: Search) -> Result<bool> {
    let file = TextFile::open(&search.path)?;
    if !file.exists && search.ignore_if_missing {
        return Ok(false);
    }
    Pattern::new(&search.pattern, search.flags.or_multiline(search.multiline))?.is_in(&file.existing()?.text)
}

fn contains(_: &Context, query: Contains) -> Result<bool> {
    let file = TextFile::open_as(&query.path, Some(Encoding::Utf8))?;
    Ok(file.exists && file.text.contains(query.text.trim()))
}

fn contains_regex(_: &Context, query: ContainsRegex) -> Result<bool> {
    let file = TextFile::open_as(&query.path, Some(Encoding::Utf8))?;
    let mut lines = file.text.split_inclusive('\n').map(|line| line.trim_start_matches(|c| query.lchar.contains(c)));
    lines.try_fold(false, |found, line| Ok(found || query.regex.is_in(line)?))
}

fn replace(context: &ChangeContext, call: Replace) -> Result<Value> {
    let file = TextFile::open_as(&call.path, call.encoding)?;
    if !file.exists && call.ignore_if_missing {
        return Ok(false.into());
    }
    let file = file.existing()?.for_pattern(&call.pattern);
    if call.search_only {
        return Ok(Pattern::new(&call.pattern, call.flags)?.is_in(&file.text)?.into());
    }
    let substitution = Substitution {
        pattern: call.pattern,
        flags: call.flags,
        replacement: call.repl,
        is_literal: call.backslash_literal,
        count: call.count,
        fallback: Fallback::new(call.append_if_not_found, call.prepend_if_not_found)?,
        fallback_text: call.not_found_content.map(|text| text.0),
    };
    let new = substitution.apply(&file.text)?;
    if new != file.text && !call.dry_run {
        file.save(&context.writer(), &new, Backup::for_editor(call.backup).as_ref(), Permissions::default())?;
    }
    Ok(if call.show_changes { file.diff(&new).into() } else { (new != file.text).into() })
}

impl Lines {
    fn text(&self) -> String {
        self.lines.0.iter().chain(&self.args.0).map(|line| format!("{line}\n")).collect()
    }

    fn done(&self, verb: &str) -> String {
        format!("{verb} {} lines to \"{}\"", self.lines.0.len() + self.args.0.len(), self.path.display())
    }
}

fn append(context: &ChangeContext, lines: Lines) -> Result<String> {
    let file = TextFile::open(&lines.path)?.existing()?;
    file.save(&context.writer(), &(terminated(&file.text) + &lines.text()), None, Permissions::default())?;
    Ok(lines.done("Wrote"))
}

fn prepend(context: &ChangeContext, lines: Lines) -> Result<String> {
    let file = TextFile::open(&lines.path)?;
    file.save(&context.writer(), &(lines.text() + &file.text), None, Permissions::default())?;
    Ok(lines.done("Prepended"))
}

fn write(context: &ChangeContext, lines: Lines) -> Result<String> {
    context.writer().write(&lines.path, lines.text().as_bytes(), Permissions::default())?;
    Ok(lines.done("Wrote"))
}
