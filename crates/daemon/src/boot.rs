//! Names one boot of one host.

#[derive(Clone)]
pub struct Boot {
    pub host: String,
    pub id: String,
}

impl Boot {
    /// Returns the backlog's key for what `cause` does about this boot.
    pub fn key(&self, cause: &str) -> String {
        format!("boot {:?} {:?} {cause}", self.host, self.id)
    }
}
