//! The functions and strategy presets that every .etl project starts with.

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("stdlib/", $name), include_str!(concat!("../etl/", $name)))),*]
    };
}

/// Each file's path, as diagnostics show it, and its text.
pub const FILES: [(&str, &str); 7] =
    files!("presets.etl", "logic.etl", "text.etl", "numbers.etl", "dates.etl", "aggregates.etl", "json.etl");
