//! The functions and strategy presets that every .etl project starts with.
