//! Tokens and the names of visitors and sessions.

/// 128 bits that nobody can guess, in hexadecimal.
pub fn secret() -> std::io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}
