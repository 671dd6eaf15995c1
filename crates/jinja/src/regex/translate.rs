//! Rewrites a pattern from Python's dialect into `fancy_regex`'s. Every literal that could mean something there is
//! written by its code, so none of that dialect's extras can be reached by accident.

use super::{Flags, Numbered, control_character, group_number, numbered};

type Step<T = ()> = Result<T, String>;

const ASCII_WORD: &str = "0-9A-Z_a-z";

struct Translator<'p> {
    rest: &'p str,
    out: String,
    flags: Flags,
    /// The flags to go back to as each open group closes.
    outer_flags: Vec<Flags>,
    names: Vec<Option<String>>,
}

enum Atom {
    Literal(char),
    /// Already in the target dialect.
    Special(String),
}

/// The translated pattern, and the name of each of its groups.
pub(super) fn translate(pattern: &str, flags: Flags) -> Step<(String, Vec<Option<String>>)> {
    let mut translator =
        Translator { rest: pattern, out: String::new(), flags, outer_flags: Vec::new(), names: Vec::new() };
    if flags.ignorecase {
        translator.out.push_str("(?i)");
    }
    while let Some(c) = translator.next() {
        translator.element(c)?;
    }
    if !translator.outer_flags.is_empty() {
        return Err("a '(' is never closed".into());
    }
    Ok((translator.out, translator.names))
}

impl<'p> Translator<'p> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Step<&'p str> {
        let (text, rest) = self.rest.split_once(end).ok_or_else(|| format!("a '{end}' is missing"))?;
        self.rest = rest;
        Ok(text)
    }

    fn write(&mut self, atom: Atom) {
        match atom {
            Atom::Literal(c) if c.is_alphanumeric() => self.out.push(c),
            Atom::Literal(c) => self.out.push_str(&format!("\\x{{{:x}}}", u32::from(c))),
            Atom::Special(text) => self.out.push_str(&text),
        }
    }

    fn element(&mut self, c: char) -> Step {
        let Flags { multiline, dotall, verbose, .. } = self.flags;
        let atom = match c {
            '(' => return self.group(),
            '[' => return self.class(),
            '#' if verbose => {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
                return Ok(());
            }
            _ if verbose && c.is_ascii_whitespace() => return Ok(()),
            ')' => {
                self.flags = self.outer_flags.pop().ok_or("a ')' closes nothing")?;
                Atom::Special(")".into())
            }
            '^' => Atom::Special(if multiline { "(?m:^)" } else { r"\A" }.into()),
            '$' => Atom::Special(if multiline { "(?m:$)" } else { r"(?=\n?\z)" }.into()),
            '.' => Atom::Special(if dotall { "(?s:.)" } else { "." }.into()),
            '*' | '+' | '?' | '|' => Atom::Special(c.into()),
            '{' => self.repetition().map_or(Atom::Literal(c), Atom::Special),
            '\\' => self.escape(false)?,
            _ => Atom::Literal(c),
        };
        self.write(atom);
        Ok(())
    }

    /// Reads `m,n}`. A brace that starts no such thing is itself.
    fn repetition(&mut self) -> Option<String> {
        let (bounds, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        self.rest = rest.strip_prefix('}').filter(|_| !bounds.is_empty() && bounds.matches(',').count() <= 1)?;
        Some(format!("{{{}{bounds}}}", if bounds.starts_with(',') { "0" } else { "" }))
    }

    fn group(&mut self) -> Step {
        let outer = self.flags;
        let opener = if !self.eat("?") {
            self.names.push(None);
            "(".to_owned()
        } else if self.eat("P<") {
            let name = Some(self.until('>')?.to_owned());
            if self.names.contains(&name) {
                return Err("two groups have the same name".into());
            }
            self.names.push(name);
            "(".to_owned()
        } else if self.eat("P=") {
            let name = self.until(')')?;
            return self.back_reference(name).map(|atom| self.write(atom));
        } else if self.eat("#") {
            return self.until(')').map(drop);
        } else if self.eat("(") {
            let name = self.until(')')?;
            format!("(?({})", group_number(&self.names, name)?)
        } else if let Some(kind) = [":", "=", "!", "<=", "<!", ">"].into_iter().find(|kind| self.eat(kind)) {
            format!("(?{kind}")
        } else {
            let is_scoped = self.inline_flags()?;
            let case = if self.flags.ignorecase { "i" } else { "-i" };
            if !is_scoped {
                self.out.push_str(&format!("(?{case})"));
                return Ok(());
            }
            format!("(?{case}:")
        };
        self.outer_flags.push(outer);
        self.out.push_str(&opener);
        Ok(())
    }

    /// Reads `im-s:` or `im)`, and tells whether the flags hold for one group only.
    fn inline_flags(&mut self) -> Step<bool> {
        let mut enable = true;
        loop {
            match self.next().ok_or("a '(' is never closed")? {
                ':' => return Ok(true),
                ')' => return Ok(false),
                '-' => enable = false,
                'i' => self.flags.ignorecase = enable,
                'm' => self.flags.multiline = enable,
                's' => self.flags.dotall = enable,
                'x' => self.flags.verbose = enable,
                'a' => self.flags.ascii = enable,
                'u' => self.flags.ascii = !enable,
                other => return Err(format!("unknown extension (?{other}")),
            }
        }
    }

    fn back_reference(&self, name: &str) -> Step<Atom> {
        Ok(Atom::Special(format!("(?:\\{})", group_number(&self.names, name)?)))
    }

    fn class(&mut self) -> Step {
        let opener = if self.eat("^") { "[^" } else { "[" };
        self.out.push_str(opener);
        loop {
            let low = self.class_member()?;
            if !self.rest.starts_with("-]") && self.eat("-") {
                match (low, self.class_member()?) {
                    (Atom::Literal(low), Atom::Literal(high)) if low <= high => {
                        self.write(Atom::Literal(low));
                        self.out.push('-');
                        self.write(Atom::Literal(high));
                    }
                    _ => return Err("bad range of characters".into()),
                }
            } else {
                self.write(low);
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_member(&mut self) -> Step<Atom> {
        match self.next().ok_or("a '[' is never closed")? {
            '\\' => self.escape(true),
            c => Ok(Atom::Literal(c)),
        }
    }

    fn escape(&mut self, in_class: bool) -> Step<Atom> {
        let escaped = self.rest;
        let letter = self.next().ok_or("it ends in a backslash")?;
        Ok(match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.flags.ascii => Atom::Special(ascii_class(letter)),
            'd' | 'D' | 's' | 'S' | 'w' | 'W' => Atom::Special(format!("\\{letter}")),
            'b' if in_class => Atom::Literal('\x08'),
            'b' | 'B' if !in_class && self.flags.ascii => {
                let [after_word, after_other] = if letter == 'b' { ['!', '='] } else { ['=', '!'] };
                let word = format!("[{ASCII_WORD}]");
                Atom::Special(format!("(?:(?<={word})(?{after_word}{word})|(?<!{word})(?{after_other}{word}))"))
            }
            'A' | 'b' | 'B' if !in_class => Atom::Special(format!("\\{letter}")),
            'Z' if !in_class => Atom::Special(r"\z".into()),
            'x' => self.coded(2)?,
            'u' => self.coded(4)?,
            'U' => self.coded(8)?,
            '0'..='9' => {
                let (meaning, rest) = numbered(escaped);
                self.rest = rest;
                match meaning {
                    Numbered::Character(c) => Atom::Literal(c),
                    Numbered::Group(digits) if !in_class => self.back_reference(digits)?,
                    Numbered::Group(digits) => Atom::Literal(
                        u8::from_str_radix(digits, 8).map_err(|_| format!("unknown escape \\{digits}"))?.into(),
                    ),
                }
            }
            _ if let Some(control) = control_character(letter) => Atom::Literal(control),
            _ if letter.is_ascii_alphabetic() => return Err(format!("unknown escape \\{letter}")),
            _ => Atom::Literal(letter),
        })
    }

    fn coded(&mut self, length: usize) -> Step<Atom> {
        let problem = || format!("an escape needs {length} hexadecimal digits");
        let (digits, rest) = self.rest.split_at_checked(length).ok_or_else(problem)?;
        self.rest = rest;
        u32::from_str_radix(digits, 16).ok().and_then(char::from_u32).map(Atom::Literal).ok_or_else(problem)
    }
}

fn ascii_class(letter: char) -> String {
    let members = match letter.to_ascii_lowercase() {
        'd' => "0-9",
        's' => r"\t-\r\x20",
        _ => ASCII_WORD,
    };
    format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" })
}
