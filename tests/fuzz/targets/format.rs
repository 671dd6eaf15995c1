#![no_main]

use brine_jinja::{Args, Dict, Object, format};

libfuzzer_sys::fuzz_target!(|input: (&str, i128, f64, &str)| {
    let (template, integer, float, text) = input;
    let values = [Object::from(integer), float.into(), text.into()];
    let keywords = ["a", "b", "c"].map(Into::into).into_iter().zip(values.clone()).collect::<Vec<_>>();
    let args = Args { positional: values.to_vec(), keywords };
    drop(format::braces(template, &args));
    drop(format::percent(template, &Object::tuple(values)));
    drop(format::percent(template, &Dict::from_iter(args.keywords).into()));
});
