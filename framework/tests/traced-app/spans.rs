//! The spans that an OpenTelemetry exporter gets.

use std::sync::{Arc, Mutex};

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use tracing::{Instrument, info_span};
use tracing_subscriber::layer::SubscriberExt;
use windlass::{Client, JobContext, JobResult, Worker, job};
use windlass_test_support::{Server, eventually};

#[derive(Debug, Clone, Default)]
struct Exported(Arc<Mutex<Vec<SpanData>>>);

impl SpanExporter for Exported {
    async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
        self.0.lock().unwrap().extend(spans);
        Ok(())
    }
}

impl Exported {
    /// By its name, or for a run by its handler.
    fn find(&self, name: &str) -> Option<SpanData> {
        let is_it = |span: &&SpanData| {
            span.name == name
                || span
                    .attributes
                    .iter()
                    .any(|field| field.key.as_str() == "handler" && field.value.as_str() == name)
        };
        self.0.lock().unwrap().iter().find(is_it).cloned()
    }
}

#[job]
async fn first(ctx: &JobContext) -> JobResult {
    Ok(ctx.then(second())?)
}

#[job]
async fn second() {}

#[job(topic = "news")]
async fn read_news() {}

#[job]
async fn untraced() {}

#[tokio::test]
async fn a_run_is_linked_to_the_span_that_enqueued_or_published() {
    let exported = Exported::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(exported.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).unwrap();
    let server = Server::start().await;
    let client = Client::connect(server.url()).await.unwrap();

    client.enqueue(first()).instrument(info_span!("request")).await.unwrap();
    client.publish("news", "hello").instrument(info_span!("announcement")).await.unwrap();
    client.enqueue(untraced()).await.unwrap();
    let runs = ["first", "second", "read_news", "untraced"];
    let all_ran =
        eventually("every run is exported", async || runs.iter().all(|run| exported.find(run).is_some()));
    Worker::builder(client).build().unwrap().run_until(all_ran).await.unwrap();

    let id = |name| exported.find(name).unwrap().span_context.span_id();
    let links = |name| {
        Vec::from_iter(exported.find(name).unwrap().links.iter().map(|link| link.span_context.span_id()))
    };
    assert_eq!(runs.map(links), [vec![id("request")], vec![id("first")], vec![id("announcement")], vec![]]);
}
