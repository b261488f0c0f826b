use windlass::job;

#[job]
async fn returns_a_plain_value() -> u64 {
    1
}

#[job(backoff = wrong_backoff)]
async fn bad_backoff_function() {}

fn wrong_backoff(_attempt: u32) -> u64 {
    1
}

fn main() {}
