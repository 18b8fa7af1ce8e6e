//! The run date, as an option's value.

use std::{fmt, str::FromStr};

use jiff::civil::{Date, DateTime, Time};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(DateTime);

impl Moment {
    pub fn date(self) -> Date {
        self.0.date()
    }

    /// This time of day on each date up to `last`.
    pub fn daily_until(self, last: Self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |day| day.0.tomorrow().ok().map(Self))
            .take_while(move |day| day.date() <= last.date())
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shape = text.replace(|c: char| c.is_ascii_digit(), "0").replace('T', " ");
        let is_known = shape == "00000000"
            || [10, 16, 19, 21, 22, 23, 24, 25, 26].contains(&shape.len())
                && "0000-00-00 00:00:00.000000".starts_with(&shape);
        let moment = text.parse::<DateTime>().ok().filter(|moment| is_known && moment.year() > 0);
        moment.map(Self).ok_or("ETL_BAD_RUN_DATE: write a real date as 2024-03-01, 20240301 or '2024-03-01 10:30:00'")
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.time() {
            time if time == Time::midnight() => self.date().fmt(f),
            time => write!(f, "{} {time}", self.date()),
        }
    }
}
