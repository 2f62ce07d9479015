//! The store's digests, kept at hand and up to date. A page never waits for a large run that is
//! still growing: it gets the last digest, while a thread makes the next.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use viva_exam::Review;
use viva_run::{Digest, Kinds, Outline, Run, Status, Store, StoreError, Suite};

/// A digest of 250,000 items takes about 100 MB.
const DIGESTS_AT_HAND: usize = 6;
/// A run of up to so many items is read again while a page waits.
const QUICK_ITEMS: u64 = 3000;
const REFRESH_INTERVAL: Duration = Duration::from_secs(2);

pub struct Library {
    folder: PathBuf,
    pub(crate) kinds: Box<dyn Kinds>,
    shelves: Mutex<Shelves>,
    /// In each form. Another site can send a form here, but cannot read a page to learn this.
    pub(crate) pass: String,
    pub review: Option<Review>,
}

#[derive(Default)]
struct Shelves {
    outlines: HashMap<String, Outline>,
    /// The most recently used last.
    digests: VecDeque<(String, Arc<Digest>)>,
}

impl Library {
    pub fn new(folder: PathBuf, kinds: Box<dyn Kinds>) -> std::io::Result<Self> {
        Ok(Self {
            folder,
            kinds,
            shelves: Mutex::default(),
            pass: viva_run::secret()?,
            review: None,
        })
    }

    pub(crate) fn store(&self) -> Result<Store, StoreError> {
        Store::open(&self.folder)
    }

    fn shelves(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Brings every run's digest up to date, and says when one will take a while. A run that
    /// cannot be read says why on its own page.
    pub fn refresh(&self, reading: &dyn Fn(&Run)) -> Result<(), StoreError> {
        let store = self.store()?;
        for run in store.runs()?.iter().rev().filter(|run| run.kind != Suite::KIND) {
            let stamp = store.stamp(run)?;
            if self.shelves().outlines.get(&run.id).is_some_and(|outline| outline.stamp == stamp) {
                continue;
            }
            if let Some(outline) = Outline::read(&store, run) {
                self.shelves().outlines.insert(run.id.clone(), outline);
                continue;
            }
            if run.items > QUICK_ITEMS {
                reading(run);
            }
            let _ = self.open(&store, run);
        }
        Ok(())
    }

    /// Takes the newest runs' digests in hand, since those are the ones that people open first.
    pub fn warm_up(&self) -> Result<(), StoreError> {
        let store = self.store()?;
        for run in store.runs()?.iter().take(DIGESTS_AT_HAND / 2) {
            let _ = self.digest(&store, run);
        }
        Ok(())
    }

    pub(crate) fn keep_fresh(&self) {
        loop {
            let started = Instant::now();
            let _ = self.refresh(&|_| {});
            // The run itself needs the processor more.
            std::thread::sleep(REFRESH_INTERVAL.max(3 * started.elapsed()));
        }
    }

    pub(crate) fn outline(&self, store: &Store, run: &Run) -> Result<Outline, StoreError> {
        let (stamp, known) = (store.stamp(run)?, self.shelves().outlines.get(&run.id).cloned());
        match known.filter(|outline| outline.stamp == stamp || run.items > QUICK_ITEMS) {
            Some(outline) => Ok(outline),
            // Its figures follow once the thread has read it.
            None if run.items > QUICK_ITEMS && store.status(&run.id)? == Status::Running => {
                Ok(Outline::default())
            }
            None => Ok(self.digest(store, run)?.outline.clone()),
        }
    }

    pub(crate) fn digest(&self, store: &Store, run: &Run) -> Result<Arc<Digest>, StoreError> {
        let stamp = store.stamp(run)?;
        let at_hand = {
            let shelves = self.shelves();
            let latest = shelves.outlines.get(&run.id).map(|outline| &outline.stamp);
            let will_do = |digest: &Digest| {
                digest.outline.stamp == stamp
                    || (run.items > QUICK_ITEMS && latest == Some(&digest.outline.stamp))
            };
            shelves
                .digests
                .iter()
                .find(|(id, digest)| *id == run.id && will_do(digest))
                .map(|(_, digest)| digest.clone())
        };
        match at_hand {
            Some(digest) => Ok(self.shelve(run, digest)),
            None => self.open(store, run),
        }
    }

    fn open(&self, store: &Store, run: &Run) -> Result<Arc<Digest>, StoreError> {
        let digest = Digest::open(store, run, &*self.kinds)?;
        self.shelves().outlines.insert(run.id.clone(), digest.outline.clone());
        Ok(self.shelve(run, Arc::new(digest)))
    }

    fn shelve(&self, run: &Run, digest: Arc<Digest>) -> Arc<Digest> {
        let digests = &mut self.shelves().digests;
        digests.retain(|(id, _)| *id != run.id);
        digests.push_back((run.id.clone(), digest.clone()));
        digests.drain(..digests.len().saturating_sub(DIGESTS_AT_HAND));
        digest
    }
}
