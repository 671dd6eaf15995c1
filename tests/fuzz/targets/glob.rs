#![no_main]

use brine_value::glob;

libfuzzer_sys::fuzz_target!(|input: (&str, &str)| {
    let (pattern, text) = input;
    let matches = glob::matches(pattern, text);
    if !glob::is_pattern(pattern) {
        assert_eq!(matches, pattern == text);
    }
});
