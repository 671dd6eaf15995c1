use std::sync::Arc;

use brine_jinja::{Environment, Loader, Rendered, Result, Syntax, Template};
use brine_value::Map;

/// Sources by their paths.
pub struct Tree(pub Map);

impl Loader for Tree {
    fn load(&self, path: &str, syntax: &Syntax) -> Result<Option<Arc<Template>>> {
        self.0.get(path).map(|source| Template::parse(path, &source.to_string(), syntax).map(Arc::new)).transpose()
    }
}

impl Tree {
    pub fn render(&self, source: &str, context: &Map, opts: &Map) -> Result<Rendered> {
        let template = Template::parse_main("main.sls", source, &Syntax::from_opts(opts, false)?)?;
        let mut environment = Environment::new(self);
        environment.allow_undefined = opts.contains_key("allow_undefined");
        context.iter().for_each(|(name, value)| environment.set(&name.to_string(), value));
        environment.render(&template.into())
    }
}
