//! Exchanges messages on one connection. After a future of its has been dropped, the connection is of no more use.

use std::io;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{Header, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::failure::Failure;
use super::statement::{Columns, Row, Statement};

const BUFFER_SIZE: usize = 16 << 10;
/// Until a server has proved who it is, no message of its may be larger.
const LARGEST_AT_LOGIN: i32 = 1 << 20;

pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub struct Connection {
    stream: Box<dyn Stream>,
    input: BytesMut,
    is_logged_in: bool,
    /// The other side gave this as its process id. A pooler makes one up.
    pub(super) announced_pid: i32,
    notified: Vec<String>,
}

impl Connection {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, input: BytesMut::new(), is_logged_in: false, announced_pid: 0, notified: Vec::new() }
    }

    pub async fn fetch<T: Row>(&mut self, statement: &Statement) -> Result<Vec<T>, Failure> {
        let mut request = BytesMut::new();
        statement.encode(&mut request)?;
        self.write(request).await?;
        self.answer().await
    }

    /// Runs one or more statements that take no values.
    pub async fn execute(&mut self, sql: &str) -> Result<(), Failure> {
        self.send(|out| frontend::query(sql, out)).await?;
        self.answer::<()>().await.map(drop)
    }

    /// Waits for a notification, and returns its channel. This future alone may be dropped without harm.
    pub async fn notification(&mut self) -> Result<String, Failure> {
        loop {
            if let Some(channel) = self.notified.pop() {
                return Ok(channel);
            }
            if let Some(message) = self.receive_any().await? {
                return Err(Self::complaint(&message));
            }
        }
    }

    /// Says goodbye, which spares the server's log a complaint.
    pub async fn close(mut self) {
        let mut goodbye = BytesMut::new();
        frontend::terminate(&mut goodbye);
        if self.write(goodbye).await.is_ok() {
            let _ = self.stream.shutdown().await;
        }
    }

    /// Reads what follows a successful authentication.
    pub(super) async fn finish_login(&mut self) -> Result<(), Failure> {
        self.is_logged_in = true;
        loop {
            match self.receive().await? {
                Message::BackendKeyData(key) => self.announced_pid = key.process_id(),
                Message::ReadyForQuery(_) => return Ok(()),
                other => return Err(Self::complaint(&other)),
            }
        }
    }

    /// Returns the failure for a message that was not expected.
    pub(super) fn complaint(message: &Message) -> Failure {
        if let Message::ErrorResponse(body) = message { Failure::of_server(body) } else { Failure::unexpected() }
    }

    pub(super) async fn send(&mut self, encode: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<(), Failure> {
        let mut message = BytesMut::new();
        encode(&mut message).map_err(|cause| Failure::Client(cause.to_string()))?;
        self.write(message).await
    }

    async fn write(&mut self, bytes: BytesMut) -> Result<(), Failure> {
        self.stream.write_all(&bytes).await?;
        Ok(self.stream.flush().await?)
    }

    async fn answer<T: Row>(&mut self) -> Result<Vec<T>, Failure> {
        let (mut types, mut rows, mut failure) = (Vec::new(), Vec::new(), None);
        loop {
            match self.receive().await {
                Ok(Message::RowDescription(columns)) => {
                    types = columns.fields().map(|it| Ok(it.type_oid())).collect()?
                }
                Ok(Message::DataRow(row)) => match T::decode(&mut Columns::new(&types, &row)) {
                    Ok(row) => rows.push(row),
                    Err(cause) => failure = Some(Failure::Client(cause)),
                },
                Ok(Message::ErrorResponse(body)) => failure = Some(Failure::of_server(&body)),
                // Only now has the statement been committed.
                Ok(Message::ReadyForQuery(_)) => {
                    // The buffer has grown to the size of the largest row.
                    self.input = BytesMut::from(&self.input[..]);
                    return failure.map_or(Ok(rows), Err);
                }
                Ok(_) => {}
                // A server that hangs up often says why first.
                Err(lost) => return Err(failure.unwrap_or(lost)),
            }
        }
    }

    /// Returns the next message that belongs to an exchange.
    pub(super) async fn receive(&mut self) -> Result<Message, Failure> {
        loop {
            if let Some(message) = self.receive_any().await? {
                return Ok(message);
            }
        }
    }

    /// Returns `None` for a message that the server may send at any time.
    async fn receive_any(&mut self) -> Result<Option<Message>, Failure> {
        loop {
            let header = Header::parse(&self.input).map_err(|_| Failure::unexpected())?;
            if !self.is_logged_in && header.is_some_and(|header| header.len() > LARGEST_AT_LOGIN) {
                return Err(Failure::unexpected());
            }
            match Message::parse(&mut self.input).map_err(|_| Failure::unexpected())? {
                Some(Message::NotificationResponse(body)) if self.is_logged_in => {
                    self.notified.push(body.channel()?.to_owned());
                    return Ok(None);
                }
                Some(Message::NoticeResponse(_) | Message::ParameterStatus(_)) => return Ok(None),
                Some(message) => return Ok(Some(message)),
                None => {}
            }
            if self.input.len() == self.input.capacity() {
                self.input.reserve(BUFFER_SIZE);
            }
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(Failure::Network(io::ErrorKind::UnexpectedEof.into()));
            }
        }
    }
}
