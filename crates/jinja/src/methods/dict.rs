use super::Table;
use crate::error::bail;
use crate::{Args, Aspect, Dict, Object, Result};

pub(super) const METHODS: &Table<Dict> = &[
    ("get", get),
    ("items", |dict, args| args.none().map(|()| Object::DictView(Aspect::Items, dict.clone()))),
    ("keys", |dict, args| args.none().map(|()| Object::DictView(Aspect::Keys, dict.clone()))),
    ("values", |dict, args| args.none().map(|()| Object::DictView(Aspect::Values, dict.clone()))),
    ("update", |dict, args| dict.update_from(args).map(|()| Object::None)),
    ("pop", pop),
    ("popitem", popitem),
    ("setdefault", setdefault),
    ("copy", |dict, args| args.none().map(|()| dict.copy().into())),
    ("clear", |dict, args| args.none().map(|()| dict.clear()).map(|()| Object::None)),
    ("fromkeys", fromkeys),
];

impl Dict {
    /// Takes entries as `dict(...)` does: from at most one dict or list of pairs, then from keywords.
    pub(crate) fn update_from(&self, Args { positional, keywords }: Args) -> Result<()> {
        if let Some(source) = (Args { positional, keywords: Vec::new() }).optional("source")? {
            self.update(&source)?;
        }
        keywords.into_iter().for_each(|(key, value)| self.set(key, value));
        Ok(())
    }
}

fn get(dict: &Dict, args: Args) -> Result<Object> {
    let ([key], [default]) = args.bind(["key"], ["default"])?;
    Ok(dict.find(&key)?.or(default).into())
}

fn pop(dict: &Dict, args: Args) -> Result<Object> {
    let ([key], [default]) = args.bind(["key"], ["default"])?;
    match dict.remove(&key)?.or(default) {
        Some(value) => Ok(value),
        None => Object::Dict(dict.clone()).missing(key).defined().cloned(),
    }
}

fn popitem(dict: &Dict, args: Args) -> Result<Object> {
    args.none()?;
    let Some((key, value)) = dict.pop_last() else { bail!("the dict is empty") };
    Ok(Object::tuple([key, value]))
}

fn setdefault(dict: &Dict, args: Args) -> Result<Object> {
    let ([key], [default]) = args.bind(["key"], ["default"])?;
    let value = Object::from(dict.find(&key)?.or(default));
    dict.insert(key, value.clone()).map(|()| value)
}

fn fromkeys(_: &Dict, args: Args) -> Result<Object> {
    let ([keys], [value]) = args.bind(["iterable"], ["value"])?;
    let dict = Dict::default();
    keys.items()?.into_iter().try_for_each(|key| dict.insert(key, value.clone().into()))?;
    Ok(dict.into())
}
