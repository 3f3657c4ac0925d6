//! Bounds on requests, and the counts that hold clients to them.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use clap::value_parser;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Problem, Result};
use crate::service::store::blocking;

pub const HEADER_TIMEOUT_SECONDS: u64 = 10;
/// Bodies being decompressed or looked into at once. Each takes some memory that no ticket counts.
const UNPACKING: usize = 4;
/// Addresses that have gone quiet are forgotten once in this many requests.
const REQUESTS_PER_SWEEP: u32 = 1 << 14;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "request-limits")]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Bytes in a request's body, both before and after decompression.
    #[arg(long, env = "WAVEGAUGE_MAX_BODY_BYTES", value_name = "N", default_value_t = 256 << 20)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000_000))]
    pub max_body_bytes: u32,
    /// Files in a multipart body.
    #[arg(long, env = "WAVEGAUGE_MAX_PARTS", value_name = "N", default_value_t = 16)]
    pub max_parts: usize,
    /// Unfinished jobs of one project.
    #[arg(long, env = "WAVEGAUGE_MAX_QUEUE", value_name = "N", default_value_t = 20_000)]
    pub max_queue: u32,
    /// Bodies being stored or analysed at once.
    #[arg(long, env = "WAVEGAUGE_MAX_UPLOADS", value_name = "N", default_value_t = 128)]
    pub max_uploads: u16,
    /// Bytes that those bodies take together. One body of the largest size always fits.
    #[arg(long, env = "WAVEGAUGE_MAX_UPLOAD_MEMORY", value_name = "BYTES", default_value_t = 1 << 30)]
    #[arg(value_parser = value_parser!(u64).range(..=1 << 40))]
    pub max_upload_memory: u64,
    /// Requests a second from one address.
    #[arg(long, env = "WAVEGAUGE_MAX_REQUEST_RATE", value_name = "N", default_value_t = 5000)]
    pub max_request_rate: u32,
    /// How long a connection may take to send a request's headers, or stay idle.
    #[arg(long, env = "WAVEGAUGE_HEADER_TIMEOUT", value_name = "SECONDS", default_value = "10")]
    #[arg(value_parser = crate::service::jobs::seconds)]
    pub header_timeout: Duration,
    /// How long a client may take over each 64 KiB of a body.
    #[arg(long, env = "WAVEGAUGE_BODY_TIMEOUT", value_name = "SECONDS", default_value = "30")]
    #[arg(value_parser = crate::service::jobs::seconds)]
    pub body_timeout: Duration,
}

#[derive(Debug)]
pub struct Admission {
    pub limits: Limits,
    uploads: Arc<Semaphore>,
    memory: Arc<Semaphore>,
    unpacking: Arc<Semaphore>,
    /// None if the rate is 0, which admits nothing.
    rate: Option<DefaultKeyedRateLimiter<IpAddr>>,
    requests: AtomicU32,
}

/// The memory that a body has been granted, and once it has arrived, its place among those being worked on.
#[derive(Debug)]
pub struct Ticket {
    place: Option<OwnedSemaphorePermit>,
    memory: OwnedSemaphorePermit,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        // A body is counted as sent, again when decompressed, and again when split into parts.
        let memory = limits.max_upload_memory.max(3 * u64::from(limits.max_body_bytes));
        Self {
            uploads: Arc::new(Semaphore::new(limits.max_uploads.into())),
            memory: Arc::new(Semaphore::new(memory as usize)),
            unpacking: Arc::new(Semaphore::new(UNPACKING)),
            rate: NonZeroU32::new(limits.max_request_rate)
                .map(|most| RateLimiter::keyed(Quota::per_second(most))),
            requests: AtomicU32::new(0),
            limits,
        }
    }

    pub(super) fn admit_request(&self, address: IpAddr) -> Result<()> {
        if let Some(rate) = &self.rate {
            if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(REQUESTS_PER_SWEEP) {
                rate.retain_recent();
            }
            if rate.check_key(&address).is_ok() {
                return Ok(());
            }
        }
        let most = self.limits.max_request_rate;
        Err(Problem::busy(format!("an address may send {most} requests a second")))
    }

    /// Runs `work` off the async threads, when it is its turn. The turn lasts even if the client leaves.
    pub(super) async fn unpack<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let turn = Arc::clone(&self.unpacking).acquire_owned().await;
        blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    }

    pub(super) fn admit_answer(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        take(&self.memory, bytes)
    }

    pub(super) fn ticket(&self) -> Result<Ticket> {
        Ok(Ticket { place: None, memory: take(&self.memory, 0)? })
    }

    /// Only a whole body takes a place, so that slow clients cannot keep others out.
    pub(super) fn admit_body(&self, ticket: &mut Ticket) -> Result<()> {
        let most = self.limits.max_uploads;
        let full = |_| Problem::busy(format!("{most} uploads are in flight, which is the limit"));
        ticket.place = Some(Arc::clone(&self.uploads).try_acquire_owned().map_err(full)?);
        Ok(())
    }
}

impl Ticket {
    pub(super) fn charge(&mut self, bytes: usize) -> Result<()> {
        take(self.memory.semaphore(), bytes).map(|more| self.memory.merge(more))
    }
}

fn take(memory: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit> {
    let taken = Arc::clone(memory).try_acquire_many_owned(u32::try_from(bytes).unwrap_or(u32::MAX));
    taken.map_err(|_| {
        Problem::busy("the bodies in flight fill the memory that is set aside for them")
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};
    use futures_util::FutureExt;

    use super::*;

    fn admission(flag: &str) -> Admission {
        let flags = Limits::augment_args(Command::new("serve")).get_matches_from(["serve", flag]);
        Admission::new(Limits::from_arg_matches(&flags).unwrap())
    }

    #[test]
    fn the_memory_always_has_room_for_three_of_the_largest_bodies() {
        let mut ticket = admission("--max-upload-memory=0").ticket().unwrap();
        assert!(ticket.charge(3 * (256 << 20)).is_ok());
        assert!(ticket.charge(1).is_err());
    }

    #[tokio::test]
    async fn a_turn_at_unpacking_outlasts_its_client() {
        let admission = admission("--max-uploads=100");
        let abandon = |_| {
            let (finish, wait) = std::sync::mpsc::channel::<()>();
            admission.unpack(move || wait.recv()).now_or_never();
            finish
        };
        let unfinished: Vec<_> = (0..=UNPACKING).map(abandon).collect();
        let started = unfinished.iter().filter(|finish| finish.send(()).is_ok());
        assert_eq!(started.count(), 4);
        assert_eq!(admission.unpack(|| 7).await, 7);
    }

    #[test]
    fn each_address_has_its_own_rate() {
        let admission = admission("--max-request-rate=2");
        let admitted = |host| admission.admit_request([127, 0, 0, host].into()).is_ok();
        assert!(admitted(1) && admitted(1));
        assert!((0..100).any(|_| !admitted(1)));
        assert!(admitted(2) && admitted(2));
    }
}
