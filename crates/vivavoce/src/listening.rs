//! What the commands that serve pages share: a port, a token, and the address that they print.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, TcpListener};

use viva_launch::{Failure, Outcome};

use crate::terminal;

const SHORTEST_SOUND_TOKEN: usize = 16;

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

/// For clap.
pub fn token(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned())
        .filter(|token| !token.is_empty())
        .ok_or("an empty token would let anyone in. Give a long, random one")
}

/// The given one; otherwise none on loopback, and a new one elsewhere.
pub fn access_token(what: &str, given: Option<&str>, is_loopback: bool) -> Outcome<Option<String>> {
    match given {
        Some(token) if token.len() < SHORTEST_SOUND_TOKEN => {
            terminal::warning(format!(
                "a token of under {SHORTEST_SOUND_TOKEN} characters can be guessed"
            ));
        }
        None if !is_loopback => {
            terminal::note(format!(
                "other machines can reach {what}, so its link has a new token. Share that link, with this machine's name in it; --token keeps a link the same"
            ));
            return Ok(Some(viva_run::secret()?));
        }
        _ => {}
    }
    Ok(given.map(str::to_owned))
}

pub fn with_token(mut url: String, token: Option<&str>) -> String {
    url.extend(token.map(|token| format!("?{}", viva_web::query("token", token))));
    url
}
