//! Models that are reached over HTTP: hosted, self-hosted, and users' own applications.

mod application;
mod dialects;
mod endpoint;
mod events;
mod provider;
mod quirks;
mod refusal;
mod remote;
mod scoring;
mod secrets;
mod transport;

pub use application::{Application, ApplicationSettings};
pub use endpoint::RemoteSettings;
pub use endpoint::{Connection, Endpoint, SettingError};
pub use provider::Provider;
pub use remote::Remote;
pub use secrets::masked;
