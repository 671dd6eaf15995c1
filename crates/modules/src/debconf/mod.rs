//! The answers that Debian's packages get to their questions.

mod functions;
mod states;

use std::collections::HashMap;
use std::path::Path;

use brine_functions::{Context, Result, fail};
use brine_system::process::Command;
use brine_system::{Writer, fs};

use crate::shared::control::{field, paragraphs};
use crate::shared::source::Source;
use crate::shared::template::Template;

const FOLDER: &str = "/var/cache/debconf";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub package: String,
    pub question: String,
    pub kind: String,
    pub value: String,
}

impl Answer {
    fn line(&self) -> Result<String> {
        let words = [&self.package, &self.question, &self.kind];
        if words.iter().any(|word| word.is_empty() || word.contains(char::is_whitespace)) {
            fail!("'{}' needs a package, a name and a type of one word each", self.question);
        }
        if self.value.contains('\n') || self.value.ends_with('\\') {
            fail!("the answer to {} has to be one line, and cannot end in a backslash", self.question);
        }
        Ok(format!("{} {} {} {}\n", self.package, self.question, self.kind, self.value))
    }
}

/// Every stored answer, once for each package that owns it. They come from debconf's files, which need no lock.
pub fn stored() -> Result<Vec<Answer>> {
    let folder = Path::new(FOLDER);
    let Some(config) = fs::read(&folder.join("config.dat"))? else { fail!("this host has no debconf database") };
    let [passwords, templates] = ["passwords.dat", "templates.dat"].map(|name| fs::read_or_empty(folder.join(name)));
    Ok(parse_database(&format!("{}\n\n{passwords}", String::from_utf8_lossy(&config)), &templates))
}

fn parse_database(questions: &str, templates: &str) -> Vec<Answer> {
    let templates: HashMap<_, _> =
        paragraphs(templates).filter_map(|text| Some((field(text, "Name")?, text))).collect();
    let mut answers = Vec::new();
    for question in paragraphs(questions) {
        let get = |name| field(question, name).unwrap_or_default();
        let Some(template) = templates.get(get("Template")) else { continue };
        let value = field(question, "Value").or_else(|| field(template, "Default")).unwrap_or_default();
        answers.extend(get("Owners").split(", ").map(|package| Answer {
            package: package.to_owned(),
            question: get("Name").to_owned(),
            kind: field(template, "Type").unwrap_or_default().to_owned(),
            value: value.to_owned(),
        }));
    }
    answers
}

/// The answers in a file of the kind that `debconf-get-selections` prints.
pub fn fetch(context: &Context, address: &str, template: Option<&Template>) -> Result<Vec<Answer>> {
    let (source, mut content) = (Source::require(context, address)?, Vec::new());
    match template {
        Some(template) => content = template.render(context, &source)?,
        None => source.copy_to(context, &mut content)?,
    }
    parse_selections(&String::from_utf8_lossy(&content), address)
}

fn parse_selections(text: &str, address: &str) -> Result<Vec<Answer>> {
    let (mut answers, mut entry) = (Vec::new(), String::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let Some(start) = line.strip_suffix('\\') {
            entry += &format!("{} ", start.trim_end());
            continue;
        }
        let entry = std::mem::take(&mut entry) + line;
        if entry.is_empty() || entry.starts_with('#') {
            continue;
        }
        let mut rest = entry.as_str();
        let [package, question, kind] = [(); 3].map(|()| {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            rest = after.trim_start();
            word.to_owned()
        });
        if kind.is_empty() {
            fail!("{address}:{number}: expected a package, a question, a type and a value");
        }
        answers.push(Answer { package, question, kind, value: rest.to_owned() });
    }
    Ok(answers)
}

pub fn set(writer: &Writer, answers: &[Answer]) -> Result<()> {
    let lines = answers.iter().map(Answer::line).collect::<Result<String>>()?;
    let output = Command::new("debconf-set-selections").stdin(lines).run(writer)?;
    // It reports a bad line and goes on as if all were well.
    let complaint = output.stderr_text();
    if !output.status.is_success() || complaint.contains("skipping line") {
        fail!("debconf-set-selections failed: {complaint}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(answers: &[Answer]) -> String {
        answers.iter().map(|answer| answer.line().unwrap()).collect()
    }

    #[test]
    fn a_question_without_a_value_has_its_default() {
        let questions =
            "Name: a/x\nTemplate: a/x\nValue: two words\nOwners: a, b\n\nName: a/y\nTemplate: t\nOwners: a\n";
        let templates = "Name: a/x\nType: string\n\nName: t\nDefault: true\nType: boolean\n";
        let expected = "a a/x string two words\nb a/x string two words\na a/y boolean true\n";
        assert_eq!(lines(&parse_database(questions, templates)), expected);
    }

    #[test]
    fn selections_may_have_comments_and_continue() {
        let text = "# note\n\na\ta/x  string one \\\n  two\na a/y password\n";
        assert_eq!(lines(&parse_selections(text, "f").unwrap()), "a a/x string one two\na a/y password \n");
        assert!(parse_selections("\na a/x", "f").unwrap_err().to_string().starts_with("f:2:"));
    }
}
