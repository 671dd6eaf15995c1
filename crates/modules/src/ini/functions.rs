use brine_functions::{ChangeContext, Context, Result, arguments};
use brine_value::Map;

use crate::handles::Writes;
use crate::ini::{Ini, Separator};
use crate::registry::register_functions;
use crate::shared::arguments::UserPath;
use crate::shared::effect::Effect;
use crate::shared::encoding::Encoding;

register_functions! {
    /// All the options and sections of an INI file.
    "ini.get_ini" => |_: &Context, file: File| Ok(file.read()?.describe()), Bare;
    /// The options of one section.
    "ini.get_section" => get_section, Bare;
    /// One option's value, or null.
    "ini.get_option" => get_option, Bare;
    /// Sets options, and returns the changes.
    "ini.set_option" => set_option, Changes;
    /// Removes an option, and returns its value.
    "ini.remove_option" => remove_option, Changes;
    /// Removes a section, and returns its options.
    "ini.remove_section" => remove_section, Changes;
}

/// Puts a function's own arguments between those that name the file and those that describe it.
macro_rules! file_arguments {
    ($(struct $name:ident { $($own:tt)* })*) => {$(
        arguments! {
            struct $name {
                /// The file.
                file_name: UserPath,
                $($own)*
                /// What stands between a key and its value.
                separator: String = "=".into(),
                /// The file's encoding.
                encoding: Option<Encoding>,
                /// Whether the separator is written with no spaces around it.
                no_spaces: bool = false,
            }
        }

        impl $name {
            fn read(&self) -> Result<Ini> {
                Ini::read(&self.file_name, Separator::new(&self.separator, self.no_spaces), self.encoding)
            }
        }
    )*};
}

file_arguments! {
    struct File {}

    struct OneSection {
        /// The section.
        section: String,
    }

    struct OneOption {
        /// The section, or null for the top of the file.
        section: Option<String>,
        /// The option's key.
        option: String,
    }

    struct SetOptions {
        /// The options of each section.
        sections: Map = Map::new(),
    }
}

fn get_section(_: &Context, query: OneSection) -> Result<Map> {
    Ok(query.read()?.options(Some(&query.section)))
}

fn get_option(_: &Context, query: OneOption) -> Result<Option<String>> {
    Ok(query.read()?.options(query.section.as_deref()).get(query.option.as_str()).map(ToString::to_string))
}

fn set_option(context: &ChangeContext, call: SetOptions) -> Result<Map> {
    let mut ini = call.read()?;
    let changes = ini.update(&call.sections)?;
    (!changes.is_empty()).then_some(ini).perform(&context.writer()).map(|()| changes)
}

fn remove_option(context: &ChangeContext, call: OneOption) -> Result<Option<String>> {
    let writer = &context.writer();
    let mut ini = call.read()?;
    let old = ini.remove_option(call.section.as_deref(), &call.option);
    old.is_some().then_some(ini).perform(writer).map(|()| old)
}

fn remove_section(context: &ChangeContext, call: OneSection) -> Result<Option<Map>> {
    let mut ini = call.read()?;
    let old = ini.remove_section(&call.section);
    old.is_some().then_some(ini).perform(&context.writer()).map(|()| old)
}
