use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'s> {
    Data(String),
    VariableStart,
    VariableEnd,
    BlockStart,
    BlockEnd,
    /// A name or a keyword: Jinja reserves none.
    Name(&'s str),
    Symbol(&'static str),
    Str(String),
    Int(i128),
    Float(f64),
    End,
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(_) => out.write_str("text"),
            Self::VariableStart | Self::BlockStart => out.write_str("another tag"),
            Self::VariableEnd | Self::BlockEnd => out.write_str("the end of the tag"),
            Self::Name(word) | Self::Symbol(word) => write!(out, "'{word}'"),
            Self::Str(_) => out.write_str("a string"),
            Self::Int(_) | Self::Float(_) => out.write_str("a number"),
            Self::End => out.write_str("the end of the file"),
        }
    }
}
