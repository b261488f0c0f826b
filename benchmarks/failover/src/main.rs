//! Times how soon work resumes after a failover, with every setting of Windlass at its default.
//!
//! Usage: failover ROUNDS

mod load;
mod trial;

use std::time::Duration;

use crate::trial::Mishap;

const TARGET: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() {
    let rounds = std::env::args().nth(1).and_then(|rounds| rounds.parse().ok()).filter(|&rounds| rounds > 0);
    let rounds: usize = rounds.expect("the argument is the number of rounds");
    println!("| Set-up | The old primary | Median | Longest |\n|---|---|--:|--:|");
    for set_up in ["Sentinel", "Cluster"] {
        for (mishap, words) in [
            (Mishap::Killed, "Is killed"),
            (Mishap::Frozen, "Freezes"),
            (Mishap::Replaced, "Is replaced on request"),
        ] {
            let mut times = Vec::new();
            for _ in 0..rounds {
                times.push(match set_up {
                    "Sentinel" => trial::sentinel(mishap).await,
                    _ => trial::cluster(mishap).await,
                });
            }
            times.sort();
            let (median, longest) = (times[rounds / 2], times[rounds - 1]);
            let verdict =
                if longest > TARGET { format!(", over the target of {TARGET:?}") } else { String::new() };
            println!(
                "| {set_up} | {words} | {:.2} s | {:.2} s{verdict} |",
                median.as_secs_f64(),
                longest.as_secs_f64()
            );
        }
    }
}
