//! What the jobs left behind. Only the list of dead jobs is taken on Redis's word.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Context;
use windlass::{Client, JobState};

use super::fleet::{MAIL_FOLDER, REPORT_FOLDER};
use super::receiver::Receiver;

pub(super) struct Evidence {
    /// The text of each email, report and delivered webhook, by job id.
    pub(super) outputs: HashMap<String, String>,
    pub(super) dead: HashSet<String>,
}

impl Evidence {
    pub(super) async fn gather(folder: &Path, receiver: &Receiver, client: &Client) -> anyhow::Result<Self> {
        let mut outputs = receiver.delivered();
        outputs.extend(read_files(&folder.join(MAIL_FOLDER), ".eml").context("cannot read the emails")?);
        outputs.extend(read_files(&folder.join(REPORT_FOLDER), ".csv").context("cannot read the reports")?);
        Ok(Self { outputs, dead: dead_jobs(client).await? })
    }
}

/// The suffix leaves out any draft that the killed worker was writing.
fn read_files(folder: &Path, suffix: &str) -> std::io::Result<Vec<(String, String)>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(id) = entry.file_name().to_string_lossy().strip_suffix(suffix) {
            files.push((id.into(), std::fs::read_to_string(entry.path())?));
        }
    }
    Ok(files)
}

async fn dead_jobs(client: &Client) -> anyhow::Result<HashSet<String>> {
    let (admin, mut ids) = (client.admin(), HashSet::new());
    for queue in admin.stats().await? {
        let mut after = None;
        loop {
            let page = admin.jobs(&queue.name, JobState::Dead, after.as_ref(), 100).await?;
            ids.extend(page.jobs.iter().map(|job| job.id.to_string()));
            after = page.next;
            if after.is_none() {
                break;
            }
        }
    }
    Ok(ids)
}
