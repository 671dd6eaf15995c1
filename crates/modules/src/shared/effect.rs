use brine_functions::Result;
use brine_system::process::Command;

/// Something to do to the machine, worked out but not yet done.
pub trait Effect {
    fn perform(self) -> Result<()>;
}

impl Effect for Command {
    fn perform(self) -> Result<()> {
        self.read().map(drop)
    }
}

impl<E: Effect> Effect for Option<E> {
    fn perform(self) -> Result<()> {
        self.map_or(Ok(()), E::perform)
    }
}

impl<E: Effect> Effect for Vec<E> {
    fn perform(self) -> Result<()> {
        self.into_iter().try_for_each(E::perform)
    }
}

impl<First: Effect, Second: Effect> Effect for (First, Second) {
    fn perform(self) -> Result<()> {
        self.0.perform().and_then(|()| self.1.perform())
    }
}
