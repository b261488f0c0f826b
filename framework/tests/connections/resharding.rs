use std::time::Duration;

use windlass::{Client, ErrorKind};
use windlass_test_support::{Cluster, in_time};

use crate::fixture::{App, HOUR, META, assert_fails, hold, note, patient};

#[tokio::test]
async fn a_queue_waits_while_its_slot_is_half_moved_and_then_goes_on() {
    let cluster = Cluster::start(0, &[]).await;
    let app = App::start(patient(cluster.url())).await;
    app.client.enqueue(hold()).await.unwrap();
    app.started("held").await;

    let target = (cluster.primary_of(META) + 1) % 3;
    let moving = cluster.begin_move(META, target);
    cluster.move_keys(&moving, 3);
    let hasty = Client::builder(cluster.url()).timeout(Duration::from_secs(2)).connect().await.unwrap();
    assert_fails(hasty.enqueue(note("refused".into())).await, ErrorKind::Unreachable, "resharding");

    app.journal.releases.add_permits(1);
    let finish = async {
        tokio::task::yield_now().await;
        cluster.finish_move(moving).await;
    };
    tokio::join!(app.runs("during"), finish);
    app.done(2).await;
    assert_eq!(app.labels(), ["held", "during"]);
    assert_eq!(cluster.nodes()[target].call::<Option<u64>>(&["HGET", META, "data_losses"]), None);
}

#[tokio::test]
async fn a_lock_whose_keys_have_moved_is_used_before_its_slot_is_handed_over() {
    let cluster = Cluster::start(0, &[]).await;
    let lock = patient(cluster.url()).connect().await.unwrap().lock("default");
    let token = lock.acquire().await.unwrap().detach();

    let target = (cluster.primary_of(META) + 1) % 3;
    let moving = cluster.begin_move(META, target);
    assert_eq!(cluster.move_keys(&moving, 10), 2);
    assert!(lock.try_acquire().await.unwrap().is_none());
    lock.extend(&token, HOUR).await.unwrap();
    lock.release(&token).await.unwrap();
    assert!(cluster.nodes()[target].calls("asking") >= 3);

    cluster.finish_move(moving).await;
    let guard = in_time("the lock is free", lock.acquire()).await.unwrap();
    guard.release().await.unwrap();
}

#[tokio::test]
async fn queues_on_every_primary_are_served_without_redirections() {
    let cluster = Cluster::start(0, &[]).await;
    let queues = ["a", "b", "c"];
    let app =
        App::with(Client::builder(cluster.url()), |worker| queues.iter().fold(worker, |w, &q| w.queue(q)))
            .await;
    for queue in queues {
        app.client.enqueue(note(queue.into()).queue(queue)).await.unwrap();
        app.started(queue).await;
    }
    for node in cluster.nodes() {
        assert!(node.calls("xadd") > 0 && !node.call::<String>(&["INFO", "errorstats"]).contains("MOVED"));
    }
}
