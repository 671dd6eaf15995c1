//! The messages between master and runner, and the frames that carry them.
//!
//! A runner is started with an [`Opening`]. From then on the master sends [`ToRunner`] and reads [`ToMaster`]:
//!
//! ```text
//! start:   (Waiting)  Ready  [Setting  (Call -> Returned)*]  Execute  Progress*  Collected
//! resume:  Progress* from where the master left off, or Missing
//! ```
//!
//! While it works, the runner may `Ask` for files, one question at a time. After `Stream`, it sends `Output` too.
//!
//! The agent for a Salt Bundle (`shim/agent`) stands in for the runner, and knows these types by their names.

pub mod frame;
mod messages;
mod opening;
mod parcel;

pub use messages::{Answer, Greeting, Progress, Question, Setting, ToMaster, ToRunner, Whereabouts, Work};
pub use opening::{JobKey, JobLabel, LockNote, Opening, PARENT_VARIABLE, Purpose};
pub use parcel::{Packed, Parcel};
