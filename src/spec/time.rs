//! Lengths of time and points in time, as people type them.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::excerpt;

/// Whole seconds, or text such as `15m` or `2d`.
pub fn duration(text: &str) -> Option<SignedDuration> {
    let in_units = || {
        let span: Span = text.to_lowercase().parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
    };
    let parsed = text.parse().ok().map(SignedDuration::from_secs).or_else(in_units);
    parsed.filter(|it| !it.is_negative() && it.subsec_nanos() == 0)
}

/// The time that `text` names: the whole of a day, a minute or a second. With no offset it is in
/// UTC, as every time that gatepost prints is.
pub fn period(text: &str, now: Timestamp) -> Result<Range<Timestamp>, String> {
    let text = text.trim().trim_end_matches(" UTC");
    let length = match text.split(['+', 'Z']).next().unwrap_or_default().matches(':').count() {
        0 if duration(text).is_none() => SignedDuration::from_hours(24),
        1 => SignedDuration::from_mins(1),
        _ => SignedDuration::from_secs(1),
    };
    let today = TimeZone::UTC.to_datetime(now).date();
    let civil = text.parse::<DateTime>().or_else(|_| text.parse::<Date>().map(DateTime::from));
    let civil = civil.ok().or_else(|| Some(today.to_datetime(clock(text)?)));
    let ago = || now.checked_sub(duration(text).filter(|_| !text.contains(':'))?).ok();
    let start = (text.parse().ok())
        .or_else(ago)
        .or_else(|| TimeZone::UTC.to_timestamp(civil?).ok())
        .map(|at: Timestamp| at.max(Timestamp::UNIX_EPOCH));
    start.and_then(|start| Some(start..start.checked_add(length).ok()?)).ok_or_else(|| {
        format!(
            "must be how long ago, like 10m, 2h or 3d, or a time in UTC, like 14:05 or \
             \"2027-01-15 14:05\", not {}",
            excerpt(text)
        )
    })
}

/// As [`period`], for the start of a search. One that has yet to come was most likely meant in
/// another time zone, and would find nothing.
pub fn since(text: &str, now: Timestamp) -> Result<Timestamp, String> {
    let start = period(text, now)?.start;
    if start > crate::model::with_margin(now) {
        let now = crate::model::moment(now);
        return Err(format!(
            "{} has yet to come; times are in UTC, and it is {now}",
            excerpt(text)
        ));
    }
    Ok(start)
}

/// Such as `9:05`. A time of day with an offset is not taken, since it may be of another date.
fn clock(text: &str) -> Option<Time> {
    ["%H:%M", "%H:%M:%S"].into_iter().find_map(|format| Time::strptime(format, text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_covers_all_of_its_last_unit() {
        let now = "2027-01-15T16:00:00Z".parse().unwrap();
        for (text, start, seconds) in [
            ("2h", "15T14:00:00", 1),
            ("90", "15T15:58:30", 1),
            ("1d 1h", "14T15:00:00", 1),
            ("14:05", "15T14:05:00", 60),
            ("9:05", "15T09:05:00", 60),
            ("14:05:30", "15T14:05:30", 1),
            ("2027-01-14", "14T00:00:00", 86_400),
            ("2027-01-14 14:05", "14T14:05:00", 60),
            ("2027-01-14 14:05:30 UTC", "14T14:05:30", 1),
            ("2027-01-14T14:05+01:00", "14T13:05:00", 60),
            ("2027-01-14T14:05:30-05:00", "14T19:05:30", 1),
        ] {
            let found = period(text, now).unwrap();
            assert_eq!(found.start.to_string(), format!("2027-01-{start}Z"), "{text}");
            assert_eq!(found.end.duration_since(found.start).as_secs(), seconds, "{text}");
        }
        for text in ["", "yesterday", "25:00", "14:05+01:00", "-2h", "1mo", "2027-13-01", "2:05pm"]
        {
            assert!(period(text, now).is_err(), "{text}");
        }
        assert!(since("16:05", now).unwrap_err().contains("times are in UTC"));
    }
}
