use std::collections::BTreeMap;

use brine_functions::arguments::{IgnoredKeywords, Rest};
use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_value::{Map, Value};

use crate::debconf::{self, Answer};
use crate::handles::Writes;
use crate::registry::register_functions;

register_functions! {
    /// For each package, its answers as lists of question, type and value.
    "debconf.get_selections" => |_: &Context, query: All| selections(query.fetchempty), Bare;
    /// One package's answers, or null if it has none.
    "debconf.show" => |_: &Context, query: Show| Ok(selections(true)?.remove(&query.name)), Bare;
    /// Sets one answer.
    "debconf.set" => set, Changes;
    /// Sets the answers in a file of the kind that `debconf-get-selections` prints.
    "debconf.set_file" => set_file, Changes;
}

arguments! {
    struct All {
        /// Whether to include empty answers.
        fetchempty: bool = true,
    }

    struct Show {
        /// The package.
        name: String,
    }

    struct Set {
        /// The package.
        package: String,
        /// The question.
        question: String,
        /// Its type, such as `string` or `boolean`.
        r#type: String,
        /// The answer.
        value: String,
        /// More words of the answer.
        extra: Rest,
    }

    struct SetFile {
        /// The file's address.
        path: String,
        /// The environment of a `salt://` address.
        saltenv: Option<String>,
        _others: IgnoredKeywords,
    }
}

fn selections(with_empty: bool) -> Result<Map> {
    let is_asked = |answer: &Answer| !["note", "title", "text", "error"].contains(&answer.kind.as_str());
    let mut by_package = BTreeMap::<_, Vec<Value>>::new();
    for answer in debconf::stored()?.into_iter().filter(is_asked).filter(|it| with_empty || !it.value.is_empty()) {
        by_package.entry(answer.package).or_default().push(vec![answer.question, answer.kind, answer.value].into());
    }
    Ok(by_package.into_iter().collect())
}

fn set(context: &ChangeContext, call: Set) -> Result<bool> {
    let writer = &context.writer();
    let value = call.extra.0.iter().fold(call.value, |value, word| format!("{value} {word}"));
    // The command line turns `true` into a boolean, which prints as `True`.
    let value = if call.r#type == "boolean" { value.to_lowercase() } else { value };
    debconf::set(writer, &[Answer { package: call.package, question: call.question, kind: call.r#type, value }])
        .map(|()| true)
}

fn set_file(context: &ChangeContext, call: SetFile) -> Result<bool> {
    let writer = &context.writer();
    let context =
        Context { saltenv: call.saltenv.unwrap_or_else(|| context.saltenv.clone()), ..Context::clone(context) };
    debconf::set(writer, &debconf::fetch(&context, &call.path, None)?).map(|()| true)
}
