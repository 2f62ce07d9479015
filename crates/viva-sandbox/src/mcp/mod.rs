//! The Model Context Protocol, through `rmcp`: a server for emulated tools, and a client that lists real ones.

mod client;
mod server;

pub use self::client::{Endpoint, list_tools};
pub use self::server::HttpListener;
pub(crate) use self::server::{MAX_SESSIONS, McpServer, ToolCall};
