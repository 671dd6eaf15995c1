//! Top files: which SLS files a host gets.

mod states;

use brine_functions::render::Origin;
use brine_functions::target::{Matcher, Target};
use brine_functions::{Context, Fault, Faults, Place, TreePath};
use brine_value::suggest::slip;
use brine_value::{Map, Value};
use indexmap::IndexMap;

pub use states::{select_states, why_unselected};

use crate::tree::{Mention, Tree};

/// The rules of one environment, by their target expression.
pub type Rules = IndexMap<Value, Rule>;

/// The rules of each environment.
pub type Top = IndexMap<String, Rules>;

/// What was selected, by environment.
pub type Selection = IndexMap<String, Vec<Mention>>;

#[derive(Clone)]
pub struct Rule {
    matcher: Option<Matcher>,
    entries: Vec<Entry>,
    /// Pillar only: lower comes first.
    pub order: i128,
    /// Pillar only.
    pub ignore_missing: bool,
    place: Place,
}

#[derive(Clone)]
enum Entry {
    Sls(Mention),
    Subfilter(Rules),
}

/// Reads top files, noting their faults.
pub struct Reader<'a> {
    pub tree: &'a Tree,
    pub faults: &'a mut Faults,
}

impl Reader<'_> {
    /// The top file of `saltenv`, if it has one, and then those that it includes.
    pub fn read(&mut self, saltenv: &str, address: &str) -> Vec<Top> {
        let path = address.strip_prefix("salt://").unwrap_or(address);
        let Some(file) = self.faults.note(self.tree.find(saltenv, path)).flatten() else { return Vec::new() };
        let (top, includes) = self.parse(&file);
        let mut tops = vec![top];
        for include in includes {
            for mention in self.faults.note(self.tree.expand(&include)).into_iter().flatten() {
                let file = self.faults.note(self.tree.require(&mention));
                tops.extend(file.map(|file| self.parse(&file).0));
            }
        }
        tops
    }

    fn parse(&mut self, file: &TreePath) -> (Top, Vec<Mention>) {
        let (mut top, mut includes) = (Top::new(), Vec::new());
        let Some(document) = self.faults.note(self.tree.render(file, "", &Map::new())) else { return (top, includes) };
        let expected = "environments, such as 'base:'";
        for (key, value, origin) in self.entries(&document.value, document.origins.root(), expected) {
            if key.as_str() == Some("include") {
                let rule = self.rule(file.saltenv(), value, origin);
                includes.extend(rule.mentions().cloned());
            } else {
                let saltenv = key.to_string();
                let rules = self.rules(&saltenv, value, origin);
                top.insert(saltenv, rules);
            }
        }
        (top, includes)
    }

    fn rules(&mut self, saltenv: &str, value: &Value, origin: Origin<'_>) -> Rules {
        let entries = self.entries(value, origin, "targets, such as \"'*':\"");
        entries.into_iter().map(|(target, items, origin)| (target.clone(), self.rule(saltenv, items, origin))).collect()
    }

    fn rule(&mut self, saltenv: &str, items: &Value, origin: Origin<'_>) -> Rule {
        let mut rule =
            Rule { matcher: None, entries: Vec::new(), order: 0, ignore_missing: false, place: origin.place() };
        for (position, item) in items.as_list().unwrap_or(std::slice::from_ref(items)).iter().enumerate() {
            let origin = origin.child(position);
            let mention = |saltenv: &str, sls: &str| {
                Entry::Sls(Mention { saltenv: saltenv.into(), sls: sls.into(), place: origin.place() })
            };
            if let Some(sls) = item.as_str().filter(|sls| !sls.is_empty()) {
                if sls.contains(":\u{a0}") {
                    self.faults.push(origin.place().fault("a no-break space follows the colon; type a plain one"));
                }
                rule.entries.push(mention(saltenv, sls));
                continue;
            }
            for (key, value, origin) in self.entries(item, origin, "a list of SLS names") {
                match (key.to_string().as_str(), value) {
                    ("match", _) => {
                        let matcher = value.to_string().parse().map_err(|error| Fault::from(error).at(origin.place()));
                        rule.matcher = self.faults.note(matcher);
                    }
                    ("order", _) => rule.order = value.to_string().parse().unwrap_or(0),
                    ("ignore_missing", _) => rule.ignore_missing = value.is_truthy(),
                    ("subfilter", _) => rule.entries.push(Entry::Subfilter(self.rules(saltenv, value, origin))),
                    (other, Value::Str(sls)) if self.tree.environments().iter().any(|known| known == other) => {
                        rule.entries.push(mention(other, sls));
                    }
                    (other, _) => match slip(other, ["match", "order", "ignore_missing", "subfilter"]) {
                        Some(meant) => {
                            self.faults
                                .push(origin.fault(format!("a top file has no '{other}'; did you mean '{meant}'?")));
                        }
                        None => tracing::warn!("{}: '{other}' has no effect in a top file", origin.place()),
                    },
                }
            }
        }
        rule
    }

    fn entries<'v, 'o>(
        &mut self,
        value: &'v Value,
        origin: Origin<'o>,
        expected: &str,
    ) -> Vec<(&'v Value, &'v Value, Origin<'o>)> {
        let Value::Map(map) = value else {
            self.faults.push(origin.fault(format!("expected {expected}, found {}", value.kind())));
            return Vec::new();
        };
        map.iter().enumerate().map(|(position, (key, value))| (key, value, origin.child(position))).collect()
    }
}

impl Rule {
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.entries.iter().filter_map(|entry| if let Entry::Sls(mention) = entry { Some(mention) } else { None })
    }

    /// Adds what the rule gives the host to `selection`, and tells whether `target` matched.
    pub fn select(&self, target: &Value, context: &Context, selection: &mut Selection, faults: &mut Faults) -> bool {
        let parsed = Target::parse(self.matcher.unwrap_or(Matcher::Compound), target, &context.opts);
        let matches = parsed.and_then(|parsed| parsed.matches(context.into()));
        if faults.note(matches.map_err(|error| self.place.fault(error.to_string()))) != Some(true) {
            return false;
        }
        for entry in &self.entries {
            match entry {
                Entry::Sls(mention) => selection.entry(mention.saltenv.clone()).or_default().push(mention.clone()),
                Entry::Subfilter(rules) => {
                    for (target, rule) in rules {
                        rule.select(target, context, selection, faults);
                    }
                }
            }
        }
        true
    }
}
