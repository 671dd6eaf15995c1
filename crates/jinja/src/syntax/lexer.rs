//! Splits a source into text and the tokens of its tags, and applies whitespace control.

use super::token::Token;
use super::{Fault, Parsed, Syntax, literal};

const SYMBOLS: [&str; 26] = [
    "**", "//", "==", "!=", "<=", ">=", "+", "-", "*", "/", "%", "~", "<", ">", "=", ".", ":", "|", ",", ";", "(", ")",
    "[", "]", "{", "}",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tag {
    Variable,
    Block,
    Comment,
    LineStatement,
    LineComment,
}

struct Lexer<'s> {
    source: &'s str,
    syntax: &'s Syntax,
    /// What opens each kind of tag, longest first.
    openers: Vec<(&'s str, Tag)>,
    offset: usize,
    line: u32,
    removed_line: Option<u32>,
    tokens: Vec<(Token<'s>, u32)>,
}

/// The tokens of `source`, each with its line in the file from which `removed_line` was taken out.
pub(super) fn tokenize<'s>(
    source: &'s str,
    syntax: &'s Syntax,
    removed_line: Option<u32>,
) -> Parsed<Vec<(Token<'s>, u32)>> {
    let mut openers = vec![
        (syntax.variable.start.as_str(), Tag::Variable),
        (syntax.block.start.as_str(), Tag::Block),
        (syntax.comment.start.as_str(), Tag::Comment),
    ];
    openers.extend(syntax.line_statement_prefix.as_deref().map(|prefix| (prefix, Tag::LineStatement)));
    openers.extend(syntax.line_comment_prefix.as_deref().map(|prefix| (prefix, Tag::LineComment)));
    openers.sort_by_key(|(opener, _)| std::cmp::Reverse(opener.len()));
    let mut lexer = Lexer { source, syntax, openers, offset: 0, line: 1, removed_line, tokens: Vec::new() };
    while let Some((distance, opener, tag)) = lexer.next_tag() {
        lexer.open(distance, opener, tag);
        lexer.tag(tag)?;
    }
    lexer.data(lexer.rest());
    lexer.advance(lexer.rest().len());
    lexer.push(Token::End);
    Ok(lexer.tokens)
}

impl<'s> Lexer<'s> {
    fn rest(&self) -> &'s str {
        &self.source[self.offset..]
    }

    fn advance(&mut self, length: usize) {
        let newlines = self.rest()[..length].bytes().filter(|byte| *byte == b'\n').count();
        self.line = self.line.saturating_add(newlines as u32);
        self.offset += length;
    }

    /// Moves on to `rest`, which is a tail of the source.
    fn advance_to(&mut self, rest: &str) {
        self.advance(self.rest().len() - rest.len());
    }

    fn file_line(&self) -> u32 {
        self.line.saturating_add(self.removed_line.is_some_and(|removed| self.line >= removed).into())
    }

    fn push(&mut self, token: Token<'s>) {
        self.tokens.push((token, self.file_line()));
    }

    fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { message: message.into(), line: self.file_line() }
    }

    fn data(&mut self, text: &str) {
        if !text.is_empty() {
            self.push(Token::Data(text.replace('\n', &self.syntax.newline_sequence)));
        }
    }

    /// Whether only blanks stand between the start of the line and `distance` bytes from here.
    fn is_indent(&self, distance: usize) -> bool {
        let before = self.source[..self.offset + distance].trim_end_matches(is_blank);
        before.is_empty() || before.ends_with('\n')
    }

    fn next_tag(&self) -> Option<(usize, &'s str, Tag)> {
        let rest = self.rest();
        let first_chars: Vec<char> = self.openers.iter().filter_map(|(opener, _)| opener.chars().next()).collect();
        rest.match_indices(first_chars.as_slice()).find_map(|(distance, _)| {
            let opens = |(opener, tag): &&(&str, Tag)| {
                rest[distance..].starts_with(opener) && (*tag != Tag::LineStatement || self.is_indent(distance))
            };
            self.openers.iter().find(opens).map(|(opener, tag)| (distance, *opener, *tag))
        })
    }

    /// Emits the text before a tag that is `distance` bytes away, and moves past its opener.
    fn open(&mut self, distance: usize, opener: &str, tag: Tag) {
        let (text, after) = (&self.rest()[..distance], &self.rest()[distance + opener.len()..]);
        let strips_indent = match tag {
            Tag::Variable => false,
            Tag::Block | Tag::Comment => self.syntax.lstrip_blocks && self.is_indent(distance),
            Tag::LineStatement | Tag::LineComment => true,
        };
        self.data(match after.chars().next() {
            Some('-') => text.trim_end(),
            Some('+') => text,
            _ if strips_indent => text.trim_end_matches(is_blank),
            _ => text,
        });
        self.advance_to(after.strip_prefix(['-', '+']).unwrap_or(after));
    }

    /// What follows the end of a tag, if `text` starts with one.
    fn after_close(&self, text: &'s str, tag: Tag) -> Option<&'s str> {
        let end = match tag {
            Tag::Variable => &self.syntax.variable.end,
            Tag::Block => &self.syntax.block.end,
            Tag::Comment => &self.syntax.comment.end,
            Tag::LineStatement | Tag::LineComment => {
                // Blank lines that follow go with the statement.
                let blank = &text[..text.len() - text.trim_start().len()];
                return if blank == text { Some("") } else { blank.rfind('\n').map(|at| &text[at + 1..]) };
            }
        };
        let signed = |sign| text.strip_prefix(sign).and_then(|text| text.strip_prefix(end.as_str()));
        let trims = self.syntax.trim_blocks && tag != Tag::Variable;
        (signed('-').map(str::trim_start)).or_else(|| signed('+').filter(|_| tag != Tag::Variable)).or_else(|| {
            text.strip_prefix(end.as_str()).map(|rest| rest.strip_prefix('\n').filter(|_| trims).unwrap_or(rest))
        })
    }

    fn tag(&mut self, tag: Tag) -> Parsed<()> {
        match tag {
            Tag::Variable => self.code(tag, Token::VariableStart, Token::VariableEnd),
            Tag::Block if self.after_word(self.rest(), "raw").is_some() => self.raw(),
            Tag::Block | Tag::LineStatement => self.code(tag, Token::BlockStart, Token::BlockEnd),
            Tag::Comment => {
                let rest = self.rest();
                let after = rest.char_indices().find_map(|(at, _)| self.after_close(&rest[at..], tag));
                self.advance_to(after.ok_or_else(|| self.fault("this comment is never closed"))?);
                Ok(())
            }
            Tag::LineComment => {
                self.advance(self.rest().find('\n').unwrap_or(self.rest().len()));
                Ok(())
            }
        }
    }

    /// What follows a block tag, if `text` is the rest of one that holds only `word`.
    fn after_word(&self, text: &'s str, word: &str) -> Option<&'s str> {
        self.after_close(text.trim_start().strip_prefix(word)?.trim_start(), Tag::Block)
    }

    fn raw(&mut self) -> Parsed<()> {
        let unclosed = self.fault("'raw' is never closed by 'endraw'");
        let Syntax { block, .. } = self.syntax;
        // `trim_blocks` leaves the newline after this tag alone.
        let close = self.rest().trim_start().trim_start_matches("raw").trim_start();
        self.advance_to(close.strip_prefix(&block.end).or(self.after_close(close, Tag::Block)).unwrap_or(close));
        let rest = self.rest();
        let closing = rest.match_indices(&block.start).find_map(|(distance, opener)| {
            let inside = &rest[distance + opener.len()..];
            Some((distance, self.after_word(inside.strip_prefix(['-', '+']).unwrap_or(inside), "endraw")?))
        });
        let (distance, after) = closing.ok_or(unclosed)?;
        self.open(distance, &block.start, Tag::Block);
        self.advance_to(after);
        Ok(())
    }

    fn code(&mut self, tag: Tag, start: Token<'s>, end: Token<'s>) -> Parsed<()> {
        let unclosed = self.fault("this tag is never closed");
        let mut closers = Vec::new();
        self.push(start);
        loop {
            if closers.is_empty()
                && let Some(after) = self.after_close(self.rest(), tag)
            {
                self.push(end);
                self.advance_to(after);
                return Ok(());
            }
            match self.rest().chars().next() {
                None => return Err(unclosed),
                Some(first) if first.is_whitespace() => self.advance_to(self.rest().trim_start()),
                Some(first) => {
                    let (token, length) = self.token(first).map_err(|message| self.fault(message))?;
                    balance(&mut closers, &token).map_err(|message| self.fault(message))?;
                    self.push(token);
                    self.advance(length);
                }
            }
        }
    }

    fn token(&self, first: char) -> Result<(Token<'s>, usize), String> {
        let rest = self.rest();
        match first {
            '\'' | '"' => literal::string(rest, first, &self.syntax.newline_sequence),
            '0'..='9' => literal::number(rest, self.source[..self.offset].ends_with('.')),
            _ if is_name_part(first) => {
                let name = rest.split(|c| !is_name_part(c)).next().unwrap_or_default();
                Ok((Token::Name(name), name.len()))
            }
            _ => match SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => Ok((Token::Symbol(symbol), symbol.len())),
                None => Err(format!("unexpected character {first:?} in a tag")),
            },
        }
    }
}

/// Tracks brackets, since a tag cannot end inside them.
fn balance(closers: &mut Vec<&'static str>, token: &Token<'_>) -> Result<(), String> {
    match token {
        Token::Symbol("(") => closers.push(")"),
        Token::Symbol("[") => closers.push("]"),
        Token::Symbol("{") => closers.push("}"),
        Token::Symbol(found @ (")" | "]" | "}")) => match closers.pop() {
            Some(wanted) if wanted == *found => {}
            Some(wanted) => return Err(format!("expected '{wanted}', found '{found}'")),
            None => return Err(format!("unexpected '{found}'")),
        },
        _ => {}
    }
    Ok(())
}

fn is_blank(c: char) -> bool {
    c != '\n' && c.is_whitespace()
}

fn is_name_part(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}
