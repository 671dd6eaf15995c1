//! From source text to a syntax tree.

pub(crate) mod ast;
mod expression;
mod lexer;
mod literal;
mod options;
mod parser;
mod statement;
mod token;

pub(crate) use ast::Document;
pub use options::Syntax;

/// A syntax error, before it is tied to a file.
pub(crate) struct Fault {
    pub message: String,
    pub line: u32,
}

type Parsed<T> = Result<T, Fault>;

/// Parses `source`, whose lines end in `\n`, leaving out the line that held Salt's header.
pub(crate) fn parse(source: &str, syntax: &Syntax, header_line: Option<u32>) -> Parsed<Document> {
    let kept = source.split_inclusive('\n').zip(1..).filter(|(_, line)| Some(*line) != header_line);
    let mut source: String = kept.map(|(text, _)| text).collect();
    let ends_in_newline = source.ends_with('\n');
    if ends_in_newline && !syntax.keep_trailing_newline {
        source.pop();
    }
    let tokens = lexer::tokenize(&source, syntax, header_line)?;
    Ok(Document { ends_in_newline, ..parser::Parser::new(tokens).document()? })
}
