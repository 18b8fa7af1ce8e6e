//! Messages about `etl.toml`. A slip can put a password under any key, so they say where a value is and not what it is.

/// What is wrong, without the line that toml would quote or the value that serde would.
pub fn cause(error: &toml::de::Error) -> String {
    let message = error.message();
    // A value may hold these words too, but the last of them are serde's own.
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    if let Some(key) = found.strip_prefix("unknown field `").and_then(|rest| rest.strip_suffix('`')) {
        format!("unknown field {}, expected {expected}", name(key))
    } else if found.starts_with("invalid type: ") || found.starts_with("invalid value: ") {
        let kind = found.split(['"', '`']).next().unwrap_or_default();
        format!("{}, expected {expected}", kind.trim_end())
    } else {
        message.to_owned()
    }
}

/// What was meant as a name, in backticks if it is one word. No connection string is.
pub(crate) fn name(text: &str) -> String {
    let is_word = text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if is_word { format!("`{text}`") } else { "of this name".to_owned() }
}
