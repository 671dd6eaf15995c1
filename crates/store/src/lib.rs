//! What masters keep and share.

pub mod event;
pub mod journal;
