//! Whatever of a server's settings could be a key is struck from all that it sends back. What
//! certainly is one is also registered for the whole process.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use viva_model::secrets::{self, REDACTED, Redactor};
use viva_model::{Listener, Piece, Reply};

#[derive(Default)]
pub(crate) struct Secrets {
    in_errors: Redactor,
    /// Without plain words, since the reply is what gets scored.
    in_replies: Redactor,
}

impl Secrets {
    pub fn add(&mut self, value: &str) {
        self.in_errors.add(value);
        if !secrets::is_word(value) {
            self.in_replies.add(value);
        }
    }

    pub fn add_credential(&mut self, secret: &str) {
        self.add(secret);
        secrets::register(secret);
    }

    /// Adds the texts that fields with names like "api_key" hold, at any depth.
    pub fn add_fields(&mut self, value: &Value) {
        visit_secret_fields(&mut value.clone(), &mut |secret| self.add_credential(secret));
    }

    pub fn struck_from_error(&self, text: String) -> String {
        secrets::known().redacted_document(self.in_errors.redacted_document(text))
    }

    pub fn struck_from_reply(&self, text: String) -> String {
        self.in_replies.redacted_document(text)
    }
}

/// Stands between a stream, which may bring a secret in pieces, and its listener.
pub(crate) struct StreamRedactor<'a> {
    secrets: &'a Secrets,
    listener: Option<Listener<'a>>,
    /// The reasoning and the text that may yet turn out to begin a secret.
    held: Mutex<[String; 2]>,
}

impl<'a> StreamRedactor<'a> {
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
        let (own, known) = (&self.secrets.in_replies, secrets::known());
        let mut said = std::mem::take(held) + new;
        [own, &known].into_iter().for_each(|redactor| redactor.redact(&mut said));
        let settled = own
            .secrets()
            .chain(known.secrets())
            .map(|secret| viva_model::settled(&said, secret))
            .min();
        *held = said.split_off(settled.unwrap_or(said.len()));
        if !said.is_empty() {
            listener(again(&said));
        }
    }

    /// Passes on what was held back, and strikes secrets from the whole reply.
    pub fn flush_and_redact(&self, mut reply: Reply) -> Reply {
        let [reasoning, text] = &*self.held.lock().unwrap_or_else(PoisonError::into_inner);
        for piece in [Piece::Reasoning(reasoning), Piece::Text(text)] {
            if !matches!(piece, Piece::Reasoning("") | Piece::Text("")) {
                self.listener.inspect(|listener| listener(piece));
            }
        }
        self.secrets.in_replies.redact_reply(&mut reply);
        reply
    }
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
    visit_secret_fields(&mut settings, &mut |secret| *secret = REDACTED.to_owned());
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
