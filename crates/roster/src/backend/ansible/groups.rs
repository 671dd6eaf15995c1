//! Groups, their hosts and their variables, whatever format they came in.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::files::Folder;
use super::variables::{PRIORITY, Variables};
use super::vault::Vault;
use super::{connection, names};
use crate::entry::{Entry, Field, Inventory};
use crate::{Error, Place};

const ALL: &str = "all";
pub(super) const UNGROUPED: &str = "ungrouped";
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(super) struct Groups {
    groups: BTreeMap<String, Group>,
    hosts: BTreeMap<String, Member>,
}

#[derive(Default)]
struct Group {
    /// Each with the place that makes it a parent.
    parents: BTreeMap<String, Place>,
    variables: Vec<Field>,
}

struct Member {
    place: Place,
    groups: BTreeSet<String>,
    variables: Vec<Field>,
}

impl Groups {
    pub fn add_hosts(&mut self, group: &str, pattern: &str, variables: &[Field], place: &Place) -> Result<(), Error> {
        let (names, port) = names::expand(pattern).map_err(|problem| place.error(problem))?;
        self.group(group);
        for name in names {
            let new = || Member { place: place.clone(), groups: BTreeSet::new(), variables: Vec::new() };
            let member = self.hosts.entry(name).or_insert_with(new);
            member.groups.extend((group != ALL && group != UNGROUPED).then(|| group.to_owned()));
            member.variables.extend(port.map(|port| Field::new("ansible_port", port, place)));
            member.variables.extend_from_slice(variables);
        }
        Ok(())
    }

    pub fn declare(&mut self, group: &str) {
        self.group(group);
    }

    pub fn into_host_names(self) -> impl Iterator<Item = String> {
        self.hosts.into_keys()
    }

    /// Does nothing for a host that no group lists.
    pub fn add_host_variables(&mut self, host: &str, variables: Vec<Field>) {
        if let Some(member) = self.hosts.get_mut(host) {
            member.variables.extend(variables);
        }
    }

    pub fn add_variables(&mut self, group: &str, variables: impl IntoIterator<Item = Field>) {
        self.group(group).variables.extend(variables);
    }

    pub fn add_child(&mut self, parent: &str, child: &str, place: &Place) {
        self.group(parent);
        self.group(child).parents.insert(parent.to_owned(), place.clone());
    }

    fn group(&mut self, name: &str) -> &mut Group {
        self.groups.entry(name.to_owned()).or_default()
    }

    /// Variables are layered as Ansible does: the inventory's groups, `group_vars`, the host's own, `host_vars`.
    pub fn into_inventory(
        mut self,
        folder: &Path,
        group_vars: &Folder,
        host_vars: &Folder,
        vault: &Vault,
    ) -> Result<Inventory, Error> {
        self.group(ALL);
        self.group(UNGROUPED);
        let (mut depths, mut filed) = (HashMap::from([(ALL, 0)]), HashMap::new());
        for name in self.groups.keys() {
            self.depth(name, &mut depths, 0)?;
            filed.insert(name.as_str(), group_vars.variables(name, vault));
        }
        let mut inventory = Inventory::default();
        for (id, member) in &self.hosts {
            let mut names: Vec<_> = self.ancestry(member).into_iter().collect();
            names.sort_by_key(|&name| (depths[name], self.groups[name].priority()));
            let fields = host_vars.variables(id, vault).and_then(|own| {
                let filed = names.iter().map(|name| filed[name].as_ref().map_err(Error::clone));
                let layers = (names.iter().flat_map(|&name| &self.groups[name].variables))
                    .chain(filed.collect::<Result<Vec<_>, _>>()?.into_iter().flatten())
                    .chain(&member.variables)
                    .chain(&own);
                connection::roster_fields(&Variables::new(id, folder, layers, vault), &member.place)
            });
            let entry = Entry::new(id, member.place.clone());
            inventory.entries.push(match fields {
                Ok(fields) => Entry { fields, ..entry },
                Err(fault) => Entry { fault: Some(fault), ..entry },
            });
            names.into_iter().for_each(|name| inventory.groups.entry(name.to_owned()).or_default().push(id.clone()));
        }
        Ok(inventory)
    }

    /// The length of the longest way from `all` to a group.
    fn depth<'a>(&'a self, name: &'a str, known: &mut HashMap<&'a str, usize>, climbed: usize) -> Result<usize, Error> {
        if let Some(&depth) = known.get(name) {
            return Ok(depth);
        }
        let mut depth = 1;
        for (parent, place) in &self.groups[name].parents {
            if climbed == MAX_DEPTH {
                return Err(place.error(format!("the group '{name}' is among its own children")));
            }
            depth = depth.max(self.depth(parent, known, climbed + 1)? + 1);
        }
        known.insert(name, depth);
        Ok(depth)
    }

    /// Every group that holds the host, however indirectly.
    fn ancestry<'a>(&'a self, member: &'a Member) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::from([ALL]);
        let mut pending: Vec<_> = member.groups.iter().map(String::as_str).collect();
        pending.extend(member.groups.is_empty().then_some(UNGROUPED));
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                pending.extend(self.groups[name].parents.keys().map(String::as_str));
            }
        }
        found
    }
}

impl Group {
    fn priority(&self) -> i128 {
        let field = self.variables.iter().rfind(|field| field.key == PRIORITY);
        field.and_then(|field| field.value.as_int()).unwrap_or(1)
    }
}
