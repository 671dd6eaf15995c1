use jiff::civil::DateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};

use super::Table;
use crate::object::{Optional, parse_float};
use crate::{Args, Error, Object, Result};

pub(super) const FILTERS: &Table = &[("strftime", strftime), ("date_format", strftime)];

fn strftime(value: &Object, args: Args) -> Result<Object> {
    let format = args.optional("format")?;
    // Python's `%f` is microseconds, and its dates here have no zone to print.
    let adapt = |part: &str| part.replace("%f", "%6f").replace("%z", "").replace("%Z", "");
    let format = format.str_or("%Y-%m-%d")?.split("%%").map(adapt).collect::<Vec<_>>().join("%%");
    let config = Config::new().custom(PosixCustom::new());
    BrokenDownTime::from(&moment(value)?).to_string_with_config(&config, format).map(Object::from).map_err(Error::new)
}

/// Now for `None`; otherwise a Unix time or a written date, in the local zone.
fn moment(value: &Object) -> Result<Zoned> {
    let text = value.as_str().map(str::trim);
    if value.is_none() || text == Some("now") {
        return Ok(Zoned::now());
    }
    let is_compact_date = text.is_some_and(|text| text.len() == "20021225".len());
    let written = text.filter(|text| is_compact_date || parse_float(text).is_none());
    let moment = match written.and_then(|text| text.trim_end_matches('Z').replace('/', "-").parse::<DateTime>().ok()) {
        Some(date) => date.to_zoned(TimeZone::system()),
        None => {
            let seconds = text.map_or(value.as_number(), parse_float).filter(|seconds| seconds.is_finite());
            let seconds = seconds.ok_or_else(|| value.expected("None, a Unix time or a date such as 2002-12-25"))?;
            Timestamp::from_microsecond((seconds * 1e6).round() as i64).map(|time| time.to_zoned(TimeZone::system()))
        }
    };
    moment.map_err(Error::new)
}
