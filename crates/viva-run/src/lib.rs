//! What every evaluation shares: its trait, the runner, the store, the report and the exports.

mod baseline;
mod calls;
mod compare;
mod cost;
mod distributed;
mod evaluation;
mod export;
mod forecast;
mod index;
mod means;
mod models;
mod open_run;
mod report;
mod rounds;
mod runner;
mod secret;
mod stage_executor;
mod standings;
mod store;
mod suite;
mod templates;
mod text_table;
mod usage;
mod view;

pub use baseline::{Baseline, BaselineError, BaselineFile, Imported, write_baseline};
pub use calls::{Limits, ModelClient, ModelConfig, Preset, Price, SUBJECT};
pub use compare::{
    CompareError, CompareSettings, Comparison, Difference, Side, SideReference, Sides, Verdict,
    compare, sides,
};
pub use cost::Cost;
pub use distributed::{
    CHUNK_VERSION, ChunkOutcome, ChunkRef, ChunkResult, ChunkWorker, Distributed, Plan, WorkQueue,
    WorkerGroup,
};
pub use evaluation::{Attempt, Evaluation, Item, Needs, Record, Stage, Summary, Unscored};
pub use export::{
    Eee, ExportError, ModelRun, slug, write_csv, write_inspect, write_json_line, write_json_lines,
    write_json_list, write_markdown, write_markdown_card, write_markdown_tables,
};
pub use forecast::{Estimate, Forecast, forecast, usual_text};
pub use index::{Address, Filter, ItemStatus, Kinds, Order, RunIndex, RunOverview};
pub use means::{Means, Slot};
pub use models::{Approver, ModelLoader, Models, NoApprover};
pub use open_run::OpenRun;
pub use report::{
    ALL, Better, Counts, Finding, Findings, HEADLINE, Metric, REPORT_VERSION, Reference, Report,
    Status, report,
};
pub use runner::{Observer, Runner, Stop};
pub use secret::secret;
pub use store::{
    CacheUsage, ImageStore, Input, NewRun, Provenance, Records, Run, RunLock, Store, StoreError,
};
pub use suite::{
    CARD_METRICS, Card, Cell, Check, Gate, GateVerdict, Member, Placed, QUALITY, Row, Suite,
    write_junit,
};
pub use templates::{Template, Templates, environment};
pub use text_table::{Detail, TextTable, dollars, figure_grids, grids, usage_grid};
pub use usage::Usage;
pub use view::{
    Bar, Conversation, Exchange, Frame, Group, ItemScores, Marks, Measure, Reasons, Rival, Shown,
    TimelineStep, View,
};
