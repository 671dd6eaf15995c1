//! The YAML form of an inventory, and the JSON that an inventory program prints.

use brine_value::yaml::{Lines, Side};
use brine_value::{Map, Value};

use super::connection;
use super::groups::Groups;
use crate::entry::Field;
use crate::render::Document;
use crate::{Error, keys};

pub(super) fn is_verbatim(side: Side, path: &[Value]) -> bool {
    match (side, path.last().and_then(Value::as_str)) {
        (Side::Key, None | Some("hosts" | "children")) => true,
        (Side::Value, Some(name)) => connection::is_verbatim(name),
        _ => false,
    }
}

pub(super) fn from_yaml(document: Document, groups: &mut Groups) -> Result<(), Error> {
    let (fields, lines) = document.into_fields("groups")?;
    for (index, group) in fields.into_iter().enumerate() {
        add_group(groups, Node { field: group, lines: lines.as_ref().map(|lines| lines.child(index)) })?;
    }
    Ok(())
}

fn add_group(groups: &mut Groups, group: Node) -> Result<(), Error> {
    let name = group.field.key.clone();
    if name == "plugin" && group.field.value.as_str().is_some() {
        return Err(group.field.place.error("brine cannot run Ansible's inventory plugins; use an inventory program"));
    }
    groups.declare(&name);
    for mut part in group.children()? {
        // A single name may stand in place of a mapping.
        if let Value::Str(only) = &part.field.value {
            part.field.value = Map::new().with(only.clone(), Value::Null).into();
        }
        match part.field.key.as_str() {
            "vars" => groups.add_variables(&name, part.fields()?),
            "hosts" => {
                for host in part.children()? {
                    let (pattern, place) = (host.field.key.clone(), host.field.place.clone());
                    groups.add_hosts(&name, &pattern, &host.fields()?, &place)?;
                }
            }
            "children" => {
                for child in part.children()? {
                    groups.add_child(&name, &child.field.key, &child.field.place);
                    add_group(groups, child)?;
                }
            }
            other => {
                let problem = format!("the group '{name}' may have hosts, vars and children; found '{other}'");
                return Err(part.field.place.error(problem));
            }
        }
    }
    Ok(())
}

pub(super) fn from_program(document: Document, groups: &mut Groups) -> Result<(), Error> {
    let mut host_variables = Vec::new();
    for group in document.into_fields("groups")?.0 {
        let name = group.key.clone();
        if name != "_meta" {
            groups.declare(&name);
        }
        let parts = match group.value {
            Value::List(_) => vec![Field { key: "hosts".into(), ..group }],
            _ => Node::from(group).fields()?,
        };
        for part in parts {
            let names = || keys::comma_list(&part.value).map_err(|it| part.place.error(format!("{name}: {it}")));
            match part.key.as_str() {
                "hosts" => names()?.iter().try_for_each(|host| groups.add_hosts(&name, host, &[], &part.place))?,
                "children" => names()?.iter().for_each(|child| groups.add_child(&name, child, &part.place)),
                "vars" => groups.add_variables(&name, Node::from(part).fields()?),
                "hostvars" if name == "_meta" => host_variables = Node::from(part).children()?,
                _ => {}
            }
        }
    }
    for host in host_variables {
        groups.add_host_variables(&host.field.key.clone(), host.fields()?);
    }
    Ok(())
}

/// An entry of a mapping, with the lines of what it holds.
struct Node<'a> {
    field: Field,
    lines: Option<&'a Lines>,
}

impl From<Field> for Node<'_> {
    fn from(field: Field) -> Self {
        Self { field, lines: None }
    }
}

impl Node<'_> {
    fn fields(self) -> Result<Vec<Field>, Error> {
        let Field { key, value, place } = self.field;
        match value {
            Value::Null => Ok(Vec::new()),
            Value::Map(map) => Ok(Field::all(map, &place, self.lines)),
            other => Err(place.error(format!("expected a mapping under '{key}', found {}", other.kind()))),
        }
    }

    fn children(self) -> Result<Vec<Self>, Error> {
        let lines = self.lines;
        let child = |(index, field)| Self { field, lines: lines.map(|lines| lines.child(index)) };
        Ok(self.fields()?.into_iter().enumerate().map(child).collect())
    }
}
