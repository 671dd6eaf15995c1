//! The arguments that every `cmd` state and function takes.

use brine_functions::Result;
use brine_functions::arguments::{FromArgument, OneOrMany};
use brine_system::fs::Mode;
use brine_value::{Map, Value};

use crate::shared::arguments::CommaList;
use crate::shared::encoding::Encoding;

/// Declares arguments with those of [`Settings`] at the place of the `;`, and a method `settings` that gathers them.
macro_rules! command_arguments {
    (struct $name:ident { $($(#[doc = $doc:literal])* $field:ident: $type:ty,)* ; $($after:tt)* }) => {
        $crate::cmd::invocation::command_arguments!(@with $name [$($(#[doc = $doc])* $field: $type,)*] [$($after)*]
            /// The folder to run in; by default the user's home.
            cwd: Option<String>,
            /// Text for the command's standard input.
            stdin: Option<String>,
            /// The user to run as, with that user's groups and login environment.
            runas: Option<String>,
            /// The group to run as.
            group: Option<String>,
            /// The shell; by default the login's own.
            shell: Option<String>,
            /// Whether a shell reads the command. If not, it is split into words.
            python_shell: Option<bool>,
            /// Environment variables, as a mapping or a list of mappings.
            env: $crate::cmd::invocation::Variables,
            /// Whether to leave out the inherited environment.
            clean_env: bool = false,
            /// `jinja` to render the command, or the script, first.
            template: Option<String>,
            /// Whether to drop white space from the end of the output.
            rstrip: bool = true,
            /// The umask, in octal.
            umask: Option<::brine_system::fs::Mode>,
            /// The encoding of the output; by default UTF-8.
            output_encoding: Option<$crate::shared::encoding::Encoding>,
            /// Whether to leave the output out of the result.
            hide_output: bool = false,
            /// Seconds after which the command and its children are killed.
            timeout: Option<f64>,
            /// Whether to run in the C locale.
            reset_system_locale: bool = true,
            /// Whether standard error goes to standard output.
            redirect_stderr: Option<bool>,
            /// Whether to leave the command running, without waiting for it.
            bg: bool = false,
            /// Folders to put at the front of `PATH`.
            prepend_path: Option<String>,
            /// The exit statuses that count as zero.
            success_retcodes: $crate::shared::arguments::CommaList<i32>,
            /// Texts that mean success if standard output holds one.
            success_stdout: $crate::shared::arguments::CommaList<String>,
            /// Texts that mean success if standard error holds one.
            success_stderr: $crate::shared::arguments::CommaList<String>,
            /// Whether a backslash and `n` in `stdin` stay as they are, and do not become a newline.
            stdin_raw_newlines: bool = false,
            /// Whether `--stream` shows the output, as it always does for a state or a job. There is no terminal.
            use_vt: bool = false,
            /// Top keys of the pillar to replace, for `template`.
            pillar: Option<::brine_value::Map>,
        );
    };
    (
        @with $name:ident [$($before:tt)*] [$($after:tt)*]
        $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?,)*
    ) => {
        ::brine_functions::arguments! {
            struct $name {
                $($before)*
                $($(#[doc = $doc])* $field: $type $(= $default)?,)*
                $($after)*
                /// brine never logs a command's output.
                _output_loglevel: ::brine_functions::arguments::Ignored,
                /// Only for Windows.
                _password: ::brine_functions::arguments::Ignored,
                _pillarenv: ::brine_functions::arguments::Unsupported,
                _root: ::brine_functions::arguments::Unsupported,
                _others: ::brine_functions::arguments::IgnoredKeywords,
            }
        }

        impl $name {
            fn settings(&self, context: &::brine_functions::Context) -> $crate::cmd::invocation::Settings {
                let mut settings = $crate::cmd::invocation::Settings { $($field: self.$field.clone(),)* };
                settings.runas = settings.runas.or_else(|| context.runas.clone());
                settings
            }
        }
    };
}
pub(crate) use command_arguments;

/// Environment variables, from a mapping or a list of mappings.
#[derive(Clone, Debug, Default)]
pub struct Variables(pub Vec<(String, String)>);

impl FromArgument for Variables {
    const REQUIRED: bool = false;

    fn from_argument(value: Value) -> Result<Self> {
        let mappings = OneOrMany::<Map>::from_argument(value)?.0;
        let text = |value: Value| if value.is_null() { String::new() } else { value.to_string() };
        Ok(Self(mappings.into_iter().flatten().map(|(name, value)| (text(name), text(value))).collect()))
    }
}

/// See [`command_arguments!`] for the meaning of each.
#[derive(Clone, Debug)]
pub struct Settings {
    pub cwd: Option<String>,
    pub stdin: Option<String>,
    pub runas: Option<String>,
    pub group: Option<String>,
    pub shell: Option<String>,
    pub python_shell: Option<bool>,
    pub env: Variables,
    pub clean_env: bool,
    pub template: Option<String>,
    pub rstrip: bool,
    pub umask: Option<Mode>,
    pub output_encoding: Option<Encoding>,
    pub hide_output: bool,
    pub timeout: Option<f64>,
    pub reset_system_locale: bool,
    pub redirect_stderr: Option<bool>,
    pub bg: bool,
    pub prepend_path: Option<String>,
    pub success_retcodes: CommaList<i32>,
    pub success_stdout: CommaList<String>,
    pub success_stderr: CommaList<String>,
    pub stdin_raw_newlines: bool,
    pub use_vt: bool,
    pub pillar: Option<Map>,
}
