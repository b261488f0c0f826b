//! Who holds a token, and the sessions that a sign-in gives for one.

use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub(super) const SESSION_LIFE: Duration = Duration::from_secs(12 * 3600);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    Reader,
    Admin,
}

/// Kept as digests, so that a comparison takes the same time whatever a token's length.
#[derive(Default)]
pub(super) struct Tokens(Vec<([u8; 32], Role)>);

impl Tokens {
    pub(super) fn add(&mut self, token: &str, role: Role) {
        self.0.push((Sha256::digest(token.trim()).into(), role));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn role_of_token(&self, token: &str) -> Option<Role> {
        self.find(token).map(|(_, role)| *role)
    }

    /// A session is stored nowhere, so every process that has the token honours it, and a new token ends it.
    pub(super) fn open_session(&self, token: &str, now: SystemTime) -> Option<String> {
        self.find(token).map(|(digest, _)| session(digest, seconds(now + SESSION_LIFE)))
    }

    pub(super) fn role_of_session(&self, given: &str, now: SystemTime) -> Option<Role> {
        let expiry = given.split_once('.')?.0.parse().ok().filter(|&expiry| expiry > seconds(now))?;
        let is_its =
            |digest: &[u8; 32]| bool::from(session(digest, expiry).as_bytes().ct_eq(given.as_bytes()));
        self.0.iter().find(|(digest, _)| is_its(digest)).map(|(_, role)| *role)
    }

    fn find(&self, token: &str) -> Option<&([u8; 32], Role)> {
        let given = Sha256::digest(Some(token.trim()).filter(|token| !token.is_empty())?);
        self.0.iter().find(|(digest, _)| digest[..].ct_eq(&given[..]).into())
    }
}

/// The hashed text has a fixed length, so a seal cannot be extended into another.
fn session(digest: &[u8; 32], expiry: u64) -> String {
    let seal = Sha256::new().chain_update(digest).chain_update(expiry.to_be_bytes()).finalize();
    format!("{expiry}.{seal:x}")
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_has_the_role_of_its_token_until_it_expires() {
        let (mut tokens, now) = (Tokens::default(), SystemTime::now());
        tokens.add("writer", Role::Admin);
        tokens.add("reader", Role::Reader);
        let session = tokens.open_session("reader", now).unwrap();
        assert_eq!(tokens.role_of_session(&session, now), Some(Role::Reader));
        assert_eq!(tokens.role_of_session(&session, now + SESSION_LIFE), None);
        assert_eq!(tokens.role_of_session(&format!("9{session}"), now), None);
        assert_eq!(tokens.open_session("another", now), None);
    }

    #[test]
    fn an_empty_token_locks_everyone_out() {
        let mut tokens = Tokens::default();
        tokens.add("", Role::Admin);
        assert!(!tokens.is_empty());
        assert_eq!(tokens.role_of_token(""), None);
    }
}
