//! A site's Python: what its hosts are sent.

mod hosts;
mod settings;

pub use hosts::HostSupply;
pub use settings::PythonSettings;
