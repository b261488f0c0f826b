use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use example_jobs::{BuildSalesReportJob, Reports, build_sales_report};
use tempfile::TempDir;
use windlass::Job;
use windlass::testing::TestContext;
use windlass_test_support::in_time;

use crate::rig::{HOUR, done, harness, passing_error, permanent_error};

struct Office {
    orders: PathBuf,
    reports: PathBuf,
    _dir: TempDir,
}

impl Office {
    fn open() -> Self {
        let dir = TempDir::new().unwrap();
        let (orders, reports) = (dir.path().join("orders.csv"), dir.path().join("reports"));
        Self { orders, reports, _dir: dir }
    }

    fn context(&self) -> TestContext {
        TestContext::new().state(Reports::folder(&self.reports))
    }

    fn job_for(&self, orders: impl AsRef<[u8]>) -> Job<()> {
        std::fs::write(&self.orders, orders).unwrap();
        build_sales_report(self.orders.clone())
    }

    async fn report_on(&self, orders: &str) -> String {
        let id = done(&mut self.context(), self.job_for(orders)).await;
        std::fs::read_to_string(self.reports.join(format!("{id}.csv"))).unwrap()
    }
}

#[tokio::test]
async fn orders_are_totalled_by_product() {
    let report = Office::open().report_on(include_str!("../../samples/orders.csv")).await;
    assert_eq!(
        report,
        "product,units,revenue\nAnchor,1,1249.00\n\"Rope, 30 m\",6,231.00\nShackle,12,59.40\nÖlzeug,1,189.90\n"
    );
}

#[tokio::test]
async fn a_file_saved_by_a_spreadsheet_is_read() {
    let orders = "\u{feff}Price, Product ,QUANTITY\r\n0.1, Rope ,3.0\r\n,,\r\n\r\n  \r\n0.1,Rope,-1\r\n";
    assert_eq!(Office::open().report_on(orders).await, "product,units,revenue\nRope,2,0.20\n");
}

#[tokio::test]
async fn a_product_name_does_not_become_a_formula() {
    let report = Office::open().report_on("product,quantity,price\n=1+1,1,5\n").await;
    assert_eq!(report, "product,units,revenue\n'=1+1,1,5.00\n");
}

#[tokio::test]
async fn a_malformed_file_is_not_retried_and_gives_no_report() {
    let cases: [(&[u8], &str); 7] = [
        (b"", "no column \"product\""),
        (b"product;quantity;price\nRope;1;5\n", "separated by commas"),
        (b"product,quantity,price\nRope,1,5\nRope,1,\"1,50\"\n", "row 3: price \"1,50\" is not a number"),
        (b"product,quantity,price\nRope,1,1,50\n", "row 2: 4 cells for 3 columns"),
        (b"product,quantity,price\n,1,5\n", "row 2: the product is empty"),
        (b"product,quantity,price\n\xd6lzeug,1,5\n", "invalid utf-8"),
        (b"product,quantity,price\nRope,99999999999999999999,99999999999999999999\n", "too large"),
    ];
    let office = Office::open();
    for (orders, cause) in cases {
        let error = permanent_error(&mut office.context(), office.job_for(orders)).await;
        assert!(error.contains(cause), "{error}");
    }
    assert!(!office.reports.exists());
}

#[tokio::test]
async fn a_missing_file_is_retried() {
    let office = Office::open();
    let error = passing_error(&mut office.context(), build_sales_report(office.orders.clone())).await;
    assert!(error.contains("cannot open") && error.contains("orders.csv"), "{error}");
}

#[tokio::test]
async fn a_timeout_stops_the_reading_of_an_endless_file() {
    let office = Office::open();
    assert!(Command::new("mkfifo").arg(&office.orders).status().unwrap().success());
    let path = office.orders.clone();
    let (closed, on_close) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let mut pipe = std::fs::File::create(path).unwrap();
        pipe.write_all(b"product,quantity,price\n").unwrap();
        while pipe.write_all(b"Rope,1,5\n").is_ok() {}
        closed.send(()).unwrap();
    });

    let job = build_sales_report(office.orders.clone()).timeout(Duration::from_millis(500)).backoff(HOUR);
    let harness = harness::<BuildSalesReportJob>(Reports::folder(&office.reports)).await;
    harness.client().enqueue(job).await.unwrap();

    assert_eq!(in_time("the run ends", harness.drain()).await.failed, 1);
    in_time("the handler closes the file", on_close).await.unwrap();
    assert!(!office.reports.exists());
}
