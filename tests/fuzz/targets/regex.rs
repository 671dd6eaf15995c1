#![no_main]

use brine_jinja::regex::{Flags, Regex, Replacement, escape};

libfuzzer_sys::fuzz_target!(|input: (&str, &str, &str)| {
    let (pattern, replacement, text) = input;
    if let Ok(regex) = Regex::new(pattern, Flags::default())
        && let Ok(replacement) = Replacement::parse(replacement, &regex)
    {
        drop(regex.substitute(text, &replacement, 0));
    }
    let literal = Regex::new(&escape(text), Flags::default()).unwrap();
    assert_eq!(literal.match_start(text).unwrap().unwrap().range(), 0..text.len());
});
