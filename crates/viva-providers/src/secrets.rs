//! Whatever could be a key is struck from all that a server sends back.

use serde_json::Value;

const MARK: &str = "[redacted]";
/// Shorter values, such as "EMPTY", are placeholders, and striking them would garble replies.
const MIN_LEN: usize = 8;

#[derive(Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        let escaped = Value::from(secret).to_string();
        let escaped = &escaped[1..escaped.len() - 1];
        for form in [secret, escaped, &escaped.replace('/', "\\/")] {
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

    pub fn struck_from(&self, mut text: String) -> String {
        for secret in &self.0 {
            if text.contains(secret) {
                text = text.replace(secret, MARK);
            }
        }
        text
    }
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    ["auth", "secret", "password", "cookie", "credential"].iter().any(|word| name.contains(word))
        || ["key", "token", "sig", "signature", "code"].iter().any(|word| name.ends_with(word))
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
                    _ => visit_secret_fields(value, visit),
                }
            }
        }
        _ => {}
    }
}
