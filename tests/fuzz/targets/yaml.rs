#![no_main]

use brine_value::yaml;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = yaml::load(text) {
        yaml::dump(&value, &yaml::Style::default());
    }
});
