//! dpkg's own record of what is installed.

use std::path::Path;

use brine_functions::Result;
use brine_system::fs::OrCannot;

use crate::pkg::{Format, Inventory};
use crate::shared::control::{field, paragraphs};

pub const FILE: &str = "/var/lib/dpkg/status";

pub fn read(architecture: &str) -> Result<Inventory> {
    let content = std::fs::read(FILE).or_cannot("read", Path::new(FILE))?;
    Ok(parse(&String::from_utf8_lossy(&content), architecture))
}

/// `name` without `:architecture`, unless that is a foreign one.
pub fn plain_name<'a>(name: &'a str, native: &str) -> &'a str {
    match name.rsplit_once(':') {
        Some((plain, architecture)) if [native, "all", "any", ""].contains(&architecture) => plain,
        _ => name,
    }
}

fn parse(text: &str, native: &str) -> Inventory {
    let mut inventory = Inventory::default();
    for paragraph in paragraphs(text) {
        let get = |name| field(paragraph, name).unwrap_or_default();
        let &[selection, _, state] = get("Status").split(' ').collect::<Vec<_>>().as_slice() else { continue };
        let name = plain_name(&format!("{}:{}", get("Package"), get("Architecture")), native).to_owned();
        inventory.selections.insert(name.clone(), selection.to_owned());
        let list = match state {
            "not-installed" => continue,
            "installed" | "triggers-pending" | "triggers-awaited" => {
                let provided = get("Provides").split(',').filter_map(|item| item.split_whitespace().next());
                inventory.provided.extend(provided.map(str::to_owned));
                &mut inventory.installed
            }
            "config-files" => &mut inventory.leftovers,
            _ => {
                inventory.unfinished.insert(name.clone());
                &mut inventory.leftovers
            }
        };
        list.add(Format::Deb, name, get("Version").to_owned());
    }
    inventory
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_configured_package_is_installed() {
        let entries = [
            ("libc", "install ok installed", "amd64"),
            ("libc", "hold ok installed", "i386"),
            ("old", "deinstall ok config-files", "all"),
            ("torn", "install reinstreq half-installed", "amd64"),
            ("barred", "hold ok not-installed", "amd64"),
        ];
        let entry = |(name, status, architecture)| {
            format!("Package: {name}\nStatus: {status}\nArchitecture: {architecture}\nVersion: 1\n\n")
        };
        let inventory = parse(&entries.map(entry).concat(), "amd64");
        assert!(inventory.installed.0.keys().eq(["libc", "libc:i386"]));
        assert!(inventory.leftovers.0.keys().eq(["old", "torn"]));
        assert_eq!([&inventory.selections["libc:i386"], &inventory.selections["barred"]], ["hold"; 2]);
    }
}
