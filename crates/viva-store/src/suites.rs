//! A suite's own row, which holds the names of its members' runs.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::database::Store;
use crate::error::StoreError;
use crate::lock::RunLock;
use crate::price::Price;
use crate::runs::{NewRun, Run};

/// Its gates are whatever the reader takes them for.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct StoredSuite<G = serde_json::Value> {
    pub members: Vec<Member>,
    pub gates: Vec<G>,
}

impl<G> StoredSuite<G> {
    pub const KIND: &'static str = "suite";
    pub const VERSION: u32 = 1;
}

/// One evaluation of a suite.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub run: String,
    /// Of all that decides its results, so that an unchanged one is resumed.
    pub fingerprint: String,
    /// The metric that stands for it on the card.
    pub headline: String,
    /// The run that it must not fall behind.
    pub baseline: Option<String>,
    pub concurrency: Option<u32>,
    /// By model, to say what replies from the cache would have cost.
    pub prices: BTreeMap<String, Price>,
}

impl Store {
    pub fn start_suite(
        &self,
        run: &NewRun,
        suite: &StoredSuite<impl Serialize>,
    ) -> Result<RunLock, StoreError> {
        let items = self.members(suite)?.iter().map(|member| member.items).sum();
        self.start_as(run, (<StoredSuite>::KIND, <StoredSuite>::VERSION, items), suite)
    }

    pub fn suite<G: DeserializeOwned>(&self, run: &Run) -> Result<StoredSuite<G>, StoreError> {
        self.plan(run, <StoredSuite>::VERSION)
    }

    pub fn members<G>(&self, suite: &StoredSuite<G>) -> Result<Vec<Run>, StoreError> {
        suite.members.iter().map(|member| self.find(&member.run)).collect()
    }

    /// Why a run cannot be read as an evaluation's.
    pub fn foreign(&self, run: &Run) -> StoreError {
        if run.kind != <StoredSuite>::KIND {
            return StoreError::UnknownKind { run: run.id.clone(), kind: run.kind.clone() };
        }
        match self.suite::<serde_json::Value>(run).and_then(|suite| self.members(&suite)) {
            Ok(members) => StoreError::IsSuite {
                run: run.id.clone(),
                members: members.iter().map(|member| member.title().to_owned()).collect(),
            },
            Err(error) => error,
        }
    }
}
