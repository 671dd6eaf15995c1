use std::os::unix::fs::MetadataExt;
use std::time::{SystemTime, UNIX_EPOCH};

use brine_functions::arguments::{FromArgument, Unsupported};
use brine_functions::{Context, Result, arguments, fail};
use brine_system::accounts::{Account, Group, User};
use brine_system::fs::{self, Entry, Mode};
use brine_value::{Value, glob};

use super::read::kind;
use crate::registry::register_functions;
use crate::shared::access::Principal;
use crate::shared::arguments::{CommaList, UserPath, shown};
use crate::shared::checksum::Algorithm;
use crate::shared::pattern::{self, Pattern, PatternFlags};

register_functions! {
    /// The paths below a folder that pass some tests, sorted.
    "file.find" => find, Bare;
}

arguments! {
    pub struct Find {
        /// Where to start: a path or a glob.
        path: UserPath,
        _delete: Unsupported,
        _exec: Unsupported,
        /// A glob for the name.
        name: Option<String>,
        /// The same, in any case.
        iname: Option<String>,
        /// A regular expression for the start of the name.
        regex: Option<Pattern>,
        /// The same, in any case.
        iregex: Option<String>,
        /// Letters for the types to take: `f`, `d`, `l`, `b`, `c`, `p` and `s`.
        r#type: Option<String>,
        /// The owners to take.
        owner: CommaList<Principal<User>>,
        /// The groups to take.
        group: CommaList<Principal<Group>>,
        /// A size such as `10k`: after `+` at least that, after `-` at most.
        size: Option<String>,
        /// An age such as `1w3d`: at least that, or after `-` at most.
        mtime: Option<String>,
        /// A regular expression for the content.
        grep: Option<Pattern>,
        /// How many levels to skip.
        mindepth: usize = 0,
        /// How many levels to go down.
        maxdepth: Option<usize>,
        /// What to return of each: `path`, `name`, `size`, `type`, `mode`, `mtime`, `user`, `group` or `md5`.
        print: CommaList<String>,
    }
}

type Test<'a> = Box<dyn Fn(&Entry) -> Result<bool> + 'a>;

fn find(_: &Context, query: Find) -> Result<Vec<Value>> {
    let tests = query.tests()?;
    let mut found = Vec::new();
    for top in pattern::expand(&query.path) {
        let own = fs::lstat(&top)?.map(|metadata| Entry { path: top.clone(), metadata });
        // As in Salt, a folder that cannot be read is passed over.
        for entry in own.into_iter().chain(fs::walk(&top, query.maxdepth).flatten()) {
            let is_deep_enough = entry.path.components().count() - top.components().count() >= query.mindepth;
            if tests.iter().try_fold(is_deep_enough, |passes, test| Result::<_>::Ok(passes && test(&entry)?))? {
                found.push((shown(&entry.path), query.describe(&entry)?));
            }
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found.into_iter().map(|(_, description)| description).collect())
}

fn name(entry: &Entry) -> String {
    entry.path.file_name().unwrap_or_default().display().to_string()
}

impl Find {
    /// The cheapest first.
    fn tests(&self) -> Result<Vec<Test<'_>>> {
        let mut tests: Vec<Test<'_>> = Vec::new();
        if let Some(pattern) = &self.name {
            tests.push(Box::new(|entry| Ok(glob::matches(pattern, &name(entry)))));
        }
        if let Some(pattern) = &self.iname {
            tests.push(Box::new(|entry| Ok(glob::matches(&pattern.to_lowercase(), &name(entry).to_lowercase()))));
        }
        let any_case = PatternFlags::from_argument("IGNORECASE".into())?;
        let iregex = self.iregex.as_ref().map(|pattern| Pattern::new(pattern, any_case)).transpose()?;
        for pattern in self.regex.clone().into_iter().chain(iregex) {
            tests.push(Box::new(move |entry| pattern.starts(&name(entry))));
        }
        if let Some(letters) = &self.r#type {
            // A link counts as itself and as what it leads to.
            let is_taken = |found: &std::fs::Metadata| letters.contains(kind(found).1);
            tests.push(Box::new(move |entry| {
                Ok(is_taken(&entry.metadata)
                    || (entry.metadata.is_symlink() && entry.path.metadata().is_ok_and(|to| is_taken(&to))))
            }));
        }
        let users = self.owner.0.iter().map(Principal::id).collect::<Result<Vec<_>>>()?;
        let groups = self.group.0.iter().map(Principal::id).collect::<Result<Vec<_>>>()?;
        tests.push(Box::new(move |entry| Ok(users.is_empty() || users.contains(&Some(entry.metadata.uid())))));
        tests.push(Box::new(move |entry| Ok(groups.is_empty() || groups.contains(&Some(entry.metadata.gid())))));
        if let Some(size) = &self.size {
            let sizes = size_range(size)?;
            tests.push(Box::new(move |entry| Ok(sizes.contains(&entry.metadata.len()))));
        }
        if let Some(age) = &self.mtime {
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
            let limit = now - seconds(age.trim_start_matches(['+', '-']))?;
            tests.push(Box::new(move |entry| Ok((entry.metadata.mtime() as f64 >= limit) == age.starts_with('-'))));
        }
        if let Some(pattern) = &self.grep {
            tests.push(Box::new(|entry| {
                let text = if entry.metadata.is_file() { fs::read_or_empty(&entry.path) } else { String::new() };
                text.lines().try_fold(false, |found, line| Ok(found || pattern.is_in(line)?))
            }));
        }
        Ok(tests)
    }

    fn describe(&self, entry: &Entry) -> Result<Value> {
        let Entry { path, metadata } = entry;
        let field = |field: &str| -> Result<Value> {
            Ok(match field {
                "path" => shown(path).into(),
                "name" => name(entry).into(),
                "size" => metadata.len().into(),
                "type" => kind(metadata).1.to_string().into(),
                "mode" => u32::from_argument(Mode::of(metadata).into())?.into(),
                "mtime" => metadata.mtime().into(),
                "user" => User::name_of(metadata.uid())?.into(),
                "group" => Group::name_of(metadata.gid())?.into(),
                "md5" if metadata.is_file() => Algorithm::Md5.of_file(path)?.to_string().into(),
                "md5" => "".into(),
                other => fail!("file.find cannot print '{other}'"),
            })
        };
        match self.print.0.as_slice() {
            [] => field("path"),
            [only] => field(only),
            fields => fields.iter().map(|name| field(name)).collect(),
        }
    }
}

fn size_range(size: &str) -> Result<std::ops::RangeInclusive<u64>> {
    let text = size.trim().trim_start_matches(['+', '-']).to_lowercase();
    let power = ['b', 'k', 'm', 'g', 't'].iter().position(|&unit| text.ends_with(unit));
    let number =
        text.get(..text.len() - usize::from(power.is_some())).and_then(|number| number.trim().parse::<f64>().ok());
    let Some(number) = number else { fail!("'{size}' is not a size") };
    let unit = 1u64 << (10 * power.unwrap_or(0));
    let bytes = (number * unit as f64) as u64;
    Ok(match size.trim().chars().next() {
        Some('+') => bytes..=u64::MAX,
        Some('-') => 0..=bytes,
        _ => bytes..=bytes.saturating_add(unit - 1),
    })
}

/// A number without a unit is of days.
fn seconds(age: &str) -> Result<f64> {
    const UNITS: [(char, f64); 5] = [('w', 604_800.0), ('d', 86_400.0), ('h', 3_600.0), ('m', 60.0), ('s', 1.0)];
    let part = |part: &str| {
        let unit = UNITS.iter().find_map(|&(letter, length)| Some((part.strip_suffix(letter)?, length)));
        let (number, length) = unit.unwrap_or((part, 86_400.0));
        Some(number.trim().parse::<f64>().ok()? * length)
    };
    let total: Option<f64> = age.to_lowercase().split_inclusive(char::is_alphabetic).map(part).sum();
    total.map_or_else(|| fail!("'{age}' is not an age such as 1w3d"), Ok)
}
