//! What every evaluation shares: its trait, the runner, the store, the report and the exports.

mod abroad;
mod baseline;
mod calls;
mod compare;
mod cost;
mod digest;
mod evaluation;
mod export;
mod forecast;
mod grid;
mod means;
mod models;
mod open_run;
mod report;
mod rounds;
mod runner;
mod secret;
mod sitting;
mod standings;
mod store;
mod suite;
mod templates;
mod usage;
mod view;

pub use abroad::{Abroad, CHUNK_VERSION, Courier, Crew, Fate, Host, Parcel, Plan, Ticket};
pub use baseline::{Baseline, BaselineError, BaselineFile, Imported, write_baseline};
pub use calls::{Limits, Preset, Price, SUBJECT, Seat, Terms};
pub use compare::{
    CompareError, CompareSettings, Comparison, Difference, Side, SideReference, Sides, Verdict,
    compare, sides,
};
pub use cost::Cost;
pub use digest::{Address, Digest, Filter, ItemStatus, Kinds, Order, Outline};
pub use evaluation::{Attempt, Evaluation, Item, Needs, Record, Stage, Summary, Unscored};
pub use export::{
    Eee, ExportError, ModelRun, slug, write_csv, write_inspect, write_json_line, write_json_lines,
    write_json_list, write_markdown, write_markdown_card, write_markdown_tables,
};
pub use forecast::{Estimate, Forecast, forecast, usual_text};
pub use grid::{Detail, Grid, dollars, figure_grids, grids, usage_grid};
pub use means::{Means, Slot};
pub use models::{Attendant, Models, Nobody, Roster};
pub use open_run::OpenRun;
pub use report::{
    ALL, Better, Counts, Finding, Findings, HEADLINE, Metric, REPORT_VERSION, Reference, Report,
    Status, report,
};
pub use runner::{Observer, Runner, Stop};
pub use secret::secret;
pub use store::{Album, Claim, Input, NewRun, Provenance, Records, Run, Shelf, Store, StoreError};
pub use suite::{
    CARD_METRICS, Card, Cell, Check, Gate, Member, Placed, QUALITY, Row, Ruling, Suite, write_junit,
};
pub use templates::{Template, Templates, environment};
pub use usage::Usage;
pub use view::{
    Bar, Conversation, Exchange, Frame, Glance, Group, Marks, Measure, Moment, Reasons, Rival,
    Shown, View,
};
