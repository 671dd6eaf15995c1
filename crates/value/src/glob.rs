//! Shell-style patterns as Python's `fnmatch` reads them: `*` also crosses `/`, and a stray `[` is itself.

/// Whether `pattern` has any character with a special meaning.
pub fn is_pattern(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// Whether `pattern` matches the whole of `text`.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest `*` ever needs to take more text, which keeps the worst case quadratic.
    let mut latest_star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            latest_star = Some((pattern, text));
            continue;
        }
        let Some((c, text_rest)) = split_first(text) else { return pattern.is_empty() };
        if let Some(pattern_rest) = accept(pattern, c) {
            (pattern, text) = (pattern_rest, text_rest);
            continue;
        }
        let Some((after_star, Some((_, shorter)))) = latest_star.map(|(p, t)| (p, split_first(t))) else {
            return false;
        };
        (pattern, text) = (after_star, shorter);
        latest_star = Some((pattern, text));
    }
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut chars = text.chars();
    chars.next().map(|c| (c, chars.as_str()))
}

/// The rest of `pattern`, if its first element matches `c`.
fn accept(pattern: &str, c: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    if first == '[' {
        let (negated, body) = rest.strip_prefix('!').map_or((false, rest), |body| (true, body));
        // A `]` in first place is a member of the set.
        if let Some((end, _)) = body.char_indices().skip(1).find(|&(_, c)| c == ']') {
            return (set_contains(&body[..end], c) != negated).then(|| &body[end + 1..]);
        }
    }
    (first == '?' || first == c).then_some(rest)
}

fn set_contains(mut set: &str, c: char) -> bool {
    while let Some((low, rest)) = split_first(set) {
        let (high, rest) = rest.strip_prefix('-').and_then(split_first).unwrap_or((low, rest));
        if (low..=high).contains(&c) {
            return true;
        }
        set = rest;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_follow_fnmatch() {
        let hits = [("*", ""), ("web*", "web/1"), ("*a*b", "xaab"), ("w?b[1-3]", "wéb2"), ("[!a]", "b"), ("[", "[")];
        let more = [("[]]", "]"), ("[a-]", "-"), ("a**", "a"), ("\\*", "\\x")];
        for (pattern, text) in hits.into_iter().chain(more) {
            assert!(matches(pattern, text), "{pattern} should match {text}");
        }
        for (pattern, text) in [("web", "web1"), ("*a", "ab"), ("[!a]", "a"), ("?", ""), ("WEB", "web"), ("[3-1]", "2")]
        {
            assert!(!matches(pattern, text), "{pattern} should not match {text}");
        }
    }
}
