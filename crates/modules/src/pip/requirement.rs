use brine_functions::arguments::FromArgument;
use brine_functions::{Error, Result};
use brine_value::Value;
use pep440_rs::VersionSpecifiers;

use crate::shared::programs::Operand;

/// Something for pip to install: `name[extra] >= 1.0`, an address or a path.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub text: String,
    /// Normalised. An address need not tell it.
    pub name: Option<String>,
    versions: VersionSpecifiers,
}

/// The form of a name in which Python's indexes compare it.
pub fn normalised(name: &str) -> String {
    name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-").to_lowercase()
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it)).unwrap_or(text.len()))
}

/// The name, if it shows, and the versions.
fn split(text: &str) -> (Option<&str>, String) {
    let (name, rest) = split_name(text);
    let rest = rest.trim_start();
    let rest =
        rest.strip_prefix('[').and_then(|extras| extras.split_once(']')).map_or(rest, |(_, rest)| rest.trim_start());
    let wheel = text.strip_suffix(".whl").and_then(|path| path.rsplit('/').next()?.split_once('-'));
    if let Some((_, egg)) = text.split_once("#egg=") {
        (Some(split_name(egg).0), String::new())
    } else if let Some((name, tags)) = wheel {
        (Some(name), format!("=={}", tags.split('-').next().unwrap_or(tags)))
    } else if rest.starts_with('@') && !name.is_empty() && (rest.contains("://") || !rest.contains(':')) {
        (Some(name), String::new())
    } else if text.contains('/') || name.is_empty() || name.starts_with('.') {
        (None, String::new())
    } else {
        (Some(name), rest.split(';').next().unwrap_or(rest).trim_matches([' ', '(', ')']).to_owned())
    }
}

impl FromArgument for Requirement {
    fn from_argument(value: Value) -> Result<Self> {
        let text = match value {
            // `- name: ==1.0` in a list.
            Value::Map(pair) => pair.iter().map(|(name, versions)| format!("{name} {versions}")).collect(),
            text => String::from_argument(text)?,
        };
        let text = Operand::from_argument(text.trim().into())?.to_string();
        let (name, versions) = split(&text);
        let versions =
            versions.parse().map_err(|cause| Error::during(format_args!("'{text}' is no requirement"), cause))?;
        Ok(Self { name: name.map(normalised), versions, text })
    }
}

impl Requirement {
    pub fn has_extras(&self) -> bool {
        split_name(&self.text).1.trim_start().starts_with('[')
    }

    pub fn admits(&self, version: &str) -> bool {
        self.versions.is_empty() || version.parse().is_ok_and(|version| self.versions.contains(&version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_versions_are_found_in_every_form() {
        for (text, name, admits_two) in [
            ("Flask_Login", Some("flask-login"), true),
            ("a[b,c] >= 1.10, != 2.0", Some("a"), false),
            ("a~=2.0; python_version > '3'", Some("a"), true),
            ("a @ https://example.org/a.zip", Some("a"), true),
            ("git+https://example.org/a.git@v1#egg=A.b&subdirectory=c", Some("a-b"), true),
            ("/opt/a_b-1.0-py3-none-any.whl", Some("a-b"), false),
            ("git+https://example.org/a.git", None, true),
            (".", None, true),
        ] {
            let requirement = Requirement::from_argument(text.into()).unwrap();
            assert_eq!((requirement.name.as_deref(), requirement.admits("2.0.0")), (name, admits_two), "{text}");
        }
        assert!(["a=1", "--pre", ""].iter().all(|&text| Requirement::from_argument(text.into()).is_err()));
    }
}
