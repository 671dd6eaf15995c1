//! Expressions, from the loosest binding to the tightest.

use super::Parsed;
use super::ast::{Argument, Arguments, Expr, ExprKind, Step, StepKind};
use super::parser::Parser;
use super::token::Token;
use crate::Text;
use crate::object::{Comparison, Operator};

type Rule<'s> = fn(&mut Parser<'s>) -> Parsed<Expr>;

impl<'s> Parser<'s> {
    /// One `item`, or several with commas and no brackets.
    pub(super) fn tuple(&mut self, item: Rule<'s>) -> Parsed<Expr> {
        let first = item(self)?;
        if !self.is_at(",") {
            return Ok(first);
        }
        let (line, mut items) = (first.line, vec![first]);
        while self.eat(",") && !self.is_at_tag_end() && !self.is_at(")") && !self.is_at("]") {
            items.push(item(self)?);
        }
        Ok(Expr { kind: ExprKind::Tuple(items), line })
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        let first = self.unconditional()?;
        self.conditional(first)
    }

    fn conditional(&mut self, then: Expr) -> Parsed<Expr> {
        if !self.eat("if") {
            return Ok(then);
        }
        self.nested(|parser| {
            let (line, condition) = (then.line, Box::new(parser.unconditional()?));
            let otherwise = parser.eat("else").then(|| parser.expression().map(Box::new)).transpose()?;
            parser
                .conditional(Expr { kind: ExprKind::Conditional { then: Box::new(then), condition, otherwise }, line })
        })
    }

    /// An expression that leaves a following `if` unread.
    pub(super) fn unconditional(&mut self) -> Parsed<Expr> {
        self.nested(|parser| parser.series("or", ExprKind::Or, Self::conjunction))
    }

    fn conjunction(&mut self) -> Parsed<Expr> {
        self.series("and", ExprKind::And, Self::negation)
    }

    fn series(&mut self, separator: &str, kind: fn(Vec<Expr>) -> ExprKind, operand: Rule<'s>) -> Parsed<Expr> {
        let first = operand(self)?;
        if !self.is_at(separator) {
            return Ok(first);
        }
        let (line, mut operands) = (first.line, vec![first]);
        while self.eat(separator) {
            operands.push(operand(self)?);
        }
        Ok(Expr { kind: kind(operands), line })
    }

    fn negation(&mut self) -> Parsed<Expr> {
        let line = self.line();
        if self.eat("not") {
            return Ok(Expr { kind: ExprKind::Not(Box::new(self.nested(Self::negation)?)), line });
        }
        let (first, mut rest) = (self.sum()?, Vec::new());
        while let Some(comparison) = self.comparison() {
            rest.push((comparison, self.sum()?));
        }
        Ok(if rest.is_empty() { first } else { Expr { kind: ExprKind::Compare(Box::new(first), rest), line } })
    }

    fn comparison(&mut self) -> Option<Comparison> {
        use Comparison::*;
        let known = [
            ("==", Equal),
            ("!=", NotEqual),
            ("<", Less),
            ("<=", LessOrEqual),
            (">", Greater),
            (">=", GreaterOrEqual),
            ("in", In),
        ];
        let found = known.into_iter().find_map(|(symbol, comparison)| self.eat(symbol).then_some(comparison));
        found.or_else(|| self.eat_pair("not", "in").then_some(NotIn))
    }

    fn sum(&mut self) -> Parsed<Expr> {
        self.arithmetic(&[Operator::Add, Operator::Subtract], |parser| {
            parser.series("~", ExprKind::Concat, Self::product)
        })
    }

    fn product(&mut self) -> Parsed<Expr> {
        let operators = [Operator::Multiply, Operator::Divide, Operator::FloorDivide, Operator::Remainder];
        self.arithmetic(&operators, |parser| parser.arithmetic(&[Operator::Power], Self::filtered))
    }

    fn arithmetic(&mut self, operators: &[Operator], operand: Rule<'s>) -> Parsed<Expr> {
        let (first, mut rest) = (operand(self)?, Vec::new());
        while let Some(operator) = self.operator(operators) {
            rest.push((operator, operand(self)?));
        }
        let line = first.line;
        Ok(if rest.is_empty() { first } else { Expr { kind: ExprKind::Arithmetic(Box::new(first), rest), line } })
    }

    fn operator(&mut self, operators: &[Operator]) -> Option<Operator> {
        operators.iter().copied().find(|operator| self.eat(operator.symbol()))
    }

    fn filtered(&mut self) -> Parsed<Expr> {
        let mut expr = self.signed()?;
        loop {
            let line = self.line();
            let kind = match self.peek() {
                Token::Symbol("|") => self.expect("|").and_then(|()| self.filter())?.kind,
                Token::Name("is") => self.test()?,
                Token::Symbol("(") => StepKind::Call(self.arguments()?),
                _ => return Ok(expr),
            };
            expr = chain(expr, Step { kind, line });
        }
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let line = self.line();
        match self.operator(&[Operator::Add, Operator::Subtract]) {
            Some(sign) => Ok(Expr { kind: ExprKind::Signed(sign, Box::new(self.nested(Self::signed)?)), line }),
            None => self.accessed(),
        }
    }

    fn accessed(&mut self) -> Parsed<Expr> {
        let mut expr = self.primary()?;
        loop {
            let line = self.line();
            let kind = match self.peek() {
                Token::Symbol(".") => self.attribute()?,
                Token::Symbol("[") => self.subscript()?,
                Token::Symbol("(") => StepKind::Call(self.arguments()?),
                _ => return Ok(expr),
            };
            expr = chain(expr, Step { kind, line });
        }
    }

    fn attribute(&mut self) -> Parsed<StepKind> {
        self.expect(".")?;
        match self.peek() {
            Token::Int(_) => self.primary().map(StepKind::Item),
            _ => self.name().map(StepKind::Attribute),
        }
    }

    fn subscript(&mut self) -> Parsed<StepKind> {
        self.expect("[")?;
        let bound = |parser: &mut Self| {
            (!parser.is_at(":") && !parser.is_at("]")).then(|| parser.tuple(Self::expression)).transpose()
        };
        let start = bound(self)?;
        let kind = if self.eat(":") {
            let stop = bound(self)?;
            let step = if self.eat(":") { bound(self)? } else { None };
            StepKind::Slice(Box::new([start, stop, step]))
        } else {
            StepKind::Item(start.ok_or_else(|| self.expected("an index"))?)
        };
        self.expect("]").map(|()| kind)
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let line = self.line();
        let kind = match self.next() {
            Token::Name("none" | "None") => ExprKind::None,
            Token::Name("true" | "True") => ExprKind::Bool(true),
            Token::Name("false" | "False") => ExprKind::Bool(false),
            Token::Name(name) => {
                self.specials.varargs |= name == "varargs";
                self.specials.kwargs |= name == "kwargs";
                self.specials.caller |= name == "caller";
                ExprKind::Name(name.into())
            }
            Token::Int(number) => ExprKind::Int(number),
            Token::Float(number) => ExprKind::Float(number),
            Token::Str(mut text) => {
                while let Token::Str(more) = self.peek() {
                    text.push_str(more);
                    self.next();
                }
                ExprKind::Str(text.into())
            }
            Token::Symbol("(") if self.eat(")") => ExprKind::Tuple(Vec::new()),
            Token::Symbol("(") => {
                let inner = self.tuple(Self::expression)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Symbol("[") => ExprKind::List(self.separated("]", Self::expression)?),
            Token::Symbol("{") => ExprKind::Dict(self.separated("}", Self::entry)?),
            other => return Err(super::Fault { message: format!("expected an expression, found {other}"), line }),
        };
        Ok(Expr { kind, line })
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr)> {
        let key = self.expression()?;
        if !self.eat(":") {
            let is_nested_tag = matches!(key.kind, ExprKind::Name(_) | ExprKind::Chain(..)) && self.is_at("}");
            let mut fault = self.expected("':'");
            fault.message += if is_nested_tag { "; inside a tag, write a variable without braces" } else { "" };
            return Err(fault);
        }
        Ok((key, self.expression()?))
    }

    /// A filter's name and arguments.
    pub(super) fn filter(&mut self) -> Parsed<Step> {
        let (line, name) = (self.line(), self.dotted_name()?);
        let arguments = if self.is_at("(") { self.arguments()? } else { Arguments::new() };
        Ok(Step { kind: StepKind::Filter(name, arguments), line })
    }

    fn test(&mut self) -> Parsed<StepKind> {
        self.expect("is")?;
        let (negated, name) = (self.eat("not"), self.dotted_name()?);
        let arguments = match self.peek() {
            Token::Symbol("(") => self.arguments()?,
            Token::Name("else" | "or" | "and") => Arguments::new(),
            Token::Name("is") => return Err(self.fault("one test cannot follow another without brackets")),
            Token::Name(_) | Token::Str(_) | Token::Int(_) | Token::Float(_) | Token::Symbol("[" | "{") => {
                vec![Argument::Positional(self.nested(Self::accessed)?)]
            }
            _ => Arguments::new(),
        };
        Ok(StepKind::Test { name, arguments, negated })
    }

    fn dotted_name(&mut self) -> Parsed<Text> {
        let mut name = self.name()?.to_string();
        while self.eat(".") {
            name.extend([".", &self.name()?]);
        }
        Ok(name.into())
    }

    fn arguments(&mut self) -> Parsed<Arguments> {
        self.expect("(")?;
        let mut after_keyword = false;
        self.separated(")", |parser| {
            if parser.eat("*") {
                parser.expression().map(Argument::Items)
            } else if parser.eat("**") {
                after_keyword = true;
                parser.expression().map(Argument::Entries)
            } else if *parser.peek_at(1) == Token::Symbol("=") {
                after_keyword = true;
                let name = parser.name()?;
                parser.expect("=")?;
                Ok(Argument::Keyword(name, parser.expression()?))
            } else if after_keyword {
                Err(parser.fault("an argument without a name cannot follow one with a name"))
            } else {
                parser.expression().map(Argument::Positional)
            }
        })
    }
}

fn chain(mut expr: Expr, step: Step) -> Expr {
    if let ExprKind::Chain(_, steps) = &mut expr.kind {
        steps.push(step);
        return expr;
    }
    Expr { line: expr.line, kind: ExprKind::Chain(Box::new(expr), vec![step]) }
}
