/// Declares the arguments of states that talk to a server.
macro_rules! server_arguments {
    ($(struct $name:ident { $($fields:tt)* })*) => {$(
        brine_functions::arguments! {
            pub struct $name {
                $($fields)*
                /// The user to connect as.
                connection_user: Option<String>,
                /// That user's password.
                connection_pass: Option<String>,
                /// The server's host.
                connection_host: Option<String>,
                /// The server's port.
                connection_port: Option<String>,
                /// The server's socket.
                connection_unix_socket: Option<String>,
                /// A file of the client's options.
                connection_default_file: Option<String>,
                /// No statement depends on the current database.
                _connection_db: brine_functions::arguments::Ignored,
                /// The connection is always in UTF-8.
                _connection_charset: brine_functions::arguments::Ignored,
                _others: brine_functions::arguments::IgnoredKeywords,
            }
        }

        impl $name {
            fn server(&self, turn: &StateContext<'_>) -> Result<crate::mysql::Server> {
                let login = crate::mysql::Login {
                    user: self.connection_user.as_deref(),
                    password: self.connection_pass.as_deref(),
                    host: self.connection_host.as_deref(),
                    port: self.connection_port.as_deref(),
                    socket: self.connection_unix_socket.as_deref(),
                    default_file: self.connection_default_file.as_deref(),
                };
                crate::mysql::Server::new(turn.context, &login)
            }
        }
    )*};
}

mod database;
mod grants;
mod user;
