//! Compound expressions, such as `web* and not ( G@os:Debian or N@canaries )`, and the nodegroups in them.

use std::iter::Peekable;

use brine_value::lookup::DELIMITER;
use brine_value::suggest::did_you_mean;
use brine_value::{Map, Value};

use super::{Matcher, Test};
use crate::arguments::FromArgument;
use crate::{Error, Result, fail};

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];
const MAX_NESTING: usize = 64;
/// Nodegroups that name each other twice over would otherwise grow without bound.
const MAX_TERMS: usize = 100_000;

type Words = Peekable<std::vec::IntoIter<String>>;

pub fn parse(expression: &Value, opts: &Map) -> Result<Test> {
    Parser { opts, open_groups: Vec::new(), depth: 0, negations: 0, terms: 0 }.whole(words(expression)?)
}

fn words(expression: &Value) -> Result<Vec<String>> {
    match expression {
        Value::List(_) => Vec::from_argument(expression.clone()),
        _ => Ok(String::from_argument(expression.clone())?.split_whitespace().map(str::to_owned).collect()),
    }
}

struct Parser<'a> {
    opts: &'a Map,
    /// The nodegroups being expanded, outermost first.
    open_groups: Vec<String>,
    depth: usize,
    /// How many `not` stand over the current term.
    negations: usize,
    terms: usize,
}

impl Parser<'_> {
    fn whole(&mut self, words: Vec<String>) -> Result<Test> {
        let mut words = words.into_iter().peekable();
        let test = self.alternatives(&mut words)?;
        match words.next() {
            Some(word) => fail!("expected 'and' or 'or' before '{word}'"),
            None => Ok(test),
        }
    }

    fn alternatives(&mut self, words: &mut Words) -> Result<Test> {
        let mut tests = vec![self.conditions(words)?];
        while words.next_if_eq("or").is_some() {
            tests.push(self.conditions(words)?);
        }
        Ok(Test::Any(tests))
    }

    /// `a not b` is short for `a and not b`.
    fn conditions(&mut self, words: &mut Words) -> Result<Test> {
        let mut tests = vec![self.term(words)?];
        while words.next_if_eq("and").is_some() || words.peek().is_some_and(|word| word == "not") {
            tests.push(self.term(words)?);
        }
        Ok(Test::All(tests))
    }

    fn term(&mut self, words: &mut Words) -> Result<Test> {
        self.depth += 1;
        self.terms += 1;
        if self.depth > MAX_NESTING || self.terms > MAX_TERMS {
            fail!("it nests more than {MAX_NESTING} levels deep or has more than {MAX_TERMS} terms");
        }
        let test = match words.next().as_deref() {
            None => fail!("it ends where a pattern should follow"),
            Some("not") => {
                self.negations += 1;
                let inner = self.term(words)?;
                self.negations -= 1;
                Test::Not(inner.into())
            }
            Some("(") => {
                let inner = self.alternatives(words)?;
                if words.next_if_eq(")").is_none() {
                    fail!("a '(' is not closed; brackets need a space on each side");
                }
                inner
            }
            Some(operator) if OPERATORS.contains(&operator) => fail!("expected a pattern before '{operator}'"),
            Some(word) => self.word(word)?,
        };
        self.depth -= 1;
        Ok(test)
    }

    fn word(&mut self, word: &str) -> Result<Test> {
        let Some((letter, delimiter, pattern)) = split_prefix(word) else {
            // Such a word matches no id, and so its negation would match every host.
            if let Some(problem) = flaw_as_glob(word).filter(|_| self.negations > 0) {
                fail!("'{word}' under 'not' would select every host: {problem}");
            }
            return Ok(Test::Glob(word.to_owned()));
        };
        let matcher = match letter {
            "G" => Matcher::Grain,
            "P" => Matcher::GrainPcre,
            "I" => Matcher::Pillar,
            "J" => Matcher::PillarPcre,
            "L" => Matcher::List,
            "S" => Matcher::Ipcidr,
            "E" => Matcher::Pcre,
            "N" => return self.nodegroup(pattern),
            _ => fail!("the matcher '{letter}@' is not supported"),
        };
        Test::parse(matcher, &pattern.into(), delimiter, self.opts)
    }

    fn nodegroup(&mut self, name: &str) -> Result<Test> {
        if self.open_groups.iter().any(|open| open == name) {
            fail!("the nodegroups form a cycle: {} -> {name}", self.open_groups.join(" -> "));
        }
        let groups = self.opts.get("nodegroups").and_then(Value::as_map);
        let Some(definition) = groups.and_then(|groups| groups.get(name)) else {
            let hint = did_you_mean(name, groups.iter().flat_map(|groups| groups.keys()).filter_map(Value::as_str));
            fail!("there is no nodegroup '{name}'{hint}");
        };
        self.open_groups.push(name.to_owned());
        let test = words(definition).and_then(|words| self.members(words));
        self.open_groups.pop();
        test.map_err(|cause| Error::during(format_args!("in the nodegroup '{name}'"), cause))
    }

    /// A nodegroup is a compound expression, or else a list of ids or regular expressions.
    fn members(&mut self, words: Vec<String>) -> Result<Test> {
        let is_compound =
            |word: &String| OPERATORS.contains(&&**word) || word.contains('*') || split_prefix(word).is_some();
        if words.iter().any(is_compound) {
            return self.whole(words);
        }
        self.terms += words.len();
        let member = |word: String| {
            let is_regex = word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']);
            Test::parse(if is_regex { Matcher::Pcre } else { Matcher::List }, &word.into(), DELIMITER, self.opts)
        };
        words.into_iter().map(member).collect::<Result<_>>().map(Test::Any)
    }
}

/// Says why `word` cannot have been meant as a glob for ids.
fn flaw_as_glob(word: &str) -> Option<&'static str> {
    let is_unclosed = word.rsplit_once('[').is_some_and(|(_, rest)| !rest.contains(']'));
    if word.contains(['(', ')']) {
        Some("brackets need a space on each side")
    } else if word.split_once('@').is_some_and(|(prefix, _)| prefix.len() == 1) {
        Some("a matcher is a capital letter, '@' and a pattern, as in G@os:Debian")
    } else if word.contains(',') && !word.contains('[') {
        Some("a list of ids starts with L@")
    } else {
        is_unclosed.then_some("a '[' is not closed")
    }
}

/// The letter, delimiter and pattern of `G@os:Debian` or `G|@os|Debian`.
fn split_prefix(word: &str) -> Option<(&str, &str, &str)> {
    let (prefix, pattern) = word.split_once('@').filter(|(_, pattern)| !pattern.is_empty())?;
    let (letter, delimiter) = prefix.split_at_checked(1)?;
    match delimiter.chars().count() {
        0 if "GPIJLNSERTM".contains(letter) => Some((letter, DELIMITER, pattern)),
        1 if "GPIJ".contains(letter) => Some((letter, delimiter, pattern)),
        _ => None,
    }
}
