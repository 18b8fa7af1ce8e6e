//! Comparing names without regard to case, and guessing which one was meant.

use std::hash::Hasher;

use etlc_grammar::ast;
use rustc_hash::FxHasher;
use smol_str::{SmolStr, SmolStrBuilder, StrExt};

use crate::ir::{Column, ColumnId, Name};

/// A name in lower case, with dots between its parts. Quotes make no difference to it, since several engines would
/// not tell two such names apart.
pub type Key = SmolStr;

pub fn key(name: &str) -> Key {
    name.to_lowercase_smolstr()
}

pub fn path_key(parts: &[ast::Name]) -> Key {
    let mut joined = SmolStrBuilder::new();
    for (position, part) in parts.iter().enumerate() {
        if position > 0 {
            joined.push('.');
        }
        joined.push_str(&key(&part.text));
    }
    joined.finish()
}

pub fn same(a: &str, b: &str) -> bool {
    a == b || a.eq_ignore_ascii_case(b) || !(a.is_ascii() && b.is_ascii()) && key(a) == key(b)
}

pub fn lower(name: &ast::Name) -> Name {
    Name { text: name.text.clone(), quoted: name.quoted }
}

/// The name as it must be typed.
pub fn written(name: &Name) -> String {
    if name.quoted { format!("\"{}\"", name.text.replace('"', "\"\"")) } else { name.text.to_string() }
}

fn hash(name: &str) -> u32 {
    let mut hasher = FxHasher::default();
    if name.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
        hasher.write(key(name).as_bytes());
    } else {
        hasher.write(name.as_bytes());
    }
    hasher.finish() as u32
}

/// Finds a column by its name, in logarithmic time and eight bytes a column.
#[derive(Clone, Debug, Default)]
pub struct ColumnIndex(Box<[(u32, u32)]>);

impl ColumnIndex {
    pub fn new(columns: &[Column]) -> Self {
        let mut entries: Box<[_]> = columns.iter().zip(0..).map(|(column, id)| (hash(&column.name.text), id)).collect();
        entries.sort_unstable();
        Self(entries)
    }

    /// The first column of that name.
    pub fn find(&self, columns: &[Column], name: &str) -> Option<ColumnId> {
        let wanted = hash(name);
        let candidates = &self.0[self.0.partition_point(|&(hash, _)| hash < wanted)..];
        let mut ids = candidates.iter().take_while(|&&(hash, _)| hash == wanted).map(|&(_, id)| id as ColumnId);
        ids.find(|&id| same(&columns[id].name.text, name))
    }

    /// False if all the names differ.
    pub fn may_repeat(&self) -> bool {
        self.0.windows(2).any(|pair| pair[0].0 == pair[1].0)
    }
}

/// The one candidate that `word` is most likely a slip for. A tie gives none, as a wrong guess misleads.
pub fn closest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = key(word);
    let length = word.chars().count();
    let limit = (length / 3).clamp(1, 3).min(length.saturating_sub(1));
    let mut best: Option<(usize, Key, Option<T>)> = None;
    for candidate in candidates {
        let name = key(candidate.as_ref().trim_matches('"'));
        if length > 200 || name.chars().count().abs_diff(length) > limit {
            continue;
        }
        let distance = strsim::osa_distance(&word, &name);
        match &mut best {
            Some((least, other, found)) if distance == *least && *other != name => *found = None,
            Some((least, ..)) if distance >= *least => {}
            _ if distance <= limit => best = Some((distance, name, Some(candidate))),
            _ => {}
        }
    }
    best?.2
}

/// "`a`, `b` or `c`", cut short if there are many.
pub fn listed(items: impl IntoIterator<Item = impl std::fmt::Display>, conjunction: &str) -> String {
    const SHOWN: usize = 16;
    let mut items = items.into_iter();
    let mut words: Vec<_> = items.by_ref().take(SHOWN).map(|item| format!("`{item}`")).collect();
    if let more @ 1.. = items.count() {
        words.push(format!("{more} more"));
    }
    match words.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} {conjunction} {last}", others.join(", ")),
        None => "none".into(),
    }
}
