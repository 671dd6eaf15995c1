//! From a state's keywords to the arguments of `iptables`.

use brine_functions::{Result, fail};
use brine_value::{Map, Value};

use crate::cmd::invocation::split_words;

/// The order of the matches is part of a rule's identity. It is Salt's, so that the rules Salt added are recognised.
pub fn arguments(keywords: Map) -> Result<Vec<String>> {
    let mut rule = Builder { keywords, words: Vec::new() };
    let is_policy = rule.keywords.get("match").and_then(Value::as_str) == Some("policy");
    rule.take("if", "-i")?;
    rule.take("of", "-o")?;
    if !is_policy {
        rule.take("proto", "-p")?;
    }
    rule.take("protocol", "-p")?;
    for name in rule.take_list("match").iter().flat_map(|names| names.split(',')) {
        rule.words.push("-m".into());
        rule.words.extend(split_words(name)?);
        if ["pknock", "quota2", "recent"].contains(&name.trim()) {
            rule.take("name_", "--name")?;
        }
    }
    for set in rule.take_list("match-set") {
        rule.words.extend(["-m", "set"].map(str::to_owned));
        rule.push("--match-set", &set.into())?;
    }
    rule.take_with_match("connstate", "state", "--state")?;
    rule.take("dport", "--dport")?;
    rule.take("sport", "--sport")?;
    rule.take_with_match("dports", "multiport", "--dports")?;
    rule.take_with_match("sports", "multiport", "--sports")?;
    rule.take_with_match("comment", "comment", "--comment")?;
    rule.take("set", "--match-set")?;
    // A target's options are known only after it. Those of the matches can stand anywhere.
    for key in ["target", "jump", "j"] {
        rule.take(key, "--jump")?;
    }
    for (key, value) in std::mem::take(&mut rule.keywords) {
        let key = key.to_string();
        rule.push(&format!("{}{key}", if key.len() == 1 { "-" } else { "--" }), &value)?;
    }
    if rule.words.is_empty() {
        fail!("the rule is empty");
    }
    Ok(rule.words)
}

struct Builder {
    keywords: Map,
    words: Vec<String>,
}

impl Builder {
    fn take(&mut self, key: &str, option: &str) -> Result<()> {
        self.keywords.remove(key).map_or(Ok(()), |value| self.push(option, &value))
    }

    fn take_list(&mut self, key: &str) -> Vec<String> {
        self.keywords.remove(key).as_ref().map(items).unwrap_or_default()
    }

    fn take_with_match(&mut self, key: &str, module: &str, option: &str) -> Result<()> {
        if self.keywords.contains_key(key) && !self.words.windows(2).any(|pair| pair == ["-m", module]) {
            self.words.extend(["-m", module].map(str::to_owned));
        }
        self.take(key, option)
    }

    fn push(&mut self, option: &str, value: &Value) -> Result<()> {
        let items = items(value);
        if ["--comment", "--log-prefix", "--nflog-prefix", "--ulog-prefix"].contains(&option) {
            self.words.extend([option.to_owned(), items.join(",")]);
            return Ok(());
        }
        if items.iter().any(|item| negated(item).is_some()) {
            self.words.push("!".into());
        }
        let plain: Vec<_> = items.iter().map(|item| negated(item).unwrap_or(item)).collect();
        self.words.push(option.to_owned());
        self.words.extend(split_words(&plain.join(","))?);
        Ok(())
    }
}

/// An option that takes no value is given null, the empty string or true.
fn items(value: &Value) -> Vec<String> {
    match value {
        Value::Null | Value::Bool(true) => Vec::new(),
        Value::List(items) => items.iter().map(Value::to_string).collect(),
        single => vec![single.to_string()],
    }
}

fn negated(value: &str) -> Option<&str> {
    let after_not = value.strip_prefix("not").filter(|rest| !rest.starts_with(char::is_alphabetic));
    value.strip_prefix('!').or(after_not).map(str::trim_start)
}

#[cfg(test)]
mod tests {
    use brine_value::yaml;

    use super::*;

    fn rule(keywords: &str) -> String {
        arguments(yaml::load(keywords).unwrap().as_map().unwrap().clone()).unwrap().join("|")
    }

    #[test]
    fn matches_come_in_salts_order() {
        assert_eq!(
            rule("{comment: not yet, jump: ACCEPT, dports: [80, '!443'], connstate: NEW, match: state, proto: tcp}"),
            "-p|tcp|-m|state|--state|NEW|-m|multiport|!|--dports|80,443|-m|comment|--comment|not yet|--jump|ACCEPT"
        );
    }

    #[test]
    fn any_other_keyword_is_an_option() {
        assert_eq!(
            rule(
                "{log-prefix: 'in: ', s: not 10.0.0.0/8, tcp-flags: 'SYN,RST SYN', log-uid: null, j: LOG, if: notes0}"
            ),
            "-i|notes0|--jump|LOG|--log-prefix|in: |!|-s|10.0.0.0/8|--tcp-flags|SYN,RST|SYN|--log-uid"
        );
    }
}
