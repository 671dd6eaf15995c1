//! Host patterns such as `web[01:20].example.org:2222`.

const MAX_HOSTS: usize = 100_000;

/// The names that `pattern` stands for, and its port.
pub(super) fn expand(pattern: &str) -> Result<(Vec<String>, Option<&str>), String> {
    let (mut rest, port) = split_port(pattern);
    let mut names = vec![String::new()];
    while let Some((before, (range, after))) = rest.split_once('[').and_then(|(a, b)| Some((a, b.split_once(']')?))) {
        let items =
            items(range).ok_or_else(|| format!("'[{range}]' is not a range such as [1:9], [01:20:2] or [a:f]"))?;
        if names.len().saturating_mul(items.len()) > MAX_HOSTS {
            return Err(format!("'{pattern}' stands for more than {MAX_HOSTS} hosts"));
        }
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{before}{item}"))).collect();
        rest = after;
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok((names, port))
}

fn split_port(pattern: &str) -> (&str, Option<&str>) {
    let is_ipv6 = |text: &str| text.parse::<std::net::Ipv6Addr>().is_ok();
    match pattern.rsplit_once(':') {
        Some((host, port)) if port.parse::<u32>().is_ok() && !is_ipv6(pattern) => {
            let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).filter(|host| is_ipv6(host));
            (bare.unwrap_or(host), Some(port))
        }
        _ => (pattern, None),
    }
}

fn items(range: &str) -> Option<Vec<String>> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|&step| step > 0)?),
        _ => return None,
    };
    let items: Vec<_> = match (first.as_bytes(), last.as_bytes()) {
        (&[first], &[last]) if first.is_ascii_alphabetic() && last.is_ascii_alphabetic() => {
            let letters = (first..=last).filter(u8::is_ascii_alphabetic);
            letters.step_by(step).map(|letter| char::from(letter).to_string()).collect()
        }
        _ => {
            let width = if first.starts_with('0') { first.len().min(20) } else { 0 };
            let first: u64 = if first.is_empty() { 0 } else { first.parse().ok()? };
            let numbers = (first..=last.parse().ok()?).step_by(step).take(MAX_HOSTS + 1);
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
    };
    (!items.is_empty()).then_some(items)
}
