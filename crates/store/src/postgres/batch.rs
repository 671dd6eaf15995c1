//! What one statement writes to the journals. Writing it twice changes nothing.

use std::collections::HashMap;

use brine_error::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::body::encode;
use super::database::{Statement, random_id};
use crate::event::{Event, Jid};
use crate::journal::Entry;

const FULL_AT: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Started,
    Details,
    Returned,
    Ended,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Details => "details",
            Self::Returned => "returned",
            Self::Ended => "ended",
        }
    }
}

/// A row of `brine.entry`.
#[derive(Serialize, Deserialize)]
pub struct Piece {
    jid: Jid,
    kind: Kind,
    #[serde(with = "serde_bytes")]
    mark: Vec<u8>,
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
}

impl Piece {
    pub fn of(jid: &Jid, entry: &Entry) -> Result<Self> {
        let (kind, mark) = match &entry.event {
            Event::Started(_) => (Kind::Started, Vec::new()),
            Event::Returned(returned) => (Kind::Returned, Sha256::digest(&returned.host)[..16].to_vec()),
            Event::Ended => (Kind::Ended, Vec::new()),
            _ => (Kind::Details, random_id().to_be_bytes().to_vec()),
        };
        Ok(Self { jid: jid.clone(), kind, mark, body: encode(entry)? })
    }
}

/// The body of an `Ended` of this moment.
pub fn ending() -> Result<Vec<u8>> {
    encode(&Entry { time: Timestamp::now(), event: Event::Ended })
}

#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    pieces: Vec<Piece>,
    /// Parts of the backlog.
    finished: Vec<(Jid, String)>,
    #[serde(with = "serde_bytes")]
    ending: Vec<u8>,
    /// The jobs whose log was dropped.
    released: Vec<Jid>,
    /// The position of each job's latest piece.
    #[serde(skip)]
    latest: HashMap<Jid, usize>,
    #[serde(skip)]
    size: usize,
    /// The database may have it as it is, so whatever is added now could be taken for a copy.
    #[serde(skip)]
    pub was_sent: bool,
}

impl Batch {
    pub fn has_room(&self) -> bool {
        self.size < FULL_AT && !self.was_sent
    }

    /// Details that follow each other share a row.
    pub fn add(&mut self, piece: Piece) {
        self.size += piece.body.len();
        match self.latest.get(&piece.jid).and_then(|&position| self.pieces.get_mut(position)) {
            Some(latest) if (latest.kind, piece.kind) == (Kind::Details, Kind::Details) => {
                latest.body.extend(piece.body)
            }
            _ => {
                self.latest.insert(piece.jid.clone(), self.pieces.len());
                self.pieces.push(piece);
            }
        }
    }

    pub fn finish(&mut self, jid: &Jid, hosts: Vec<String>, ending: Vec<u8>) {
        self.finished.extend(hosts.into_iter().map(|host| (jid.clone(), host)));
        self.ending = ending;
    }

    pub fn release(&mut self, jid: Jid) {
        self.released.push(jid);
    }

    /// `sql` with the columns of the pieces as its first four values.
    pub fn pieces_in(&self, sql: &'static str) -> Statement {
        let pieces = || self.pieces.iter();
        Statement::new(sql)
            .bind(pieces().map(|piece| piece.jid.as_str()).collect::<Vec<_>>())
            .bind(pieces().map(|piece| piece.kind.name()).collect::<Vec<_>>())
            .bind(pieces().map(|piece| &piece.mark[..]).collect::<Vec<_>>())
            .bind(pieces().map(|piece| &piece.body[..]).collect::<Vec<_>>())
    }

    pub fn statement(&self) -> Statement {
        let (jids, hosts): (Vec<_>, Vec<_>) =
            self.finished.iter().map(|(jid, host)| (jid.as_str(), host.as_bytes())).unzip();
        self.pieces_in("SELECT FROM brine.write($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(jids)
            .bind(hosts)
            .bind(&self.ending)
            .bind(self.released.iter().map(Jid::as_str).collect::<Vec<_>>())
    }
}
