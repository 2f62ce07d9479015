//! Which workers are alive, and whether the server is: a submitter looks every second.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;
use object_store::path::Path;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::card::Card;
use crate::depot::Depot;
use crate::link::Link;

/// How often a worker writes its card, and the age at which that counts for nothing.
pub(crate) const BEAT: Duration = Duration::from_secs(2);
const STALE: Duration = Duration::from_secs(12);
const FORGOTTEN: Duration = Duration::from_secs(3600);
const LOOK: Duration = Duration::from_secs(1);

pub(crate) struct Presence {
    /// Each with its queue.
    pub workers: Vec<Arc<(String, Card)>>,
    pub server_seen: Instant,
}

struct Lookout {
    depot: Depot,
    /// A moment by the store's clock and by ours, so that machines' clocks need not agree.
    epoch: (SystemTime, Instant),
    cards: HashMap<Path, Arc<(String, Card)>>,
}

/// Keeps looking until the receiver is dropped.
pub(crate) async fn watch(link: &Link) -> Result<watch::Receiver<Presence>, String> {
    let depot = link.depot.clone();
    let clock = depot.path(&["clocks", &viva_run::secret().map_err(|error| error.to_string())?]);
    depot.put(&clock, Vec::new()).await?;
    let written =
        depot.head(&clock).await?.map_or_else(SystemTime::now, |meta| meta.last_modified.into());
    depot.remove(&clock).await;

    let mut lookout = Lookout { depot, epoch: (written, Instant::now()), cards: HashMap::new() };
    let (sender, receiver) =
        watch::channel(Presence { workers: lookout.look().await?, server_seen: Instant::now() });
    let (link, second) = (link.clone(), sender.clone());
    tokio::spawn(async move {
        while !sender.is_closed() {
            sleep(LOOK).await;
            // If the store fails, the next use of it says so.
            if let Ok(workers) = lookout.look().await {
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

impl Lookout {
    async fn look(&mut self) -> Result<Vec<Arc<(String, Card)>>, String> {
        let (depot, now) = (&self.depot, self.epoch.0 + self.epoch.1.elapsed());
        let age =
            |meta: &ObjectMeta| now.duration_since(meta.last_modified.into()).unwrap_or_default();
        let mut alive = Vec::new();
        for meta in depot.list(&depot.path(&["workers"])).await? {
            match age(&meta) {
                age if age < STALE => alive.push(meta.location),
                age if age > FORGOTTEN => depot.remove(&meta.location).await,
                _ => {}
            }
        }
        let new =
            Vec::from_iter(alive.iter().filter(|path| !self.cards.contains_key(path)).cloned());
        let read = |path: Path| async move { depot.get(&path).await.map(|bytes| (path, bytes)) };
        let read: Vec<_> =
            futures::stream::iter(new).map(read).buffer_unordered(32).try_collect().await?;
        for (path, bytes) in read {
            if let Some(card) = bytes.as_deref().and_then(card_of) {
                self.cards.insert(path, Arc::new((card.queue(), card)));
            }
        }
        Ok(alive.iter().filter_map(|path| self.cards.get(path).cloned()).collect())
    }
}

/// Of another version's card, perhaps only the name and the version can be read.
fn card_of(bytes: &[u8]) -> Option<Card> {
    serde_json::from_slice(bytes).ok().or_else(|| {
        let fields: serde_json::Value = serde_json::from_slice(bytes).ok()?;
        let text = |field: &str| fields[field].as_str().map(str::to_owned);
        Some(Card { name: text("name")?, version: text("version")?, ..Card::default() })
    })
}
