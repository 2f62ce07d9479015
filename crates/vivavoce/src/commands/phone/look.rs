use std::path::{Path, PathBuf};

use serde_json::json;
use viva_files::Source;
use viva_phone::{Manual, Picture, Screen, Shelf, Sight, parse_dump};
use viva_run::REPORT_VERSION;

use super::agent::SelectionArgs;
use super::device::{VenueArgs, device_failure, manual};
use crate::execution::Executor;
use crate::failure::{Failure, Outcome};
use crate::inputs::Inputs;
use crate::output::deliver;
use crate::{Global, terminal};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva phone look --device http://localhost:3000 --out tagged.jpg\n  \
    viva phone look --xml window_dump.xml --elements appagent --json")]
pub struct Args {
    /// A dump of uiautomator's, in place of a device
    #[arg(long, value_name = "FILE", conflicts_with_all = ["devices", "launch"])]
    xml: Option<PathBuf>,
    /// The dump's screenshot
    #[arg(long, value_name = "FILE", requires = "xml")]
    screenshot: Option<PathBuf>,
    /// Write the tagged screenshot, as a JPEG
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Draw the grid instead of tags
    #[arg(long, requires = "out")]
    grid: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    venue: VenueArgs,
}

fn recorded(xml: &Path, screenshot: Option<&Path>) -> Outcome<Screen> {
    let tree = parse_dump(Source::open(xml)?.bytes()).map_err(|cause| {
        Failure::refused(format!(
            "{}: {cause}. Make the dump again with `adb shell uiautomator dump`",
            xml.display()
        ))
    })?;
    let picture = |path: &Path| {
        Picture::decode(Source::open(path)?.bytes()).map_err(|cause| {
            Failure::refused(format!(
                "{}: {cause}. Name a PNG, JPEG or WebP screenshot",
                path.display()
            ))
        })
    };
    Ok(Screen::recorded(tree, screenshot.map(picture).transpose()?))
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let (sight, app) = match &args.xml {
        Some(xml) => (
            Sight::of(recorded(xml, args.screenshot.as_deref())?, args.selection.elements),
            args.venue.app.app.clone().unwrap_or_default(),
        ),
        None => {
            let venue = args.venue.venue()?;
            (
                executor.block_on(async {
                    let (mut hand, sight) = venue.enter(args.selection.elements).await?;
                    hand.save_session().await.map(|()| sight).map_err(device_failure)
                })?,
                venue.name,
            )
        }
    };
    let manual = if app.is_empty() {
        Manual::default()
    } else {
        manual(&Shelf::of(&args.venue.app.docs, &app)?, &mut Inputs::default())?
    };
    sight.screen.notices.iter().for_each(terminal::warning);
    if let Some(path) = &args.out {
        let jpeg = if args.grid { sight.gridded() } else { sight.tagged() }.jpeg();
        deliver(Some(path), |out| Ok(out.write_all(&jpeg)?))?;
    }
    if !global.json {
        return terminal::print(|out| {
            writeln!(out, "{}", terminal::inert_lines(&sight.listing_with(&manual)))
        });
    }
    let elements = sight.elements.iter().map(|element| {
        let mut fields = json!(element);
        fields["documents"] = manual.documents(element).into();
        fields
    });
    terminal::print_json(
        &json!({"version": REPORT_VERSION, "place": sight.screen.place, "elements": Vec::from_iter(elements)}),
    )
}
