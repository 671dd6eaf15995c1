//! What `user.present` asks of the shadow file.

use brine_functions::Result;
use brine_functions::crypt::{self, Scheme};
use brine_system::Writer;
use brine_value::Map;

use super::Present;
use super::account::Edits;
use crate::shadow::{self, Age, Shadow};
use crate::shared::effect::Effect;

pub const REDACTED: &str = "XXX-REDACTED-XXX";

enum Secret {
    Hash(String),
    Plain(String),
    Empty,
}

pub struct Password {
    user: String,
    secret: Option<Secret>,
    is_enforced: bool,
    is_locked: Option<bool>,
    ages: Vec<(Age, i64)>,
}

impl Password {
    pub(super) fn wanted_by(state: &Present) -> Result<Self> {
        let secret = match state.password.clone() {
            _ if state.empty_password => Some(Secret::Empty),
            Some(plain) if state.hash_password => Some(Secret::Plain(plain)),
            // A hash that cannot be set is refused before the account is made.
            Some(hash) => shadow::set_hash(&state.name, &hash).map(|_| Some(Secret::Hash(hash)))?,
            None => None,
        };
        let ages = [
            (Age::LastChange, state.date),
            (Age::Minimum, state.mindays),
            (Age::Maximum, state.maxdays),
            (Age::Inactive, state.inactdays),
            (Age::Warning, state.warndays),
            (Age::Expiry, state.expire.filter(|&day| day != 0)),
        ];
        Ok(Self {
            user: state.name.clone(),
            secret,
            is_enforced: state.enforce_password,
            is_locked: state.password_lock,
            ages: ages.into_iter().filter_map(|(age, days)| Some((age, days?))).collect(),
        })
    }

    /// Only root can read the shadow file, so it is left alone if nothing is asked of it.
    pub fn entry(&self) -> Result<Option<Shadow>> {
        let is_needed = self.secret.is_some() || self.is_locked.is_some() || !self.ages.is_empty();
        if is_needed { Shadow::of(&self.user) } else { Ok(None) }
    }

    pub fn edits(&self, entry: Option<&Shadow>) -> Result<Edits> {
        let (mut edits, user) = (Edits::default(), &self.user);
        let new_hash = self.new_hash(entry.map_or("!", |entry| &entry.hash))?;
        match new_hash.as_deref() {
            Some("") => edits.push("empty_password", true, shadow::clear_hash(user)),
            Some(hash) => edits.push("passwd", REDACTED, shadow::set_hash(user, hash)?),
            None => {}
        }
        let will_be_locked =
            new_hash.as_ref().map_or(entry.is_some_and(Shadow::is_locked), |hash| hash.starts_with('!'));
        if let Some(is_locked) = self.is_locked.filter(|&is_locked| is_locked != will_be_locked) {
            edits.push("password_lock", is_locked, shadow::set_locked(user, is_locked));
        }
        for &(age, days) in &self.ages {
            // A new password resets the day of the last change.
            if entry.is_none_or(|entry| entry.days(age) != days) || (age == Age::LastChange && new_hash.is_some()) {
                edits.push(age.argument(), days, age.set(user, &days.to_string()));
            }
        }
        Ok(edits)
    }

    /// The hash that has to replace `stored`, if any.
    fn new_hash(&self, stored: &str) -> Result<Option<String>> {
        let unlocked = stored.strip_prefix('!').filter(|_| self.is_locked.is_some()).unwrap_or(stored);
        let is_unset = ["!", "!!"].contains(&stored);
        Ok(match &self.secret {
            Some(Secret::Empty) if !unlocked.is_empty() => Some(String::new()),
            _ if !self.is_enforced && !is_unset => None,
            Some(Secret::Hash(hash)) if hash != stored && hash != unlocked => Some(hash.clone()),
            Some(Secret::Plain(plain)) if !crypt::is_hash_of(unlocked, plain) => {
                Some(Scheme::Sha512.hash(plain, None)?)
            }
            _ => None,
        })
    }

    /// Returns what Salt reports of it.
    pub fn set_for_new_user(&self, writer: &Writer) -> Result<Map> {
        self.edits(self.entry()?.as_ref())?.perform(writer)?;
        let ages = self.ages.iter().filter(|(age, days)| *days != 0 || *age == Age::LastChange);
        let mut changes: Map = ages.map(|(age, days)| (age.argument(), *days)).collect();
        if let Some(secret) = &self.secret {
            changes.insert("password", if matches!(secret, Secret::Empty) { "" } else { REDACTED });
        }
        Ok(changes)
    }
}

#[cfg(test)]
mod tests {
    use brine_functions::{Args, Arguments};
    use brine_value::map;

    use super::*;

    fn edits(arguments: Map, stored: &str) -> String {
        let state = Present::bind(Args::named(arguments).with("name", "ann")).unwrap();
        let entry = Shadow::parse(&format!("ann:{stored}:100:0:99999:7:::"));
        Password::wanted_by(&state).unwrap().edits(entry.as_ref()).unwrap().to_string()
    }

    #[test]
    fn a_password_that_is_not_enforced_is_only_the_first() {
        let arguments = || map! { "password" => "new", "enforce_password" => false };
        assert_eq!(edits(arguments(), "own"), "");
        assert_eq!(edits(arguments(), "!"), format!("passwd: {REDACTED}\n"));
    }

    #[test]
    fn a_lock_and_a_date_outlast_a_new_password() {
        let arguments = || map! { "password" => "new", "password_lock" => true, "date" => 100 };
        assert_eq!(edits(arguments(), "!new"), "");
        assert_eq!(edits(arguments(), "!old"), format!("passwd: {REDACTED}\npassword_lock: true\ndate: 100\n"));
    }
}
