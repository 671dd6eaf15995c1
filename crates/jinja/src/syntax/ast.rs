//! The syntax tree. Chains of operators and filters are flat, so that only nesting makes the tree deep.

use std::sync::Arc;

use crate::Text;
use crate::object::{Comparison, Operator};

#[derive(Debug, Default)]
pub(crate) struct Document {
    pub body: Body,
    pub blocks: Vec<Arc<Block>>,
    /// The literal names in tags that load other files.
    pub imports: Vec<Text>,
    pub ends_in_newline: bool,
}

pub(crate) type Body = Vec<Statement>;

#[derive(Debug)]
pub(crate) struct Statement {
    pub kind: StatementKind,
    pub line: u32,
}

#[derive(Debug)]
pub(crate) enum StatementKind {
    Data(String),
    Print(Expr),
    Do(Expr),
    If {
        branches: Vec<(Expr, Body)>,
        otherwise: Body,
    },
    For(Arc<For>),
    Break,
    Continue,
    Set(Target, Expr),
    /// A body whose filtered text is assigned, or else printed: `set`, `filter` and Salt's `load_*`.
    Capture {
        target: Option<Target>,
        filters: Vec<Step>,
        body: Body,
    },
    With(Vec<(Target, Expr)>, Body),
    Autoescape(Expr, Body),
    /// Tags that run as if they stood in this one's place.
    Group(Body),
    Macro(Arc<Macro>),
    CallBlock {
        callee: Expr,
        arguments: Arguments,
        caller: Arc<Macro>,
    },
    Block(Arc<Block>),
    Extends(Expr),
    Include {
        source: Source,
        ignore_missing: bool,
    },
    Import {
        source: Source,
        imported: Imported,
    },
}

#[derive(Debug)]
pub(crate) struct Source {
    pub name: Expr,
    pub with_context: bool,
}

#[derive(Debug)]
pub(crate) enum Imported {
    Module(Text),
    /// Each exported name, with the name that it takes here.
    Names(Vec<(Text, Text)>),
    /// Salt's `import_yaml` and its twins: the rendered text, passed through a filter.
    Data {
        name: Text,
        filter: &'static str,
    },
}

#[derive(Debug)]
pub(crate) struct For {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub recursive: bool,
    pub body: Body,
    pub otherwise: Body,
}

#[derive(Debug)]
pub(crate) struct Macro {
    pub name: Text,
    pub parameters: Vec<(Text, Option<Expr>)>,
    pub uses: Specials,
    pub body: Body,
}

/// Which special variables a macro's body names, and so which extra arguments the macro accepts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Specials {
    pub varargs: bool,
    pub kwargs: bool,
    pub caller: bool,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub name: Text,
    pub scoped: bool,
    pub required: bool,
    pub body: Body,
}

#[derive(Debug)]
pub(crate) enum Target {
    Name(Text),
    Attribute { namespace: Text, name: Text },
    Unpack(Vec<Target>),
}

#[derive(Debug)]
pub(crate) struct Expr {
    pub kind: ExprKind,
    pub line: u32,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Text),
    Name(Text),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    /// A leading `+` or `-`.
    Signed(Operator, Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Concat(Vec<Expr>),
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Conditional {
        then: Box<Expr>,
        condition: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Chain(Box<Expr>, Vec<Step>),
}

/// What is done to the value so far.
#[derive(Debug)]
pub(crate) struct Step {
    pub kind: StepKind,
    pub line: u32,
}

#[derive(Debug)]
pub(crate) enum StepKind {
    Attribute(Text),
    Item(Expr),
    Slice(Box<[Option<Expr>; 3]>),
    Call(Arguments),
    Filter(Text, Arguments),
    Test { name: Text, arguments: Arguments, negated: bool },
}

pub(crate) type Arguments = Vec<Argument>;

#[derive(Debug)]
pub(crate) enum Argument {
    Positional(Expr),
    Keyword(Text, Expr),
    /// `*items`
    Items(Expr),
    /// `**entries`
    Entries(Expr),
}
