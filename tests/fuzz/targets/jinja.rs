#![no_main]

use std::sync::Arc;

use brine_jinja::{Environment, Loader, Result, Syntax, Template};
use brine_value::{Value, map};

/// A tree in which every path holds the same source.
struct Everywhere<'a>(&'a str);

impl Loader for Everywhere<'_> {
    fn load(&self, path: &str, syntax: &Syntax) -> Result<Option<Arc<Template>>> {
        Template::parse(path, self.0, syntax).map(|template| Some(template.into()))
    }
}

fn render(main: &str, imported: &str) -> Result<()> {
    let template = Template::parse_main("app/init.sls", main, &Syntax::default())?;
    template.imports().for_each(drop);
    let tree = Everywhere(imported);
    let mut environment = Environment::new(&tree);
    environment.set("data", Value::from(map! { "a" => vec![1, 2], "b" => "té xt", "c" => 1.5 }));
    environment.render(&template.into()).map(drop)
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (main, imported) = input.split_once('\0').unwrap_or((input, ""));
    if let Err(error) = render(main, imported) {
        assert!(error.to_string().starts_with(error.message()));
    }
});
