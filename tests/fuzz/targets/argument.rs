#![no_main]

use brine_value::argument;

libfuzzer_sys::fuzz_target!(|word: &str| {
    argument::parse(argument::split_keyword(word).map_or(word, |(_, value)| value));
});
