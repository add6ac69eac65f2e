//! A command line with `{NAME}` where a setting's values go.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::Command;

use super::{Setting, Space};
use crate::{Error, Result};

pub(super) struct Template {
    words: Vec<OsString>,
    names: Vec<String>,
}

/// The length of the name that `text` starts with.
fn name_length(text: &[u8]) -> usize {
    let length =
        text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    if text.first().is_some_and(u8::is_ascii_digit) { 0 } else { length }
}

/// The name in `{NAME}` at the start of `text`, and what follows it.
fn placeholder(text: &[u8]) -> Option<(&str, &[u8])> {
    let text = text.strip_prefix(b"{")?;
    let (name, rest) = text.split_at(name_length(text));
    Some((str::from_utf8(name).ok().filter(|name| !name.is_empty())?, rest.strip_prefix(b"}")?))
}

/// Replaces each `{NAME}`, or returns the first that has no value. `{{NAME}}` becomes `{NAME}`, and
/// a shell's `${NAME}` and all other braces stay as they are.
fn fill<'a>(word: &OsStr, value: impl Fn(&str) -> Option<&'a str>) -> Result<OsString, String> {
    let (mut filled, mut rest) = (Vec::new(), word.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        rest = match (first, placeholder(rest), placeholder(after)) {
            (b'$', _, Some((name, after))) => {
                filled.extend(format!("${{{name}}}").bytes());
                after
            }
            (b'{', _, Some((name, [b'}', after @ ..]))) => {
                filled.extend(format!("{{{name}}}").bytes());
                after
            }
            (_, Some((name, after)), _) => {
                filled.extend(value(name).ok_or(name)?.bytes());
                after
            }
            _ => {
                filled.push(first);
                after
            }
        };
    }
    Ok(OsString::from_vec(filled))
}

impl Template {
    /// Fails unless every name suits a variable, and every `{NAME}` is one of them.
    pub fn new(words: &[OsString], space: &Space) -> Result<Self> {
        let names: Vec<String> = space.names().map(Into::into).collect();
        let invalid = |fault| Err(Error::Invalid(fault));
        if words.is_empty() {
            return invalid("there is no program to run".into());
        }
        if let Some(name) =
            names.iter().find(|name| name_length(name.as_bytes()) != name.len().max(1))
        {
            return invalid(format!(
                "{name:?} cannot name a variable: use letters, digits and _, with no digit first"
            ));
        }
        let known = |name: &str| names.iter().any(|known| known == name).then_some("");
        if let Some(name) = words.iter().find_map(|word| fill(word, known).err()) {
            return invalid(format!(
                "the command has {{{name}}}, but there is no --try {name}=...; write \
                 {{{{{name}}}}} to pass the braces on"
            ));
        }
        Ok(Self { words: words.into(), names })
    }

    /// The command for `setting`, whose values are in its environment too.
    pub fn command(&self, setting: &Setting) -> Command {
        let word =
            |word: &OsString| fill(word, |name| setting.get(name)).expect("they were checked");
        let mut command = Command::new(word(&self.words[0]));
        command.args(self.words[1..].iter().map(word));
        command.envs(setting.iter().filter(|(name, _)| self.names.iter().any(|own| own == name)));
        command
    }
}
