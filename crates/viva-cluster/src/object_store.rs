//! The object store. Under the namespace, it has `workers/ID` and `runs/RUN/…`.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt, RetryConfig};
use viva_run::{ChunkResult, ClusterError};
use viva_store::ChunkRef;

#[derive(Clone)]
pub(crate) struct ObjectStore {
    /// As the user wrote it.
    pub place: String,
    store: Arc<dyn object_store::ObjectStore>,
    root: Vec<String>,
}

/// What is kept of a chunk.
#[derive(Clone, Copy)]
pub(crate) enum ChunkObject {
    Order,
    /// An empty mark: a worker has begun to spend the chunk's lease.
    Begun,
    Return,
}

impl ObjectStore {
    pub fn open(place: &str, namespace: &str) -> Result<Self, ClusterError> {
        let mut root = Vec::new();
        let opened: Result<Arc<dyn object_store::ObjectStore>, Box<dyn std::error::Error>> =
            match place.split_once("://") {
                Some(("s3", path)) => {
                    root.extend(
                        path.split('/').skip(1).filter(|part| !part.is_empty()).map(str::to_owned),
                    );
                    let retries = RetryConfig {
                        max_retries: 5,
                        retry_timeout: Duration::from_secs(30),
                        ..Default::default()
                    };
                    let store =
                        AmazonS3Builder::from_env().with_url(place).with_retry(retries).build();
                    store.map(|store| Arc::new(store) as _).map_err(Into::into)
                }
                Some((scheme, _)) => Err(format!("{scheme}:// is not supported").into()),
                None => std::fs::create_dir_all(place).map_err(Into::into).and_then(|()| {
                    Ok(Arc::new(
                        LocalFileSystem::new_with_prefix(place)?.with_automatic_cleanup(true),
                    ) as _)
                }),
            };
        root.push(namespace.to_owned());
        Ok(Self {
            place: place.to_owned(),
            store: opened.map_err(|error| failure(place, &*error))?,
            root,
        })
    }

    /// Each part is escaped, so that no name leads outside.
    pub fn path(&self, parts: &[&str]) -> Path {
        self.root.iter().map(String::as_str).chain(parts.iter().copied()).collect()
    }

    pub fn plan(&self, run: &str) -> Path {
        self.path(&["runs", run, "plan"])
    }

    pub fn object(&self, ChunkRef { run, chunk, .. }: &ChunkRef, object: ChunkObject) -> Path {
        let ending = match object {
            ChunkObject::Order => "order",
            ChunkObject::Begun => "begun",
            ChunkObject::Return => "return",
        };
        self.path(&["runs", run, &format!("{chunk}.{ending}")])
    }

    pub async fn put(&self, path: &Path, bytes: Vec<u8>) -> Result<(), ClusterError> {
        Ok(self
            .store
            .put(path, bytes.into())
            .await
            .map(drop)
            .map_err(|error| failure(&self.place, &error))?)
    }

    pub async fn get(&self, path: &Path) -> Result<Option<Vec<u8>>, ClusterError> {
        let read = async { Ok(self.store.get(path).await?.bytes().await?.into()) };
        self.if_found(read.await)
    }

    pub async fn head(&self, path: &Path) -> Result<Option<ObjectMeta>, ClusterError> {
        self.if_found(self.store.head(path).await)
    }

    pub async fn list(&self, folder: &Path) -> Result<Vec<ObjectMeta>, ClusterError> {
        self.if_found(self.store.list(Some(folder)).try_collect().await)
            .map(Option::unwrap_or_default)
    }

    /// What is left behind only takes up room.
    pub async fn remove(&self, path: &Path) {
        let _ = self.store.delete(path).await;
    }

    fn if_found<T>(&self, outcome: object_store::Result<T>) -> Result<Option<T>, ClusterError> {
        match outcome {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            other => Ok(other.map(Some).map_err(|error| failure(&self.place, &error))?),
        }
    }
}

fn failure(place: &str, error: &(dyn std::error::Error + 'static)) -> String {
    format!(
        "the object store {place} fails: {}. Give --cluster-store a folder that every machine can \
         write to, or s3://BUCKET/PREFIX with the AWS_ variables",
        root_cause(error)
    )
}

/// The results and then each picture, every one after its length.
pub(crate) fn wrapped(ChunkResult { results, pictures }: &ChunkResult) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in [results].into_iter().chain(pictures) {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend(part);
    }
    bytes
}

pub(crate) fn unwrapped(mut bytes: &[u8]) -> Option<ChunkResult> {
    let mut parts = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let (part, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part.to_vec());
        bytes = rest;
    }
    let mut parts = parts.into_iter();
    Some(ChunkResult { results: parts.next()?, pictures: parts.collect() })
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
