use brine_functions::arguments::Rest;
use brine_functions::{Context, Error, Result, arguments};
use brine_system::fs::read_or_empty;
use brine_system::process::Command;
use brine_value::{Map, Value, glob, map};
use jiff::{Timestamp, Zoned};

use crate::handles::Reads;
use crate::mount::mounts;
use crate::registry::register_functions;

register_functions! {
    /// How long the machine has been up.
    "status.uptime" => uptime, Bare;
    /// The load averages.
    "status.loadavg" => loadavg, Bare;
    /// The kernel's figures on memory.
    "status.meminfo" => meminfo, Bare;
    /// The kernel's facts about the last processor.
    "status.cpuinfo" => cpuinfo, Bare;
    /// The number of processors.
    "status.nproc" => |_: &Context, (): ()| Ok(std::thread::available_parallelism().map_or(1, usize::from)), Bare;
    /// The total and available bytes of file systems.
    "status.diskusage" => diskusage, Bare;
    /// The kernel's version.
    "status.version" => |_: &Context, (): ()| Ok(read_or_empty("/proc/version").trim().to_owned()), Bare;
    /// The machine's local time.
    "status.time" => time, Bare;
}

arguments! {
    struct DiskUsage {
        /// Paths, or globs for types of file system. By default, all that are mounted.
        args: Rest,
    }

    struct Time {
        /// The format, as for `strftime`.
        format: String = "%A, %d. %B %Y %I:%M%p".into(),
    }
}

fn numbers(path: &str) -> Vec<f64> {
    read_or_empty(path).split_whitespace().map_while(|word| word.parse().ok()).collect()
}

fn uptime(context: &Context, (): ()) -> Result<Map> {
    let reader = &context.reader();
    let seconds =
        numbers("/proc/uptime").first().copied().ok_or_else(|| Error::new("cannot read /proc/uptime"))? as i64;
    let boot = Timestamp::now().saturating_sub(jiff::SignedDuration::from_secs(seconds)).unwrap_or_default();
    let mut facts = map! {
        "seconds" => seconds,
        "since_iso" => boot.strftime("%Y-%m-%dT%H:%M:%S%.6f").to_string(),
        "since_t" => boot.as_second(),
        "days" => seconds / 86_400,
        "time" => format!("{}:{}", seconds % 86_400 / 3600, seconds % 3600 / 60),
    };
    facts.extend(Command::new("who").read(reader).map(|logins| ("users".into(), logins.lines().count().into())));
    Ok(facts)
}

fn loadavg(_: &Context, (): ()) -> Result<Map> {
    Ok(["1-min", "5-min", "15-min"].into_iter().zip(numbers("/proc/loadavg")).collect())
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim()))
}

fn meminfo(_: &Context, (): ()) -> Result<Map> {
    let figure = |text: &str| ["value", "unit"].into_iter().zip(text.split_whitespace()).collect::<Map>();
    Ok(fields(&read_or_empty("/proc/meminfo")).map(|(name, text)| (name, figure(text))).collect())
}

fn cpuinfo(_: &Context, (): ()) -> Result<Map> {
    let fact = |name, text: &str| if name == "flags" { text.split_whitespace().collect() } else { Value::from(text) };
    Ok(fields(&read_or_empty("/proc/cpuinfo")).map(|(name, text)| (name, fact(name, text))).collect())
}

fn diskusage(_: &Context, query: DiskUsage) -> Result<Map> {
    let (paths, types): (Vec<_>, Vec<_>) =
        query.args.0.iter().map(Value::to_string).partition(|arg| arg.starts_with('/'));
    let is_chosen =
        |fstype: &str| query.args.0.is_empty() || types.iter().any(|pattern| glob::matches(pattern, fstype));
    let mounted = mounts::active()?.into_iter().filter(|mount| is_chosen(&mount.fstype)).map(|mount| mount.point);
    let measure = |path: String| {
        let space = rustix::fs::statvfs(&path).ok()?;
        let bytes = |blocks: u64| blocks.saturating_mul(space.f_frsize);
        Some((path, map! { "available" => bytes(space.f_bavail), "total" => bytes(space.f_blocks) }))
    };
    Ok(paths.into_iter().chain(mounted).filter_map(measure).collect())
}

fn time(_: &Context, query: Time) -> Result<String> {
    jiff::fmt::strtime::format(&query.format, &Zoned::now())
        .map_err(|cause| Error::during("the format is not valid", cause))
}
