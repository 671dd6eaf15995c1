//! Objects as Python prints them.

use brine_value::repr;

use crate::limits::{Walk, check_text};
use crate::{Dict, List, Object, Result, Text, View};

impl Object {
    /// Python's `str(value)`.
    pub fn to_text(&self) -> Result<Text> {
        self.print(false)
    }

    /// What `{{ value }}` gives. Salt writes a dict's multi-line strings so that YAML reads them back.
    pub(crate) fn to_output(&self) -> Result<Text> {
        self.print(true)
    }

    /// Python's `repr(value)`.
    pub fn repr(&self) -> Result<String> {
        Printer::default().finish(self)
    }

    fn print(&self, for_yaml: bool) -> Result<Text> {
        match self {
            Self::Str(text) => Ok(text.clone()),
            Self::Undefined(undefined) => undefined.tolerate().map(|()| "".into()),
            Self::Runtime(runtime) => Ok(runtime.to_text()),
            _ => Printer { for_yaml, ..Printer::default() }.finish(self).map(Text::from),
        }
    }
}

#[derive(Default)]
struct Printer {
    out: String,
    for_yaml: bool,
    /// The addresses of the collections being printed, to spot one that contains itself.
    open: Vec<usize>,
}

impl Printer {
    fn finish(mut self, object: &Object) -> Result<String> {
        self.object(object, &mut Walk::default())?;
        Ok(self.out)
    }

    fn push(&mut self, text: &str) -> Result<()> {
        check_text(self.out.len() + text.len())?;
        self.out.push_str(text);
        Ok(())
    }

    fn object(&mut self, object: &Object, walk: &mut Walk) -> Result<()> {
        match object {
            Object::Undefined(undefined) => undefined.tolerate().and_then(|()| self.push("Undefined")),
            Object::None => self.push("None"),
            Object::Bool(flag) => self.push(if *flag { "True" } else { "False" }),
            Object::Int(number) => self.push(&number.to_string()),
            Object::Float(number) => self.push(&repr::float(*number)),
            Object::Str(text) => self.push(&repr::string(text)),
            Object::Bytes(_) => self.push(&repr::bytes(&object.need_bytes()?)),
            Object::List(list) | Object::View(View::Generator, list) => self.items("[", list, "]", walk),
            Object::Tuple(list) if list.len() == 1 => self.items("(", list, ",)", walk),
            Object::Tuple(list) | Object::View(View::Group, list) => self.items("(", list, ")", walk),
            Object::DictView(aspect, dict) => {
                let start = format!("dict_{aspect:?}([").to_lowercase();
                self.items(&start, &dict.view(*aspect).into(), "])", walk)
            }
            Object::View(View::Set, list) if list.is_empty() => self.push("set()"),
            Object::View(View::Set, list) => self.items("{", list, "}", walk),
            Object::View(View::Range, list) => self.push(&range(list)),
            Object::Dict(dict) => self.entries("{", dict, "}", walk),
            Object::Namespace(dict) => self.entries("<Namespace {", dict, "}>", walk),
            Object::Native(_) | Object::Runtime(_) => self.push(&format!("<{}>", object.kind())),
        }
    }

    fn items(&mut self, start: &str, list: &List, end: &str, walk: &mut Walk) -> Result<()> {
        self.enclose([start, end], list.address(), &list.borrow(), walk, Self::object)
    }

    fn entries(&mut self, start: &str, dict: &Dict, end: &str, walk: &mut Walk) -> Result<()> {
        self.enclose([start, end], dict.address(), &dict.entries(), walk, |printer, (key, value), walk| {
            printer.object(key, walk)?;
            printer.push(": ")?;
            match value.as_str() {
                Some(text) if printer.for_yaml && text.contains(['\n', '\r', '\t']) => {
                    printer.push(&yaml_double_quoted(text, true))
                }
                _ => printer.object(value, walk),
            }
        })
    }

    fn enclose<T>(
        &mut self,
        [start, end]: [&str; 2],
        address: usize,
        parts: &[T],
        walk: &mut Walk,
        print: impl Fn(&mut Self, &T, &mut Walk) -> Result<()>,
    ) -> Result<()> {
        self.push(start)?;
        if self.open.contains(&address) {
            self.push("...")?;
        } else {
            self.open.push(address);
            walk.descend(parts.len(), |walk| {
                parts.iter().enumerate().try_for_each(|(index, part)| {
                    self.push(if index > 0 { ", " } else { "" })?;
                    print(self, part, walk)
                })
            })?;
            self.open.pop();
        }
        self.push(end)
    }
}

/// A call to `range` that gives these numbers.
fn range(numbers: &List) -> String {
    let at = |index| numbers.get(index).and_then(|number| number.as_int());
    let Some((first, last)) = at(0).zip(at(numbers.len().saturating_sub(1))) else {
        return "range(0, 0)".into();
    };
    match at(1).map_or(1, |second| second.saturating_sub(first)) {
        1 => format!("range({first}, {})", last.saturating_add(1)),
        step => format!("range({first}, {}, {step})", last.saturating_add(step)),
    }
}

/// `text` as a YAML scalar in double quotes, on one line.
pub(crate) fn yaml_double_quoted(text: &str, allow_unicode: bool) -> String {
    const SPECIAL: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const ESCAPES: &str = "0abtnvfre\"\\NLP";
    let mut out = String::from('"');
    for c in text.chars() {
        if let Some((_, escape)) = SPECIAL.chars().zip(ESCAPES.chars()).find(|(special, _)| *special == c) {
            out.extend(['\\', escape]);
            continue;
        }
        match c {
            ' '..='~' => out.push(c),
            '\u{a0}'..='\u{fffd}' if allow_unicode && c != '\u{feff}' => out.push(c),
            '\u{a0}' => out.push_str("\\_"),
            '\0'..='\u{ff}' => out.push_str(&format!("\\x{:02X}", u32::from(c))),
            '\u{100}'..='\u{ffff}' => out.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => out.push_str(&format!("\\U{:08X}", u32::from(c))),
        }
    }
    out + "\""
}
