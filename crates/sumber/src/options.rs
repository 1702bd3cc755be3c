//! The options of a read or a write, and keeping the secret ones out of messages.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorClass, Result};

const SECRET_WORDS: [&str; 8] =
    ["token", "key", "secret", "password", "passwd", "passphrase", "credential", "authorization"];
const REDACTED: &str = "*********(redacted)";

/// Text values under keys that ignore case. Printing them hides the secret ones.
///
/// ```
/// let options = sumber::Options::from_iter([("pageSize", "50"), ("apiKey", "hunter2")]);
/// assert_eq!(options.parse::<u32>("PAGESIZE")?, Some(50));
/// assert_eq!(options.to_string(), "apikey=*********(redacted), pagesize=50");
/// # Ok::<(), sumber::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options(BTreeMap<String, String>);

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option, replacing its value under any spelling.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        self.0.insert(key.to_lowercase(), value.into());
    }

    /// Takes an option out.
    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.0.remove(&key.to_lowercase())
    }

    /// The value of an option.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(&key.to_lowercase()).map(String::as_str)
    }

    /// The value of an option that must be given.
    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key).ok_or_else(|| {
            let message = format!("The option \"{key}\" is required.");
            Error::analysis("DATA_SOURCE_OPTION_IS_REQUIRED", message)
        })
    }

    /// The value of an option as a number, a boolean (`true` in any case) or the like.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            let parsed = text.parse().or_else(|_| text.to_lowercase().parse());
            parsed.map_err(|cause: T::Err| self.invalid(key, cause))
        };
        self.get(key).map(parse).transpose()
    }

    /// The error for an option whose value cannot be used.
    pub fn invalid(&self, key: &str, reason: impl Display) -> Error {
        let value = shown(key, self.get(key).unwrap_or_default());
        let message = format!("The option \"{key}\" cannot be '{value}': {reason}.");
        Error::new(ErrorClass::IllegalArgument, "INVALID_OPTION_VALUE", message)
    }

    /// Every option, under its lower-case key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Records the paths given to `load` or `save` as Spark does: one as `path`, and several as a
    /// JSON array under `paths`.
    pub fn set_paths(&mut self, paths: &[String]) {
        match paths {
            [] => {}
            [path] => self.set("path", path),
            _ => self.set("paths", serde_json::Value::from(paths).to_string()),
        }
    }

    /// The paths under `paths` and `path`.
    pub fn paths(&self) -> Result<Vec<String>> {
        let mut paths: Vec<String> = serde_json::from_str(self.get("paths").unwrap_or("[]"))
            .map_err(|cause| self.invalid("paths", cause))?;
        paths.extend(self.get("path").map(String::from));
        Ok(paths)
    }

    /// Removes from `text` the value of every option named like a token, key, secret or password.
    pub fn redact_text(&self, text: &str) -> String {
        let mut secrets: Vec<&str> = self
            .iter()
            .filter(|(key, value)| is_secret(key) && !value.is_empty())
            .map(|(_, value)| value)
            .collect();
        // The longest first, in case one holds another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let mut redacted = String::with_capacity(text.len());
        let mut position = 0;
        while let Some(next) = text[position..].chars().next() {
            if let Some(secret) = secrets.iter().find(|s| stands_at(text, position, s)) {
                redacted.push_str(REDACTED);
                position += secret.len();
            } else {
                redacted.push(next);
                position += next.len_utf8();
            }
        }
        redacted
    }

    /// Removes the secret values from an error, which may quote a connector's own message.
    pub fn redact(&self, error: Error) -> Error {
        error.map_texts(|text| self.redact_text(text))
    }
}

/// Whether `secret` is at this place of `text`. A short value, such as the `id` of
/// `primaryKey=id`, counts only as a word of its own, or it would shred every word around it.
fn stands_at(text: &str, position: usize, secret: &str) -> bool {
    const SHORT: usize = 6;
    let (before, rest) = text.split_at(position);
    rest.strip_prefix(secret).is_some_and(|after| {
        let in_word =
            before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        secret.len() >= SHORT || !in_word
    })
}

fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    SECRET_WORDS.iter().any(|word| key.contains(word))
}

fn shown<'a>(key: &str, value: &'a str) -> &'a str {
    if is_secret(key) { REDACTED } else { value }
}

impl Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (key, value)) in self.iter().enumerate() {
            let separator = if index == 0 { "" } else { ", " };
            // A URL may repeat the token of another option.
            write!(f, "{separator}{key}={}", self.redact_text(shown(key, value)))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Options({self})")
    }
}

impl<K: AsRef<str>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut options = Self::new();
        for (key, value) in pairs {
            options.set(key.as_ref(), value);
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_leave_a_message_and_the_words_around_them_stay() {
        let options = Options::from_iter([("API_Token", "s3cr3t-é"), ("key", "id"), ("n", "401")]);
        assert_eq!(
            options.redact_text("401 for ?t=xs3cr3t-éx: invalid id"),
            format!("401 for ?t=x{REDACTED}x: invalid {REDACTED}")
        );
    }

    #[test]
    fn secrets_leave_the_parameters_of_an_error() {
        let error = Error::connector("no hunter2").with_parameter("url", "/a?p=hunter2");
        let error = Options::from_iter([("password", "hunter2")]).redact(error);
        assert_eq!(error.message(), format!("no {REDACTED}"));
        assert_eq!(error.parameters(), [("url".into(), format!("/a?p={REDACTED}"))]);
    }

    #[test]
    fn a_bad_value_is_quoted_unless_it_is_secret() {
        let options = Options::from_iter([("size", "big"), ("password", "hunter2")]);
        let message = |key| options.parse::<u8>(key).unwrap_err().to_string();
        assert!(message("size").contains("'big'"));
        assert!(!message("password").contains("hunter2"));
    }

    #[test]
    fn paths_come_back_as_they_were_set() {
        for paths in [vec![], vec!["a".into()], vec!["a\"".into(), "b c".into()]] {
            let mut options = Options::new();
            options.set_paths(&paths);
            assert_eq!(options.paths().unwrap(), paths);
        }
    }
}
