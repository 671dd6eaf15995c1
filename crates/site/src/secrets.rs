//! The secrets that this process has met, and how to keep them out of what people read.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use brine_value::{Map, Value, json, repr, yaml};

pub const MASK: &str = "********";
/// A shorter text is masked only as a whole word: hiding it inside other words would give it away.
const DISTINCTIVE: usize = 6;
/// A shorter number is more likely a count or an exit status than a secret.
const LEAST_DIGITS: usize = 4;
const BUCKETS: usize = 1 << 12;

static KNOWN: RwLock<Secrets> = RwLock::new(Secrets::new());

/// From now on, `secret` is among the [`known`].
pub fn keep(secret: &str) {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).add(secret);
}

/// Nothing may log while it holds this.
pub fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub struct Secrets {
    /// The texts to mask, by their first two bytes. Empty until there is one.
    buckets: Vec<Vec<String>>,
}

fn bucket(pair: &[u8]) -> usize {
    pair.iter().take(2).fold(0, |hash, &byte| hash * 61 + usize::from(byte)) % BUCKETS
}

impl Secrets {
    pub const fn new() -> Self {
        Self { buckets: Vec::new() }
    }

    /// Each line counts by itself, since diffs and streams take a text apart. So does each value of a YAML mapping,
    /// since a whole pillar file may be one secret.
    pub fn add(&mut self, secret: &str) {
        self.add_text(secret);
        if let Ok(data @ Value::Map(_)) = yaml::load(secret) {
            for_each_scalar(&data, false, &mut |text| self.add_text(text));
        }
    }

    fn add_text(&mut self, text: &str) {
        let lines = text.split(['\n', '\r']).map(str::trim);
        // A line such as `}` tells nothing.
        let telling = lines.filter(|line| line.len() >= DISTINCTIVE || line.contains(char::is_alphanumeric));
        for request_yaml in
            telling.chain([text.trim()]).flat_map(spellings).filter(|request_yaml| request_yaml.len() > 1)
        {
            self.buckets.resize_with(BUCKETS, Vec::new);
            let texts = &mut self.buckets[bucket(request_yaml.as_bytes())];
            if !texts.contains(&request_yaml) {
                texts.push(request_yaml);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.buckets.is_empty()
    }

    /// Where secrets stand in `text`, in order. Those that overlap are joined.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places: Vec<Range<usize>> = Vec::new();
        for (start, pair) in text.as_bytes().windows(2).enumerate().take_while(|_| !self.is_empty()) {
            let ends = self.buckets[bucket(pair)].iter().filter_map(|secret| end_of(secret, text, start));
            match (ends.max(), places.last_mut()) {
                (None, _) => {}
                (Some(end), Some(last)) if start <= last.end => last.end = last.end.max(end),
                (Some(end), _) => places.push(start..end),
            }
        }
        places
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let places = self.places(text);
        if places.is_empty() {
            return text.into();
        }
        let (mut masked, mut done) = (String::new(), 0);
        for place in places {
            masked.extend([&text[done..place.start], MASK]);
            done = place.end;
        }
        (masked + &text[done..]).into()
    }

    /// Of the same shape. Keys that differ only in their secrets stay apart.
    pub fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::List(items) => items.iter().map(|item| self.mask_value(item)).collect(),
            Value::Map(entries) => {
                let mut masked = Map::new();
                for (key, value) in entries {
                    let mut key = self.mask_value(key);
                    while masked.contains_key(&key) {
                        let text = key.to_string();
                        key = if text.contains(MASK) { text.replacen('*', "**", 1) } else { text + "*" }.into();
                    }
                    masked.insert(key, self.mask_value(value));
                }
                masked.into()
            }
            scalar => match text_of(scalar).as_deref().map(|text| self.mask(text)) {
                Some(Cow::Owned(masked)) => masked.into(),
                _ => scalar.clone(),
            },
        }
    }

    /// The parts of `value` that are secrets, each once.
    pub fn within(&self, value: &Value) -> Vec<String> {
        let mut found = std::collections::BTreeSet::new();
        if !self.is_empty() {
            for_each_scalar(value, true, &mut |text| {
                found.extend(self.places(text).into_iter().map(|place| text[place].to_owned()));
            });
        }
        found.into_iter().collect()
    }
}

/// Where `secret` ends, if it stands in `text` at `start`.
fn end_of(secret: &str, text: &str, start: usize) -> Option<usize> {
    let (before, rest) = text.split_at_checked(start)?;
    if let Some(after) = rest.strip_prefix(secret) {
        let is_word = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
        return (secret.len() >= DISTINCTIVE || is_word).then_some(start + secret.len());
    }
    // A fault's excerpt cuts a long line short.
    let shared = rest.bytes().zip(secret.bytes()).take_while(|(seen, wanted)| seen == wanted).count();
    let length = rest.floor_char_boundary(shared);
    (length >= LEAST_DIGITS && rest[length..].starts_with("...")).then_some(start + length)
}

/// As it is, and as it stands between the quotes of JSON, Python, YAML, the shell and brine's own messages.
fn spellings(text: &str) -> [String; 8] {
    let unquoted = |quoted: String| quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default().to_owned();
    let as_json = |ensure_ascii| json::dump(&text.into(), &json::Style { ensure_ascii, ..json::Style::default() });
    [
        text.to_owned(),
        unquoted(as_json(true)),
        unquoted(as_json(false)),
        unquoted(repr::string(text)),
        unquoted(format!("{text:?}")),
        text.replace('\'', "''"),
        text.replace('\'', r"'\''"),
        text.replace('\'', r#"'"'"'"#),
    ]
}

fn text_of(scalar: &Value) -> Option<Cow<'_, str>> {
    match scalar {
        Value::Str(text) => Some(text.into()),
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
        Value::Int(number) => Some(number.to_string()).filter(|digits| digits.len() >= LEAST_DIGITS).map(Cow::Owned),
        _ => None,
    }
}

fn for_each_scalar(value: &Value, with_keys: bool, host_job: &mut impl FnMut(&str)) {
    match value {
        Value::List(items) => items.iter().for_each(|item| for_each_scalar(item, with_keys, host_job)),
        Value::Map(entries) => {
            let keys = entries.keys().filter(|_| with_keys);
            keys.chain(entries.values()).for_each(|item| for_each_scalar(item, with_keys, host_job));
        }
        scalar => text_of(scalar).iter().for_each(|text| host_job(text)),
    }
}

#[cfg(test)]
mod tests {
    use brine_value::map;

    use super::*;

    fn knowing(texts: &[&str]) -> Secrets {
        let mut secrets = Secrets::new();
        texts.iter().for_each(|text| secrets.add(text));
        secrets
    }

    #[test]
    fn a_secret_is_masked_in_each_of_its_shapes() {
        let secrets = knowing(&["BEGIN KEY\n  c2VjcmV0\nxy=\n}\n", "it's \"på\"", "db:\n  pass: hunter22\n", "er2233"]);
        for (text, masked) in [
            (" BEGIN KEY\n+  c2VjcmV0\n+xy=\n }\n", " #\n+  #\n+#\n }\n"),
            (r#"{"k": "BEGIN KEY\n  c2VjcmV0\nxy=\n}"}"#, r##"{"k": "#"}"##),
            (r#""it's \"p\u00e5\"" 'it''s "på"' 'it'\''s "på"'"#, r##""#" '#' '#'"##),
            ("mysql -phunter2233 é", "mysql -p# é"),
            ("7 | password: hunte...", "7 | password: #..."),
            ("a hunter", "a hunter"),
        ] {
            assert_eq!(secrets.mask(text), masked.replace('#', MASK));
        }
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_word() {
        assert_eq!(knowing(&["ops", "", " "]).mask("ops stops, pw=ops"), format!("{MASK} stops, pw={MASK}"));
    }

    #[test]
    fn data_keeps_its_shape_and_all_its_entries() {
        let secrets = knowing(&["first-secret", "other-secret", "123456", "20"]);
        let data =
            map! { "a first-secret b" => vec![123_456, 20], "a other-secret b" => Value::Bytes("123456".into()) };
        let masked = map! { "a ******** b" => vec![Value::from(MASK), 20.into()], "a ********* b" => MASK };
        assert_eq!(secrets.mask_value(&data.clone().into()), masked.into());
        assert_eq!(secrets.within(&data.into()), ["123456", "first-secret", "other-secret"]);
    }
}
