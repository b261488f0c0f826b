//! `jobs why`

use windlass::JobId;

use crate::context::Context;
use crate::failure::Failure;
use crate::operations::no_such_job;

pub(super) async fn run(context: &mut Context, id: &JobId) -> Result<(), Failure> {
    let why = context.connect().await?.admin().why(id).await?.ok_or_else(|| no_such_job(id))?;
    if context.json { context.output.json(&why) } else { context.output.line(&why.sentence) }
}
