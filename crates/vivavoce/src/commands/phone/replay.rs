//! Steps that need no model.

use viva_launch::{DetailArgs, Executor, Failure, Global, Inputs, NamingArgs, Outcome};
use viva_phone::spec::{ConfirmArgs, DeviceArgs};
use viva_phone::{DevicePool, Phone, Prompts, Settings, Suite, Work};

use crate::start::start_without_models;

#[derive(clap::Args)]
pub struct ScriptArgs {
    #[command(flatten)]
    naming: NamingArgs,
    #[command(flatten)]
    detail: DetailArgs,
}

impl ScriptArgs {
    pub fn play(
        &self,
        (suite, pool): (Suite, DevicePool),
        work: Work,
        settings: Settings,
        inputs: Inputs,
        global: &Global,
        executor: &Executor,
    ) -> Outcome {
        let (mut run, player) = (self.naming.new_run(), work.script_name());
        let phone = Phone::new(suite, pool, work, settings, None, Prompts::new(Vec::new())?)?;
        inputs.add_to(&mut run, player.into_iter());
        super::require_success(
            &start_without_models(&run, &phone, self.detail, global, executor)?,
            global,
        )
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  viva phone replay checkout --device https://staging.example.com"
)]
pub struct Args {
    /// A run's id or a unique prefix of it, its name, or "latest"
    #[arg(default_value = "latest")]
    run: String,
    /// Replay only these tasks
    #[arg(long = "task", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    names: Vec<String>,
    #[command(flatten)]
    script: ScriptArgs,
    #[command(flatten)]
    confirm: ConfirmArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

pub fn run(args: &Args, global: &Global, executor: &Executor) -> Outcome {
    let (_, run, earlier, records) = super::stored(&args.run, global)?;
    let mut episodes = Vec::<(String, _)>::new();
    for record in records
        .into_iter()
        .filter(|record| record.unscored.is_none() && record.outcome.can_be_replayed())
    {
        let is_wanted = args.names.is_empty() || args.names.contains(&record.id);
        episodes.extend(
            (is_wanted && episodes.iter().all(|(name, _)| *name != record.id))
                .then_some((record.id, record.outcome)),
        );
    }
    let missing = args.names.iter().find(|&name| episodes.iter().all(|(task, _)| task != name));
    if episodes.is_empty() || missing.is_some() {
        let task = missing.map(|name| format!(" of {name}")).unwrap_or_default();
        return Err(Failure::refused(format!(
            "run {} has no successful episode{task}. Name a run of `viva phone do` or `bench` that has",
            run.id
        )));
    }
    let (mut suite, devices, settings) = earlier.into_suite();
    suite.tasks.retain(|task| episodes.iter().any(|(name, _)| *name == task.name));
    let pool = args.device.pool(&mut suite, Some(devices))?;
    let settings = args.confirm.applied_to(Settings {
        narrates: episodes.len() == 1,
        limit: None,
        ..settings
    });
    let inputs = Inputs { list: run.provenance.inputs, ..Inputs::default() };
    args.script.play((suite, pool), Work::Replay(episodes), settings, inputs, global, executor)
}
