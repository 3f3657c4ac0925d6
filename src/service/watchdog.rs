//! Notices a Postgres that keeps its connections and answers nothing, as a paused machine or a hung disk does.

use std::time::Duration;

use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const INTERVAL: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Watchdog(watch::Receiver<bool>);

impl Watchdog {
    /// It has a connection of its own, so that a busy pool is not taken for a frozen server.
    pub(super) fn follow(pool: &PgPool) -> Self {
        let (frozen, receiver) = watch::channel(false);
        let options = pool.connect_options();
        tokio::spawn(async move {
            let mut kept: Option<PgConnection> = None;
            while !frozen.is_closed() {
                sleep(INTERVAL).await;
                let last = kept.take();
                let ping = async {
                    let mut connection = match last {
                        Some(connection) => connection,
                        None => PgConnection::connect_with(&options).await?,
                    };
                    sqlx::raw_sql("select").execute(&mut connection).await.map(|_| connection)
                };
                // An error is an answer, and each request meets its own.
                let answer = timeout(TIMEOUT, ping).await;
                frozen.send_replace(answer.is_err());
                kept = answer.ok().and_then(|connection| connection.ok());
            }
        });
        Self(receiver)
    }

    /// The outcome of `work`, or none if the database stops answering first.
    pub async fn unless_frozen<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut frozen = self.0.clone();
        let give_up = async {
            loop {
                if frozen.wait_for(|&frozen| frozen).await.is_err() {
                    return std::future::pending().await;
                }
                // What needs no database ends meanwhile, and a thaw is seen.
                sleep(INTERVAL + Duration::from_secs(1)).await;
                if *frozen.borrow() {
                    return;
                }
            }
        };
        tokio::select! {
            outcome = work => Some(outcome),
            () = give_up => None,
        }
    }
}
