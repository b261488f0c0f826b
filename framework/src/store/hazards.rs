//! Settings of a server under which it can lose jobs.

use redis::InfoDict;

use super::Store;
use super::fault::decode;

impl Store {
    /// Each hazard, with the primary that has it. `None` while one is out of reach.
    ///
    /// It reads `INFO`, since managed services deny `CONFIG`. A server that denies that too has none.
    pub(crate) async fn hazards(&self) -> Option<Vec<(String, String)>> {
        let mut found = Vec::new();
        for primary in self.link.endpoint().primaries().await.ok()? {
            let info: InfoDict = match self.link.send_to(&primary, &redis::cmd("INFO")).await {
                Ok(reply) => decode(reply).ok()?,
                Err(fault) if fault.is_final() => continue,
                Err(_) => return None,
            };
            let hazards = [eviction(&info), persistence(&info)].into_iter().flatten();
            found.extend(hazards.map(|hazard| (primary.to_string(), hazard)));
        }
        Some(found)
    }
}

fn eviction(info: &InfoDict) -> Option<String> {
    let policy = info.get::<String>("maxmemory_policy").filter(|policy| policy != "noeviction")?;
    let victims = if policy.starts_with("volatile") { "locks" } else { "jobs and locks" };
    Some(format!(
        "Redis drops {victims} when it is full, under the policy {policy}; set `maxmemory-policy noeviction`"
    ))
}

fn persistence(info: &InfoDict) -> Option<String> {
    let hazard = "Redis has no append-only file, so a restart loses all jobs since its last snapshot; \
                  set `appendonly yes`";
    (info.get::<u8>("aof_enabled")? == 0).then(|| hazard.into())
}
