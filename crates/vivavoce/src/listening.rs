//! What the commands that serve pages share: a port, and the address that they print.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, TcpListener};

use crate::failure::{Failure, Outcome};

pub struct Listening {
    pub listener: TcpListener,
    /// As this machine reaches it.
    pub url: String,
    pub is_loopback: bool,
}

/// Without a port it takes the usual one, or any if that is taken.
pub fn listen(what: &str, host: &str, port: Option<u16>, usual_port: u16) -> Outcome<Listening> {
    let bind = |port| TcpListener::bind((host, port));
    let listener = match bind(port.unwrap_or(usual_port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && port.is_none() => bind(0),
        listener => listener,
    };
    let listener = listener.map_err(|error| {
        Failure::refused(format!(
            "{what} cannot listen on {host}: {error}. Choose another --port or --host"
        ))
    })?;
    let mut address = listener.local_addr()?;
    let is_loopback = address.ip().is_loopback();
    if address.ip().is_unspecified() {
        address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    Ok(Listening { listener, url: format!("http://{address}/"), is_loopback })
}
