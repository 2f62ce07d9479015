//! Which workers are alive, and whether the server is: a submitter looks every second.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;
use object_store::path::Path;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use viva_run::ClusterError;

use crate::connection::ClusterConnection;
use crate::object_store::ObjectStore;
use crate::worker_info::WorkerInfo;

/// How often a worker writes its `WorkerInfo`, and the age at which that counts for nothing.
pub(crate) const BEAT: Duration = Duration::from_secs(2);
const STALE: Duration = Duration::from_secs(12);
const FORGOTTEN: Duration = Duration::from_secs(3600);
const LOOK: Duration = Duration::from_secs(1);

pub(crate) struct Liveness {
    /// Each with its queue.
    pub workers: Vec<Arc<(String, WorkerInfo)>>,
    pub server_seen: Instant,
}

struct HeartbeatMonitor {
    objects: ObjectStore,
    /// A moment by the store's clock and by ours, so that machines' clocks need not agree.
    epoch: (SystemTime, Instant),
    infos: HashMap<Path, Arc<(String, WorkerInfo)>>,
}

/// Keeps looking until the receiver is dropped.
pub(crate) async fn watch(
    link: &ClusterConnection,
) -> Result<watch::Receiver<Liveness>, ClusterError> {
    let objects = link.objects.clone();
    let clock = objects.path(&["clocks", &viva_run::secret().map_err(|error| error.to_string())?]);
    objects.put(&clock, Vec::new()).await?;
    let written =
        objects.head(&clock).await?.map_or_else(SystemTime::now, |meta| meta.last_modified.into());
    objects.remove(&clock).await;

    let mut monitor =
        HeartbeatMonitor { objects, epoch: (written, Instant::now()), infos: HashMap::new() };
    let (sender, receiver) =
        watch::channel(Liveness { workers: monitor.look().await?, server_seen: Instant::now() });
    let (link, second) = (link.clone(), sender.clone());
    tokio::spawn(async move {
        while !sender.is_closed() {
            sleep(LOOK).await;
            // If the store fails, the next use of it says so.
            if let Ok(workers) = monitor.look().await {
                sender.send_modify(|presence| presence.workers = workers);
            }
        }
    });
    tokio::spawn(async move {
        while !second.is_closed() {
            sleep(LOOK).await;
            if link.answers().await {
                second.send_modify(|presence| presence.server_seen = Instant::now());
            }
        }
    });
    Ok(receiver)
}

impl HeartbeatMonitor {
    async fn look(&mut self) -> Result<Vec<Arc<(String, WorkerInfo)>>, ClusterError> {
        let (objects, now) = (&self.objects, self.epoch.0 + self.epoch.1.elapsed());
        let age =
            |meta: &ObjectMeta| now.duration_since(meta.last_modified.into()).unwrap_or_default();
        let mut alive = Vec::new();
        for meta in objects.list(&objects.path(&["workers"])).await? {
            match age(&meta) {
                age if age < STALE => alive.push(meta.location),
                age if age > FORGOTTEN => objects.remove(&meta.location).await,
                _ => {}
            }
        }
        let new =
            Vec::from_iter(alive.iter().filter(|path| !self.infos.contains_key(path)).cloned());
        let read = |path: Path| async move { objects.get(&path).await.map(|bytes| (path, bytes)) };
        let read: Vec<_> =
            futures::stream::iter(new).map(read).buffer_unordered(32).try_collect().await?;
        for (path, bytes) in read {
            if let Some(info) = bytes.as_deref().and_then(info_of) {
                self.infos.insert(path, Arc::new((info.queue(), info)));
            }
        }
        Ok(alive.iter().filter_map(|path| self.infos.get(path).cloned()).collect())
    }
}

/// Of another version's `WorkerInfo`, perhaps only the name and the version can be read.
fn info_of(bytes: &[u8]) -> Option<WorkerInfo> {
    serde_json::from_slice(bytes).ok().or_else(|| {
        let fields: serde_json::Value = serde_json::from_slice(bytes).ok()?;
        let text = |field: &str| fields[field].as_str().map(str::to_owned);
        Some(WorkerInfo { name: text("name")?, version: text("version")?, ..WorkerInfo::default() })
    })
}
