use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::{FromArgument, Ignored};
use brine_functions::{Result, arguments, fail};
use brine_system::accounts::{Group, User};
use brine_system::fs::Mode;
use brine_value::Value;

use super::edit::Edit;
use super::install::{Options, Wanted};
use crate::registry::register_states;
use crate::shared::access::{Access, Principal};
use crate::shared::arguments::{AbsolutePath, BackupSuffix};
use crate::shared::pattern::Pattern;
use crate::shared::text::{Backup, TextFile};

register_states! {
    /// Inserts, replaces or deletes one line.
    "file.line" => check;
}

arguments! {
    pub struct Line {
        /// The file's path.
        name: AbsolutePath,
        /// `ensure`, `insert`, `replace` or `delete`.
        mode: Action,
        /// The line.
        content: Option<String>,
        /// Text or a regular expression that finds the line to replace or delete; by default `content`.
        r#match: Option<String>,
        /// `start` or `end`, for `insert`.
        location: Option<String>,
        /// What finds the one line that it goes before.
        before: Option<String>,
        /// What finds the one line that it goes after.
        after: Option<String>,
        /// Whether to indent it like its neighbour.
        indent: bool = true,
        /// Whether to report a diff.
        show_changes: bool = true,
        /// Whether to keep a dated copy of the old file beside it.
        backup: bool = false,
        /// Whether to create the file if it is missing.
        create: bool = false,
        /// The owner, by name or number.
        user: Principal<User>,
        /// The group, by name or number.
        group: Principal<Group>,
        /// The mode, in octal.
        file_mode: Option<Mode>,
        /// It makes no difference to the state in Salt either.
        _quiet: Ignored,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Ensure,
    Insert,
    Replace,
    Delete,
}

impl FromArgument for Action {
    fn from_argument(value: Value) -> Result<Self> {
        Ok(match String::from_argument(value)?.to_lowercase().as_str() {
            "ensure" => Self::Ensure,
            "insert" => Self::Insert,
            "replace" => Self::Replace,
            "delete" => Self::Delete,
            other => fail!("'{other}' is not one of ensure, insert, replace and delete"),
        })
    }
}

fn check(turn: &StateContext<'_>, state: Line) -> Result<CheckResult> {
    let file = TextFile::open(&state.name)?;
    let file = if state.create { file } else { file.existing()? };
    let new = state.edit(&file.text)?;
    let access = Access { user: state.user, group: state.group, mode: state.file_mode };
    if new == file.text {
        let (name, options) = (state.name, Options::default());
        return Wanted { name, content: None, has_source: false, access, flags: None, options }.check(turn.context);
    }
    let suffix = BackupSuffix(state.backup.then(|| jiff::Zoned::now().strftime(".%Y-%m-%d-%H-%M-%S").to_string()));
    let backup = Backup::for_editor(suffix);
    Ok(Edit { backup, access, ..Edit::new(state.name, file, new) }.hiding(state.show_changes, true).checked())
}

impl Line {
    fn edit(&self, text: &str) -> Result<String> {
        let content = match &self.content {
            None if self.mode != Action::Delete => fail!("the argument 'content' is missing"),
            content => content.as_deref().unwrap_or_default(),
        };
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        // Salt counts what follows the last newline as a line, which shows in what it inserts at the end.
        lines.extend(text.ends_with('\n').then(String::new));
        match self.mode {
            Action::Replace | Action::Delete => self.change(&mut lines, content)?,
            Action::Insert if self.location.is_some() => self.insert_at_location(&mut lines, content)?,
            Action::Insert | Action::Ensure => self.place(&mut lines, content)?,
        }
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let last = lines.pop().unwrap_or_default();
        let ended = |line: String| if line.ends_with('\n') { line } else { line.trim_end().to_owned() + newline };
        Ok(lines.into_iter().map(ended).chain([last]).collect())
    }

    fn change(&self, lines: &mut Vec<String>, content: &str) -> Result<()> {
        let is_anchored = self.before.is_some() || self.after.is_some();
        let sought = self.r#match.as_deref().filter(|text| !text.is_empty()).or((!is_anchored).then_some(content));
        let Some(&index) = find(lines, sought)?.first() else { return Ok(()) };
        if self.mode == Action::Replace {
            lines[index] = self.indented(content, &lines[index]);
        } else {
            let found = lines[index].clone();
            lines.retain(|line| *line != found);
        }
        Ok(())
    }

    fn insert_at_location(&self, lines: &mut Vec<String>, content: &str) -> Result<()> {
        match (self.location.as_deref().unwrap_or_default(), lines.last()) {
            ("start", None) => lines.push(format!("{content}\n")),
            ("start", Some(_)) => lines.insert(0, content.trim_end().to_owned()),
            ("end", last) => lines.push(last.map_or(content.to_owned(), |last| self.indented(content, last))),
            (other, _) => fail!("the location '{other}' is neither start nor end"),
        }
        Ok(())
    }

    fn place(&self, lines: &mut Vec<String>, content: &str) -> Result<()> {
        let is_ensure = self.mode == Action::Ensure;
        let (after, before) = (find_one(lines, "after", &self.after)?, find_one(lines, "before", &self.before)?);
        // Where the line goes, where it would be if it were there already, and the line to indent it like.
        let (place, existing, model) = match (after, before) {
            (None, None) => fail!("no line was found for 'before' or 'after'"),
            (Some(after), None) => (after + 1, Some(after + 1), Some(after)),
            (None, Some(before)) if is_ensure => (before, before.checked_sub(1), before.checked_sub(1)),
            (None, Some(before)) => (before, before.checked_sub(1), Some(before)),
            (Some(_), Some(before)) if !is_ensure => (before, None, Some(before)),
            (Some(after), Some(before)) if before == after + 1 => (before, None, Some(after)),
            (Some(after), Some(before)) if before == after + 2 => {
                lines[after + 1] = self.indented(content, &lines[after]);
                return Ok(());
            }
            _ => fail!("there is more than one line between those that 'after' and 'before' find"),
        };
        let line = self.indented(content, model.map_or("", |model| &lines[model]));
        let is_content = |found: &String| content.trim() == found.trim() && !found.is_empty();
        if !existing.and_then(|index| lines.get(index)).is_some_and(is_content) {
            lines.insert(place, line);
        }
        Ok(())
    }

    fn indented(&self, content: &str, model: &str) -> String {
        let indentation = &model[..model.len() - model.trim_start_matches([' ', '\t']).len()];
        if self.indent { format!("{indentation}{}", content.trim_start()) } else { content.to_owned() }
    }
}

/// The lines that hold `sought`, as plain text or as a regular expression.
fn find(lines: &[String], sought: Option<&str>) -> Result<Vec<usize>> {
    let Some(sought) = sought.filter(|text| !text.is_empty()) else { return Ok(Vec::new()) };
    let pattern = Pattern::from_argument(sought.into())?;
    let mut found = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if line.contains(sought) || pattern.is_in(line)? {
            found.push(index);
        }
    }
    Ok(found)
}

fn find_one(lines: &[String], argument: &str, sought: &Option<String>) -> Result<Option<usize>> {
    match find(lines, sought.as_deref())?[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        ref many => fail!("'{argument}' has to find one line, but finds {}", many.len()),
    }
}
