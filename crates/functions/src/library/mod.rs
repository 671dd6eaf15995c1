//! The functions that need no machine, and so run wherever they are called.

use crate::Registry;

pub static SHARED: Registry = Registry(&[]);
