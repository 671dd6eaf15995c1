//! Implements `brine run`: Salt's runner functions, and the orchestrations that they start.

pub mod functions_on_master;
mod orchestration;
mod orchestrator;

pub use self::functions_on_master::MASTER_FUNCTIONS;
pub use self::orchestration::{LIBRARY, STEPS};
pub use self::orchestrator::{
    FUNCTIONS, MasterJob, describe_master_job, run_accepted, run_on_master, run_on_master_for,
};
