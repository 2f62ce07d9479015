//! What every evaluation shares: its trait, the runner, the store, the report and the exports.

mod evaluation;
mod export;
mod forecast;
mod grid;
mod models;
mod report;
mod runner;
mod store;

pub use evaluation::{Attempt, Evaluation, Item, Record, Stage, Summary, Unscored};
pub use export::{
    ExportError, write_csv, write_json_line, write_json_lines, write_json_list, write_markdown,
};
pub use forecast::{Forecast, forecast};
pub use grid::{Detail, Grid, grids};
pub use models::{Models, Roster, Usage};
pub use report::{ALL, Better, Counts, Metric, REPORT_VERSION, Reference, Report, Status, report};
pub use runner::{Observer, Runner, Stop};
pub use store::{Claim, Input, NewRun, Provenance, Records, Run, Store, StoreError};
