use brine_functions::arguments::{FromArgument, IgnoredKeywords, Only, Rest, Unsupported};
use brine_functions::{ChangeContext, Context, Result, arguments, fail};
use brine_value::{Map, Value, glob};

use crate::debconf;
use crate::handles::Writes;
use crate::pkg::{
    Item, Items, Options, PackageFile, Packages, Target, Versions, hold_result, package_arguments, without_epoch,
};
use crate::registry::register_functions;

register_functions! {
    /// The installed version of a package, or an empty string. For several names or a glob, a mapping.
    "pkg.version" => version, Reads;
    /// Every installed package, with its version.
    "pkg.list_pkgs" => list_pkgs, Reads;
    /// -1, 0 or 1, as the first version is older than the second, the same or newer.
    "pkg.version_cmp" => version_cmp, Reads;
    /// The version that an install would bring, or an empty string if it would bring none. For several, a mapping.
    "pkg.latest_version" => latest_version, Changes;
    /// The same as `pkg.latest_version`.
    "pkg.available_version" => latest_version, Changes;
    /// Whether an install would bring a new version.
    "pkg.upgrade_available" => |context: &Context, query| Ok(latest_version(context, query)?.is_truthy()), Changes;
    /// Every version of some packages that the repositories have, newest first.
    "pkg.list_repo_pkgs" => list_repo_pkgs, Reads;
    /// The upgrades that there are, with their versions.
    "pkg.list_upgrades" => list_upgrades, Changes;
    /// Fetches the repositories' package lists.
    "pkg.refresh_db" => |context: &Context, call: Refresh| call.packages(context)?.refresh(), Changes;
    /// Installs packages, and returns the old and new versions.
    "pkg.install" => install, Changes;
    /// Removes packages. A name may be a glob.
    "pkg.remove" => |context: &ChangeContext, call| remove(context, call, false), Changes;
    /// Removes packages with their configuration. A name may be a glob.
    "pkg.purge" => |context: &ChangeContext, call| remove(context, call, true), Changes;
    /// Upgrades every package.
    "pkg.upgrade" => upgrade, Changes;
    /// Removes packages that only came as dependencies and are no longer needed.
    "pkg.autoremove" => autoremove, Changes;
    /// Keeps the package manager from changing packages.
    "pkg.hold" => |context: &ChangeContext, call| set_holds(context, call, true), Changes;
    /// Lifts holds.
    "pkg.unhold" => |context: &ChangeContext, call| set_holds(context, call, false), Changes;
}

arguments! {
    struct Version {
        /// The packages.
        names: Rest,
        /// Whether each package gets a list of versions.
        versions_as_list: bool = false,
        _root: Unsupported,
        _others: IgnoredKeywords,
    }

    struct List {
        /// Whether each package gets a list of versions.
        versions_as_list: bool = false,
        /// Whether to list instead the packages that were removed but not purged.
        removed: bool = false,
        _purge_desired: Only<false>,
        _attr: Unsupported,
        _root: Unsupported,
        _others: IgnoredKeywords,
    }

    struct Compare {
        /// A version.
        pkg1: String,
        /// Another.
        pkg2: String,
        /// Whether to leave epochs out.
        ignore_epoch: bool = false,
        _others: IgnoredKeywords,
    }
}

package_arguments! {
    struct Latest {
        /// The packages.
        names: Rest,
        /// The package, in place of `names`.
        name: Option<String>,
        /// Whether to refresh the package lists first.
        refresh: bool = true,
        /// Whether to give the version even if it is installed.
        show_installed: bool = false,
    }

    struct Offered {
        /// The packages.
        names: Rest,
        _byrepo: Only<false>,
    }

    struct Refresh {
        _failhard: Only<false>,
    }

    struct Upgrade {
        /// Whether to refresh the package lists first.
        refresh: bool = true,
        _name: Unsupported,
        _pkgs: Unsupported,
    }

    struct Install {
        /// The packages, between commas.
        name: Option<String>,
        /// Whether to refresh the package lists first.
        refresh: bool = false,
        /// The version of `name`, written as for `pkg.installed`.
        version: Option<String>,
        /// Packages, each a name or `name: version`.
        pkgs: Option<Items>,
        /// Package files, each as `name: address`.
        sources: Option<Items>,
        /// Whether to install a package even if it is already there.
        reinstall: bool = false,
        /// apt: a file of debconf answers to set first.
        debconf: Option<String>,
    }

    struct Named {
        /// The packages, between commas.
        name: Option<String>,
        /// The packages, as a list.
        pkgs: Option<Items>,
        /// The version of `name`.
        version: Option<String>,
    }

    struct Autoremove {
        _list_only: Only<false>,
        /// apt: whether to remove their configuration too.
        purge: bool = false,
    }
}

fn names(packages: &Packages, given: impl IntoIterator<Item = Value>) -> Result<Vec<String>> {
    Ok(packages.listed_names(&Items::from_argument(given.into_iter().collect())?.0))
}

fn items(name: Option<&str>, version: Option<&String>, pkgs: Option<Items>) -> Result<Vec<Item>> {
    match (pkgs, name) {
        (Some(Items(items)), _) => Ok(items),
        (None, Some(names)) => names.split(',').map(|name| Item::new(name.trim(), version.cloned())).collect(),
        (None, None) => fail!("no package is named"),
    }
}

fn shown(versions: &Versions, name: &str, as_list: bool) -> Value {
    if as_list { versions.of(name).iter().collect() } else { versions.text(name).into() }
}

/// Salt answers for a single name without a mapping.
fn unwrap_single(answers: Map) -> Value {
    if answers.len() == 1 { answers.into_iter().map(|(_, answer)| answer).next().into() } else { answers.into() }
}

fn version(context: &Context, query: Version) -> Result<Value> {
    let packages = Packages::new(context, Options::default())?;
    let (names, inventory) = (names(&packages, query.names.0)?, packages.inventory()?);
    let matching = names.iter().flat_map(|name| expand(name, &inventory.installed));
    let answers: Map = matching.map(|name| (name, shown(&inventory.installed, name, query.versions_as_list))).collect();
    Ok(if names.iter().any(|name| name.contains('*')) { answers.into() } else { unwrap_single(answers) })
}

/// The packages that match a name with `*` in it, or else the name itself.
fn expand<'a>(name: &'a String, among: &'a Versions) -> Vec<&'a String> {
    if name.contains('*') { among.0.keys().filter(|found| glob::matches(name, found)).collect() } else { vec![name] }
}

fn list_pkgs(context: &Context, query: List) -> Result<Map> {
    let inventory = Packages::new(context, Options::default())?.inventory()?;
    let versions = if query.removed { &inventory.leftovers } else { &inventory.installed };
    Ok(versions.0.keys().map(|name| (name, shown(versions, name, query.versions_as_list))).collect())
}

fn version_cmp(context: &Context, query: Compare) -> Result<i32> {
    let [left, right] =
        [&query.pkg1, &query.pkg2].map(|text| if query.ignore_epoch { without_epoch(text) } else { text });
    Ok(Packages::new(context, Options::default())?.format.compare(left, right) as i32)
}

fn latest_version(context: &Context, query: Latest) -> Result<Value> {
    let packages = query.packages(context)?;
    let names = names(&packages, query.names.0.into_iter().chain(query.name.map(Value::from)))?;
    if names.is_empty() {
        return Ok("".into());
    }
    packages.refresh_if(query.refresh)?;
    let offers = if query.show_installed { packages.manager.candidates(&names)? } else { packages.newer(&names)? };
    Ok(unwrap_single(names.iter().map(|name| (name, offers.get(name).map_or("", String::as_str))).collect()))
}

fn list_repo_pkgs(context: &Context, query: Offered) -> Result<Map> {
    let packages = query.packages(context)?;
    let names = names(&packages, query.names.0)?;
    if names.is_empty() {
        fail!("brine lists the versions of named packages only");
    }
    let available = packages.manager.available(&names)?.0.into_iter();
    Ok(available.map(|(name, versions)| (name, versions.into_iter().rev().collect::<Value>())).collect())
}

fn list_upgrades(context: &Context, mut query: Upgrade) -> Result<Map> {
    query.dist_upgrade.get_or_insert(true);
    let packages = query.packages(context)?;
    packages.refresh_if(query.refresh)?;
    Ok(packages.manager.upgrades()?.into_iter().collect())
}

fn upgrade(context: &ChangeContext, call: Upgrade) -> Result<Map> {
    let writer = &context.writer();
    let packages = call.packages(context)?;
    packages.refresh_if(call.refresh)?;
    packages.transact(|manager| manager.upgrade_all(writer))?.into_result()
}

fn autoremove(context: &ChangeContext, call: Autoremove) -> Result<Map> {
    let writer = &context.writer();
    call.packages(context)?.transact(|manager| manager.autoremove(writer, call.purge))?.into_result()
}

fn install(context: &ChangeContext, call: Install) -> Result<Map> {
    let writer = &context.writer();
    let packages = call.packages(context)?;
    let (named, sources) = match (call.pkgs, call.sources) {
        (Some(_), Some(_)) => fail!("only one of 'pkgs' and 'sources' can be given"),
        (None, Some(Items(sources))) => (Vec::new(), sources),
        (pkgs, None) => (items(call.name.as_deref(), call.version.as_ref(), pkgs)?, Vec::new()),
    };
    let files = sources.iter().map(|item| PackageFile::fetch(context, &packages, item)).collect::<Result<Vec<_>>>()?;
    packages.refresh_if(call.refresh)?;
    let mut targets: Vec<_> = files.iter().map(PackageFile::target).collect();
    for item in named {
        let name = packages.listed_name(&item.name);
        let requirement = item.requirement()?.filter(|requirement| !requirement.is_latest());
        targets.push(Target::new(&name, requirement.map(|wanted| packages.resolve(&name, &wanted)).transpose()?));
    }
    if let Some(address) = &call.debconf {
        debconf::set(writer, &debconf::fetch(context, address, None)?)?;
    }
    if targets.is_empty() { Ok(Map::new()) } else { packages.install(writer, targets, call.reinstall)?.into_result() }
}

fn remove(context: &ChangeContext, call: Named, purge: bool) -> Result<Map> {
    let writer = &context.writer();
    let packages = call.packages(context)?;
    let (inventory, mut matching) = (packages.inventory()?, Vec::new());
    for item in items(call.name.as_deref(), call.version.as_ref(), call.pkgs)? {
        let names = [&inventory.installed, &inventory.leftovers].into_iter().flat_map(|list| expand(&item.name, list));
        matching.extend(names.map(|name| Item { name: name.clone(), detail: item.detail.clone() }));
    }
    matching.dedup();
    let targets = packages.present(&matching, purge)?;
    if targets.is_empty() { Ok(Map::new()) } else { packages.remove(writer, &targets, purge)?.into_result() }
}

fn set_holds(context: &ChangeContext, call: Named, is_held: bool) -> Result<Map> {
    let writer = &context.writer();
    let packages = call.packages(context)?;
    let held = packages.holds()?;
    let answer = |name: String| {
        let changes =
            if held.contains(&name) == is_held { Map::new() } else { packages.set_hold(writer, &name, is_held)? };
        Ok((Value::from(&name), hold_result(&name, is_held, changes)))
    };
    packages
        .listed_names(&items(call.name.as_deref(), call.version.as_ref(), call.pkgs)?)
        .into_iter()
        .map(answer)
        .collect()
}
