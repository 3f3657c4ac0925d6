//! A real Postgres for the tests that cannot work through the binary.

use tempfile::TempDir;

use crate::service::Service;
use crate::service::disk::Disk;
use crate::service::postgres::Embedded;

pub struct TestDatabase {
    pub service: Service,
    _postgres: Embedded,
    _folder: TempDir,
}

impl TestDatabase {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let postgres = Embedded::start(folder.path()).await.unwrap();
        let service =
            Service::open(postgres.connect_options(), 2, Disk::new(None, 0)).await.unwrap();
        Self { service, _postgres: postgres, _folder: folder }
    }
}
