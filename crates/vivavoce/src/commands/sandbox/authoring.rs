//! `toolkit` and `write`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use viva_launch::{Executor, Failure, Global, Inputs, Launch, Outcome, RunArgs, count, data_sets};
use viva_report::report;
use viva_sandbox::inputs::{self as definitions, PromptArgs};
use viva_sandbox::{Authoring, CaseWriter, Endpoint, Wanted, convert_toolkit, list_tools, written};
use viva_store::{Run, Store};

use crate::output::deliver;
use crate::terminal;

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
            Some(path) => viva_launch::writable(path).map(drop),
            None => Ok(()),
        }
    }
}

/// As YAML for a file that is named so, and otherwise as JSON.
fn text_for(path: Option<&Path>, value: &impl serde::Serialize) -> Outcome<String> {
    Ok(written(
        value,
        path.and_then(Path::extension).is_some_and(|end| end == "yaml" || end == "yml"),
    )?)
}

pub fn save(path: Option<&Path>, value: &impl serde::Serialize) -> Outcome {
    let text = text_for(path, value)?;
    deliver(path, |out| Ok(out.write_all(text.as_bytes())?))
}

/// Puts what a run has kept where its command asked for it, whether or not the run is complete. A file
/// is replaced only if it holds just what the run had kept `before`.
pub fn deliver_kept(store: &Store, run: &Run, before: &[Value]) -> Outcome {
    let (path, kept) = (
        run.provenance.settings["out"].as_str().map(Path::new),
        Authoring::kept(store.records(&run.id))?,
    );
    report(store, run, &viva_run::load_evaluation::<Authoring>(store, run)?)?
        .conclusions
        .iter()
        .for_each(terminal::note);
    let on_disk = path
        .filter(|path| path.is_file())
        .map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let earlier = (1..=before.len()).rev().map(|count| text_for(path, &&before[..count]).ok());
    if let Some(path) =
        path.filter(|_| on_disk.is_some() && !earlier.into_iter().any(|text| text == on_disk))
    {
        return Err(Failure::refused(format!(
            "{} has changed, and is left as it is. Use `viva export {} --format cases --out FILE`",
            path.display(),
            run.id
        )));
    }
    if kept.is_empty() && path.is_some() { Ok(()) } else { save(path, &kept) }
}

/// What the two commands share when a model does the writing.
#[derive(clap::Args)]
struct AuthorArgs {
    #[command(flatten)]
    out: OutArgs,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl AuthorArgs {
    fn start(
        &self,
        wanted: Wanted,
        model: &str,
        mut inputs: Inputs,
        global: &Global,
        executor: &Executor,
    ) -> Outcome {
        if self.run.limit.is_some() || self.run.repeats > 1 {
            return Err(Failure::refused(
                "--limit and --repeats mean nothing here. Leave them out",
            ));
        }
        let (prompts, seed) = (self.prompts.prompts(&mut inputs)?, self.run.seed);
        let authoring = Authoring { wanted, model: model.to_owned(), seed, prompts };
        let mut launch = Launch::new(&[model.to_owned()], &self.run, global)?;
        inputs.add_to(&mut launch.run, [].into_iter());
        let out = self.out.out.as_deref().map(std::path::absolute).transpose()?;
        launch.run.provenance.settings =
            json!({"seed": seed, "out": out.as_deref().map(Path::to_string_lossy)});
        launch.keeps_stdout = out.is_none() || !global.json;
        crate::start::start_then(launch, &authoring, executor, |store, run| {
            deliver_kept(store, run, &[])
        })
        .map(drop)
    }
}

fn without_items(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "limit" | "repeats" | "concurrency" | "all_groups" => flag.hide(true),
        "seed" => flag.help("Decides the drafts"),
        _ => flag,
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva sandbox toolkit openapi.yaml --out shop.yaml\n  \
    viva sandbox toolkit --mcp 'python my_server.py' --out mine.json\n  \
    viva sandbox toolkit --describe 'A clinic with appointments and prescriptions' --model openai:gpt-4.1",
    group = clap::ArgGroup::new("source").required(true).args(["file", "mcp", "describe"]),
    mut_args(without_items),
    mut_arg("name", |flag| flag.help("The toolkit's name, and that of any run [default: the source's own]")),
    mut_arg("dry_run", |flag| flag.requires("describe"))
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
    #[command(flatten)]
    author: AuthorArgs,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once(':')
        .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        .ok_or("write NAME: VALUE")
}

pub fn toolkit(args: &ToolkitArgs, global: &Global, executor: &Executor) -> Outcome {
    let AuthorArgs { out, run, .. } = &args.author;
    out.check()?;
    let name = run.name();
    if let Some((description, model)) = args.describe.clone().zip(args.model.as_ref()) {
        let wanted = Wanted::Toolkit { description, name: name.map(str::to_owned) };
        return args.author.start(wanted, model, definitions::inputs(), global, executor);
    }
    let (toolkit, warning) = if let Some(path) = &args.file {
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
    warning.iter().for_each(terminal::warning);
    terminal::note(format!("tools in {}: {}", toolkit.name, toolkit.tools.len()));
    save(out.out.as_deref(), &[toolkit])
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva sandbox write --toolkits shop.yaml --model openai:gpt-4.1 --count 20 --out cases.yaml",
    mut_args(without_items)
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
    #[command(flatten)]
    author: AuthorArgs,
}

pub fn write(args: &WriteArgs, global: &Global, executor: &Executor) -> Outcome {
    args.author.out.check()?;
    let mut inputs = definitions::inputs();
    let (existing, toolkits) = definitions::read(&args.existing, &args.toolkits, &mut inputs)?;
    let all = Vec::from_iter(toolkits.iter().map(|toolkit| toolkit.name.clone()));
    if args.names.is_empty() && all.len() != 1 {
        return Err(Failure::refused(format!("choose with --toolkit among: {}", all.join(", "))));
    }
    let names = if args.names.is_empty() { all } else { args.names.clone() };
    let wanted =
        Wanted::Cases { writer: CaseWriter::new(&toolkits, names, &existing)?, count: args.count };
    args.author.start(wanted, &args.model, inputs, global, executor)
}
