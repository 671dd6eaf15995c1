//! Serves and authorises Salt's REST protocol.

mod admission;
mod audit;
mod auth;
mod call;
mod client;
mod http;
mod http_settings;
mod policy;
mod problem;
mod run;
mod server;
mod setup;
mod tls;

pub use self::server::Server;
pub use self::setup::Setup;
