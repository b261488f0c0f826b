//! What `doctor` and `jobs why` read is checked after every step too.

use super::Rig;
use crate::model::reference::Place;

impl Rig {
    pub(super) async fn compare_explanations(&self) {
        let is_sound = self.queue.audit().await.unwrap().faults.is_empty();
        assert_eq!(is_sound, self.model.deleted().is_none(), "the audit's verdict");
        if is_sound {
            self.compare_last_in_line().await;
        }
    }

    async fn compare_last_in_line(&self) {
        let places = self.model.jobs.iter().filter_map(|(number, job)| match job.place {
            Place::Waiting { line, turn } => Some((turn, line, number)),
            _ => None,
        });
        let Some((_, line, number)) = places.clone().max() else { return };
        let found = self.queue.line_of(self.model.ids[number]).await.unwrap().1.unwrap();
        let in_line = places.filter(|&(_, its, _)| its == line).count();
        assert_eq!(found.ahead + 1, in_line as u64, "the place of #{number} in {line:?}");
        if let Some(holder) = self.queue.gate_holder(&found.name).await.unwrap() {
            let holder = self.number_of(holder).unwrap();
            assert!(self.model.jobs[&holder].is_through_gate, "#{holder} is not through {line:?}");
        }
    }
}
