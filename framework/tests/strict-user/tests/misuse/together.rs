use windlass::job;

#[job(keep = "forever")]
async fn bad_keep() {}

#[job(topic = "new orders")]
async fn bad_topic() {}

#[job(topic = "orders", stream = "orders")]
async fn two_sources() {}

#[job]
async fn takes_a_number(_number: u8) {}

#[job(on_dead = takes_a_number)]
async fn bad_mourner() {}

#[job]
fn declared() -> u8;

#[job(implements = DeclaredJob, keep = "1h")]
async fn keeps_by_itself() -> windlass::JobResult<u8> {
    Ok(1)
}

fn main() {}
