//! The arguments that every package state and function takes, and hands to the package manager.

use crate::cmd::invocation::Variables;
use crate::shared::arguments::CommaList;

/// Declares a struct of arguments: its own, and after them the common ones, which `packages()` hands on.
macro_rules! package_arguments {
    ($(struct $name:ident { $($own:tt)* })*) => {$(
        $crate::pkg::package_arguments!(@with $name [$($own)*]
            /// The one repository to use; for apt, the release to prefer.
            fromrepo: Option<String>,
            /// An older name for `fromrepo`.
            repo: Option<String>,
            /// Whether to accept packages without a valid signature.
            skip_verify: bool = false,
            /// Whether to leave epochs out when comparing versions. By default they count in a range, or if named.
            ignore_epoch: Option<bool>,
            /// Whether to change a package that dnf or zypper holds. apt always does. The hold stays.
            update_holds: bool = false,
            /// Whether an upgrade may add and remove packages, with apt and zypper.
            dist_upgrade: Option<bool>,
            /// Environment variables for the package manager.
            env: $crate::cmd::invocation::Variables,
            /// apt: seconds for which package lists need no refresh.
            cache_valid_time: u64 = 0,
            /// apt: whether to install recommended packages.
            install_recommends: Option<bool>,
            /// apt: whether a package's new configuration files replace edited ones.
            force_conf_new: bool = false,
            /// apt: whether to allow downgrades, changes to held packages and removal of essential ones.
            force_yes: bool = false,
            /// apt: whether an upgrade may lower versions.
            allow_downgrades: bool = false,
            /// apt: whether to skip packages that are not installed yet.
            only_upgrade: bool = false,
            /// dnf: repositories to enable.
            enablerepo: $crate::shared::arguments::CommaList<String>,
            /// dnf: repositories to disable.
            disablerepo: $crate::shared::arguments::CommaList<String>,
            /// dnf: whose `exclude` settings to ignore: `all`, `main` or a repository's.
            disableexcludes: Option<String>,
            /// dnf: settings, each as `name=value`.
            setopt: $crate::shared::arguments::CommaList<String>,
            /// zypper: whether to leave out recommended packages.
            no_recommends: bool = false,
            /// zypper: whether a name may be something that a package provides.
            resolve_capabilities: bool = false,
        );
    )*};
    (@with $name:ident [$($own:tt)*] $($(#[doc = $doc:literal])* $field:ident: $type:ty $(= $default:expr)?,)*) => {
        ::brine_functions::arguments! {
            pub struct $name {
                $($own)*
                $($(#[doc = $doc])* $field: $type $(= $default)?,)*
                /// The machine's own architecture is always dropped from a name.
                _normalize: ::brine_functions::arguments::Ignored,
                /// brine does not search for similar names.
                _skip_suggestions: ::brine_functions::arguments::Ignored,
                _downloadonly: ::brine_functions::arguments::Only<false>,
                _download_only: ::brine_functions::arguments::Only<false>,
                _root: ::brine_functions::arguments::Unsupported,
                _others: ::brine_functions::arguments::IgnoredKeywords,
            }
        }

        impl $name {
            fn packages(&self, context: &::brine_functions::Context) -> ::brine_functions::Result<$crate::pkg::Packages> {
                $crate::pkg::Packages::new(context, $crate::pkg::Options { $($field: self.$field.clone(),)* })
            }
        }
    };
}
pub(crate) use package_arguments;

/// See [`package_arguments!`] for the meaning of each.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub fromrepo: Option<String>,
    pub repo: Option<String>,
    pub skip_verify: bool,
    pub ignore_epoch: Option<bool>,
    pub update_holds: bool,
    pub dist_upgrade: Option<bool>,
    pub env: Variables,
    pub cache_valid_time: u64,
    pub install_recommends: Option<bool>,
    pub force_conf_new: bool,
    pub force_yes: bool,
    pub allow_downgrades: bool,
    pub only_upgrade: bool,
    pub enablerepo: CommaList<String>,
    pub disablerepo: CommaList<String>,
    pub disableexcludes: Option<String>,
    pub setopt: CommaList<String>,
    pub no_recommends: bool,
    pub resolve_capabilities: bool,
}

impl Options {
    pub(super) fn repository(&self) -> Option<&str> {
        [&self.fromrepo, &self.repo].into_iter().flatten().map(String::as_str).find(|name| !name.is_empty())
    }

    pub(super) fn is_dist_upgrade(&self) -> bool {
        self.dist_upgrade == Some(true)
    }
}
