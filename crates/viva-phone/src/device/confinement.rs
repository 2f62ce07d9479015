//! The packages or sites to which an agent is held.

use serde::{Deserialize, Serialize};
use url::Url;

/// An empty one allows everything.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Confinement(pub Vec<String>);

impl Confinement {
    /// A site covers its subdomains, and any port unless it names one.
    pub fn allows(&self, place: &str) -> bool {
        let is_within = |name: &String| match Url::parse(place) {
            Ok(page) => {
                let spelt_out =
                    if name.contains("://") { name.clone() } else { format!("any://{name}") };
                let Ok(site) = Url::parse(&spelt_out.to_lowercase().replace("://*.", "://")) else {
                    return false;
                };
                let [host, own] = [&site, &page].map(|url| url.host_str().unwrap_or_default());
                (own == host || own.ends_with(&format!(".{host}")))
                    && site.port().is_none_or(|port| Some(port) == page.port_or_known_default())
            }
            Err(_) => place.split('/').next() == Some(name),
        };
        self.0.is_empty() || self.0.iter().any(is_within)
    }
}

impl std::fmt::Display for Confinement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0.join(", "))
    }
}
