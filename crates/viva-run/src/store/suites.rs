//! A suite's own row, which holds the names of its members' runs.

use super::{NewRun, Run, RunLock, Store, StoreError};
use crate::suite::Suite;

impl Store {
    pub fn start_suite(&self, run: &NewRun, suite: &Suite) -> Result<RunLock, StoreError> {
        let items = self.members(suite)?.iter().map(|member| member.items).sum();
        self.start_as(run, (Suite::KIND, Suite::VERSION, items), suite)
    }

    pub fn suite(&self, run: &Run) -> Result<Suite, StoreError> {
        self.plan(run, Suite::VERSION)
    }

    pub fn members(&self, suite: &Suite) -> Result<Vec<Run>, StoreError> {
        suite.members.iter().map(|member| self.find(&member.run)).collect()
    }

    /// Why a run cannot be read as an evaluation's.
    pub fn foreign(&self, run: &Run) -> StoreError {
        if run.kind != Suite::KIND {
            return StoreError::UnknownKind { run: run.id.clone(), kind: run.kind.clone() };
        }
        match self.suite(run).and_then(|suite| self.members(&suite)) {
            Ok(members) => StoreError::IsSuite {
                run: run.id.clone(),
                members: members.iter().map(|member| member.title().to_owned()).collect(),
            },
            Err(error) => error,
        }
    }
}
