//! Command-line words read as Salt reads them: `12` is a number, `[a, b]` a list and `name=x` a keyword.

use crate::{Value, yaml};

/// Splits `name=value`. A value of several lines, or one that starts with a second `=`, makes no keyword.
pub fn split_keyword(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    let is_name = starts_well && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    let value = value.strip_suffix('\n').unwrap_or(value);
    (is_name && !value.starts_with('=') && !value.contains('\n')).then_some((name, value))
}

/// The value that one word stands for. Whatever YAML would mangle or refuse stays the text that was typed.
pub fn parse(word: &str) -> Value {
    parse_with(word, yaml::load)
}

/// As [`parse`], with the caller's own way to load YAML.
pub fn parse_with(word: &str, load: fn(&str) -> Result<Value, yaml::Error>) -> Value {
    if word == "None" {
        return Value::Null;
    }
    let trimmed = word.trim();
    let is_grouped_digits = trimmed.contains('_') && trimmed.chars().all(|c| c.is_ascii_digit() || c == '_');
    if ["", "---", "...", "|", "!"].contains(&trimmed) || is_grouped_digits || word.contains(['\t', '\r', '\n']) {
        return word.into();
    }
    match load(word) {
        Ok(Value::Map(_)) if !word.starts_with('{') => word.into(),
        Ok(Value::List(_)) if !word.starts_with('[') => word.into(),
        // YAML would have cut the text at what it takes for a comment.
        Ok(Value::Null | Value::Str(_)) if word.contains('#') => word.into(),
        Ok(Value::Bytes(_)) | Err(_) => word.into(),
        Ok(value) => value,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repr::repr;

    #[test]
    fn words_become_values() {
        let words = ["12", "0644", "1.5", "True", "None", "[1, b]", "{a: 1}", "'7'", "two words"];
        assert_eq!(
            repr(&words.into_iter().map(parse).collect()),
            "[12, 644, 1.5, True, None, [1, 'b'], {'a': 1}, '7', 'two words']"
        );
    }

    #[test]
    fn commands_stay_text() {
        for word in ["echo a: b", "- x", "echo a #b", "1_000", "", "|", "a\nb", "[ -e x ] && y", "{ a; } >b", "*"] {
            assert_eq!(parse(word), word.into());
        }
    }

    #[test]
    fn keywords_need_a_name_and_one_line() {
        assert_eq!(split_keyword("a.b-c=x=y"), Some(("a.b-c", "x=y")));
        assert_eq!(split_keyword("a="), Some(("a", "")));
        for word in ["a==b", "1a=b", "echo a=b", "a=b\nc", "=b"] {
            assert_eq!(split_keyword(word), None, "{word}");
        }
    }
}
