//! Debian's control format, which dpkg, apt and debconf share: paragraphs of `Name: value` fields.

/// The paragraphs of `text`, each with the blank lines after it, so that together they are the whole text.
pub fn paragraphs(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let mut has_ended = false;
        let lines = rest.split_inclusive('\n').take_while(|line| {
            let is_blank = line.trim().is_empty();
            has_ended |= is_blank;
            is_blank || !has_ended
        });
        let paragraph;
        (paragraph, rest) = rest.split_at(lines.map(str::len).sum());
        Some(paragraph).filter(|paragraph| !paragraph.is_empty())
    })
}

/// Each field's text, with its continuation lines. A comment or a blank line is an item of its own.
fn items(paragraph: &str) -> impl Iterator<Item = &str> {
    let mut rest = paragraph;
    std::iter::from_fn(move || {
        let mut lines = rest.split_inclusive('\n');
        let first = lines.next()?;
        let more = lines.take_while(|line| line.starts_with([' ', '\t']) && !line.trim().is_empty());
        let item;
        (item, rest) = rest.split_at(first.len() + more.map(str::len).sum::<usize>());
        Some(item)
    })
}

fn value_of<'a>(item: &'a str, name: &str) -> Option<&'a str> {
    let (found, rest) = item.split_at_checked(name.len())?;
    rest.strip_prefix(':').filter(|_| found.eq_ignore_ascii_case(name)).map(str::trim)
}

pub fn field<'a>(paragraph: &'a str, name: &str) -> Option<&'a str> {
    items(paragraph).find_map(|item| value_of(item, name))
}

/// The paragraph with a field set or removed, and without the blank lines after it.
pub fn with_field(paragraph: &str, name: &str, value: Option<&str>) -> String {
    let mut new = value.map(|value| format!("{name}: {value}"));
    let edit = |item: &str| if value_of(item, name).is_some() { new.take() } else { Some(item.trim_end().to_owned()) };
    let kept: Vec<_> = items(paragraph.trim_end()).filter_map(edit).collect();
    kept.into_iter().chain(new).map(|item| item + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paragraphs_cover_the_text_and_fields_span_lines() {
        let text = "# note\nA: 1\nLong: x\n B: y\n\n \nb: 2";
        let found: Vec<_> = paragraphs(text).collect();
        assert_eq!(found, ["# note\nA: 1\nLong: x\n B: y\n\n \n", "b: 2"]);
        assert_eq!((field(found[0], "Long"), field(found[0], "B")), (Some("x\n B: y"), None));
        assert_eq!(field(found[1], "B"), Some("2"));
    }
}
