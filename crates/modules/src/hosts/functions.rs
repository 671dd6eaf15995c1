use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_value::{Map, map};

use crate::handles::Writes;
use crate::hosts::{Entry, Hosts};
use crate::registry::register_functions;
use crate::shared::effect::Effect;

register_functions! {
    /// The names of each address in `/etc/hosts`.
    "hosts.list_hosts" => list_hosts, Bare;
    /// A name's first address in `/etc/hosts`, or the empty string.
    "hosts.get_ip" => get_ip, Bare;
    /// An address's names in `/etc/hosts`.
    "hosts.get_alias" => |_: &Context, query: Address| Ok(Hosts::read()?.entry(&query.ip).names), Bare;
    /// Whether an address has a name in `/etc/hosts`.
    "hosts.has_pair" => |_: &Context, pair: Pair| Ok(Hosts::read()?.entry(&pair.ip).has(&pair.alias)), Bare;
    /// Adds a name to an address.
    "hosts.add_host" => add_host, Changes;
    /// Takes a name from an address.
    "hosts.rm_host" => rm_host, Changes;
    /// Replaces all the names of an address.
    "hosts.set_host" => set_host, Changes;
}

arguments! {
    struct Name {
        /// The host's name.
        host: String,
    }

    struct Address {
        /// The address.
        ip: String,
    }

    struct Pair {
        /// The address.
        ip: String,
        /// The name.
        alias: String,
    }

    struct SetHost {
        /// The address.
        ip: String,
        /// The names, with spaces between. None removes the address.
        alias: String,
        /// Text for the end of the line.
        comment: Option<String>,
    }
}

fn list_hosts(_: &Context, (): ()) -> Result<Map> {
    let describe = |entry: Entry| {
        let mut facts = map! { "aliases" => entry.names };
        facts.extend(entry.comment.map(|comment| ("comment".into(), comment.into())));
        (entry.address, facts)
    };
    Ok(Hosts::read()?.entries().into_iter().map(describe).collect())
}

fn get_ip(_: &Context, query: Name) -> Result<String> {
    let entry = Hosts::read()?.entries().into_iter().find(|entry| entry.has(&query.host));
    Ok(entry.map(|entry| entry.address).unwrap_or_default())
}

fn add_host(context: &ChangeContext, pair: Pair) -> Result<bool> {
    let mut hosts = Hosts::read()?;
    hosts.add(&pair.ip, &pair.alias)?.then_some(hosts).perform(&context.writer()).map(|()| true)
}

fn rm_host(context: &ChangeContext, pair: Pair) -> Result<bool> {
    let mut hosts = Hosts::read()?;
    hosts.remove(&pair.ip, &pair.alias).then_some(hosts).perform(&context.writer()).map(|()| true)
}

fn set_host(context: &ChangeContext, call: SetHost) -> Result<bool> {
    let mut hosts = Hosts::read()?;
    let names = call.alias.split_whitespace().map(str::to_owned).collect();
    hosts.set(&Entry { address: call.ip, names, comment: call.comment })?;
    hosts.perform(&context.writer()).map(|()| true)
}
