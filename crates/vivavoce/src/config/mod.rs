//! `viva.toml`. Its errors never quote a value, which could be a key.

mod alias;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use viva_files::Source;

pub use self::alias::Alias;
use crate::failure::{Failure, Outcome};

const FILE: &str = "viva.toml";
const VERSION: u32 = 1;
/// What other tools call a setting.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("url", &["base_url", "api_base", "address", "endpoint", "host"]),
    ("key_variable", &["api_key", "key", "api_key_env", "key_env", "token"]),
    ("system", &["system_prompt", "prompt"]),
    ("extra", &["extra_body", "params", "options"]),
    ("requests_per_minute", &["rpm"]),
    ("tokens_per_minute", &["tpm"]),
    ("models", &["alias", "aliases"]),
    ("model", &["provider", "name"]),
];

#[derive(Default)]
pub struct Config {
    /// `None` if there is no file.
    pub path: Option<PathBuf>,
    pub aliases: BTreeMap<String, Alias>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: u32,
    #[serde(default)]
    models: BTreeMap<Spanned<String>, Alias>,
}

#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    version: u32,
}

impl Config {
    /// Reads the file that is named, or else the one in the working folder, if there is one.
    pub fn load(named: Option<&Path>) -> Outcome<Self> {
        let Some(path) = named.or(Some(Path::new(FILE)).filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        let text = Source::open(path)?.into_text()?;
        let line_at = |offset| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let refused = |offset: usize, cause: &str| {
            Failure::refused(format!("{}, line {}: {cause}", path.display(), line_at(offset)))
        };
        let unreadable = |error: toml::de::Error| {
            let offset = error.span().unwrap_or_default().start;
            let line = text.lines().nth(line_at(offset) - 1).unwrap_or_default().trim();
            let name = line.strip_prefix("[models.").and_then(|rest| rest.split(']').next());
            match name.filter(|name| name.contains([':', '/', '.']) && !name.contains(['"', '\'']))
            {
                Some(name) => refused(
                    offset,
                    &format!(
                        "this heading cannot be read. If it is one name, write [models.\"{name}\"]"
                    ),
                ),
                None => refused(offset, &explained(error.message())),
            }
        };
        let Header { version } = toml::from_str(&text).map_err(unreadable)?;
        if version > VERSION {
            return Err(Failure::refused(format!(
                "{} has format version {version}, and this Viva reads up to {VERSION}. Upgrade Viva",
                path.display()
            )));
        }
        let mut aliases = BTreeMap::new();
        for (name, alias) in toml::from_str::<File>(&text).map_err(unreadable)?.models {
            let (offset, name) = (name.span().start, name.into_inner());
            alias.check(&name).map_err(|cause| refused(offset, &format!("{name}: {cause}")))?;
            aliases.insert(name, alias);
        }
        Ok(Self { path: Some(std::path::absolute(path)?), aliases })
    }
}

fn explained(message: &str) -> String {
    if let Some(rest) = message.strip_prefix("unknown field `") {
        let mut names = rest.split('`').step_by(2).filter(|name| !name.is_empty());
        let (written, known) = (names.next().unwrap_or_default(), Vec::from_iter(names));
        let synonym = SYNONYMS
            .iter()
            .find(|(name, others)| known.contains(name) && others.contains(&written));
        let remedy = match synonym
            .map(|(name, _)| *name)
            .or(nearest(written, known.iter().copied()))
        {
            Some("key_variable") => {
                "Did you mean `key_variable`? It takes the name of the variable that holds the key"
                    .to_owned()
            }
            Some(name) => format!("Did you mean `{name}`?"),
            None => format!("The settings here are {}", known.join(", ")),
        };
        return format!("there is no setting `{written}`. {remedy}");
    }
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) {
        Some((_, expected)) => {
            let expected = match expected {
                "u32" | "a nonzero u32" => "a whole number above 0",
                "f64" => "a number",
                "a map" => "a table",
                "a sequence" => "a list",
                other if other.starts_with("struct") => "a table",
                other => other,
            };
            format!("this value is of the wrong kind. Write {expected}")
        }
        None => format!("{}. Mend this line", message.trim()),
    }
}

/// The name that `written` is probably a slip for.
pub fn nearest<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let likeness = |name: &'a str| (strsim::jaro_winkler(&written, &name.to_lowercase()), name);
    let best = known.map(likeness).max_by(|left, right| left.0.total_cmp(&right.0));
    best.filter(|&(likeness, _)| likeness > 0.8).map(|(_, name)| name)
}
