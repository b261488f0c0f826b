use windlass::{JobResult, job};

#[job]
fn resize(key: String) -> u64;

#[job(implements = ResizeJob, queue = "images")]
async fn with_a_queue(key: String) -> JobResult<u64> {}

#[job(implements = ResizeJob)]
fn without_a_body(key: String) -> u64;

#[job(implements = ResizeJob)]
async fn with_serde(#[serde(default)] key: String) -> JobResult<u64> {}

#[job(implements = ResizeJob)]
async fn other_name(path: String) -> JobResult<u64> {
    Ok(path.len() as u64)
}

#[job(implements = ResizeJob)]
async fn other_type(key: u64) -> JobResult<u64> {
    Ok(key)
}

#[job(implements = ResizeJob)]
async fn other_output(key: String) -> JobResult<String> {
    Ok(key)
}

#[job(implements = ResizeJob)]
async fn too_few() -> JobResult<u64> {
    Ok(0)
}

fn main() {}
