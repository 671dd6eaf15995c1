//! `file.append` and `file.prepend`.

use brine_engine::{CheckResult, StateContext};
use brine_functions::arguments::OneOrMany;
use brine_functions::{Context, Result, arguments, fail};
use brine_value::{Map, Value, map};

use super::edit::{Edit, Sources};
use crate::registry::register_states;
use crate::shared::arguments::AbsolutePath;
use crate::shared::diff;
use crate::shared::pattern::{Pattern, PatternFlags};
use crate::shared::template::Template;
use crate::shared::text::{TextFile, split_lines, terminated, unescape};

register_states! {
    /// Adds text to the end of a file that does not have it.
    "file.append" => append;
    /// Adds text to the start of a file that does not have it.
    "file.prepend" => prepend;
}

arguments! {
    pub struct Add {
        /// The file's path. It is created if it is missing.
        name: AbsolutePath,
        /// The text, or a list of texts. Each is added unless the file has it.
        text: OneOrMany<Value>,
        /// Whether to create missing folders above the file.
        makedirs: bool = false,
        /// A file that holds the text.
        source: Option<String>,
        /// Its checksum, as for `file.managed`.
        source_hash: Option<String>,
        /// Several such files.
        sources: OneOrMany<String>,
        /// Their checksums.
        source_hashes: OneOrMany<Option<String>>,
        /// What renders those files; by default `jinja`.
        template: Option<String> = Some("jinja".into()),
        /// Variables for them.
        defaults: Map = Map::new(),
        /// Variables that override `defaults`.
        context: Map = Map::new(),
        /// Whether the file has a text even if its white space differs.
        ignore_whitespace: bool = true,
        /// For `file.prepend`: whether the text counts only at the very start of the file.
        header: bool = false,
        /// Whether to report a diff.
        show_changes: bool = true,
    }
}

fn append(turn: &StateContext<'_>, state: Add) -> Result<CheckResult> {
    let file = TextFile::open(&state.name)?;
    let addition = state.missing_lines(turn.context, &file.text)?;
    let new = if addition.is_empty() { file.text.clone() } else { terminated(&file.text) + &addition };
    let mut edit = Edit::new(state.name.clone(), file, new);
    if let Some(diff) = edit.changes.get_mut("diff") {
        // Here alone, Salt compares lines without their ends.
        let [old, new] = [&edit.file.text, &edit.new].map(|text| Vec::from_iter(split_lines(text).map(unescape)));
        let [old, new] = [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(Vec::as_slice)));
        *diff = diff::unified(&old, &new).join("\n").into();
    }
    Ok(state.finish(edit))
}

fn prepend(turn: &StateContext<'_>, state: Add) -> Result<CheckResult> {
    let file = TextFile::open(&state.name)?;
    let addition = state.missing_lines(turn.context, if state.header { "" } else { &file.text })?;
    let mut start = split_lines(&file.text);
    let is_there = state.header && split_lines(&addition).all(|line| start.next() == Some(line));
    drop(start);
    let new = if is_there { file.text.clone() } else { addition + &file.text };
    Ok(state.finish(Edit::new(state.name.clone(), file, new)))
}

impl Add {
    fn missing_lines(&self, context: &Context, present: &str) -> Result<String> {
        let sources = Sources {
            source: self.source.clone(),
            source_hash: self.source_hash.clone(),
            sources: self.sources.clone(),
            source_hashes: self.source_hashes.clone(),
            template: Template::new(self.template.as_deref(), [self.defaults.clone(), self.context.clone()])?,
        };
        let mut texts = sources.read(context)?;
        if texts.is_empty() {
            texts = self.text.0.iter().map(Value::to_string).collect();
        }
        if texts.is_empty() {
            fail!("one of 'text', 'source' and 'sources' has to be given");
        }
        texts.retain(|text| if self.ignore_whitespace { !has_loosely(present, text) } else { !has(present, text) });
        Ok(texts.iter().flat_map(|text| split_lines(text)).flat_map(|line| [line, "\n"]).collect())
    }

    fn finish(&self, edit: Edit) -> CheckResult {
        let predicted = (!edit.file.exists).then(|| map! { "new" => self.name.to_string() });
        // A source is a template, which may give other text each time.
        let converges = self.source.is_none() && self.sources.0.is_empty();
        Edit { predicted, converges, makedirs: self.makedirs, ..edit }.hiding(self.show_changes, diff::HIDDEN).checked()
    }
}

/// Salt takes the text for a pattern here. Taking it literally too keeps one that is no pattern from piling up.
fn has(file: &str, text: &str) -> bool {
    file.contains(text)
        || file.replace("\r\n", "\n").contains(&split_lines(text).collect::<Vec<_>>().join("\n"))
        || Pattern::new(text, PatternFlags::multiline()).and_then(|text| text.is_in(file)) == Ok(true)
}

/// Whether the words of `text` fill whole lines of `file`, with any white space between them.
fn has_loosely(file: &str, text: &str) -> bool {
    let words: Vec<_> = text.split_whitespace().collect();
    let Some(first) = words.first() else { return !file.is_empty() };
    let line_starts = [0].into_iter().chain(file.match_indices('\n').map(|(end, _)| end + 1));
    let indent = |c: char| c != '\n' && c.is_whitespace();
    line_starts.map(|start| file[start..].trim_start_matches(indent)).filter(|rest| rest.starts_with(first)).any(
        |rest| {
            let after = words.iter().try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word));
            after.is_some_and(|after| after.trim_start_matches(indent).chars().next().is_none_or(|next| next == '\n'))
        },
    )
}
