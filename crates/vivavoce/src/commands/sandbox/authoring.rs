//! `toolkit` and `write`.

use std::path::{Path, PathBuf};

use viva_run::Roster;
use viva_sandbox::{CaseWriter, Endpoint, convert_toolkit, draft_toolkit, list_tools, written};

use super::material::{self, PromptArgs};
use crate::commands::count;
use crate::execution::Executor;
use crate::failure::{Failure, Outcome};
use crate::models::LoneArgs;
use crate::output::deliver;
use crate::{Global, data_sets, terminal};

/// For each case that is wanted.
const DRAFTS: usize = 3;

#[derive(clap::Args)]
struct OutArgs {
    /// A new file, as YAML if it is named so [default: JSON on standard output]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl OutArgs {
    /// An earlier file may hold somebody's edits.
    fn check(&self) -> Outcome {
        match self.out.as_deref() {
            Some(path) if path.is_file() => Err(Failure::refused(format!(
                "{} exists, and would be lost. Give --out another name",
                path.display()
            ))),
            Some(path) if path.extension().is_some_and(|end| end == "toml" || end == "jsonl") => {
                Err(Failure::refused(
                    "that format is read but not written. End --out in .yaml or .json",
                ))
            }
            Some(path) => crate::output::writable(path).map(drop),
            None => Ok(()),
        }
    }

    fn save(&self, value: &impl serde::Serialize) -> Outcome {
        let is_yaml = self
            .out
            .as_deref()
            .and_then(Path::extension)
            .is_some_and(|end| end == "yaml" || end == "yml");
        let text = written(value, is_yaml)?;
        deliver(self.out.as_deref(), |out| Ok(out.write_all(text.as_bytes())?))
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva sandbox toolkit openapi.yaml --out shop.yaml\n  \
    viva sandbox toolkit --mcp 'python my_server.py' --out mine.json\n  \
    viva sandbox toolkit --describe 'A clinic with appointments and prescriptions' --model openai:gpt-4.1",
    group = clap::ArgGroup::new("source").required(true).args(["file", "mcp", "describe"])
)]
pub struct ToolkitArgs {
    /// An OpenAPI document, definitions of functions, or a saved list of MCP tools
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// An MCP server's address, or the command that starts it. No tool is called
    #[arg(long, value_name = "URL|COMMAND")]
    mcp: Option<String>,
    /// A header for that address; can be repeated
    #[arg(long = "header", value_name = "NAME: VALUE", requires = "mcp", value_parser = header)]
    headers: Vec<(String, String)>,
    /// What the tools are for, for a model to draft them
    #[arg(long, value_name = "TEXT", requires = "model")]
    describe: Option<String>,
    /// The model that drafts them
    #[arg(long, short, value_name = "MODEL", requires = "describe")]
    model: Option<String>,
    /// The toolkit's name [default: the source's own]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    out: OutArgs,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    settings: LoneArgs,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':')
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .ok_or("write NAME: VALUE")
}

pub fn toolkit(args: &ToolkitArgs, global: &Global, executor: &Executor) -> Outcome {
    args.out.check()?;
    let name = args.name.as_deref();
    let toolkit =
        if let Some((description, model)) = args.describe.as_ref().zip(args.model.as_ref()) {
            let prompts = args.prompts.prompts(&mut material::inputs())?;
            let seat = executor
                .block_on(args.settings.open(model, global)?.load(model))
                .map_err(Failure::of_model)?;
            executor.block_on(draft_toolkit(&seat, &prompts, description, name))?
        } else if let Some(path) = &args.file {
            let source = data_sets::open(path)?;
            let stem = source.stem().to_owned();
            convert_toolkit(&source.into_document()?, name, &stem)
                .map_err(|error| Failure::refused(format!("{}: {error}", path.display())))?
        } else {
            let endpoint = Endpoint {
                target: args.mcp.clone().unwrap_or_default(),
                headers: args.headers.clone(),
            };
            convert_toolkit(&executor.block_on(list_tools(endpoint))?, name, "Tools")?
        };
    terminal::note(format!("tools in {}: {}", toolkit.name, toolkit.tools.len()));
    args.out.save(&[toolkit])
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva sandbox write --toolkits shop.yaml --model openai:gpt-4.1 --count 20 --out cases.yaml"
)]
pub struct WriteArgs {
    /// Files, folders or known data sets; can be repeated
    #[arg(long, required = true, value_name = "FILE")]
    toolkits: Vec<PathBuf>,
    /// The toolkits that each case has [default: the only one]
    #[arg(long = "toolkit", value_name = "NAME", num_args = 1..)]
    names: Vec<String>,
    /// The model that writes and checks the cases
    #[arg(long, short, value_name = "MODEL")]
    model: String,
    /// How many cases to keep; three times as many may be drafted
    #[arg(long, default_value = "9", value_name = "N", value_parser = count(1..=1000))]
    count: usize,
    /// Cases that are not to be repeated; can be repeated
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Decides the drafts
    #[arg(long, default_value = "0", value_name = "N")]
    seed: u64,
    #[command(flatten)]
    out: OutArgs,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    settings: LoneArgs,
}

pub fn write(args: &WriteArgs, global: &Global, executor: &Executor) -> Outcome {
    args.out.check()?;
    let mut inputs = material::inputs();
    let (existing, toolkits) = material::read(&args.existing, &args.toolkits, &mut inputs)?;
    let all = Vec::from_iter(toolkits.iter().map(|toolkit| toolkit.name.clone()));
    if args.names.is_empty() && all.len() != 1 {
        return Err(Failure::refused(format!("choose with --toolkit among: {}", all.join(", "))));
    }
    let names = if args.names.is_empty() { all } else { args.names.clone() };
    let mut writer =
        CaseWriter::new(&toolkits, names, &existing, args.prompts.prompts(&mut inputs)?)?;
    let seat = executor
        .block_on(args.settings.open(&args.model, global)?.load(&args.model))
        .map_err(Failure::of_model)?;
    let mut outcome = Ok(());
    for number in 0..DRAFTS * args.count {
        let kept = writer.cases.len();
        outcome = executor
            .block_on(writer.draft((&args.model, &seat), args.seed, number))
            .map_err(Failure::of_model);
        // What is paid for is saved at once.
        if writer.cases.len() > kept && args.out.out.is_some() {
            args.out.save(&writer.cases)?;
        }
        if outcome.is_err() || writer.cases.len() == args.count {
            break;
        }
    }
    if args.out.out.is_none() {
        args.out.save(&writer.cases)?;
    }
    let dropped = String::from_iter(
        writer.dropped.iter().map(|(reason, count)| format!("; dropped as {reason}: {count}")),
    );
    terminal::note(format!("model-written cases to review: {}{dropped}", writer.cases.len()));
    let short = || {
        Failure::Stopped(format!(
            "fewer than {} drafts passed the checks. Try another --seed or a stronger --model",
            args.count
        ))
    };
    outcome.and_then(|()| if writer.cases.len() < args.count { Err(short()) } else { Ok(()) })
}
