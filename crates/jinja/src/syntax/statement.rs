//! Each tag, read from after its name up to the end of its last part.

use std::mem;
use std::sync::Arc;

use super::Parsed;
use super::ast::{
    Block, Body, Expr, ExprKind, For, Imported, Macro, Source, Statement, StatementKind, Step, StepKind, Target,
};
use super::parser::{Opening, Parser};
use super::token::Token;
use crate::Text;

type Tag = fn(&mut Parser<'_>, Opening<'_>) -> Parsed<StatementKind>;

pub(super) const TAGS: &[(&str, Tag)] = &[
    ("set", set),
    ("if", conditional),
    ("for", for_loop),
    ("do", |parser, _| parser.tuple(Parser::expression).map(StatementKind::Do)),
    ("print", print),
    ("break", |parser, opening| loop_control(parser, opening, StatementKind::Break)),
    ("continue", |parser, opening| loop_control(parser, opening, StatementKind::Continue)),
    ("with", with),
    ("filter", filter),
    ("autoescape", autoescape),
    ("macro", define_macro),
    ("call", call),
    ("block", block),
    ("extends", |parser, _| file_name(parser).map(StatementKind::Extends)),
    ("include", include),
    ("from", from),
    ("import", |parser, _| import(parser, Imported::Module)),
    ("import_yaml", |parser, _| import(parser, |name| Imported::Data { name, filter: "load_yaml" })),
    ("import_json", |parser, _| import(parser, |name| Imported::Data { name, filter: "load_json" })),
    ("import_text", |parser, _| import(parser, |name| Imported::Data { name, filter: "load_text" })),
    ("load_yaml", load),
    ("load_json", load),
    ("load_text", load),
    ("profile", profile),
];

fn body_until(parser: &mut Parser<'_>, opening: Opening<'_>, closer: &str) -> Parsed<Body> {
    parser.body(opening, &[closer]).map(|(body, _)| body)
}

/// Reads a body in which `break` and `continue` are allowed, or not.
fn looping<'s, T>(parser: &mut Parser<'s>, in_loop: bool, read: impl FnOnce(&mut Parser<'s>) -> T) -> T {
    let outer = mem::replace(&mut parser.in_loop, in_loop);
    let result = read(parser);
    parser.in_loop = outer;
    result
}

fn target(parser: &mut Parser<'_>) -> Parsed<Target> {
    let first = single_target(parser)?;
    if !parser.is_at(",") {
        return Ok(first);
    }
    let mut targets = vec![first];
    while parser.eat(",") && !["in", "=", ")"].iter().any(|end| parser.is_at(end)) {
        targets.push(single_target(parser)?);
    }
    Ok(Target::Unpack(targets))
}

fn single_target(parser: &mut Parser<'_>) -> Parsed<Target> {
    if parser.eat("(") {
        let inner = parser.nested(target)?;
        return parser.expect(")").map(|()| inner);
    }
    if let Token::Name("true" | "false" | "none" | "True" | "False" | "None") = parser.peek() {
        return Err(parser.expected("a name to assign to"));
    }
    let name = parser.name()?;
    Ok(if parser.eat(".") { Target::Attribute { namespace: name, name: parser.name()? } } else { Target::Name(name) })
}

fn more_filters(parser: &mut Parser<'_>, mut filters: Vec<Step>) -> Parsed<Vec<Step>> {
    while parser.eat("|") {
        filters.push(parser.filter()?);
    }
    Ok(filters)
}

fn set(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let target = target(parser)?;
    if parser.eat("=") {
        return Ok(StatementKind::Set(target, parser.tuple(Parser::expression)?));
    }
    if parser.is_at("[") {
        return Err(parser.fault("'set' cannot assign to an item; use {% do name.update({key: value}) %}"));
    }
    let filters = more_filters(parser, Vec::new())?;
    Ok(StatementKind::Capture { target: Some(target), filters, body: body_until(parser, opening, "endset")? })
}

fn filter(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let first = parser.filter()?;
    let filters = more_filters(parser, vec![first])?;
    Ok(StatementKind::Capture { target: None, filters, body: body_until(parser, opening, "endfilter")? })
}

fn load(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    parser.expect("as")?;
    let target = Some(target(parser)?);
    let filters = vec![Step { kind: StepKind::Filter(opening.tag.into(), Vec::new()), line: opening.line }];
    Ok(StatementKind::Capture { target, filters, body: body_until(parser, opening, "endload")? })
}

fn profile(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    parser.expect("as")?;
    parser.expression()?;
    body_until(parser, opening, "endprofile").map(StatementKind::Group)
}

fn print(parser: &mut Parser<'_>, Opening { line, .. }: Opening<'_>) -> Parsed<StatementKind> {
    let mut body = Body::new();
    while !parser.is_at_tag_end() && (body.is_empty() || parser.eat(",")) {
        body.push(Statement { kind: StatementKind::Print(parser.expression()?), line });
    }
    Ok(StatementKind::Group(body))
}

fn conditional(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let mut branches = Vec::new();
    loop {
        let condition = parser.tuple(Parser::unconditional)?;
        let (body, closer) = parser.body(opening, &["elif", "else", "endif"])?;
        branches.push((condition, body));
        let otherwise = match closer {
            "elif" => continue,
            "else" => body_until(parser, opening, "endif")?,
            _ => Body::new(),
        };
        return Ok(StatementKind::If { branches, otherwise });
    }
}

fn for_loop(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let target = target(parser)?;
    parser.expect("in")?;
    let items = parser.tuple(Parser::unconditional)?;
    let condition = parser.eat("if").then(|| parser.expression()).transpose()?;
    let recursive = parser.eat("recursive");
    let (body, closer) = looping(parser, true, |parser| parser.body(opening, &["else", "endfor"]))?;
    let otherwise = if closer == "else" { body_until(parser, opening, "endfor")? } else { Body::new() };
    Ok(StatementKind::For(Arc::new(For { target, items, condition, recursive, body, otherwise })))
}

fn loop_control(parser: &Parser<'_>, opening: Opening<'_>, kind: StatementKind) -> Parsed<StatementKind> {
    if parser.in_loop { Ok(kind) } else { Err(parser.fault(format!("'{}' is outside any loop", opening.tag))) }
}

fn with(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let mut bindings = Vec::new();
    while !parser.is_at_tag_end() && (bindings.is_empty() || parser.eat(",")) {
        let target = target(parser)?;
        parser.expect("=")?;
        bindings.push((target, parser.expression()?));
    }
    Ok(StatementKind::With(bindings, body_until(parser, opening, "endwith")?))
}

fn autoescape(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    Ok(StatementKind::Autoescape(parser.expression()?, body_until(parser, opening, "endautoescape")?))
}

/// Reads parameters, from after their opening bracket.
fn parameters(parser: &mut Parser<'_>) -> Parsed<Vec<(Text, Option<Expr>)>> {
    let mut after_default = false;
    parser.separated(")", |parser| {
        let name = parser.name()?;
        let default = parser.eat("=").then(|| parser.expression()).transpose()?;
        if after_default && default.is_none() {
            return Err(parser.fault(format!("'{name}' needs a default, as it follows a parameter that has one")));
        }
        after_default = default.is_some();
        Ok((name, default))
    })
}

fn macro_body(
    parser: &mut Parser<'_>,
    opening: Opening<'_>,
    name: Text,
    parameters: Vec<(Text, Option<Expr>)>,
) -> Parsed<Arc<Macro>> {
    let outer = mem::take(&mut parser.specials);
    let body = looping(parser, false, |parser| body_until(parser, opening, &format!("end{}", opening.tag)))?;
    let mut uses = parser.specials;
    parser.specials.varargs |= outer.varargs;
    parser.specials.kwargs |= outer.kwargs;
    parser.specials.caller |= outer.caller;
    // A parameter of the same name is an ordinary one.
    let is_free = |special: &str| parameters.iter().all(|(name, _)| &**name != special);
    uses.varargs &= is_free("varargs");
    uses.kwargs &= is_free("kwargs");
    uses.caller &= is_free("caller");
    Ok(Arc::new(Macro { name, parameters, uses, body }))
}

fn define_macro(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let name = parser.name()?;
    parser.expect("(")?;
    let parameters = parameters(parser)?;
    macro_body(parser, opening, name, parameters).map(StatementKind::Macro)
}

fn call(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let parameters = if parser.eat("(") { parameters(parser)? } else { Vec::new() };
    let mut callee = parser.expression()?;
    let last = if let ExprKind::Chain(_, steps) = &mut callee.kind { steps.pop() } else { None };
    let Some(Step { kind: StepKind::Call(arguments), .. }) = last else {
        return Err(parser.fault("'call' needs a call to a macro, with its brackets"));
    };
    Ok(StatementKind::CallBlock {
        callee,
        arguments,
        caller: macro_body(parser, opening, "caller".into(), parameters)?,
    })
}

fn block(parser: &mut Parser<'_>, opening: Opening<'_>) -> Parsed<StatementKind> {
    let (name, scoped, required) = (parser.name()?, parser.eat("scoped"), parser.eat("required"));
    let body = looping(parser, false, |parser| body_until(parser, opening, "endblock"))?;
    parser.eat(&name);
    if parser.document.blocks.iter().any(|block| block.name == name) {
        return Err(parser.fault(format!("the block '{name}' is defined twice")));
    }
    let block = Arc::new(Block { name, scoped, required, body });
    parser.document.blocks.push(Arc::clone(&block));
    Ok(StatementKind::Block(block))
}

/// Reads which file to load, and notes it if it is literal.
fn file_name(parser: &mut Parser<'_>) -> Parsed<Expr> {
    let name = parser.expression()?;
    let choices = match &name.kind {
        ExprKind::List(choices) | ExprKind::Tuple(choices) => choices,
        _ => std::slice::from_ref(&name),
    };
    for choice in choices {
        if let ExprKind::Str(text) = &choice.kind {
            parser.document.imports.push(text.clone());
        }
    }
    Ok(name)
}

fn context(parser: &mut Parser<'_>) -> Option<bool> {
    let with = parser.eat_pair("with", "context");
    (with || parser.eat_pair("without", "context")).then_some(with)
}

fn include(parser: &mut Parser<'_>, _: Opening<'_>) -> Parsed<StatementKind> {
    let (name, ignore_missing) = (file_name(parser)?, parser.eat_pair("ignore", "missing"));
    Ok(StatementKind::Include {
        source: Source { name, with_context: context(parser).unwrap_or(true) },
        ignore_missing,
    })
}

fn import(parser: &mut Parser<'_>, imported: fn(Text) -> Imported) -> Parsed<StatementKind> {
    let name = file_name(parser)?;
    parser.expect("as")?;
    let imported = imported(parser.name()?);
    Ok(StatementKind::Import { source: Source { name, with_context: context(parser).unwrap_or(false) }, imported })
}

fn from(parser: &mut Parser<'_>, _: Opening<'_>) -> Parsed<StatementKind> {
    let name = file_name(parser)?;
    parser.expect("import")?;
    let mut names = Vec::new();
    let with_context = loop {
        if let Some(with_context) = context(parser) {
            break with_context;
        }
        let exported = parser.name()?;
        if exported.starts_with('_') {
            return Err(parser.fault(format!("'{exported}' cannot be imported, as it starts with an underscore")));
        }
        let alias = if parser.eat("as") { parser.name()? } else { exported.clone() };
        names.push((exported, alias));
        if !parser.eat(",") {
            break context(parser).unwrap_or(false);
        }
    };
    Ok(StatementKind::Import { source: Source { name, with_context }, imported: Imported::Names(names) })
}
