//! The parser's state, and its ways of reading tokens.

use brine_value::suggest::did_you_mean;

use super::ast::{Body, Document, Specials, Statement, StatementKind};
use super::statement::TAGS;
use super::token::Token;
use super::{Fault, Parsed};
use crate::Text;
use crate::limits::MAX_NESTING;

pub(super) struct Parser<'s> {
    /// The tokens still to be read, the next one last.
    tokens: Vec<(Token<'s>, u32)>,
    depth: usize,
    pub document: Document,
    /// The special variables named so far in the macro being read.
    pub specials: Specials,
    pub in_loop: bool,
}

/// A tag whose body is being read.
#[derive(Clone, Copy)]
pub(super) struct Opening<'s> {
    pub tag: &'s str,
    pub line: u32,
}

impl<'s> Parser<'s> {
    pub fn new(mut tokens: Vec<(Token<'s>, u32)>) -> Self {
        tokens.reverse();
        Self { tokens, depth: 0, document: Document::default(), specials: Specials::default(), in_loop: false }
    }

    pub fn document(mut self) -> Parsed<Document> {
        let (body, _) = self.statements(None, &[])?;
        Ok(Document { body, ..self.document })
    }

    pub fn peek(&self) -> &Token<'s> {
        self.peek_at(0)
    }

    pub fn peek_at(&self, distance: usize) -> &Token<'s> {
        self.tokens.iter().rev().nth(distance).map_or(&Token::End, |(token, _)| token)
    }

    pub fn line(&self) -> u32 {
        self.tokens.last().map_or(1, |(_, line)| *line)
    }

    pub fn next(&mut self) -> Token<'s> {
        self.tokens.pop_if(|(token, _)| *token != Token::End).map_or(Token::End, |(token, _)| token)
    }

    /// Whether the next token is this symbol or keyword.
    pub fn is_at(&self, word: &str) -> bool {
        matches!(self.peek(), Token::Name(found) | Token::Symbol(found) if *found == word)
    }

    /// Reads a symbol or a keyword, if it comes next.
    pub fn eat(&mut self, word: &str) -> bool {
        self.is_at(word) && self.tokens.pop().is_some()
    }

    /// Reads two keywords, if both come next.
    pub fn eat_pair(&mut self, first: &str, second: &str) -> bool {
        *self.peek_at(1) == Token::Name(second) && self.eat(first) && self.eat(second)
    }

    pub fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("'{word}'"))) }
    }

    pub fn name(&mut self) -> Parsed<Text> {
        let Token::Name(name) = *self.peek() else { return Err(self.expected("a name")) };
        self.next();
        Ok(name.into())
    }

    pub fn is_at_tag_end(&self) -> bool {
        matches!(self.peek(), Token::BlockEnd | Token::VariableEnd)
    }

    fn end_tag(&mut self) -> Parsed<()> {
        if !self.is_at_tag_end() {
            return Err(self.expected("the end of the tag"));
        }
        self.next();
        Ok(())
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { message: message.into(), line: self.line() }
    }

    pub fn expected(&self, wanted: &str) -> Fault {
        self.fault(format!("expected {wanted}, found {}", self.peek()))
    }

    /// Reads something one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(self.fault(format!("tags and expressions nest deeper than the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads items with commas between them, and perhaps one after, up to and including `closer`.
    pub fn separated<T>(&mut self, closer: &str, mut read: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            items.push(read(self)?);
            if !self.eat(",") && !self.is_at(closer) {
                return Err(self.expected(&format!("',' or '{closer}'")));
            }
        }
        Ok(items)
    }

    /// Ends the current tag and reads on, through the name of the next tag among `closers`, which it also returns.
    pub fn body(&mut self, opening: Opening<'_>, closers: &[&str]) -> Parsed<(Body, &'s str)> {
        self.eat(":");
        self.end_tag()?;
        self.nested(|parser| parser.statements(Some(opening), closers))
    }

    fn statements(&mut self, opening: Option<Opening<'_>>, closers: &[&str]) -> Parsed<(Body, &'s str)> {
        let mut body = Body::new();
        let wanted = closers.last().copied().unwrap_or_default();
        loop {
            let line = self.line();
            let kind = match (self.next(), opening) {
                (Token::Data(text), _) => {
                    body.push(Statement { kind: StatementKind::Data(text), line });
                    continue;
                }
                (Token::VariableStart, _) => StatementKind::Print(self.tuple(Self::expression)?),
                (Token::BlockStart, _) => {
                    let Token::Name(tag) = *self.peek() else { return Err(self.expected("the name of a tag")) };
                    self.next();
                    if closers.contains(&tag) {
                        return Ok((body, tag));
                    }
                    match TAGS.iter().find(|(name, _)| *name == tag) {
                        Some((_, read)) => read(self, Opening { tag, line })?,
                        None => return Err(Fault { message: unknown_tag(tag, opening, closers), line }),
                    }
                }
                (_, None) => return Ok((body, "")),
                (_, Some(Opening { tag, line })) => {
                    return Err(Fault { message: format!("'{tag}' is never closed by '{wanted}'"), line });
                }
            };
            self.end_tag()?;
            body.push(Statement { kind, line });
        }
    }
}

fn unknown_tag(tag: &str, opening: Option<Opening<'_>>, closers: &[&str]) -> String {
    let hint = did_you_mean(tag, TAGS.iter().map(|(name, _)| *name).chain(closers.iter().copied()));
    let is_closer = tag.starts_with("end") || ["else", "elif"].contains(&tag);
    match opening.zip(closers.last()) {
        Some((Opening { tag: open, line }, wanted)) if is_closer => {
            format!("unexpected '{tag}': the '{open}' on line {line} needs '{wanted}' first")
        }
        None if is_closer => format!("unexpected '{tag}': no tag is open"),
        _ => format!("unknown tag '{tag}'{hint}"),
    }
}
