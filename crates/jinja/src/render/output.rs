use std::sync::Arc;

use crate::{Result, Template, limits};

/// A rendered template.
#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    pub lines: LineMap,
}

/// Where each line of a rendered text came from. What a macro or a variable printed counts as from its tag.
#[derive(Clone, Debug, Default)]
pub struct LineMap {
    templates: Vec<Arc<Template>>,
    /// For each line, an index into `templates` and a line there.
    origins: Vec<(u32, u32)>,
    /// Whether the last line has had more than blanks, which settles its origin.
    settled: bool,
}

impl LineMap {
    /// The template, and the line in it, that gave `line` of the text. Both count from 1.
    pub fn origin(&self, line: usize) -> Option<(&Template, usize)> {
        let (template, line) = self.origins.get(line.saturating_sub(1)).or(self.origins.last())?;
        Some((self.templates.get(*template as usize)?, *line as usize))
    }

    fn record(&mut self, text: &str, template: &Arc<Template>, mut line: u32, is_source: bool) {
        let index = self.templates.iter().rposition(|known| Arc::ptr_eq(known, template)).unwrap_or_else(|| {
            self.templates.push(Arc::clone(template));
            self.templates.len() - 1
        });
        for (number, piece) in text.split('\n').enumerate() {
            if number > 0 {
                line = line.saturating_add(is_source.into());
                self.settled = false;
            } else if self.settled {
                continue;
            } else {
                self.origins.pop();
            }
            self.origins.push((index as u32, line));
            self.settled = !piece.trim_start().is_empty();
        }
    }
}

/// Text being written.
#[derive(Default)]
pub(super) struct Output {
    text: String,
    lines: Option<LineMap>,
    /// Set after `extends`, from where on a template prints nothing itself.
    pub muted: bool,
}

impl Output {
    pub fn with_line_map() -> Self {
        Self { text: String::new(), lines: Some(LineMap::default()), muted: false }
    }

    /// Writes text from `line` of `template`. If it `is_source`, its lines follow that one in the file.
    pub fn write(&mut self, text: &str, template: &Arc<Template>, line: u32, is_source: bool) -> Result<()> {
        if self.muted {
            return Ok(());
        }
        limits::check_text(self.text.len() + text.len())?;
        limits::charge(text.len());
        self.text.push_str(text);
        if let Some(lines) = &mut self.lines {
            lines.record(text, template, line, is_source);
            limits::check_items(lines.origins.len()).map_err(|error| error.within("too many lines"))?;
        }
        Ok(())
    }

    pub fn is_captured(&self) -> bool {
        self.lines.is_none()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn finish(&mut self) -> Rendered {
        limits::release(self.text.len());
        Rendered { text: std::mem::take(&mut self.text), lines: self.lines.take().unwrap_or_default() }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        limits::release(self.text.len());
    }
}
