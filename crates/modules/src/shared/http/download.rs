//! A file on a web server.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use brine_functions::{Context, Error, Result, fail};
use tempfile::NamedTempFile;
use ureq::Body;
use ureq::http::{HeaderMap, Method};

use super::client::{Client, Tls};
use super::redact;
use crate::shared::checksum::Checksum;

/// It is fetched when its content is first needed, and only once. Nothing sees content that fails its checksum.
#[derive(Clone, Debug)]
pub struct Download {
    url: String,
    client: Client,
    pub checksum: Option<Checksum>,
    fetched: Arc<OnceLock<Result<NamedTempFile>>>,
}

impl Download {
    pub fn new(context: &Context, url: &str, verify_ssl: bool) -> Result<Self> {
        let client = Client::new(context, &Tls { accepts_anyone: !verify_ssl, ..Tls::default() })?;
        Ok(Self { url: url.to_owned(), client, checksum: None, fetched: Arc::default() })
    }

    /// Whether the server offers it. The content is not read.
    pub fn exists(&self) -> bool {
        self.open().is_ok()
    }

    /// A private file with the content, which lasts as long as this does.
    pub fn path(&self) -> Result<&Path> {
        self.fetched.get_or_init(|| self.fetch()).as_ref().map(NamedTempFile::path).map_err(Error::clone)
    }

    fn open(&self) -> Result<Body> {
        let response =
            self.client.send(Method::GET, &self.url, HeaderMap::new(), None).map_err(|cause| self.fault(cause))?;
        if !response.status().is_success() {
            return Err(self.fault(format_args!("HTTP {}", response.status())));
        }
        Ok(response.into_body())
    }

    fn fetch(&self) -> Result<NamedTempFile> {
        let mut body = self.open()?.into_reader();
        // `/tmp` is often in memory.
        let file = NamedTempFile::with_prefix_in(".brine-", "/var/tmp").or_else(|_| NamedTempFile::new());
        let mut file = file.map_err(|cause| self.fault(cause))?;
        std::io::copy(&mut body, file.as_file_mut()).map_err(|cause| self.fault(cause))?;
        if let Some(expected) = &self.checksum {
            let actual = expected.algorithm.of_file(file.path())?;
            if actual != *expected {
                fail!("the checksum of {} is {actual}, but source_hash says {expected}", redact(&self.url));
            }
        }
        Ok(file)
    }

    fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::during(format_args!("cannot download {}", redact(&self.url)), cause)
    }
}
