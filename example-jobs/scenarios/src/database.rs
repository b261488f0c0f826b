//! SQLite for async code. It stands for your own database pool.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Context;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row, TransactionBehavior};
use tokio::sync::{Mutex, OwnedMutexGuard};

/// One connection, which clones share.
#[derive(Clone)]
pub(crate) struct Database {
    connection: Arc<Mutex<Connection>>,
    calls: Arc<AtomicUsize>,
}

impl Database {
    pub(crate) fn open(file: &str) -> anyhow::Result<Self> {
        let mut connection = Connection::open(file).with_context(|| format!("cannot open {file}"))?;
        connection.busy_timeout(Duration::from_secs(60))?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        Ok(Self { connection: Arc::new(Mutex::new(connection)), calls: Arc::default() })
    }

    /// Runs `work` on the blocking pool. Once begun, it goes on even if this future is dropped.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        self.calls.fetch_add(1, SeqCst);
        let mut connection = self.reserve().await;
        tokio::task::spawn_blocking(move || work(&mut connection)).await?
    }

    pub(crate) async fn script(&self, sql: &'static str) -> anyhow::Result<()> {
        self.call(move |connection| Ok(connection.execute_batch(sql)?)).await
    }

    /// Gives the number of rows that changed.
    pub(crate) async fn execute(
        &self,
        sql: &'static str,
        values: impl Params + Send + 'static,
    ) -> anyhow::Result<usize> {
        self.call(move |connection| Ok(connection.execute(sql, values)?)).await
    }

    /// Gives each row as a tuple.
    pub(crate) async fn rows<T>(
        &self,
        sql: &'static str,
        values: impl Params + Send + 'static,
    ) -> anyhow::Result<Vec<T>>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error> + Send + 'static,
    {
        self.call(move |connection| {
            let mut statement = connection.prepare(sql)?;
            let rows = statement.query_map(values, |row| T::try_from(row))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Gives the first column of each row.
    pub(crate) async fn column<T: FromSql + Send + 'static>(
        &self,
        sql: &'static str,
        values: impl Params + Send + 'static,
    ) -> anyhow::Result<Vec<T>> {
        Ok(self.rows::<(T,)>(sql, values).await?.into_iter().map(|(value,)| value).collect())
    }

    /// Gives the number that a query such as `SELECT count(*)` finds.
    pub(crate) async fn number(&self, sql: &'static str) -> anyhow::Result<u32> {
        self.call(move |connection| Ok(connection.query_row(sql, (), |row| row.get(0))?)).await
    }

    /// Calls wait for as long as the guard lives, which lets a story make the database slow.
    pub(crate) async fn reserve(&self) -> OwnedMutexGuard<Connection> {
        self.connection.clone().lock_owned().await
    }

    /// How many calls have been made, those that still wait included.
    pub(crate) fn calls(&self) -> usize {
        self.calls.load(SeqCst)
    }
}
