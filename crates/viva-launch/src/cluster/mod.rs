//! `--cluster`. The flags exist in every build, so that one without the cargo
//! feature can say how to get it.

#[cfg_attr(not(feature = "cluster"), path = "absent.rs")]
mod present;

pub use self::present::Cluster;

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

pub const NO_CLUSTER: &str = "this build has no cluster support. In Viva's source folder, run \
    `cargo install --locked --path crates/vivavoce --features cluster`";
