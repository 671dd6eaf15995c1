//! `match.*`: whether a target means this host.

use brine_value::lookup::DELIMITER;
use brine_value::{Map, Value};

use crate::arguments::FromArgument;
use crate::arguments::OneOrMany;
use crate::target::{Matcher, Subject, Target};
use crate::{Context, Function, Result, arguments, functions};

pub const FUNCTIONS: &[Function] = functions! {
    /// Whether a compound expression matches the host.
    "match.compound" => |context, args: ById| args.test(context, Matcher::Compound), Reads, NeedsPillar;
    /// Whether a shell pattern matches the host's id.
    "match.glob" => |context, args: ById| args.test(context, Matcher::Glob), Bare;
    /// Whether a regular expression matches the start of the host's id.
    "match.pcre" => |context, args: ById| args.test(context, Matcher::Pcre), Bare;
    /// Whether a list holds the host's id.
    "match.list" => |context, args: ById| args.test(context, Matcher::List), Bare;
    /// Whether `key:pattern` matches a grain.
    "match.grain" => |context, args: ByKey| args.test(context, Matcher::Grain), Reads, NeedsPillar;
    /// Whether `key:regex` matches a grain.
    "match.grain_pcre" => |context, args: ByKey| args.test(context, Matcher::GrainPcre), Reads, NeedsPillar;
    /// Whether `key:pattern` matches the pillar.
    "match.pillar" => |context, args: ByKey| args.test(context, Matcher::Pillar), Reads, NeedsPillar;
    /// Whether `key:regex` matches the pillar.
    "match.pillar_pcre" => |context, args: ByKey| args.test(context, Matcher::PillarPcre), Reads, NeedsPillar;
    /// Whether the host has this address, or one in this subnet.
    "match.ipcidr" => |context, Plain { tgt }| is_targeted(context, Matcher::Ipcidr, &tgt, None), Reads, NeedsPillar;
    /// Always false, since a host that runs no minion has no data store.
    "match.data" => |context, Plain { tgt }| is_targeted(context, Matcher::Data, &tgt, None), Bare;
    /// The keys of a table whose targets match the host, or null if there are none.
    "match.search_by" => search_by, Reads, NeedsPillar;
};

arguments! {
    struct Plain {
        tgt: Value,
    }

    struct ById {
        tgt: Value,
        /// Stands in for the host's own id.
        minion_id: Option<String>,
    }

    struct ByKey {
        tgt: Value,
        delimiter: String = DELIMITER.into(),
    }

    struct SearchBy {
        /// A list of targets for each key.
        lookup: Map,
        tgt_type: Matcher = Matcher::Compound,
        minion_id: Option<String>,
    }
}

impl ById {
    fn test(self, context: &Context, matcher: Matcher) -> Result<bool> {
        is_targeted(context, matcher, &self.tgt, self.minion_id.as_deref())
    }
}

impl ByKey {
    fn test(self, context: &Context, matcher: Matcher) -> Result<bool> {
        Target::parse_delimited(matcher, &self.tgt, &self.delimiter, &context.opts)?.matches(context.into())
    }
}

pub fn is_targeted(context: &Context, matcher: Matcher, target: &Value, id: Option<&str>) -> Result<bool> {
    let id = id.filter(|id| !id.is_empty()).unwrap_or(&context.id);
    Target::parse(matcher, target, &context.opts)?.matches(Subject { id, ..context.into() })
}

fn search_by(context: &Context, args: SearchBy) -> Result<Option<Vec<Value>>> {
    let mut found = Vec::new();
    for (key, targets) in args.lookup {
        for target in OneOrMany::from_argument(targets)?.0 {
            if is_targeted(context, args.tgt_type, &target, args.minion_id.as_deref())? {
                found.push(key.clone());
            }
        }
    }
    Ok(Some(found).filter(|found| !found.is_empty()))
}
