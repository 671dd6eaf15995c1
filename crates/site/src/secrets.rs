//! The secrets that this process has met.

use brine_engine::Plan;
pub use brine_engine::{MASK, Secrets};
use brine_value::{Map, Value};
use parking_lot::{RwLock, RwLockReadGuard};

static KNOWN: RwLock<Secrets> = RwLock::new(Secrets::new());

/// Adds `secret` to the [`known`] ones.
pub fn keep(secret: &str) {
    KNOWN.write().add(secret);
}

/// Keeps a login's password, unless it is the login's name. That is no secret, and masking the name would give it away.
pub fn keep_password(password: &str, user: Option<&str>) {
    if password != user.unwrap_or("root") {
        keep(password);
    }
}

/// Returns the secrets. Nothing may log while it holds them.
pub fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read()
}

/// Tells the plan which secrets its host is given, so that the host makes no diff of a file that holds one.
pub fn with_secrets(plan: Plan, pillar: &Map) -> Plan {
    let known = known();
    if known.is_empty() {
        return plan;
    }
    let names: Vec<Value> = plan.steps.iter().map(|step| step.name.as_str().into()).collect();
    let arguments = plan.steps.iter().flat_map(|step| step.arguments.values());
    Plan { secrets: known.within(pillar.values().chain(&names).chain(arguments)), ..plan }
}
