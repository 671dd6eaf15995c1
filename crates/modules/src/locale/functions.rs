use brine_functions::{ChangeContext, Context, Result, arguments};

use crate::handles::{Reads, Writes};
use crate::locale::{self, Generate, SetDefault};
use crate::registry::register_functions;
use crate::shared::effect::Effect;

register_functions! {
    /// The locales that the machine has.
    "locale.list_avail" => |context: &Context, (): ()| locale::available(&context.reader(), ), Bare;
    /// Whether the machine has a locale.
    "locale.avail" => |context: &Context, name: Name| locale::is_available(&context.reader(), &name.locale), Bare;
    /// The machine's `LANG`.
    "locale.get_locale" => |context: &Context, (): ()| Ok(locale::default(context)), Reads;
    /// Sets the machine's `LANG`.
    "locale.set_locale" => set_locale, Changes;
    /// Generates a locale.
    "locale.gen_locale" => |context: &ChangeContext, name: Name| Generate(name.locale).perform(&context.writer()).map(|()| true), Changes;
}

arguments! {
    struct Name {
        /// The locale, such as `en_US.UTF-8`.
        locale: String,
    }
}

fn set_locale(context: &ChangeContext, name: Name) -> Result<bool> {
    SetDefault::new(context, &name.locale)?.perform(&context.writer()).map(|()| true)
}
