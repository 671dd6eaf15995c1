//! Sends the start-up message, and answers the server's request for a password.

use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::connection::Connection;
use super::failure::Failure;
use crate::postgres::address::{Address, Server};

/// PgBouncer gives this SQLSTATE to all its errors.
const PROTOCOL_VIOLATION: &str = "08P01";

pub struct Authentication<'a> {
    pub address: &'a Address,
    pub server: &'a Server,
    /// This is the hash of the server's certificate, if SCRAM may bind to it.
    pub binding: Option<Vec<u8>>,
    /// If this is set, only SCRAM with channel binding will do, and this is the complaint about anything else.
    pub binding_demand: Option<String>,
    /// This process has logged in before, so its password is known to have been right.
    pub has_logged_in: bool,
}

impl Authentication<'_> {
    pub async fn run(&self, connection: &mut Connection) -> Result<(), Failure> {
        let Address { user, database, application_name, options, .. } = self.address;
        let parameters = [("user", &**user), ("database", database), ("application_name", application_name)];
        let parameters = parameters.into_iter().chain([("client_encoding", "UTF8")]);
        let options = options.as_deref().map(|options| ("options", options));
        connection.send(|out| frontend::startup_message(parameters.chain(options), out)).await?;
        match connection.receive().await? {
            Message::AuthenticationOk => self.allow("none", false)?,
            Message::AuthenticationCleartextPassword => {
                self.allow("password", false)?;
                self.send_password(connection, &self.password()?).await?;
            }
            Message::AuthenticationMd5Password(request) => {
                self.allow("md5", false)?;
                let hash = md5_hash(user.as_bytes(), self.password()?.as_bytes(), request.salt());
                self.send_password(connection, &hash).await?;
            }
            Message::AuthenticationSasl(request) => {
                let offered: Vec<_> = request.mechanisms().collect()?;
                self.scram(connection, &offered).await?;
            }
            Message::AuthenticationGss | Message::AuthenticationSspi => {
                return Err(Failure::Client("it asks for a GSSAPI login, which brine lacks".into()));
            }
            other => return Err(Connection::complaint(&other)),
        }
        connection.finish_login().await
    }

    fn password(&self) -> Result<String, Failure> {
        self.address.password(self.server).map_err(Failure::Client)
    }

    /// Fails, before anything secret is sent, if the server's choice of `method` is not good enough.
    fn allow(&self, method: &str, is_bound: bool) -> Result<(), Failure> {
        if !self.address.security.allowed_methods.contains(&method) {
            return Err(Failure::Client(format!("it chose the login '{method}', which require_auth does not allow")));
        }
        self.binding_demand.clone().filter(|_| !is_bound).map_or(Ok(()), |complaint| Err(Failure::Client(complaint)))
    }

    async fn send_password(&self, connection: &mut Connection, password: &str) -> Result<(), Failure> {
        connection.send(|out| frontend::password_message(password.as_bytes(), out)).await?;
        match connection.receive().await? {
            Message::AuthenticationOk => Ok(()),
            // At this point PgBouncer also reports that it cannot reach its server.
            other if self.has_logged_in => Err(Connection::complaint(&other)),
            other => Err(refusal(&other)),
        }
    }

    async fn scram(&self, connection: &mut Connection, offered: &[&str]) -> Result<(), Failure> {
        let (mechanism, binding) = match self.binding.clone() {
            Some(hash) if offered.contains(&SCRAM_SHA_256_PLUS) => {
                (SCRAM_SHA_256_PLUS, ChannelBinding::tls_server_end_point(hash))
            }
            _ if !offered.contains(&SCRAM_SHA_256) => {
                return Err(Failure::Client("it offers no SASL mechanism that brine has".into()));
            }
            Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
            None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
        };
        self.allow("scram-sha-256", mechanism == SCRAM_SHA_256_PLUS)?;
        let unproved = |cause| Failure::Client(format!("it did not prove that it knows the password: {cause}"));
        let mut scram = ScramSha256::new(self.password()?.as_bytes(), binding);
        connection.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out)).await?;
        match connection.receive().await? {
            Message::AuthenticationSaslContinue(challenge) => scram.update(challenge.data()).map_err(unproved)?,
            other => return Err(refusal(&other)),
        }
        connection.send(|out| frontend::sasl_response(scram.message(), out)).await?;
        match connection.receive().await? {
            Message::AuthenticationSaslFinal(proof) => scram.finish(proof.data()).map_err(unproved)?,
            other => return Err(refusal(&other)),
        }
        match connection.receive().await? {
            Message::AuthenticationOk => Ok(()),
            other => Err(Connection::complaint(&other)),
        }
    }
}

/// Takes a pooler's answer to a password for a refusal, though its SQLSTATE is that of a broken connection.
fn refusal(answer: &Message) -> Failure {
    match Connection::complaint(answer) {
        Failure::Server { code, message } if code == PROTOCOL_VIOLATION => Failure::Client(message),
        other => other,
    }
}
