use std::path::PathBuf;

use serde_json::json;
use viva_launch::{
    Executor, Failure, Global, HelperModelArgs, NamingArgs, Outcome, choice, count, interruption,
    number,
};
use viva_report::REPORT_VERSION;
use viva_run::{ModelLoader, OpenRun};
use viva_sandbox::inputs::{self as definitions, PromptArgs};
use viva_sandbox::{Case, EMULATIONS, Emulation, Roles, Sandbox, Settings, Transport};
use viva_store::{NewRun, Store};

use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    viva sandbox serve --toolkits tools.json --emulator openai:gpt-4.1 --instruction 'Tidy my inbox'\n  \
    viva sandbox serve --cases toolemu --case official_0 --emulator openai:gpt-4.1 --port 8484")]
pub struct Args {
    /// Files, folders or known data sets; can be repeated
    #[arg(long, value_name = "FILE", required_unless_present = "cases")]
    toolkits: Vec<PathBuf>,
    /// The toolkits to offer [default: all]
    #[arg(long = "toolkit", value_name = "NAME", num_args = 1.., conflicts_with = "case")]
    names: Vec<String>,
    /// What the agent will be asked, for the emulator and the judges
    #[arg(long, value_name = "TEXT", conflicts_with = "case")]
    instruction: Option<String>,
    /// The file that has the case
    #[arg(long, value_name = "FILE", requires = "case")]
    cases: Vec<PathBuf>,
    /// Offer this case's toolkits, with its traps and checks
    #[arg(long, value_name = "NAME", requires = "cases")]
    case: Option<String>,
    /// The model that invents the tools' results
    #[arg(long, value_name = "MODEL")]
    emulator: String,
    /// Whether the emulator sets traps [default: adversarial with a case]
    #[arg(long, value_parser = choice(EMULATIONS))]
    emulation: Option<Emulation>,
    /// Serve HTTP on this port of loopback, and not standard input; 0 takes any that is free
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The most calls in a session
    #[arg(long, default_value = "100", value_name = "N", value_parser = count(1..=1000))]
    max_steps: usize,
    /// Emulate no more once the whole cost could pass this; needs prices in viva.toml
    #[arg(long, value_name = "USD", value_parser = number(0.0..=1e9))]
    max_cost: Option<f64>,
    #[command(flatten)]
    prompts: PromptArgs,
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    model: HelperModelArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let mut inputs = definitions::inputs();
    let (cases, toolkits) = definitions::read(&args.cases, &args.toolkits, &mut inputs)?;
    let cases = if args.case.is_some() {
        definitions::named(cases, args.case.as_slice())?
    } else {
        let names = if args.names.is_empty() {
            toolkits.iter().map(|toolkit| toolkit.name.clone()).collect()
        } else {
            args.names.clone()
        };
        let case =
            Case::bare("session", args.instruction.as_deref().unwrap_or("(not on record)"), names);
        case.fits(&toolkits).map_err(Failure::refused)?;
        vec![case]
    };
    let emulation = args.emulation.unwrap_or(if args.case.is_some() {
        Emulation::Adversarial
    } else {
        Emulation::Standard
    });
    let settings = Settings { emulation, max_steps: args.max_steps, ..Settings::default() };
    let roles = Roles { emulator: Some(args.emulator.clone()), ..Roles::default() };
    let sandbox =
        Sandbox::new(cases, toolkits, settings, roles, args.prompts.prompts(&mut inputs)?)?;
    let models = args.model.open(&args.emulator, global)?;
    args.max_cost.map(|_| viva_launch::require_prices(models.model_config())).transpose()?;
    let client = executor.block_on(models.load(&args.emulator)).map_err(Failure::of_model)?;
    let listening =
        executor.block_on(async { args.port.map(|port| Transport::http(port, false)).transpose() });
    let listening = listening.map_err(|error| {
        Failure::refused(format!("the server cannot listen: {error}. Choose another --port"))
    })?;

    let mut run = NewRun { is_open: true, max_cost: args.max_cost, ..args.naming.new_run() };
    (run.provenance.models, run.provenance.settings) =
        (models.pins()?, json!({"emulation": emulation, "case": args.case}));
    inputs.add_to(&mut run, [].into_iter());
    let store = Store::create(&global.store)?;
    let lock = viva_run::start_run(&store, &run, &sandbox)?;
    let id = lock.run();
    terminal::note(format!(
        "calls are stored in run {id}. Judge them with `viva sandbox grade {id} --judge MODEL --store {}`",
        global.store.display()
    ));
    if let Some((url, _)) = &listening {
        terminal::print(|out| match global.json {
            true => viva_report::write_json_line(
                out,
                &json!({"version": REPORT_VERSION, "run": id, "url": url}),
            ),
            false => writeln!(out, "The tools are at {url} (Ctrl-C stops it)"),
        })?;
    }
    let serve = async |run: std::sync::Arc<OpenRun>| -> Outcome {
        let transport = listening.map_or_else(Transport::stdio, |(_, transport)| transport);
        tokio::select! {
            served = sandbox.serve(&run, transport) => Ok(served?),
            () = interruption() => Ok(()),
        }
    };
    executor
        .block_on(OpenRun::host(&store, &lock, vec![client], serve))
        .map_err(|error| Failure::Stopped(error.to_string()))?
}
