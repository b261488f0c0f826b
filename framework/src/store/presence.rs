//! The list of live processes.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::scripts::{self, Call};
use super::{Store, keys};
use crate::Error;
use crate::job::time::ceil_ms;

/// What a process says of itself. It never changes, since its JSON is the member of a sorted set.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Presence {
    pub(crate) id: String,
    pub(crate) host: String,
    pub(crate) pid: u32,
    pub(crate) version: String,
    pub(crate) started_ms: u64,
    pub(crate) upkeep_only: bool,
    pub(crate) slots: BTreeMap<String, u64>,
    /// With their aliases.
    pub(crate) handlers: Vec<String>,
    /// The handler of each list that it takes in.
    pub(crate) lists: BTreeMap<String, String>,
}

impl Presence {
    pub(crate) fn serves(&self, queue: &str) -> bool {
        self.slots.contains_key(queue)
    }

    fn member(&self) -> String {
        serde_json::to_string(self).expect("it has only text and numbers")
    }
}

impl Store {
    pub(crate) async fn announce(
        &self,
        presence: &Presence,
        vouch_for: Duration,
        queues: &[&String],
    ) -> Result<(), Error> {
        self.run(self.presence_call().arg(presence.member()).arg(ceil_ms(vouch_for)).arg(queues)).await
    }

    pub(crate) async fn sign_off(&self, presence: &Presence) -> Result<(), Error> {
        self.query(redis::cmd("ZREM").arg(keys::catalog_workers(&self.namespace)).arg(presence.member()))
            .await
    }

    pub(crate) async fn presences(&self) -> Result<Vec<Presence>, Error> {
        let members: Vec<Vec<u8>> = self.run(&self.presence_call()).await?;
        Ok(members.iter().filter_map(|member| serde_json::from_slice(member).ok()).collect())
    }

    fn presence_call(&self) -> Call {
        scripts::PRESENCE
            .call(&[keys::catalog_workers(&self.namespace), keys::catalog_queues(&self.namespace)])
    }
}
