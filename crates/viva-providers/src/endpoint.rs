//! Where requests go, and with which credentials: from an alias's settings and the environment.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::provider::{AZURE_TOKEN, Api, Provider};
use crate::secrets::{Secrets, names_a_secret};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SettingError(pub(crate) String);

/// What the user says about reaching a model. `${NAME}` in a text stands for a variable.
#[derive(Clone, Default)]
pub struct Connection {
    pub url: Option<String>,
    pub key_variable: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The deadline for one request.
    pub timeout: Duration,
}

pub struct Endpoint {
    url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
    pub(crate) timeout: Duration,
    /// What to do if the server refuses the credentials.
    pub(crate) key_remedy: String,
    pub(crate) name_remedy: &'static str,
    is_vendors_own: bool,
    /// The values of the variables in headers and bodies, but for credentials.
    variables: Vec<String>,
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn first_set<'a>(names: &[&'a str]) -> Option<(&'a str, String)> {
    names.iter().find_map(|&name| Some((name, variable(name)?)))
}

/// People paste a key where its variable's name belongs, so only a plain name is repeated.
fn unset(name: &str) -> SettingError {
    let is_plain = name.len() <= 64
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    SettingError(if is_plain {
        format!("the variable {name} is not set. Set it, as in `export {name}=…`")
    } else {
        "a variable that the alias names is not set. Give the variable's name, not its value"
            .to_owned()
    })
}

impl Endpoint {
    pub fn of_provider(provider: Provider, connection: &Connection) -> Result<Self, SettingError> {
        let conventions = provider.conventions();
        let url = (connection.url.clone())
            .or_else(|| first_set(conventions.url_variables).map(|(_, url)| url))
            .or(conventions.default_url.map(str::to_owned))
            .ok_or_else(|| unset(conventions.url_variables[0]))?;
        let url = if conventions.api == Api::Ollama { as_ollama_reads(&url) } else { url };
        let mut endpoint = Self::at(&url, connection)?;
        let path = endpoint.url.path().trim_end_matches('/');
        let path = path.strip_suffix("/chat/completions").unwrap_or(path);
        let path = path.strip_suffix(conventions.version_path).unwrap_or(path).to_owned();
        endpoint.url.set_path(&path);
        endpoint.is_vendors_own = !provider.is_self_hosted()
            && conventions.default_url == Some(endpoint.address().as_str());

        let own_name = connection.key_variable.as_deref();
        let names = own_name.as_ref().map_or(conventions.key_variables, std::slice::from_ref);
        // The key for a vendor is not for whichever server an alias names.
        let is_strange = connection.url.is_some() && own_name.is_none() && !endpoint.is_vendors_own;
        match first_set(names) {
            _ if is_strange => endpoint.key_remedy = "Give the alias a key_variable".to_owned(),
            Some((name, key)) => endpoint.add_key(conventions.key_header, name, &key)?,
            None if own_name.is_some() => return Err(unset(names[0])),
            None if endpoint.is_vendors_own && connection.headers.is_empty() => {
                return Err(unset(names[names.len() - 1]));
            }
            None => endpoint.key_remedy = format!("Set {}", names[0]),
        }
        if conventions.api == Api::Ollama {
            endpoint.name_remedy = "Check the model's name, or fetch it with `ollama pull`";
        }
        if let Some((_, version)) = first_set(conventions.api_version_variables)
            && !endpoint.has_api_version()
        {
            endpoint.url.query_pairs_mut().append_pair("api-version", &version);
        }
        for (name, template) in conventions.headers {
            expand(template, |_, _| {})
                .map_or(Ok(()), |value| endpoint.add_header(name, &value))?;
        }
        Ok(endpoint)
    }

    pub fn of_application(connection: &Connection) -> Result<Self, SettingError> {
        let mut endpoint = Self::at(connection.url.as_deref().unwrap_or_default(), connection)?;
        if let Some(name) = &connection.key_variable {
            endpoint.add_key(None, name, &variable(name).ok_or_else(|| unset(name))?)?;
        }
        Ok(endpoint)
    }

    /// The address without credentials, fit to be shown and stored.
    pub fn address(&self) -> String {
        let address = self.url.origin().ascii_serialization() + self.url.path();
        self.secrets.struck_from_error(address.trim_end_matches('/').to_owned())
    }

    /// Tells addresses apart that differ only where [`Self::address`] hides them. Never store it.
    pub fn whole_address(&self) -> &str {
        self.url.as_str()
    }

    /// Whether this is a vendor's public service, where a model's name says which model answers.
    pub fn is_vendors_own(&self) -> bool {
        self.is_vendors_own
    }

    pub(crate) fn has_api_version(&self) -> bool {
        self.url.query_pairs().any(|(name, _)| name == "api-version")
    }

    /// The address with a route, which may have a query, after its path.
    pub(crate) fn url(&self, route: &str) -> Url {
        let mut url = self.url.clone();
        let (path, query) = route.split_once('?').unwrap_or((route, ""));
        if !path.is_empty() {
            url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        }
        if let Some((name, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }

    /// Puts variables' values in place of `${NAME}`, and notes them as secrets.
    pub(crate) fn expanded(&mut self, template: &str) -> Result<String, SettingError> {
        expand(template, |name, value| {
            if names_a_secret(name) {
                self.secrets.add_credential(value);
            } else {
                self.secrets.add(value);
                self.variables.push(value.to_owned());
            }
        })
    }

    /// What may choose between models at one address. Never store it.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Notes the secrets among fields that every request will carry.
    pub fn guard_fields(&mut self, fields: &Value) {
        self.secrets.add_fields(fields);
    }

    fn at(address: &str, connection: &Connection) -> Result<Self, SettingError> {
        let mut secrets = Secrets::default();
        // A variable that holds a whole URL can hide a secret only after its host.
        let address = expand(address, |_, value| match value.split_once("://") {
            Some((_, rest)) => secrets.add(rest.split_once('/').unwrap_or_default().1),
            None => secrets.add(value),
        })?;
        let address = if address.contains("://") { address } else { format!("http://{address}") };
        let is_web = |url: &Url| matches!(url.scheme(), "http" | "https");
        let url = Url::parse(&address).ok().filter(is_web).ok_or_else(|| {
            SettingError(
                "its address is not a URL. Write it like http://127.0.0.1:8000/v1".to_owned(),
            )
        })?;
        secrets.add(url.username());
        secrets.add_credential(url.password().unwrap_or_default());
        secrets.add(&STANDARD.encode(format!(
            "{}:{}",
            url.username(),
            url.password().unwrap_or_default()
        )));
        for (_, value) in url.query_pairs().filter(|(name, _)| names_a_secret(name)) {
            secrets.add_credential(&value);
        }
        let mut endpoint = Self {
            url,
            headers: HeaderMap::new(),
            secrets,
            timeout: connection.timeout,
            key_remedy: "Check the alias's headers".to_owned(),
            name_remedy: "Check the model's name and the address",
            is_vendors_own: false,
            variables: Vec::new(),
        };
        for (name, template) in &connection.headers {
            let unbraced = template.rsplit_once('$').map(|(_, rest)| rest);
            if let Some(name) = unbraced.filter(|name| !name.is_empty() && variable(name).is_some())
            {
                return Err(SettingError(format!("a header has ${name}. Write it as ${{{name}}}")));
            }
            let (known, value) = (endpoint.variables.len(), endpoint.expanded(template)?);
            if names_a_secret(name) {
                endpoint.variables.truncate(known);
                endpoint.secrets.add_credential(value.rsplit(' ').next().unwrap_or(&value));
            }
            endpoint.add_header(name, &value)?;
        }
        Ok(endpoint)
    }

    fn add_key(&mut self, header: Option<&str>, name: &str, key: &str) -> Result<(), SettingError> {
        self.secrets.add_credential(key);
        self.key_remedy = format!("Check the key in {name}");
        match header.filter(|_| name != AZURE_TOKEN) {
            Some(header) => self.add_header(header, key),
            None => self.add_header("authorization", &format!("Bearer {key}")),
        }
    }

    /// The first value given for a name stands.
    fn add_header(&mut self, name: &str, value: &str) -> Result<(), SettingError> {
        let (Ok(header), Ok(mut value)) =
            (name.parse::<HeaderName>(), HeaderValue::from_str(value))
        else {
            return Err(SettingError(format!(
                "the header \"{name}\" holds a character that HTTP forbids. Look for a line break \
                 in its key or variable"
            )));
        };
        value.set_sensitive(true);
        self.headers.entry(header).or_insert(value);
        Ok(())
    }
}

fn expand(template: &str, mut found: impl FnMut(&str, &str)) -> Result<String, SettingError> {
    let (mut expanded, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let value = variable(name).ok_or_else(|| unset(name))?;
        found(name, &value);
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}

/// `OLLAMA_HOST` is also the address on which its server listens, and may lack any part.
fn as_ollama_reads(host: &str) -> String {
    let host = host.replacen("//0.0.0.0", "//127.0.0.1", 1);
    if host.contains("://") || host.contains("${") {
        return host;
    }
    let (authority, path) = host.split_once('/').unwrap_or((&host, ""));
    let split = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let (name, port) = split.unwrap_or((authority, "11434"));
    let name = if matches!(name, "" | "0.0.0.0") { "127.0.0.1" } else { name };
    format!("http://{name}:{port}/{path}")
}

pub struct RemoteSettings {
    /// As the user named it.
    pub name: String,
    pub provider: Provider,
    /// As the provider names it.
    pub model: String,
    /// It takes the parameters of OpenAI's reasoning models.
    pub reasons: bool,
    /// Whether replies are streamed; `None` streams those that someone listens to.
    pub streams: Option<bool>,
    /// Whether options are scored in the chat template, if the server has one.
    pub uses_template: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_taken_as_people_write_it() {
        for (provider, written, address) in [
            (Provider::Ollama, "0.0.0.0", "http://127.0.0.1:11434"),
            (Provider::Ollama, ":9", "http://127.0.0.1:9"),
            (Provider::Ollama, "[::1]", "http://[::1]:11434"),
            (Provider::Ollama, "https://box/v1/", "https://box"),
            (Provider::Vllm, "box:8000/v1", "http://box:8000"),
            (Provider::OpenAi, "https://me:pass@box/v1/chat/completions?key=k", "https://box/v1"),
            (Provider::Azure, "https://box/openai/v1/", "https://box"),
        ] {
            let connection = Connection { url: Some(written.to_owned()), ..Connection::default() };
            assert_eq!(Endpoint::of_provider(provider, &connection).unwrap().address(), address);
        }
    }
}
