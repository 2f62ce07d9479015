//! A submitter's and a worker's ends of a cluster.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use viva_cluster::{ClusterConnection, Offer, Submitter, Worker, WorkerInfo};
use viva_phone::DevicePool;
use viva_run::{ChunkWorker, WorkQueue};

use super::{ClusterArgs, WorkerArgs};
use crate::execution::{CONCURRENCY, Executor, interruption};
use crate::failure::{Failure, Outcome};
use crate::models::{Choice, Flags, Models, RetryArgs, WorkerModel};
use crate::{Global, kinds, terminal};

pub struct Cluster(Submitter);

fn link(args: &ClusterArgs, executor: &Executor) -> Outcome<ClusterConnection> {
    let usual = || dirs::cache_dir().map(|cache| cache.join("viva/cluster").display().to_string());
    let objects = args.objects.clone().filter(|objects| !objects.is_empty()).or_else(usual);
    let objects = objects
        .ok_or_else(|| Failure::refused("there is no folder for caches. Give --cluster-store"))?;
    let address = args.address.as_deref().unwrap_or_default();
    executor.block_on(ClusterConnection::open(address, &objects)).map_err(Failure::refused)
}

impl Cluster {
    pub fn join(args: &ClusterArgs, executor: &Executor) -> Outcome<Self> {
        executor.block_on(Submitter::new(link(args, executor)?)).map(Self).map_err(Failure::refused)
    }

    /// The model that the workers offer under this name.
    pub fn find(&mut self, name: &str) -> Result<WorkerModel, String> {
        serde_json::from_value(self.0.agree_on(name)?.record)
            .map_err(|error| format!("a worker's description of it cannot be read: {error}. Run the same version of Viva everywhere"))
    }

    pub fn queue(&self) -> &dyn WorkQueue {
        &self.0
    }
}

pub fn serve(args: &WorkerArgs, global: &Global, executor: &Executor) -> Outcome {
    let config = global.config(None)?;
    let flags =
        Flags { retry: RetryArgs { timeout: args.timeout, retries: None }, ..Flags::default() };
    let choices = Choice::all(&args.models, &config, &flags)?;
    let devices = args
        .devices
        .iter()
        .map(|device| DevicePool::offered(device))
        .collect::<Result<Vec<_>, _>>()
        .map_err(Failure::refused)?;
    // A server that is not there should be known before a long download.
    let link = link(&args.cluster, executor)?;
    let mut models = Models::open(choices, &config, args.engine.settings())?;

    let phones =
        NonZeroUsize::new(devices.iter().filter(|(kind, _)| kind == DevicePool::ANDROID).count());
    let concurrency = args
        .concurrency
        .and_then(NonZeroUsize::new)
        .or(phones.filter(|phones| phones.get() == devices.len()));
    let concurrency = concurrency.unwrap_or_else(|| {
        let most: NonZeroU32 = models.settle_concurrency(CONCURRENCY);
        most.try_into().unwrap_or(NonZeroUsize::MIN)
    });
    let mut offers = BTreeMap::new();
    for (name, model) in models.as_seen_from_elsewhere() {
        offers.insert(
            name,
            Offer { identity: model.identity(), record: serde_json::to_value(model)? },
        );
    }
    let machine = sysinfo::System::host_name().unwrap_or_else(|_| "unnamed".to_owned());
    let name = format!("{machine}:{}", std::process::id());
    let kinds = devices.iter().map(|(kind, _)| kind.clone()).collect();
    let info = WorkerInfo::new(name.clone(), concurrency.get(), offers, kinds);

    let greeting = format!("worker {name} is ready, with {}. Ctrl-C ends it", info.describe());
    let host = ChunkWorker::new(name, &models, kinds::read_plan, devices, concurrency);
    let worker = Worker { link, info, host: &host };
    let leave = async {
        interruption().await;
        terminal::note("returning the work in hand. Ctrl-C again abandons it");
    };
    let abandon = async {
        interruption().await;
        interruption().await;
    };
    executor.block_on(async {
        tokio::select! {
            served = worker.serve(|| terminal::note(greeting), leave) => served.map_err(Failure::Stopped),
            () = abandon => Ok(()),
        }
    })
}
