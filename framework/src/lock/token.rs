use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Error;

/// The secret that proves who holds a lock: 32 hexadecimal digits.
///
/// Whoever has it can extend or release the lock. `Display` and serde write it, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct LockToken([u8; 32]);

impl LockToken {
    pub(super) fn random() -> Self {
        let mut digits = [0; 32];
        uuid::Uuid::new_v4().simple().encode_lower(&mut digits);
        Self(digits)
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for LockToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for LockToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LockToken(..)")
    }
}

impl FromStr for LockToken {
    type Err = Error;

    /// The error leaves out the text, which may be nearly a secret.
    fn from_str(text: &str) -> Result<Self, Error> {
        match <[u8; 32]>::try_from(text.as_bytes()) {
            Ok(digits) if digits.iter().all(u8::is_ascii_hexdigit) => {
                Ok(Self(digits.map(|digit| digit.to_ascii_lowercase())))
            }
            _ => Err(Error::invalid("that is not a lock token: a token is 32 hexadecimal digits")),
        }
    }
}

impl Serialize for LockToken {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for LockToken {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
