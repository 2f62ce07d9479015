//! `--cluster` and `viva worker`. The flags exist in every build, so that one without the cargo
//! feature can say how to get it.

#[cfg_attr(not(feature = "cluster"), path = "absent.rs")]
mod present;

pub use self::present::{Cluster, serve};
use crate::models::{EngineArgs, MODEL_HELP};

#[derive(Default, clap::Args)]
pub struct ClusterArgs {
    /// Send the items to `viva worker` processes, through the Temporal server at this address
    #[arg(id = "cluster", long, value_name = "HOST:PORT")]
    address: Option<String>,
    /// A folder or s3://BUCKET/PREFIX that all the cluster's machines share [default: a folder in your cache]
    #[arg(
        id = "cluster_store",
        long = "cluster-store",
        env = "VIVA_CLUSTER_STORE",
        value_name = "PLACE"
    )]
    objects: Option<String>,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.address.is_some()
    }

    /// As they are written, each after a space.
    pub fn flags(&self) -> String {
        let objects = self
            .objects
            .iter()
            .map(|objects| format!(" --cluster-store {objects}"))
            .collect::<String>();
        self.address
            .as_ref()
            .map_or_else(String::new, |address| format!(" --cluster {address}{objects}"))
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  \
    viva worker --cluster localhost:7233 --model hf:HuggingFaceTB/SmolLM2-135M-Instruct\n  \
    viva worker --cluster temporal:7233 --cluster-store s3://evals/viva --model openai:gpt-4.1 --device android",
    mut_arg("cluster", |flag| flag.required(true).help("The Temporal server from which work comes"))
)]
pub struct WorkerArgs {
    #[command(flatten)]
    cluster: ClusterArgs,
    #[arg(long = "model", short, required = true, value_name = "MODEL", help = format!("A model to offer, under the name that runs use: {MODEL_HELP}; can be repeated"))]
    models: Vec<String>,
    /// A device to offer: browser, android[:SERIAL], or a folder of pages; can be repeated
    #[arg(long = "device", value_name = "DEVICE")]
    devices: Vec<String>,
    /// How many items are in progress at once [default: 8, or one for each phone]
    #[arg(long, value_name = "N", value_parser = crate::commands::count(1..=4096))]
    concurrency: Option<usize>,
    /// The deadline for one request of a provider [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = crate::models::number(0.1..=86_400.0))]
    timeout: Option<f64>,
    #[command(flatten)]
    engine: EngineArgs,
}
