//! Trees held in memory, compiled and then run with the real states.

mod compiling;
mod faults;
mod graph;
mod ordering;
mod pillar;
mod running;
mod site;
mod slips;
mod top_files;
