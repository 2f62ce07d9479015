//! The way to a cluster: its Temporal server and its object store.

use std::time::Duration;

use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, NamespacedClient};
use temporalio_common::envconfig::{LoadClientConfigProfileOptions, load_client_config_profile};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeNamespaceRequest, DescribeTaskQueueRequest, GetSystemInfoRequest,
};
use tokio::time::timeout;
use viva_run::ClusterError;

use crate::object_store::{ObjectStore, root_cause};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct ClusterConnection {
    pub(crate) address: String,
    pub(crate) client: Client,
    pub(crate) objects: ObjectStore,
}

impl ClusterConnection {
    /// TLS, the namespace and any API key come from Temporal's own variables and `temporal.toml`.
    /// `objects` is a folder or an `s3://` address.
    pub async fn open(address: &str, objects: &str) -> Result<Self, ClusterError> {
        let unusable = |error| {
            format!(
                "Temporal's settings are unusable: {}. Mend the TEMPORAL_ variables or temporal.toml",
                root_cause(&error)
            )
        };
        let mut profile =
            load_client_config_profile(LoadClientConfigProfileOptions::default(), None)
                .map_err(unusable)?;
        profile.address = Some(address.to_owned());
        let namespace = profile.namespace.clone().unwrap_or_else(|| "default".to_owned());
        let options = ConnectionOptions::try_from(profile).map_err(unusable)?;

        let absent = |cause: String| {
            format!(
                "no Temporal server answers at {address}: {cause}. Check the address and the \
                 TEMPORAL_TLS settings, or start one with `temporal server start-dev`"
            )
        };
        let silent = |_| absent(format!("nothing came in {} s", TIMEOUT.as_secs()));
        let connection = timeout(TIMEOUT, Connection::connect(options)).await.map_err(silent)?;
        let connection = connection.map_err(|error| absent(root_cause(&error)))?;
        let client = Client::new(connection, ClientOptions::new(&namespace).build())
            .map_err(|error| absent(root_cause(&error)))?;

        let request =
            DescribeNamespaceRequest { namespace: namespace.clone(), ..Default::default() };
        let mut service = client.connection().workflow_service();
        if let Err(status) = timeout(TIMEOUT, service.describe_namespace(request.into_request()))
            .await
            .map_err(silent)?
        {
            return Err(match status.code() {
                Code::NotFound => format!(
                    "{address} has no namespace \"{namespace}\". Create it, or set TEMPORAL_NAMESPACE"
                ).into(),
                _ => format!(
                    "{address} refuses: {}. Check TEMPORAL_API_KEY and TEMPORAL_NAMESPACE",
                    status.message()
                ).into(),
            });
        }
        Ok(Self {
            address: address.to_owned(),
            client,
            objects: ObjectStore::open(objects, &namespace)?,
        })
    }

    pub(crate) async fn answers(&self) -> bool {
        let mut service = self.client.connection().workflow_service();
        let asking = service.get_system_info(GetSystemInfoRequest::default().into_request());
        matches!(timeout(TIMEOUT, asking).await, Ok(Ok(_)))
    }

    /// Whether the server says that nobody has asked it for this queue's work lately.
    pub(crate) async fn is_unpolled(&self, queue: &str) -> bool {
        let request = DescribeTaskQueueRequest {
            namespace: self.client.namespace(),
            task_queue: Some(TaskQueue { name: queue.to_owned(), ..Default::default() }),
            ..Default::default()
        };
        let mut service = self.client.connection().workflow_service();
        let described = timeout(TIMEOUT, service.describe_task_queue(request.into_request())).await;
        matches!(described, Ok(Ok(queue)) if queue.get_ref().pollers.is_empty())
    }
}
