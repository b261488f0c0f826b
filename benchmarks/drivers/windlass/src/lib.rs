//! What the drivers for Windlass share.

use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;

const BUCKETS: &[f64] =
    &[0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14400.0];
const UPKEEP_EVERY: Duration = Duration::from_millis(200);

/// Records metrics as the daemon does under `--listen`.
pub fn record_metrics() {
    let exporter =
        PrometheusBuilder::new().set_buckets(BUCKETS).and_then(PrometheusBuilder::install_recorder);
    let exporter = exporter.expect("install the recorder");
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(UPKEEP_EVERY);
            exporter.run_upkeep();
        }
    });
}
