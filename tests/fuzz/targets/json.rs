#![no_main]

use brine_value::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = json::load(text) {
        assert_eq!(json::load(&json::dump(&value, &json::Style::default())), Ok(value));
    }
});
