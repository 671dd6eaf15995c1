//! The paragraphs of a `.sources` file. One paragraph stands for every combination of its types, URIs and suites.

use brine_functions::{Result, fail};

use super::Entry;
use crate::shared::control::{field, with_field};

const AXES: [&str; 3] = ["Types", "URIs", "Suites"];
/// The options of a line, and the fields that say the same.
const OPTIONS: [(&str, &str); 9] = [
    ("arch", "Architectures"),
    ("signed-by", "Signed-By"),
    ("trusted", "Trusted"),
    ("lang", "Languages"),
    ("target", "Targets"),
    ("pdiffs", "PDiffs"),
    ("by-hash", "By-Hash"),
    ("allow-insecure", "Allow-Insecure"),
    ("check-valid-until", "Check-Valid-Until"),
];

fn words<'a>(stanza: &'a str, name: &str) -> Vec<&'a str> {
    field(stanza, name).unwrap_or_default().split_whitespace().collect()
}

fn coordinates(entry: &Entry) -> [&str; 3] {
    [&entry.kind, &entry.uri, &entry.suite]
}

pub fn entries(stanza: &str) -> Vec<Entry> {
    let option =
        |(option, name): &(&str, &str)| field(stanza, name).map(|_| ((*option).into(), words(stanza, name).join(",")));
    let [kinds, uris, suites] = AXES.map(|axis| words(stanza, axis));
    let places = kinds.iter().flat_map(|kind| uris.iter().map(move |uri| (kind, uri)));
    let entry = |((&kind, &uri), &suite): ((&&str, &&str), &&str)| Entry {
        is_enabled: !matches!(field(stanza, "Enabled"), Some("no" | "false" | "0" | "off")),
        kind: kind.into(),
        options: OPTIONS.iter().filter_map(option).collect(),
        uri: uri.into(),
        suite: suite.into(),
        components: words(stanza, "Components").into_iter().map(str::to_owned).collect(),
        comment: String::new(),
    };
    places.flat_map(|place| suites.iter().map(move |suite| (place, suite))).map(entry).collect()
}

/// The paragraphs that say all that `stanza` says, except for `entry`.
pub fn without(stanza: &str, entry: &Entry) -> Vec<String> {
    let (mut narrowed, mut rest) = (stanza.to_owned(), Vec::new());
    for (axis, own) in AXES.into_iter().zip(coordinates(entry)) {
        let others: Vec<_> = words(stanza, axis).into_iter().filter(|word| *word != own).collect();
        if !others.is_empty() {
            rest.push(with_field(&narrowed, axis, Some(&others.join(" "))));
            narrowed = with_field(&narrowed, axis, Some(own));
        }
    }
    rest
}

/// A paragraph for `entry` alone. It keeps the comments of `model`, and the fields that an entry cannot express.
pub fn of(entry: &Entry, model: &str) -> Result<String> {
    if let Some((name, _)) = entry.options.iter().find(|(name, _)| OPTIONS.iter().all(|(known, _)| known != name)) {
        fail!("brine cannot write the option '{name}' to a .sources file");
    }
    let mut fields: Vec<_> = AXES.into_iter().zip(coordinates(entry).map(|word| Some(word.to_owned()))).collect();
    fields.push(("Components", Some(entry.components.join(" ")).filter(|names| !names.is_empty())));
    // An option that stays is left as it is written, since it may be a whole key.
    let changed = OPTIONS
        .iter()
        .filter(|(option, name)| entry.option(option).unwrap_or_default() != words(model, name).join(","));
    fields.extend(changed.map(|(option, name)| (*name, entry.option(option).map(|values| values.replace(',', " ")))));
    fields.push(("Enabled", (!entry.is_enabled).then(|| "no".to_owned())));
    Ok(fields.into_iter().fold(model.to_owned(), |stanza, (name, value)| with_field(&stanza, name, value.as_deref())))
}

#[cfg(test)]
mod tests {
    use super::*;

    const STANZA: &str =
        "Types: deb deb-src\nURIs: http://x\nSuites: s t\nComponents: main\nArchitectures: a b\nX-Own: 1\n";

    fn lines(stanzas: &[String]) -> Vec<String> {
        stanzas.iter().flat_map(|stanza| entries(stanza)).map(|entry| entry.to_string()).collect()
    }

    #[test]
    fn taking_one_combination_out_keeps_the_others() {
        let all = lines(&[STANZA.into()]);
        assert_eq!((all.len(), all[0].as_str()), (4, "deb [arch=a,b] http://x s main"));
        assert_eq!(lines(&without(STANZA, &entries(STANZA)[0])), [all[2].clone(), all[3].clone(), all[1].clone()]);
    }

    #[test]
    fn a_new_paragraph_keeps_unknown_fields() {
        let entry = Entry::parse("# deb [trusted=yes] http://x s ").unwrap();
        assert_eq!(
            of(&entry, STANZA).unwrap(),
            "Types: deb\nURIs: http://x\nSuites: s\nX-Own: 1\nTrusted: yes\nEnabled: no\n"
        );
    }
}
