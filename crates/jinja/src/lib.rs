//! Jinja templates with Python's semantics and Salt's additions.
//!
//! A [`Template`] is parsed once and shared by threads. An [`Environment`] belongs to one thread: it holds the
//! variables, as live [`Object`]s, and a [`Loader`] for the files that a template imports. This crate opens no file.
//!
//! ```
//! use brine_jinja::{Environment, NoImports, Syntax, Template};
//!
//! let template = Template::parse("motd", "{{ names | join(' & ') }}", &Syntax::default())?;
//! let mut environment = Environment::new(&NoImports);
//! environment.set("names", &brine_value::Value::from(vec!["a", "b"]));
//! assert_eq!(environment.render(&template.into())?.text, "a & b");
//! # Ok::<(), brine_jinja::Error>(())
//! ```

mod environment;
mod error;
mod filters;
pub mod format;
mod globals;
pub mod limits;
mod methods;
pub mod nested;
mod object;
mod predicates;
pub mod random;
pub mod regex;
mod render;
mod syntax;
mod template;

pub use environment::{Environment, Loader, NoImports, PrintHook};
pub use error::{Error, Frame, Result};
pub use filters::{apply_filter, digest, is_private_address};
pub use object::{Args, Aspect, Dict, List, Native, Object, Text, View};
pub use render::{LineMap, Rendered};
pub use syntax::Syntax;
pub use template::Template;
