//! What every evaluation shares: its trait, the runner, the store, the report and the exports.

mod calls;
mod evaluation;
mod export;
mod forecast;
mod grid;
mod models;
mod report;
mod runner;
mod store;
mod usage;

pub use calls::{Limits, Preset, Price, Seat, Terms};
pub use evaluation::{Attempt, Evaluation, Item, Record, Stage, Summary, Unscored};
pub use export::{
    ExportError, write_csv, write_json_line, write_json_lines, write_json_list, write_markdown,
};
pub use forecast::{Estimate, Forecast, forecast};
pub use grid::{Detail, Grid, dollars, grids};
pub use models::{Models, Roster};
pub use report::{ALL, Better, Counts, Metric, REPORT_VERSION, Reference, Report, Status, report};
pub use runner::{Observer, Runner, Stop};
pub use store::{Claim, Input, NewRun, Provenance, Records, Run, Shelf, Store, StoreError};
pub use usage::Usage;
