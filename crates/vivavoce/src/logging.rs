//! Prints the crates' `tracing` events: notes and warnings always, and the log with -v or VIVA_LOG.

use std::fmt::{Debug, Write};
use std::time::Instant;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::terminal;

/// All of Viva's crates begin so.
const OWN: &str = "viva";

pub fn subscriber(is_verbose: bool) -> impl Subscriber + Send + Sync {
    let wanted = std::env::var("VIVA_LOG").ok().filter(|filter| !filter.is_empty());
    let targets = match wanted.as_deref().map(str::parse::<Targets>).transpose() {
        Ok(targets) => targets.unwrap_or_default(),
        Err(error) => {
            terminal::warning(format!("VIVA_LOG is ignored: {error}. Write such as viva=debug"));
            Targets::new()
        }
    };
    // A level alone is for Viva's own crates. The others' logs must be asked for by name.
    let named = targets.iter().find(|(name, _)| *name == OWN).map(|(_, level)| level);
    let least = if is_verbose { Level::DEBUG } else { Level::INFO };
    let own =
        named.or(targets.default_level()).map_or(least.into(), |level| level.max(least.into()));
    let filter = Targets::from_iter(targets).with_target(OWN, own);
    tracing_subscriber::registry().with(Printer(Instant::now()).with_filter(filter))
}

/// With the time from which the log counts.
struct Printer(Instant);

#[derive(Default)]
struct Fields {
    text: String,
    is_rejection: bool,
}

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "label" => self.is_rejection = true,
            "message" => self.text.insert_str(0, &format!("{value:?}")),
            name => drop(write!(self.text, " {name}={value:?}")),
        }
    }
}

impl<S: Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut fields, about) = (Fields::default(), event.metadata());
        event.record(&mut fields);
        match (*about.level(), about.target().starts_with(OWN)) {
            (Level::WARN, true) if fields.is_rejection => terminal::rejected(fields.text),
            (Level::WARN, true) => terminal::warning(fields.text),
            (Level::INFO, true) => terminal::note(fields.text),
            _ => terminal::log(self.0.elapsed(), fields.text),
        }
    }
}
