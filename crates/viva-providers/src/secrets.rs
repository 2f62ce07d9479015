//! Whatever could be a key is struck from all that a server sends back.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use viva_model::{Listener, Piece, Reply};

const MARK: &str = "[redacted]";
/// Shorter values, such as "EMPTY", are placeholders.
const MIN_LEN: usize = 8;
/// A shorter run of letters, such as "production", may be a word of an honest reply.
const MIN_LETTERS: usize = 16;

#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        let escaped = Value::from(secret).to_string();
        let escaped = &escaped[1..escaped.len() - 1];
        for form in [secret, escaped] {
            if form.len() >= MIN_LEN && !self.0.iter().any(|known| known == form) {
                self.0.push(form.to_owned());
            }
        }
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Adds the texts that fields with names like "api_key" hold, at any depth.
    pub fn add_fields(&mut self, value: &Value) {
        visit_secret_fields(&mut value.clone(), &mut |secret| self.add(secret));
    }

    pub fn struck_from_error(&self, text: String) -> String {
        struck(text, self.0.iter())
    }

    /// Spares secrets that are plain words, since the reply is what gets scored.
    pub fn struck_from_reply(&self, text: String) -> String {
        struck(text, self.in_replies())
    }

    fn in_replies(&self) -> impl Iterator<Item = &String> {
        let is_word = |secret: &str| {
            secret.len() < MIN_LETTERS && secret.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        self.0.iter().filter(move |secret| !is_word(secret))
    }
}

/// Stands between a stream, which may bring a secret in pieces, and its listener.
pub(crate) struct Veil<'a> {
    secrets: &'a Secrets,
    listener: Option<Listener<'a>>,
    /// The reasoning and the text that may yet turn out to begin a secret.
    held: Mutex<[String; 2]>,
}

impl<'a> Veil<'a> {
    pub fn new(secrets: &'a Secrets, listener: Option<Listener<'a>>) -> Self {
        Self { secrets, listener, held: Mutex::default() }
    }

    pub fn pass(&self, piece: Piece<'_>) {
        let Some(listener) = self.listener else { return };
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        let [reasoning, text] = &mut *held;
        let (held, new, again): (_, _, fn(&str) -> Piece<'_>) = match piece {
            Piece::Reasoning(new) => (reasoning, new, |said| Piece::Reasoning(said)),
            Piece::Text(new) => (text, new, |said| Piece::Text(said)),
        };
        let mut said = self.secrets.struck_from_reply(std::mem::take(held) + new);
        let settled =
            self.secrets.in_replies().map(|secret| viva_model::settled(&said, secret)).min();
        *held = said.split_off(settled.unwrap_or(said.len()));
        if !said.is_empty() {
            listener(again(&said));
        }
    }

    /// Passes on what was held back, and strikes secrets from the whole reply.
    pub fn lift(&self, reply: Reply) -> Reply {
        let [reasoning, text] = &*self.held.lock().unwrap_or_else(PoisonError::into_inner);
        for piece in [Piece::Reasoning(reasoning), Piece::Text(text)] {
            if !matches!(piece, Piece::Reasoning("") | Piece::Text("")) {
                self.listener.inspect(|listener| listener(piece));
            }
        }
        let [text, reasoning] =
            [reply.text, reply.reasoning].map(|text| self.secrets.struck_from_reply(text));
        let state = match reply.state {
            Value::Null => Value::Null,
            state => serde_json::from_str(&self.secrets.struck_from_reply(state.to_string()))
                .unwrap_or_default(),
        };
        Reply { text, reasoning, state, ..reply }
    }
}

fn struck<'a>(mut text: String, secrets: impl Iterator<Item = &'a String>) -> String {
    // JSON has several spellings of a character, and a secret must be found in any of them.
    if (text.contains("\\u00") || text.contains("\\/"))
        && let Ok(document @ Value::Object(_)) = serde_json::from_str(&text)
    {
        text = document.to_string();
    }
    for secret in secrets {
        if text.contains(secret) {
            text = text.replace(secret, MARK);
        }
    }
    text
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "secret", "password", "cookie", "credential"].iter().any(|word| name.contains(word))
        || ["key", "keys", "token", "sig", "signature", "code"]
            .iter()
            .any(|word| name.ends_with(word))
}

/// Settings as a run may record them.
pub fn masked(mut settings: Value) -> Value {
    visit_secret_fields(&mut settings, &mut |secret| *secret = MARK.to_owned());
    settings
}

fn visit_secret_fields(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_secret_fields(item, visit)),
        Value::Object(fields) => {
            for (name, value) in fields {
                match value {
                    Value::String(text) if names_a_secret(name) => visit(text),
                    Value::Array(items) if names_a_secret(name) => {
                        for item in items {
                            if let Value::String(text) = item {
                                visit(text);
                            }
                        }
                    }
                    _ => visit_secret_fields(value, visit),
                }
            }
        }
        _ => {}
    }
}
