//! `do`, `explore` and `learn`: one model and one app.

use std::path::{Path, PathBuf};

use viva_files::Source;
use viva_phone::{
    App, Check, Demonstration, Devices, Instruction, Origin, Practice, Rack, Selector, Settings,
    Shelf, Suite, Task, Work,
};

use super::agent::{Casting, MindArgs, PlayArgs, without_sample};
use super::device::{AppArgs, USUAL_DOCS, VenueArgs, manual};
use crate::execution::Executor;
use crate::failure::{Failure, Outcome};
use crate::inputs::Inputs;
use crate::models::MODEL_HELP;
use crate::{Global, terminal};

const TASK_STEPS: usize = 20;
pub const EXPLORE_STEPS: usize = 40;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva phone do 'Set an alarm for 07:30' --app clock --model openai:gpt-4.1 --expect 07:30\n  \
    viva phone do 'Log in as demo with {{secret:PASSWORD}}' --device http://localhost:3000 --model M\n  \
    viva phone do 'Turn Wi-Fi off' --device android --launch com.android.settings --model M",
    mut_args(without_sample)
)]
pub struct DoArgs {
    /// What to do; {{secret:NAME}} is typed as the value of VIVA_SECRET_NAME
    #[arg(value_parser = sentence)]
    task: String,
    #[arg(long, short, help = MODEL_HELP)]
    model: String,
    /// A text that the final screen must show; can be repeated
    #[arg(long, value_name = "TEXT", value_parser = sentence)]
    expect: Vec<String>,
    /// A check as a suite has it, such as 'address: /cart'; can be repeated
    #[arg(long = "check", value_name = "CHECK", value_parser = check)]
    checks: Vec<Check>,
    #[command(flatten)]
    play: PlayArgs,
    #[command(flatten)]
    venue: VenueArgs,
    #[command(flatten, next_help_heading = "The model")]
    mind: MindArgs,
}

pub fn sentence(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty()).ok_or("it is empty")
}

fn check(text: &str) -> Result<Check, String> {
    // An expression has quotes and colons of its own.
    let plain = text.split_once(':').filter(|(_, rest)| !rest.trim_start().starts_with('{'));
    let document = match plain {
        Some((kind, rest)) => serde_json::json!({kind.trim(): sentence(rest)?}),
        None => Source::from_bytes("check.yaml", text.into())
            .into_document()
            .map_err(|error| error.fault.to_string())?,
    };
    match serde_json::from_value::<Check>(viva_phone::normalised(document))
        .map_err(|error| error.to_string())?
    {
        check if check.expects_nothing() => {
            Err("it says nothing to expect. Give `output` or `contains`".to_owned())
        }
        check => Ok(check),
    }
}

pub fn carry_out(args: &DoArgs, global: &Global, executor: &Executor) -> Outcome {
    let (mut venue, mut inputs) = (args.venue.venue()?, Inputs::default());
    if args.venue.app.docs != Path::new(USUAL_DOCS) && !args.venue.app.docs.exists() {
        return Err(Failure::refused(format!(
            "there is no {}. Check --docs",
            args.venue.app.docs.display()
        )));
    } else if !venue.name.is_empty() {
        venue.app().manual = manual(&venue.shelf(&args.venue.app)?, &mut inputs)?;
    }
    let expected = args.expect.iter().map(|text| Check::Element(Selector::saying(text)));
    venue.suite.tasks.push(Task {
        app: venue.name.clone(),
        instruction: Instruction::Text(args.task.clone()),
        max_steps: Some(TASK_STEPS),
        checks: expected.chain(args.checks.iter().cloned()).collect(),
        ..Task::default()
    });
    let casting = Casting::new(
        std::slice::from_ref(&args.model),
        args.play.guard.as_ref(),
        &args.mind,
        global,
    )?;
    let work = Work::Play { agents: casting.agents.clone(), conditions: Vec::new() };
    let settings = Settings { narrates: true, ..args.play.settings() };
    let run = casting.start((venue.suite, venue.rack), work, settings, inputs, executor)?;
    run.map_or(Ok(()), |run| super::require_success(&run, global))
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva phone explore 'Set an alarm' 'Add a city' --app clock --model openai:gpt-4.1",
    mut_args(without_sample)
)]
pub struct ExploreArgs {
    /// What to try to do, each from the app's start [default: whatever the app offers]
    #[arg(value_name = "TASK", value_parser = sentence)]
    aims: Vec<String>,
    #[command(flatten)]
    student: StudentArgs,
    #[command(flatten)]
    play: PlayArgs,
    #[command(flatten)]
    venue: VenueArgs,
    #[command(flatten, next_help_heading = "The model")]
    mind: MindArgs,
}

#[derive(clap::Args)]
struct StudentArgs {
    #[arg(long, short, help = MODEL_HELP)]
    model: String,
    /// Improve on a document that exists, instead of keeping it
    #[arg(long)]
    refine: bool,
}

impl StudentArgs {
    fn study(
        &self,
        casting: Casting<'_>,
        stage: (Suite, Rack),
        (shelf, source): (&Shelf, Origin),
        settings: Settings,
        inputs: Inputs,
        executor: &Executor,
    ) -> Outcome {
        crate::output::writable_with_folders(&shelf.file)?;
        let work = Work::Study {
            agent: casting.agents[0].clone(),
            source,
            file: std::path::absolute(&shelf.file)?,
        };
        let settings = Settings { narrates: true, refine: self.refine, ..settings };
        if casting.start(stage, work, settings, inputs, executor)?.is_some() && shelf.file.exists()
        {
            terminal::note(format!("the documents are in {}", shelf.file.display()));
        }
        Ok(())
    }
}

pub fn explore(args: &ExploreArgs, global: &Global, executor: &Executor) -> Outcome {
    let (mut venue, mut inputs) = (args.venue.venue()?, Inputs::default());
    let shelf = venue.shelf(&args.venue.app)?;
    venue.app().manual = manual(&shelf, &mut inputs)?;
    venue.app().practice = args
        .aims
        .iter()
        .map(|aim| Practice { instruction: aim.clone(), solution: Vec::new() })
        .collect();
    let casting = Casting::new(
        std::slice::from_ref(&args.student.model),
        args.play.guard.as_ref(),
        &args.mind,
        global,
    )?;
    let settings = Settings {
        explore_steps: args.play.max_steps.unwrap_or(EXPLORE_STEPS),
        ..args.play.settings()
    };
    args.student.study(
        casting,
        (venue.suite, venue.rack),
        (&shelf, Origin::Explored),
        settings,
        inputs,
        executor,
    )
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva phone learn --app clock --model openai:gpt-4.1\n  \
    viva phone learn --app YouTube --docs AppAgent/apps --model openai:gpt-4.1 --refine",
    mut_args(without_sample)
)]
pub struct LearnArgs {
    /// Demonstrations' folders, Viva's or AppAgent's [default: all of the app's]
    #[arg(value_name = "DEMO")]
    demos: Vec<PathBuf>,
    #[command(flatten)]
    student: StudentArgs,
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten, next_help_heading = "The model")]
    mind: MindArgs,
}

pub fn demonstrations(folders: &[PathBuf], inputs: &mut Inputs) -> Outcome<Vec<Demonstration>> {
    let mut all = Vec::new();
    for folder in folders {
        let (demonstration, reading) = Demonstration::read(folder)?;
        inputs.note(reading);
        inputs.add_digest("demonstration", folder, &demonstration)?;
        all.extend((!demonstration.steps.is_empty()).then_some(demonstration));
    }
    Ok(all)
}

pub fn learn(args: &LearnArgs, global: &Global, executor: &Executor) -> Outcome {
    // A demonstration lies in APP/demos.
    let above = || {
        Some(
            args.demos
                .first()?
                .canonicalize()
                .ok()?
                .parent()
                .filter(|folder| folder.ends_with("demos"))?
                .parent()?
                .file_name()?
                .display()
                .to_string(),
        )
    };
    let name = args.app.name().map(str::to_owned).or_else(|unnamed| above().ok_or(unnamed))?;
    let (shelf, mut inputs) = (Shelf::of(&args.app.docs, &name)?, Inputs::default());
    let folders = if args.demos.is_empty() { &shelf.demonstrations() } else { &args.demos };
    let app = App {
        demonstrations: demonstrations(folders, &mut inputs)?,
        manual: manual(&shelf, &mut inputs)?,
        ..App::default()
    };
    if app.demonstrations.is_empty() {
        return Err(Failure::refused(format!(
            "there is no demonstration with a step in {}. Make one with `viva phone record`",
            shelf.demos().display()
        )));
    }
    let suite = Suite { apps: [(name.to_lowercase(), app)].into(), ..Suite::default() };
    let casting =
        Casting::new(std::slice::from_ref(&args.student.model), None, &args.mind, global)?;
    let unused = Rack::new(Devices::Android(Vec::new()), Default::default(), 1.0);
    args.student.study(
        casting,
        (suite, unused),
        (&shelf, Origin::Demonstrated),
        Settings::default(),
        inputs,
        executor,
    )
}
