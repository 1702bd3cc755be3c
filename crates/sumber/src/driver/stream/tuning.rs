//! The settings that the loop runs under.

use std::str::FromStr;
use std::time::Duration;

use crate::{Result, Settings};

#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub retained_batches: u64,
    pub retained_reports: usize,
    pub polling_delay: Duration,
    pub idle_report_interval: Duration,
}

impl Tuning {
    pub fn new(settings: &Settings) -> Result<Self> {
        let key = |name: &str| format!("spark.sql.streaming.{name}");
        let time = |name: &str, default| -> Result<_> {
            let given = settings.parse::<TimeText<1>>(&key(name))?;
            Ok(given.map_or(Duration::from_millis(default), |time| time.0))
        };
        Ok(Self {
            retained_batches: settings.parse(&key("minBatchesToRetain"))?.unwrap_or(100),
            retained_reports: settings.parse(&key("numRecentProgressUpdates"))?.unwrap_or(100),
            polling_delay: time("pollingDelay", 10)?,
            idle_report_interval: time("noDataProgressEventInterval", 10_000)?,
        })
    }
}

/// A time as Spark's settings and options spell it, such as `500ms` or `2min`. A number without a
/// unit counts `BARE_MS` milliseconds.
pub struct TimeText<const BARE_MS: u64>(pub Duration);

impl<const BARE_MS: u64> FromStr for TimeText<BARE_MS> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const ADVICE: &str = "write a whole number and one of us, ms, s, min, h and d";
        let number = text.trim_end_matches(char::is_alphabetic);
        let microseconds: u64 = match &text[number.len()..] {
            "" => BARE_MS * 1000,
            "us" => 1,
            "ms" => 1000,
            "s" => 1_000_000,
            "m" | "min" => 60_000_000,
            "h" => 3_600_000_000,
            "d" => 86_400_000_000,
            _ => return Err(ADVICE),
        };
        let count: u64 = number.parse().map_err(|_| ADVICE)?;
        Ok(Self(Duration::from_micros(count.saturating_mul(microseconds))))
    }
}
